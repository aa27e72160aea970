"""`rlconsole` and `rlconsole demo`."""

import sys
from argparse import Namespace
from contextlib import closing

from rlconsole.cli.commands.listing import show_runs
from rlconsole.cli.configured import configuration, query_of
from rlconsole.config.settings import Config
from rlconsole.demo.cast import STORIES, USUAL_WEEK
from rlconsole.demo.world import running_demo
from rlconsole.errors import GOOD, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.login_prompts import Questions
from rlconsole.oncall.service import OnCall
from rlconsole.probe.heap import keep_heap_small


def _show(config: Config, args: Namespace) -> int:
    questions = Questions()
    if args.json:
        with Fleet(config, query=query_of(args)) as fleet:
            return show_runs(fleet, None, as_json=True)
    with Fleet(config, questions.ask, query_of(args), args.connections) as fleet, closing(OnCall(fleet)) as oncall:
        fleet.start()
        # The UI takes 0.15 s of CPU to import. The clusters answer meanwhile, and --json does without it.
        from rlconsole.ui.app import ConsoleApp  # noqa: PLC0415

        app = ConsoleApp(fleet, questions, oncall)
        app.run()
        return app.return_code or GOOD


def _need_terminal(args: Namespace) -> None:
    if not (args.json or (sys.stdin.isatty() and sys.stdout.isatty())):
        raise UserError("rlconsole", "the console needs a terminal", "In a script, use 'rlconsole runs' or --json.")


def console(args: Namespace) -> int:
    config = configuration(args)
    _need_terminal(args)
    if not config.clusters and not args.json:
        from rlconsole.ui.welcome import WelcomeApp  # noqa: PLC0415 (as in _show)

        choice = WelcomeApp(config).run()
        if choice is None:
            return GOOD
        if choice == "demo":
            return demo(args)
        config = configuration(args)
    return _show(config, args)


def demo(args: Namespace) -> int:
    _need_terminal(args)
    keep_heap_small()
    with running_demo(STORIES if args.troubles else USUAL_WEEK, read_only=args.read_only) as config:
        return _show(config, args)

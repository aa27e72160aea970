"""`rlconsole` and `rlconsole demo`."""

import sys
from argparse import Namespace
from contextlib import closing

from rlconsole.cli.context import configuration
from rlconsole.cli.dispatch import without_collection
from rlconsole.config.settings import Config
from rlconsole.errors import GOOD, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.login_prompts import Questions
from rlconsole.oncall.service import OnCall
from rlconsole.ui import upkeep

HEAD_START_SECONDS = 0.5


def _show(config: Config, args: Namespace) -> int:
    questions = Questions()
    if args.json:
        from rlconsole.cli.commands.listing import show_runs

        with Fleet(config) as fleet:
            return show_runs(fleet, None, as_json=True)
    with Fleet(config, questions.ask) as fleet, closing(OnCall(fleet)) as oncall:
        upkeep.favour_keys()
        upkeep.share_one_heap()
        with without_collection():
            # In this order, the clusters log in and answer while Textual is being imported.
            fleet.start()
            fleet.wait_for_routes(HEAD_START_SECONDS)
            from rlconsole.ui.app import ConsoleApp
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
        from rlconsole.ui.welcome import WelcomeApp

        choice = WelcomeApp(config).run()
        if choice is None:
            return GOOD
        if choice == "demo":
            return demo(args)
        config = configuration(args)
    return _show(config, args)


def demo(args: Namespace) -> int:
    from rlconsole.demo.world import running_demo

    _need_terminal(args)
    with running_demo(read_only=args.read_only) as config:
        return _show(config, args)

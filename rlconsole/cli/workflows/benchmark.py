"""`benchmark`."""

import shlex
from argparse import Namespace
from typing import Any

from rlconsole.cli.context import confirmed
from rlconsole.cli.output import print_json, say, warn
from rlconsole.cli.workflows.results import in_order, print_results
from rlconsole.cli.workflows.sync import open_into, status_line
from rlconsole.control.job_control import check_writable
from rlconsole.errors import BAD, GOOD, Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import files
from rlconsole.ledger.projects import Projects
from rlconsole.results import benchmark as measuring
from rlconsole.results import scores
from rlconsole.results.benchmark import BenchmarkSession
from rlconsole.results.fetching import pins, sync
from rlconsole.results.scores import Score
from rlconsole.text import plural


def _offer(fleet: Fleet, found: list[Score], condition: str | None) -> tuple[str, dict[str, Any] | None]:
    """latest.md is changed only by the command that this offers, which shows its diff and asks."""
    try:
        held = (
            scores.holder(fleet, files.read(Projects(fleet).for_commands()), condition, found[0]) if condition else None
        )
        winner = scores.winner(fleet, found, held)
    except UserError as error:
        return str(error), None
    score = winner.score
    command = winner.command(sync.root(fleet), condition or "CONDITION")
    fields = {"run": score.run, "step": score.step, "checkpoint": score.checkpoint, "promote": command}
    return f"{score.run} at step {score.step} wins: {winner.why}.", fields


def _fields(fleet: Fleet, score: Score) -> dict[str, Any]:
    about = {name: getattr(score, name) or None for name in ("checkpoint", "sha256", "output", "at", "error")}
    preliminary = bool(score.error or scores.too_short(fleet, score.trained_seconds))
    return {**scores.table(fleet, [score]).rows[0], **about, "preliminary": preliminary}


def benchmark(args: Namespace) -> int:
    with open_into(args) as fleet:
        settings = measuring.settings_of(fleet)
        in_order(scores.table(fleet, []), args)  # a mistyped column is said so before hours are spent
        if args.condition:
            Projects(fleet).for_commands()
        if not args.dry_run:
            check_writable(fleet)
        wanted = args.checkpoint or ["best"]
        pinned = fleet.retrying(lambda: [pin for word in args.target for pin in pins.named(fleet, word, wanted)])
        trials = measuring.plan(fleet, pinned, args.task)
        commands = [shlex.join(trial.argv(settings)) for trial in trials]
        for command in commands:
            (say if args.dry_run and not args.json else warn)(command)
        if args.dry_run:
            if args.json:
                print_json(commands=commands, results=[], winner=None)
            return GOOD
        if not (args.yes or confirmed(f"Run {plural(len(trials), 'benchmark')} in {sync.root(fleet)}?")):
            raise Refused("benchmark", "not confirmed, so nothing was fetched or run", "Answer y, or pass --yes.")
        session = BenchmarkSession(fleet, trials, args.again)
        error = None
        with status_line() as show:
            session.tell = lambda: show(f"{len(session.scores) + 1} of {len(trials)}: {session.doing}")
            try:
                session.run()
            except UserError as stopped:
                if not session.scores:
                    raise
                error = stopped
        found = session.scores
        verdict, winner = (str(error), None) if error else _offer(fleet, found, args.condition)
    if args.json:
        results = [_fields(fleet, score) for score in found]
        print_json(commands=commands, results=results, reused=session.reused, winner=winner, verdict=verdict)
    else:
        print_results(in_order(scores.table(fleet, found), args), args)
        remarks = [f"Raw output: {score.output}" for score in found if score.output]
        if session.reused:
            remarks.append(f"{plural(session.reused, 'earlier score')} used. --again measures anew.")
        remarks.append(verdict)
        if winner:
            remarks.append(winner["promote"])
        for remark in remarks:
            (warn if args.csv or args.markdown else say)(remark)
    return error.exit_code if error else BAD if any(score.error for score in found) else GOOD

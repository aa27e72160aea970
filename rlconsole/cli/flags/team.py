"""Other people's runs, older runs, what they cost, and their ports."""

import argparse
import contextlib
import time
from typing import Any

from rlconsole.cli.flags import command, span

QUERYING = (
    "demo jobs runs metrics best logs gate health watch alerts report compare sweep rollouts usage cancel".split()
)
DATES = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S")


def _ago(text: str) -> float:
    """Seconds, from a length of time or from a date here. A date that is still to come means now."""
    for form in DATES:
        with contextlib.suppress(ValueError, OverflowError):
            return max(0, time.time() - time.mktime(time.strptime(text.replace("T", " "), form)))
    try:
        return span(text)
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a time such as 30d nor a YYYY-MM-DD[THH:MM]") from None


def _start(text: str) -> float:
    if not (seconds := _ago(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a past YYYY-MM-DD[THH:MM]")
    return seconds


def add(commands: Any) -> None:
    parser = command(commands, "usage", "commands.team.usage", "sum up GPU-hours, and those that were lost")
    about = "such as 30d, 2026-12-01 or 2026-12-01T08:00 (default 7d)"
    parser.add_argument("--since", type=_start, default=7 * 86400, metavar="TIME", help=about)
    parser.add_argument(
        "--until", type=_ago, default=0, metavar="TIME", help="likewise; a date is its start (default now)"
    )

    parser = command(commands, "forward", "commands.team.forward", "open a local port to one on a run's node")
    parser.add_argument("target", metavar="TARGET", help="CLUSTER:JOB or a run's name")
    parser.add_argument("port", metavar="ray|PORT", help="Ray's dashboard, or a port's number")
    parser.add_argument("--node", default="", metavar="NAME", help="by default, the first on which the port is open")
    parser.add_argument("--local-port", metavar="PORT", help="by default, a free one")


def query_flags(parser: argparse.ArgumentParser, name: str = "", **default: Any) -> None:
    """`name` is the command's. The console has none."""
    group = parser.add_argument_group("whose runs, and how far back")
    about = "these users' runs; 'me' is you"
    group.add_argument("--user", dest="users", action="append", metavar="NAME,...", help=about, **default)
    about = "everyone's runs in this Slurm account"
    group.add_argument("--account", dest="accounts", action="append", metavar="NAME", help=about, **default)
    if name != "usage":
        spellings = ["--history", "--since"] if name in ("", "demo", "jobs", "runs") else ["--history"]
        group.add_argument(*spellings, type=span, metavar="TIME", help="look this far back, such as 30d", **default)
    if name in ("", "demo", "watch", "alerts"):
        group.add_argument("--alert-others", action="store_true", help="alert on other people's runs too", **default)


def allow_queries(commands: Any) -> None:
    for name, parser in commands.choices.items():
        parser.set_defaults(takes_query=name in QUERYING)
        if name in QUERYING:
            query_flags(parser, name, default=argparse.SUPPRESS)

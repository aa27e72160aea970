"""Other people's runs, older runs, what they cost, and their ports."""

import argparse
from typing import Any

from rlconsole.cli.flags import span

QUERYING = (
    "demo jobs runs metrics best logs gate health watch alerts report compare sweep rollouts usage cancel".split()
)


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

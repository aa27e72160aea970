"""The commands' flags, apart from their code: `--help` imports nothing else."""

import argparse
import re
from typing import Any, Literal, NoReturn

from rlconsole.cli.flags.examples import examples
from rlconsole.errors import UserError, suggest
from rlconsole.text import parse_span

BY = "rank by this metric, or by 'eval', instead of the reward's EMA; min:KEY if lower is better"
TARGET = "CLUSTER:JOB, a run's name, or log files or folders"


class CommandParser(argparse.ArgumentParser):
    """An argparse parser whose help ends in examples, and whose complaints are `UserError`s."""

    def __init__(self, prog: str, epilog: str | None = None, **options: Any) -> None:
        super().__init__(
            prog=prog,
            epilog=epilog or examples(prog),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **options,
        )

    def error(self, message: str) -> NoReturn:
        fix = f"See '{self.prog} --help'."
        if choice := re.match(r".*invalid choice: '(.*)' \(choose from (.*)\)", message):
            message = f"'{choice[1]}' is not known"
            fix = suggest(choice[1], choice[2].replace("'", "").split(", "))
        raise UserError(self.prog, message, fix)


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def span(text: str) -> int:
    if not (seconds := int(text) if text.isdecimal() else parse_span(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a length of time, such as 90s, 30m or 12h")
    return seconds


def shared_flags(parser: argparse.ArgumentParser, **default: Any) -> None:
    parser.add_argument("--config", metavar="DIR", help="the configuration folder", **default)
    parser.add_argument(
        "--read-only", action="store_true", help="remove every action that changes something", **default
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object", **default)


def command(
    commands: Any, name: str, handler: str, about: str, *, asks: Literal["", "targets", "clusters", "all"] = ""
) -> CommandParser:
    """`asks` names the connections that get a head start. "all" is every cluster's and this machine's."""
    parser: CommandParser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(handler=handler, asks=asks)
    shared_flags(parser, default=argparse.SUPPRESS)
    return parser

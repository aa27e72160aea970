"""`completion SHELL`."""

from argparse import Namespace

import shtab

from rlconsole.cli.flags import CommandParser
from rlconsole.cli.output import print_json
from rlconsole.cli.parser import make_parser
from rlconsole.errors import GOOD

PATHS = {"DIR": shtab.DIRECTORY, **dict.fromkeys(("FILE", "PATH", "TARGET", "YAML", "A", "B"), shtab.FILE)}


def _prepare(parser: CommandParser) -> None:
    parser.finish()
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _prepare(command)
        elif action.metavar in PATHS:
            vars(action)["complete"] = PATHS[str(action.metavar)]


def completion(args: Namespace) -> int:
    _prepare(parser := make_parser())
    script = shtab.complete(parser, args.shell)
    print_json(script=script) if args.json else print(script)
    return GOOD

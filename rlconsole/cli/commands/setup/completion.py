"""`completion SHELL`."""

from argparse import Namespace

import shtab

from rlconsole.cli.flags import CommandParser
from rlconsole.cli.output import print_json
from rlconsole.cli.parser import make_parser
from rlconsole.errors import GOOD

PATHS = {"DIR": shtab.DIRECTORY, **dict.fromkeys(("FILE", "PATH", "TARGET", "YAML", "A", "B"), shtab.FILE)}


def _mark_paths(parser: CommandParser) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _mark_paths(command)
        elif action.metavar in PATHS:
            vars(action)["complete"] = PATHS[str(action.metavar)]


def completion(args: Namespace) -> int:
    parser = make_parser()
    _mark_paths(parser)
    script = shtab.complete(parser, args.shell)
    if args.json:
        print_json(script=script)
    else:
        print(script)
    return GOOD

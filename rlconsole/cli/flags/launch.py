"""Launching."""

from argparse import Namespace
from typing import Any

from rlconsole.cli.flags import command, span


def add(commands: Any) -> None:
    parser = command(
        commands, "launch", "workflows.launch.launch", "launch a run from a recipe, and follow it until it trains"
    )
    about = "a recipe, then KEY=VALUE or env.NAME=VALUE; with no recipe, they are listed"
    parser.add_argument("words", nargs="*", metavar="RECIPE KEY=VALUE", help=about)
    parser.add_argument("--dry-run", action="store_true", help="print the command and the violations, and run nothing")
    parser.add_argument("--keys", action="store_true", help="list the recipe's keys and rules")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--waive", action="append", default=[], metavar="RULE", help="launch despite this rule")
    parser.add_argument("--sweep", action="append", default=[], metavar="KEY=A,B", help="one run for each value")
    parser.add_argument("--match", default="", metavar="RUN", help="start from this W&B run's config")
    parser.add_argument("--again", default="", metavar="TARGET", help="resubmit this run, in place of a recipe")
    parser.add_argument("--from", dest="start", choices=("best", "latest"), help="with --again, the checkpoint")
    parser.add_argument("--no-wait", action="store_true", help="return once it is submitted")
    parser.add_argument("--timeout", type=span, metavar="TIME", help="stop following after this long")
    parse = parser.parse_known_args

    def in_any_order(*given: Any) -> tuple[Namespace, list[str]]:
        """argparse takes no more words once a flag has come between them."""
        args, rest = parse(*given)
        args.words += [word for word in rest if not word.startswith("-")]
        return args, [word for word in rest if word.startswith("-")]

    parser.parse_known_args = in_any_order  # type: ignore[method-assign,assignment]

"""The ledger."""

from typing import Any

from rlconsole.cli.flags import CommandParser, command


def add(commands: Any) -> None:
    actions = command(commands, "ledger", "", "keep the experiment ledger true").add_subparsers(
        metavar="ACTION", required=True
    )

    def action(name: str, about: str, *positional: str) -> CommandParser:
        parser = command(
            actions, name, f"workflows.ledger.{name}", about, asks="all" if name in ("diff", "apply") else ""
        )
        parser.add_argument("--ledger", metavar="DIR", help="a folder on this machine, instead of the configured one")
        for word in positional:
            parser.add_argument(word, metavar=word.upper())
        if name != "diff":
            parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
            parser.add_argument("--commit", action="store_true", help="commit the files that were written")
        return parser

    action("diff", "print what would make it true, as a patch")
    action("apply", "write that patch")
    action("init", "start a ledger")
    action("note", "add a note to the row with this job id or name", "row", "text")
    action("label", "label a row by hand, and move it to done.md", "row", "label")
    parser = action("promote", "set a condition's best checkpoint in latest.md", "condition", "checkpoint")
    parser.add_argument("--benchmark", required=True, metavar="TEXT", help="the result or file that justifies it")
    parser.add_argument("--run", metavar="NAME")

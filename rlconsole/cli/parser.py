"""The whole command line."""

from rlconsole import __version__
from rlconsole.cli.flags import (
    CommandParser,
    cleanup,
    command,
    disk,
    launch,
    ledger,
    lint,
    oncall,
    results,
    setup,
    shared_flags,
    team,
    watching,
)

SHELLS = ("bash", "zsh", "fish", "tcsh")
EPILOG = """examples:
  rlconsole                      the console
  rlconsole demo                 the console on made-up clusters
  rlconsole cluster add euler --user NAME
  rlconsole logs euler:123 -f

exit codes: 0 good, 1 the answer is bad, 2 bad usage or input, 3 undecided, 70 a fault in rlconsole"""


def make_parser() -> CommandParser:
    parser = CommandParser(
        prog="rlconsole",
        description="A terminal console for reinforcement-learning jobs on Slurm clusters.",
        epilog=EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"rlconsole {__version__}")
    parser.set_defaults(
        handler="commands.console.console", asks="console", connections=None, takes_query=True, troubles=False
    )
    shared_flags(parser)
    team.query_flags(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for group in (watching, oncall, team, launch, results, ledger, cleanup, disk, lint, setup):
        group.add(commands)
    about = "print a completion script for your shell"
    command(commands, "completion", "commands.setup.completion.completion", about).add_argument("shell", choices=SHELLS)
    team.allow_queries(commands)
    return parser

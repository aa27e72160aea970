"""Where the disk went, and pruning."""

from typing import Any

from rlconsole.cli.flags import BY, command
from rlconsole.cli.flags.results import RUNS, checkpoints

LEDGER = "the ledger whose promoted checkpoints stay, instead of the configured one"


def add(commands: Any) -> None:
    parser = command(commands, "disk", "workflows.disk.disk", "show each quota, and the runs by size")
    about = f"{RUNS}, or a folder here; by default every run, and those in each cluster's run_folders"
    parser.add_argument("target", nargs="*", metavar="TARGET", help=about)
    parser.add_argument("--ledger", metavar="FOLDER", help=LEDGER)

    about = "keep a run's best and latest checkpoints, and remove the rest"
    parser = command(commands, "prune", "workflows.prune.prune", about)
    flag = parser.add_argument
    flag("target", nargs="+", metavar="TARGET", help=f"{RUNS}, or a folder here")
    which = "best, latest and steps, with commas; by default best,latest"
    flag("--keep", type=checkpoints, action="extend", metavar="WHICH", help=which)
    flag("--by", default="", metavar="KEY", help=BY)
    modes = parser.add_mutually_exclusive_group()
    about = "take only the optimizer's state from the other checkpoints"
    modes.add_argument("--optimizer-only", dest="mode", action="store_const", const="optimizer", help=about)
    about = "remove every checkpoint of a failed run"
    modes.add_argument("--discard", dest="mode", action="store_const", const="discard", help=about)
    flag("--ledger", metavar="FOLDER", help=LEDGER)
    flag("--dry-run", action="store_true", help="only say what would be kept and removed")
    flag("-y", "--yes", action="store_true", help="do not ask; it never deletes")
    flag("--delete", action="append", default=[], metavar="RUN_NAME", help="remove what is listed; once for each run")

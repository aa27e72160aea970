"""Comparing, syncing and benchmarking."""

import argparse
import re
from typing import Any

from rlconsole.cli.flags import CommandParser, command, count

RUNS = "CLUSTER:JOB, a run's name, a pattern such as '*_dig_*', or CLUSTER:/FOLDER"


def checkpoints(text: str) -> list[str]:
    if not all(re.fullmatch(r"best|latest|[0-9]{1,15}", word) for word in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not best, latest, a step, or several with commas")
    return text.split(",")


def _tabular(parser: CommandParser, *, sortable: bool = True) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print the table as CSV")
    formats.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    if sortable:
        parser.add_argument("--sort", metavar="COLUMN", help="highest first")
        parser.add_argument("--reverse", action="store_true", help="the other way round")


def _fetching(parser: CommandParser, which: str) -> None:
    parser.add_argument("--checkpoint", type=checkpoints, action="extend", metavar="WHICH", help=which)
    parser.add_argument("--into", metavar="DIR", help="the project's folder here, instead of the configured one")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be done")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def add(commands: Any) -> None:
    parser = command(commands, "compare", "workflows.results.compare", "put two runs side by side, differences first")
    for side in "ab":
        about = "a W&B URL, wandb:ENTITY/PROJECT/RUN, CLUSTER:JOB, a run's name, or a folder or log"
        parser.add_argument(side, metavar=side.upper(), help=about)
    parser.add_argument("--all", action="store_true", help="also what is the same, or known for one run only")
    _tabular(parser, sortable=False)

    parser = command(commands, "sweep", "workflows.results.sweep", "tabulate many runs")
    parser.add_argument("target", nargs="*", metavar="TARGET", help=f"{RUNS}, or folders; by default every run")
    parser.add_argument("--metric", action="append", default=[], metavar="KEY", help="one more column")
    parser.add_argument("--group", action="store_true", help="fold runs that differ only in their seed")
    _tabular(parser)

    parser = command(commands, "rollouts", "commands.rollouts.rollouts", "read what the policy wrote at a step")
    parser.add_argument("target", metavar="TARGET", help="a run, or a folder or file here or as CLUSTER:/PATH")
    parser.add_argument("--step", type=count, metavar="N", help="by default the latest that has any to show")
    parser.add_argument("--grep", default="", metavar="TEXT", help="only those that hold this text, in any case")
    parser.add_argument("--sort", choices=("reward", "length"), help="highest first")
    parser.add_argument("--reverse", action="store_true", help="the other way round")
    parser.add_argument("-n", type=count, default=50, metavar="N", help="at most this many (50)")
    reading = parser.add_mutually_exclusive_group()
    reading.add_argument("--show", type=count, metavar="NUMBER", help="read this one as a conversation")
    reading.add_argument("--pair", type=count, metavar="NUMBER", help="read the best and worst answer to its prompt")

    about = "fetch a run's folder and Slurm logs, or some checkpoints"
    parser = command(commands, "sync", "workflows.sync.sync", about, asks="targets")
    parser.add_argument("target", nargs="*", metavar="TARGET", help=RUNS)
    parser.add_argument("--all", action="store_true", help="every run in the table")
    parser.add_argument("--replace", action="store_true", help="move a local file that differs aside, and fetch it")
    parser.add_argument("--checksum", action="store_true", help="compare files even if their size and time agree")
    _fetching(parser, "only these: best, latest or steps")

    parser = command(
        commands, "benchmark", "workflows.benchmark.benchmark", "benchmark pinned checkpoints, one at a time"
    )
    parser.add_argument("target", nargs="+", metavar="TARGET[@WHICH]", help=f"{RUNS}, or a checkpoint here")
    parser.add_argument("--task", default="", metavar="NAME", help="for {task}, instead of the one in the run's log")
    parser.add_argument("--condition", metavar="NAME", help="the row of latest.md that a winner must beat")
    parser.add_argument("--again", action="store_true", help="also those that have a score")
    _fetching(parser, "best (the default), latest or steps, where a target has no @")
    _tabular(parser)

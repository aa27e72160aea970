"""`sync`."""

import contextlib
import os
import shutil
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace

from rlconsole.cli.asking import need_clusters
from rlconsole.cli.context import confirmed, open_fleet
from rlconsole.cli.output import print_json, say, warn
from rlconsole.control.job_control import check_writable
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused, Unreachable, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import references
from rlconsole.results.fetching import pins
from rlconsole.results.fetching.sync import SyncOutcome, SyncPlan, SyncProgress, fetch, of_checkpoints, of_run
from rlconsole.text import byte_size, plural, visible

SHOWN = 20
REDRAW_SECONDS = 0.05


def open_into(args: Namespace) -> Fleet:
    fleet = open_fleet(args)
    if args.into:
        settings = fleet.config.settings
        results = replace(settings.results, folder=os.path.abspath(os.path.expanduser(args.into)))
        fleet.config = replace(fleet.config, settings=replace(settings, results=results))
    return fleet


@contextlib.contextmanager
def status_line(pause: float = 0) -> Iterator[Callable[[object], None]]:
    """One line on a terminal, written over as things go on. A status within `pause` of the last one is dropped."""
    is_terminal = sys.stderr.isatty()
    due = 0.0

    def show(status: object) -> None:
        nonlocal due
        if is_terminal and (not status or time.monotonic() >= due):
            due = time.monotonic() + pause
            text = visible(str(status))[: shutil.get_terminal_size().columns - 1]
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")


def _plans(fleet: Fleet, args: Namespace) -> list[SyncPlan]:
    if args.all:
        need_clusters(fleet)
    found = references.every_run(fleet, fleet.watchers) if args.all else references.find_all(fleet, args.target)
    plans = []
    for reference in found:
        try:
            plans.append(
                of_checkpoints(fleet, reference, pins.pin(reference, args.checkpoint))
                if args.checkpoint
                else of_run(fleet, reference)
            )
        except UserError as error:
            if len(found) == 1:
                raise
            plans.append(SyncPlan(fleet, reference, unreadable=[str(error)]))
    return plans


def _fetch(plans: list[SyncPlan], progress: SyncProgress, args: Namespace) -> None:
    def go(chosen: list[SyncPlan], *, aside: bool) -> None:
        with status_line(REDRAW_SECONDS) as show:
            fetch(
                chosen,
                progress,
                threading.Event(),
                replace=aside,
                thorough=args.checksum or aside,
                tell=lambda: show(progress),
            )

    go(plans, aside=False)
    differing = progress.differing if args.replace else set()
    for path in sorted(differing):
        warn(f"differs: {path}")
    question = f"Move {plural(len(differing), 'local file')} aside, and fetch the cluster's?"
    if differing and (args.yes or confirmed(question)):
        progress.outcomes = [outcome for outcome in progress.outcomes if outcome.status != "differs"]
        go([plan.only(differing) for plan in plans], aside=True)


def _print_outcomes(outcomes: list[SyncOutcome]) -> None:
    noted = [outcome for outcome in outcomes if outcome.note]
    for outcome in noted[:SHOWN]:
        warn(f"rlconsole: {outcome.file.local}: {outcome.note}.")
    if noted[SHOWN:]:
        warn(f"rlconsole: and {len(noted) - SHOWN} more, which --json lists.")
    if any(outcome.status == "differs" for outcome in noted):
        warn("rlconsole: --replace moves such a file aside, and fetches the cluster's.")


def sync(args: Namespace) -> int:
    if args.all == bool(args.target):
        raise UserError("sync", "it needs a run or --all, and not both", "Name the run to fetch.")
    progress = SyncProgress()
    error = None
    with open_into(args) as fleet:
        if not args.dry_run:
            check_writable(fleet)
        plans = fleet.retrying(lambda: _plans(fleet, args))
        files = [file for plan in plans for file in plan.files]
        problems = [problem for plan in plans for problem in plan.unreadable]
        silent = [str(view.error) for view in fleet.views.values() if view.error and args.all]
        for plan in plans:
            for remote, local in plan.routes:
                (warn if args.json else say)(f"{plan.reference.cluster}:{remote} → {local}")
        notes = [note for plan in plans for note in plan.notes]
        for note in [*silent, *problems, *notes[:SHOWN]]:
            warn(f"rlconsole: {note.rstrip('.')}.")
        amount = f"{plural(len(files), 'file')}, {byte_size(sum(plan.size for plan in plans))}"
        if not args.dry_run:
            if len(plans) > 1 and not (args.yes or confirmed(f"Fetch {len(plans)} runs: {amount}?")):
                raise Refused("sync", f"{len(plans)} runs ({amount}) were not confirmed", "Answer y, or pass --yes.")
            try:
                _fetch(plans, progress, args)
            except Unreachable as lost:
                error = str(lost)
                warn(f"rlconsole: {error}")
    _print_outcomes(progress.outcomes)
    good = not (problems or progress.problems or error or silent)
    if args.json:
        became = {outcome.file.local: outcome for outcome in progress.outcomes}
        rows = [
            {"remote": file.remote, "local": str(file.local), "size": file.size}
            | {name: getattr(became.get(file.local), name, None) or None for name in ("status", "note")}
            for file in files
        ]
        fields = {"received": progress.received, "problems": silent + problems, "notes": notes, "error": error}
        print_json(complete=good and not args.dry_run, files=rows, **fields)
    else:
        say(f"{amount}. Nothing was fetched." if args.dry_run else progress.summary)
    return UNDECIDED if error or silent else GOOD if good else BAD

"""`ledger`."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from rlconsole.cli.commands.listing import ask_clusters, clusters_json, exit_code
from rlconsole.cli.context import confirmed, open_with_ledger
from rlconsole.cli.output import print_json, say, warn
from rlconsole.config.oncall import LABELS
from rlconsole.control.job_control import check_writable
from rlconsole.errors import BAD, GOOD, Refused, UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import edits, files, service
from rlconsole.ledger.files import Changed, Ledger
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.reconcile import by_hand
from rlconsole.ledger.rows import Row
from rlconsole.probe.wire import to_bytes

TRIES = 5
Plan = tuple[list[Document], dict[str, Any]]


def _print_patch(patch: str) -> None:
    """Exact bytes for `git apply`, and safe text for a person."""
    if sys.stdout.isatty():
        for line in patch.split("\n")[:-1]:
            say(line.rstrip("\r"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(to_bytes(patch))
        sys.stdout.buffer.flush()


def _reconciled(fleet: Fleet, ledger: Ledger) -> Plan:
    assert ledger.sheets  # a ledger that cannot be read is said so before any cluster is asked
    drift = service.compare(fleet, lambda: ask_clusters(fleet, None), ledger)
    for doubt in drift.unverified[:50]:
        place = f"{ledger.place.where(files.RUNNING)}, line {doubt.row.index + 1}"
        warn(f"rlconsole: unverified: {place}: {doubt.reason}")
    changes = [
        {
            "job": change.job,
            "action": change.action,
            "label": change.label,
            "name": change.name,
            "cluster": change.run and change.run.cluster,
            "evidence": change.evidence,
        }
        for change in drift.changes
    ]
    unverified = [
        {"job": doubt.row.job or None, "line": doubt.row.index + 1, "reason": doubt.reason}
        for doubt in drift.unverified
    ]
    return service.documents(fleet, ledger, drift.changes), {
        "changes": changes,
        "unverified": unverified,
        "clusters": clusters_json(list(fleet.views.values())),
    }


def diff(args: Namespace) -> int:
    with open_with_ledger(args) as fleet:
        ledger = files.read(files.place(fleet))
        documents, fields = fleet.retrying(lambda: _reconciled(fleet, ledger))
        patch = service.patch(ledger, documents)
    if args.json:
        print_json(**fields, diff=patch)
    else:
        _print_patch(patch)
    return BAD if patch else exit_code(list(fleet.views.values()))


def _change(args: Namespace, plan: Callable[[Fleet, Ledger], Plan], message: str) -> Fleet:
    """Shows, asks and writes. If a file changes meanwhile, it starts again from the diff."""
    with open_with_ledger(args) as fleet:
        check_writable(fleet)
        for tries_left in reversed(range(TRIES)):
            ledger = files.read(files.place(fleet))
            documents, fields = fleet.retrying(partial(plan, fleet, ledger))
            patch = service.patch(ledger, documents)
            if not (args.json or args.yes):
                _print_patch(patch)
            if patch and not (args.yes or (not args.json and confirmed("Write this?"))):
                raise Refused("ledger", "not confirmed, so nothing was written", "Answer y, or pass --yes.")
            try:
                if patch:
                    files.write(fleet, ledger, documents)
                break
            except Changed as error:
                if not tries_left:
                    raise
                warn(f"rlconsole: {error}")
        if patch and args.commit:
            files.commit(ledger, documents, message)
    if args.json:
        print_json(**fields, diff=patch)
    elif args.yes:
        _print_patch(patch)
    return fleet


def apply(args: Namespace) -> int:
    return exit_code(list(_change(args, _reconciled, "Reconcile the ledger with the clusters").views.values()))


def init(args: Namespace) -> int:
    args.yes = True  # it only adds files that are missing
    _change(args, lambda _, ledger: (edits.start(ledger), {}), "Start the ledger")
    return GOOD


def promote(args: Namespace) -> int:
    values = {"checkpoint": args.checkpoint, "benchmark": args.benchmark, "name": args.run or "NA"}
    if not all(text.strip() for text in (args.condition, *values.values())):
        raise UserError("ledger promote", "the condition, checkpoint and benchmark cannot be empty", "Name each.")
    _change(args, lambda _, ledger: (edits.promote(ledger, args.condition, values), {}), "Promote a checkpoint")
    return GOOD


def _row(ledger: Ledger, word: str) -> Row:
    found = [
        row
        for row in ledger.rows
        if word == row.says("name") or any(word in (job, f"{cluster}:{job}") for cluster, job in row.ids)
    ]
    if len(found) != 1:
        raise UserError(
            ledger.place.where(files.RUNNING),
            f"{len(found)} rows have {word}",
            "Give a job id or name that one row has.",
        )
    return found[0]


def note(args: Namespace) -> int:
    _change(
        args, lambda _, ledger: (edits.note(ledger, _row(ledger, args.row), args.text), {}), "Add a note to the ledger"
    )
    return GOOD


def label(args: Namespace) -> int:
    def plan(fleet: Fleet, ledger: Ledger) -> Plan:
        if args.label not in (labels := set((LABELS | fleet.config.settings.labels).values())):
            raise UserError(args.label, "not a label", suggest(args.label, labels))
        return service.documents(fleet, ledger, [by_hand(_row(ledger, args.row), args.label)]), {}

    _change(args, plan, "Label a run in the ledger")
    return GOOD

"""`ledger`."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from rlconsole.cli.asking import ask_clusters, clusters_json, exit_code
from rlconsole.cli.context import confirmed, open_with_ledger
from rlconsole.cli.output import print_json, say, warn
from rlconsole.config.parts.oncall import LABELS
from rlconsole.control.job_control import check_writable
from rlconsole.errors import BAD, GOOD, Refused, UserError, suggest
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import edits, files, service
from rlconsole.ledger.files import Ledger, LedgerChanged, Place
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.projects import Projects
from rlconsole.ledger.reconcile import by_hand
from rlconsole.ledger.rows import LedgerRow
from rlconsole.probe.wire import to_bytes

TRIES = 5
Plan = tuple[list[Document], dict[str, Any]]
Planner = Callable[[Fleet, Ledger], Plan]


def _print_patch(patch: str, place: Place) -> None:
    """Exact bytes for `git apply`, and safe text for a person. A patch does not say which project it is for."""
    if patch and place.is_found:
        warn(f"rlconsole: in {place.where('')}")
    if sys.stdout.isatty():
        for line in patch.split("\n")[:-1]:
            say(line.rstrip("\r"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(to_bytes(patch))
        sys.stdout.buffer.flush()


def _chosen(fleet: Fleet, args: Namespace) -> list[Place]:
    """The one that is named, or that of the worktree that the command runs in, or the configured one."""
    return [files.place(fleet) if args.ledger else Projects(fleet).for_commands()]


def _every(fleet: Fleet, args: Namespace) -> Iterator[Place]:
    """Outside a worktree that has a ledger, the configured one and then those of the runs' worktrees."""
    projects = Projects(fleet)
    if args.ledger or projects.current:
        yield from _chosen(fleet, args)
        return
    if configured := projects.configured:
        yield configured
    places = projects.all_of(_views(fleet)) if fleet.watchers else []
    yield from (place for place in places or [files.place(fleet)] if place != configured)


def _views(fleet: Fleet) -> list[ClusterView]:
    """The clusters are asked once, however many ledgers there are."""
    views = list(fleet.views.values())
    return views if views and all(view.loaded for view in views) else ask_clusters(fleet, None)


def _joined(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The fields of several ledgers as one's."""
    joined = dict(parts[0])
    for fields in parts[1:]:
        for name in ("changes", "unverified", "diff"):
            joined[name] = joined[name] + fields[name]
    return joined


def _reconciled(fleet: Fleet, ledger: Ledger) -> Plan:
    assert ledger.sheets  # a ledger that cannot be read is said so before any cluster is asked
    drift = service.compare(fleet, partial(_views, fleet), ledger)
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
            "ledger": ledger.place.where(""),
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
    parts = []
    with open_with_ledger(args) as fleet:
        for place in _every(fleet, args):
            ledger = files.read(place)
            documents, fields = fleet.retrying(partial(_reconciled, fleet, ledger))
            parts.append(fields | {"diff": service.patch(ledger, documents)})
            if not args.json:
                _print_patch(parts[-1]["diff"], place)
    whole = _joined(parts)
    if args.json:
        print_json(**whole)
    return BAD if whole["diff"] else exit_code(list(fleet.views.values()))


def _change_one(fleet: Fleet, place: Place, args: Namespace, plan: Planner, message: str) -> dict[str, Any]:
    """Shows, asks and writes. If a file changes meanwhile, it starts again from the diff."""
    for tries_left in reversed(range(TRIES)):
        ledger = files.read(place)
        documents, fields = fleet.retrying(partial(plan, fleet, ledger))
        patch = service.patch(ledger, documents)
        if not (args.json or args.yes):
            _print_patch(patch, place)
        if patch and not (args.yes or (not args.json and confirmed("Write this?"))):
            raise Refused("ledger", "not confirmed, so nothing was written", "Answer y, or pass --yes.")
        try:
            if patch:
                files.write(fleet, ledger, documents)
            break
        except LedgerChanged as error:
            if not tries_left:
                raise
            warn(f"rlconsole: {error}")
    if patch and args.commit:
        files.commit(ledger, documents, message)
    if args.yes and not args.json:
        _print_patch(patch, place)
    return fields | {"diff": patch}


def _change(
    args: Namespace, plan: Planner, message: str, places: Callable[[Fleet, Namespace], Iterable[Place]] = _chosen
) -> Fleet:
    with open_with_ledger(args) as fleet:
        check_writable(fleet)
        parts = [_change_one(fleet, place, args, plan, message) for place in places(fleet, args)]
    if args.json:
        print_json(**_joined(parts))
    return fleet


def apply(args: Namespace) -> int:
    return exit_code(list(_change(args, _reconciled, "Reconcile the ledger with the clusters", _every).views.values()))


def init(args: Namespace) -> int:
    args.yes = True  # it only adds files that are missing
    _change(
        args, lambda _, ledger: (edits.start(ledger), {}), "Start the ledger", lambda fleet, _: [files.place(fleet)]
    )
    return GOOD


def promote(args: Namespace) -> int:
    values = {"checkpoint": args.checkpoint, "benchmark": args.benchmark, "name": args.run or "NA"}
    if not all(text.strip() for text in (args.condition, *values.values())):
        raise UserError("ledger promote", "the condition, checkpoint and benchmark cannot be empty", "Name each.")
    _change(args, lambda _, ledger: (edits.promote(ledger, args.condition, values), {}), "Promote a checkpoint")
    return GOOD


def _row(ledger: Ledger, word: str) -> LedgerRow:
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

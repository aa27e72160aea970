"""A prune from end to end: look, read what stays, and after the user's word look again and remove.

The files are only touched by the probe, so nothing needs to be installed on the cluster. The journal and its lease are
in this machine's state folder.
"""

import contextlib
import os
import posixpath
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rlconsole.checkpoints import pruned
from rlconsole.cleanup.deletion import delete_guards
from rlconsole.cleanup.request import cleanup_id
from rlconsole.cleanup.state import status_reader
from rlconsole.cleanup.state.journal import Journal
from rlconsole.cleanup.state.lease import Busy, Lease
from rlconsole.cluster.writes import write_new
from rlconsole.config.paths import replace_private
from rlconsole.control import audit_log
from rlconsole.control.job_control import check_writable
from rlconsole.disk import holdings, live_jobs, soundness
from rlconsole.disk import plan as plans
from rlconsole.disk.guards import Guarded, Guards
from rlconsole.disk.holdings import TRASH, Holdings, is_within
from rlconsole.disk.plan import PrunePlan, Removal
from rlconsole.errors import Refused, Unreachable, UserError
from rlconsole.fleet import targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.probe.wire import Message
from rlconsole.results import references
from rlconsole.results.references import RunReference

PRUNES = "prunes"
REMOVAL_SECONDS = 24 * 3600
AGAIN = "Prune it again, which lists what is left."


class PlanOutdated(Refused):
    """What was confirmed is no longer so, and nothing was removed."""


def folder_named(fleet: Fleet, word: str) -> tuple[str, str] | None:
    """The cluster and the folder, if the word is a path. The cluster is empty for one on this machine."""
    cluster, _, rest = word.partition(":")
    if word and targets.is_path(fleet, word):
        path = os.path.abspath(os.path.expanduser(word))
        if not os.path.isdir(path):
            raise UserError(word, "not a folder", "Name the run's folder, or its job.")
        return "", path
    return (cluster, rest) if cluster in fleet.watchers and rest.startswith(("/", "~/")) else None


def find(fleet: Fleet, word: str) -> list[RunReference]:
    """A folder is taken as it was named, and never for the runs below it."""
    named = folder_named(fleet, word)
    return [references.of_folder(fleet, *named)] if named else references.find(fleet, word)


def table_of(fleet: Fleet, cluster: str) -> list[RunReference]:
    """The table's runs that see the same files as a run on this cluster, or as a path here if there is none."""
    names = [name for name in live_jobs.clusters_for(fleet, cluster) if cluster or fleet.watchers[name].config.is_local]
    runs = ((view, run) for view in references.views(fleet, names) for run in (*view.runs, *view.extra))
    return [references.of_run(fleet, view, run) for view, run in runs if not run.is_worker]


def with_alike(runs: Sequence[Holdings], table: Sequence[Holdings]) -> list[Holdings]:
    """Those of the table that may have one of these runs' checkpoints, by its name, and so must be measured too."""
    names = {posixpath.basename(path) for held in runs for path in held.paths}
    return [held for held in table if not names.isdisjoint(map(posixpath.basename, held.paths))]


def look(fleet: Fleet, reference: RunReference, by: str = "", *, patient: bool = False) -> Guarded:
    """Changes nothing."""
    if reference.target.run:
        reference.target.run.lead.check_own()
    connection = reference.connection
    (held,) = holdings.measure(connection, [holdings.searched(*holdings.locate(connection, [reference]))])
    held.check_known()
    table = with_alike([held], holdings.locate(connection, table_of(fleet, reference.cluster)))
    guards = Guards(fleet, reference.cluster, connection, [held], holdings.measure(connection, table), patient=patient)
    return guards.of(held, by, everywhere=True)


def checked(plan: PrunePlan, say: Callable[[str], object] = lambda text: None) -> PrunePlan:
    """Reads what the plan relies on. A checkpoint that is not sound still stays, and the next in line joins it."""
    held = plan.guarded.held
    while plan.unread:
        checkpoint = plan.unread[0]

        def on_read(percent: int, step: int = checkpoint.step) -> None:
            say(f"Checking step {step}: {percent}%")

        reading = soundness.read(held.reference.connection, held, checkpoint, on_read)
        plan = plans.make(plan.guarded, plan.request, {**plan.readings, checkpoint.path: reading})
    return plan


def _check_no_cleanup(fleet: Fleet, held: Holdings) -> None:
    connection = held.reference.connection
    state = str(fleet.config.state) if connection.config.is_local else connection.place("state")
    journals = status_reader.journal_folders(connection, state)
    for cleanup in status_reader.read(connection, journals, connection.answered_at or time.time()):
        folder = cleanup.status.folder
        if cleanup.alive and folder and any(is_within(saved.contents.real, folder) for saved in held.checkpoints):
            raise Refused(folder, "a cleanup is publishing it", "Let that finish, or stop it.")


def _check_still_true(fleet: Fleet, plan: PrunePlan) -> None:
    """What has been saved since stays, since it was not listed."""
    _check_no_cleanup(fleet, plan.guarded.held)
    fresh = look(fleet, plan.guarded.held.reference, plan.request.by, patient=True)
    if fresh.obstacle:
        raise fresh.obstacle
    now = plans.make(fresh, plan.request, plan.readings)
    kept = {kept.path: kept.why for kept in now.keep}
    for removal in plan.remove:
        if removal.checkpoint and (why := kept.get(removal.checkpoint.path)):
            raise PlanOutdated(removal.path, f"nothing was removed, because this must now stay: {why}", "Look again.")
    if news := [warning for warning in fresh.warnings if warning not in plan.guarded.warnings]:
        raise PlanOutdated(plan.name, f"nothing was removed. {news[0]}", "Look again.")


def _note_first_save(fleet: Fleet, guarded: Guarded) -> None:
    """Here and on the cluster, where a cleanup would choose the best. A full disk must not stop the prune for it."""
    saves = guarded.choice.saves
    connection = guarded.held.reference.connection
    ranked = [checkpoint for checkpoint in guarded.held.checkpoints if checkpoint.folder == saves.folder]
    for folder in {saves.folder, *(checkpoint.real_folder for checkpoint in ranked)} if saves.by_step else ():
        with contextlib.suppress(OSError, Refused):
            replace_private(pruned.record_path(fleet.config.state, folder), pruned.record_text(saves))
            if not connection.config.is_local:
                path = pruned.record_path(Path(connection.place("state")), folder)
                write_new(connection, str(path), pruned.record_text(saves), private=True)


def _trash_for(removal: Removal) -> str:
    """Beside the checkpoints, under a name that no trainer takes for one."""
    assert removal.checkpoint
    return posixpath.join(posixpath.dirname(removal.checkpoint.whole), TRASH + os.urandom(8).hex())


def _order(fleet: Fleet, plan: PrunePlan) -> Message:
    protected = []
    if plan.guarded.held.reference.connection.config.is_local:
        protected = delete_guards.protected_paths(fleet.config, fleet.config.settings.publish, ())
    listed = [removal.checkpoint for removal in plan.remove if removal.checkpoint]
    return {
        "moves": [(removal.path, _trash_for(removal)) for removal in plan.remove if removal.checkpoint],
        "leftovers": [removal.path for removal in plan.remove if not removal.checkpoint],
        "listed": {checkpoint.path: checkpoint.contents.mark for checkpoint in listed},
        "kept": {kept.path: kept.checkpoint.contents.mark for kept in plan.keep if kept.is_relied_on},
        "protected": [(place.what, str(place.path)) for place in protected],
    }


def _remove(plan: PrunePlan, order: Message) -> None:
    connection = plan.guarded.held.reference.connection
    try:
        answer = connection.call("discard", order=order, repeatable=False, seconds=REMOVAL_SECONDS)
    except Unreachable as error:
        raise Unreachable(error.where, f"{error.cause}. A removal that has begun goes on by itself", AGAIN) from None
    if "refused" in answer:
        raise PlanOutdated(answer["refused"], f"nothing was removed. {answer['cause']}", "Look again.")
    if "failed" in answer:
        raise Refused(answer["failed"], f"cannot be removed ({answer['cause']})", f"Check its permissions. {AGAIN}")
    if not answer:
        raise Refused(plan.name, "the removal was stopped", AGAIN)


@contextlib.contextmanager
def _journal(fleet: Fleet, held: Holdings) -> Iterator[Journal]:
    folder = fleet.config.state / PRUNES / cleanup_id(held.where)
    try:
        with Lease(folder):
            yield Journal(folder)
    except Busy:
        raise Refused(held.reference.name, "another prune of it is running", "Let that finish.") from None


def carry_out(fleet: Fleet, plan: PrunePlan, typed: str) -> None:
    """Removes exactly what the plan lists, if `typed` is the run's name and all that the plan rests on still holds."""
    check_writable(fleet)
    held = plan.guarded.held
    reference = held.reference
    if typed != plan.name:
        raise Refused(plan.name, "not confirmed, so nothing was removed", "Give exactly this name.")
    if plan.guarded.obstacle:
        raise plan.guarded.obstacle
    assert not plan.unread
    command = audit_log.LoggedCommand(reference.cluster, "", plan.name, ("prune", reference.where, plan.what_goes))
    with _journal(fleet, held) as journal:
        _note_first_save(fleet, plan.guarded)
        about = {"folder": held.folder, "host": reference.connection.place("host"), "cluster": reference.cluster}
        journal.add("begin", **about, job=plan.name, logs=[], intentions={"delete": plan.what_goes})
        try:
            _check_still_true(fleet, plan)
            order = _order(fleet, plan)
            kept = {kept.path: kept.why for kept in plan.keep}
            sizes = {removal.path: removal.bytes for removal in plan.remove}
            journal.add("confirmed", keep=kept, remove=sizes, renamed=dict(order["moves"]))
            journal.add("step", name="delete", status="running", detail=plan.what_goes)
            audit_log.record(fleet, command, "sent")
            _remove(plan, order)
        except UserError as error:
            journal.add("step", name="delete", status="failed", detail=f"{error.where}: {error.cause}", fix=error.fix)
            audit_log.record(fleet, command, error.cause)
            raise
        journal.add("step", name="delete", status="done", detail=f"removed {plan.what_goes}")
        audit_log.record(fleet, command, "ok")
    for name in live_jobs.clusters_for(fleet, reference.cluster):
        fleet.watchers[name].inspector.disks.forget()

"""Changing jobs. A plan names exact ids, is shown and confirmed, and is recorded as it is carried out."""

import contextlib
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import JobChange, Scheduler, Verb
from rlconsole.config.parts.policies import SIGNALS
from rlconsole.control import audit_log
from rlconsole.errors import Refused, Unreachable, UserError, suggest
from rlconsole.fleet.fleet import Fleet

_NOTHING = {
    "hold": "no job is waiting",
    "release": "no job is held",
    "requeue": "no job is running",
    "signal": "no job is running",
}


@dataclass(frozen=True)
class Command:
    """One change to one job, with the command line that is shown for it."""

    cluster: str
    job: Job
    change: JobChange
    argv: tuple[str, ...]

    @property
    def text(self) -> str:
        return shlex.join(self.argv)


@dataclass(frozen=True)
class Result:
    """How a command went."""

    command: Command
    error: UserError | None = None


def _scheduler(fleet: Fleet, cluster: str) -> Scheduler:
    return fleet.watchers[cluster].scheduler


def _applies(verb: Verb, job: Job) -> bool:
    if verb == "hold":
        return job.is_waiting
    if verb == "release":
        return job.is_held
    if verb in ("requeue", "signal"):
        return job.state in ("RUNNING", "SUSPENDED", "STOPPED")
    return job.is_live


def _change(verb: Verb, value: str) -> JobChange:
    """As in `sbatch --signal`, B: before a signal keeps it from what the script runs."""
    if verb == "time_limit":
        return JobChange(verb, time_limit=value)
    if verb != "signal":
        return JobChange(verb)
    typed = value.strip().upper()
    name = typed.removeprefix("B:").removeprefix("SIG")
    if name not in SIGNALS:
        raise UserError(repr(value), "not a signal", suggest(name, SIGNALS))
    return JobChange(verb, signal=name, whole_tree=not typed.startswith("B:"))


def affected(fleet: Fleet, verb: Verb, jobs: Iterable[tuple[str, Job]]) -> list[tuple[str, Job]]:
    """Waiting jobs come first, newest first, because ending one job of a run releases the next."""
    chosen: dict[tuple[str, str], Job] = {}
    for cluster, job in jobs:
        job.check_own()
        _scheduler(fleet, cluster).check_verb(verb)
        if _applies(verb, job):
            chosen.setdefault((cluster, job.control_id), job)
    if not chosen:
        raise Refused(verb.replace("_", " "), _NOTHING.get(verb, "no job is in the queue"))
    pairs = [(cluster, job) for (cluster, _), job in chosen.items()]
    return sorted(pairs, key=lambda pair: (not pair[1].is_waiting, -pair[1].first_submitted, -pair[1].serial))


def _released(queue: list[Job], doomed: list[Job]) -> tuple[list[Job], list[Job]]:
    """The waiting jobs that ending these would release, in turn: those of the same name, and the others."""
    ending_ids = {job.id for job in doomed}
    names = {job.first_name or job.name for job in doomed}
    waiting_for: dict[str, list[Job]] = {}
    for job in queue:
        for awaited in job.released_by:
            waiting_for.setdefault(awaited, []).append(job)
    spared = Counter(job.base_id for job in queue if job.id not in ending_ids)
    ending = list(doomed)
    others = {}
    for job in ending:  # which grows on the way
        # An array is over only once all its tasks are.
        over = {job.id} if spared[job.base_id] else {job.id, job.base_id}
        for awaited in over:
            for waiter in waiting_for.pop(awaited, ()):
                if waiter.id in ending_ids:
                    continue
                if (waiter.first_name or waiter.name) in names:
                    ending_ids.add(waiter.id)
                    spared[waiter.base_id] -= 1
                    ending.append(waiter)
                else:
                    others[waiter.id] = waiter
    return ending[len(doomed) :], list(others.values())


def dependents(fleet: Fleet, jobs: Iterable[tuple[str, Job]]) -> tuple[list[tuple[str, Job]], list[str]]:
    """What a cancel would set going: retries of the same name, to be cancelled too, and a warning for any other."""
    doomed = list(jobs)
    warnings = []
    for cluster in {cluster for cluster, _ in doomed}:
        queue = [job for run in fleet.views[cluster].runs for job in run.jobs if job.is_live]
        retries, others = _released(queue, [job for name, job in doomed if name == cluster and job.is_live])
        doomed += [(cluster, job) for job in retries]
        warnings += [f"{cluster}:{job.id} ({job.name}) waits for one of these, and may start." for job in others]
    for cluster, job in doomed:
        if job.is_live:
            warnings += _scheduler(fleet, cluster).cancel_warnings(job)
    return doomed, list(dict.fromkeys(warnings))


def plan(fleet: Fleet, verb: Verb, jobs: Iterable[tuple[str, Job]], value: str = "") -> list[Command]:
    """`value` is the signal or the time limit, as it was typed."""
    chosen = affected(fleet, verb, jobs)
    change = _change(verb, value)
    return [Command(cluster, job, change, _scheduler(fleet, cluster).command(job, change)) for cluster, job in chosen]


def _send(fleet: Fleet, command: Command) -> UserError | None:
    try:
        complaint = _scheduler(fleet, command.cluster).send(command.job, command.change)
    except Unreachable as error:
        return Unreachable(command.cluster, error.cause, f"'{command.text}' may or may not have run: look again.")
    if not complaint:
        return None
    is_forbidden = "denied" in complaint or "not permitted" in complaint
    fix = "Ask the site's support, who may do it." if is_forbidden else "Look at the job, whose state may have changed."
    return Refused(f"{command.cluster}:{command.job.control_id}", complaint, fix)


def _send_and_record(fleet: Fleet, command: Command, policy: str) -> UserError | None:
    """What cannot be recorded is not sent."""
    logged = audit_log.LoggedCommand(command.cluster, command.job.control_id, command.job.name, command.argv, policy)
    try:
        audit_log.record(fleet, logged, "sent")
    except OSError as unwritable:
        cause = f"cannot be written ({unwritable.strerror}), so '{command.text}' was not sent"
        return Refused(str(audit_log.log_path(fleet)), cause, "Make room there.")
    error = _send(fleet, command)
    with contextlib.suppress(OSError):
        audit_log.record(fleet, logged, error.cause if error else "ok")
    return error


def check_writable(fleet: Fleet) -> None:
    if fleet.config.read_only:
        raise Refused("rlconsole", "read-only mode is on", "Start it without --read-only or 'read_only: true'.")


def carry_out(fleet: Fleet, commands: list[Command], policy: str = "") -> list[Result]:
    """`policy` names the one that confirmed them, if no person did."""
    check_writable(fleet)
    for command in commands:
        command.job.check_own()
    results: list[Result] = []
    silent: set[str] = set()
    still_queued: set[tuple[str, str]] = set()
    for command in commands:
        run = command.cluster, command.job.name
        # A retry that is still queued would be released by the cancel that follows it.
        releases_retry = command.change.verb == "cancel" and run in still_queued
        error: UserError | None
        if command.cluster in silent or releases_retry:
            error = Refused(command.text, "not sent, because an earlier command failed")
        else:
            error = _send_and_record(fleet, command, policy)
        if isinstance(error, Unreachable):
            silent.add(command.cluster)
        if error and command.job.is_waiting:
            still_queued.add(run)
        results.append(Result(command, error))
    return results

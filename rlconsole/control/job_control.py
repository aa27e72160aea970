"""Changing jobs. A plan names exact ids, is shown and confirmed, and is recorded as it is carried out."""

import contextlib
import json
import re
import shlex
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rlconsole.cluster.host import scheduler as host
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.parse import parse_duration
from rlconsole.config.paths import append_private
from rlconsole.errors import Refused, Unreachable, UserError, suggest
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import parse_span

Verb = Literal["cancel", "hold", "release", "requeue", "signal", "time_limit"]
SIGNALS = ("HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "ALRM", "TERM", "CONT", "STOP", "TSTP", "URG")
LOG_VERSION = 1
MAX_LOG_BYTES = 8 << 20
_NOTHING = {
    "hold": "no job is waiting",
    "release": "no job is held",
    "requeue": "no job is running",
    "signal": "no job is running",
}
_NEEDS_SLURM = {
    "hold": "it has no queue to hold a job in",
    "release": "it has no queue to hold a job in",
    "requeue": "nothing there can start a job again",
    "time_limit": "its jobs have no time limit",
}


@dataclass(frozen=True)
class Command:
    cluster: str
    job: Job
    argv: tuple[str, ...]

    @property
    def text(self) -> str:
        return shlex.join(self.argv)


@dataclass(frozen=True)
class Result:
    command: Command
    error: UserError | None = None


def _applies(verb: Verb, job: Job) -> bool:
    if verb == "hold":
        return job.is_waiting
    if verb == "release":
        return job.is_waiting and bool(re.search("held|hold|SPECIAL_EXIT", job.reason + job.state, re.IGNORECASE))
    if verb in ("requeue", "signal"):
        return job.state in ("RUNNING", "SUSPENDED", "STOPPED")
    return job.is_live


def _signal(value: str) -> tuple[str, bool]:
    """Its name, and whether all that the script runs gets it too. As in `sbatch --signal`, B: says no."""
    said = value.strip().upper()
    name = said.removeprefix("B:").removeprefix("SIG")
    if name not in SIGNALS:
        raise UserError(repr(value), "not a signal", suggest(name, SIGNALS))
    return name, not said.startswith("B:")


def _time_limit(value: str) -> str:
    """Slurm's own forms, or 90m, 12h, 2d. A sign changes the limit by that much."""
    value = value.strip()
    sign, amount = (value[0], value[1:]) if value[:1] in ("+", "-") else ("", value)
    seconds = parse_span(amount) or parse_duration(amount)
    if not seconds:
        raise UserError(repr(value), "not a time limit", "Write it as 12h, 90m, 1-00:00:00 or +30m.")
    minutes = -(-seconds // 60)
    return f"TimeLimit={sign}{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00"


def _process_argv(verb: Verb, job: Job, value: str) -> tuple[str, ...]:
    name, full = _signal(value) if verb == "signal" else ("", True)
    return host.command(job, name, tree=full)


def _slurm_argv(verb: Verb, job: Job, value: str) -> tuple[str, ...]:
    job_id = job.control_id
    if verb == "cancel":
        return "scancel", job_id
    if verb == "signal":
        name, full = _signal(value)
        return "scancel", "--full" if full else "--batch", f"--signal={name}", job_id
    if verb == "time_limit":
        return "scontrol", "update", f"JobId={job_id}", _time_limit(value)
    return "scontrol", verb, job_id


def affected(verb: Verb, jobs: Iterable[tuple[str, Job]]) -> list[tuple[str, Job]]:
    """Waiting jobs come first, newest first, because ending one link releases the next."""
    chosen: dict[tuple[str, str], Job] = {}
    for cluster, job in jobs:
        if job.process and verb in _NEEDS_SLURM:
            raise Refused(
                cluster, f"this host has no Slurm, so {_NEEDS_SLURM[verb]}", "You can cancel or signal a run."
            )
        if _applies(verb, job):
            chosen.setdefault((cluster, job.control_id), job)
    if not chosen:
        raise Refused(verb.replace("_", " "), _NOTHING.get(verb, "no job is in the queue"))
    pairs = [(cluster, job) for (cluster, _), job in chosen.items()]
    return sorted(pairs, key=lambda pair: (not pair[1].is_waiting, -pair[1].first_submitted, -int(pair[1].raw_id)))


def _released(queue: list[Job], doomed: list[Job]) -> tuple[list[Job], list[Job]]:
    """The waiting jobs that ending these would release, in turn: those of the same name, and the others."""
    own, names = {job.id for job in doomed}, {job.first_name or job.name for job in doomed}
    waiting_for: dict[str, list[Job]] = {}
    for job in queue:
        for awaited in job.released_by:
            waiting_for.setdefault(awaited, []).append(job)
    spared = Counter(job.base_id for job in queue if job.id not in own)
    ending, others = list(doomed), {}
    for job in ending:
        for awaited in {job.id, *[job.base_id] * (not spared[job.base_id])}:
            for one in (one for one in waiting_for.pop(awaited, ()) if one.id not in own):
                if (one.first_name or one.name) in names:
                    own.add(one.id)
                    spared[one.base_id] -= 1
                    ending.append(one)
                else:
                    others[one.id] = one
    return ending[len(doomed) :], list(others.values())


def dependents(fleet: Fleet, jobs: Iterable[tuple[str, Job]]) -> tuple[list[tuple[str, Job]], list[str]]:
    """What a cancel would set going: retries of the same name, to be cancelled too, and a warning for any other."""
    doomed, warnings = list(jobs), []
    for cluster in {cluster for cluster, _ in doomed}:
        queue = [job for run in fleet.views[cluster].runs for job in run.jobs if job.is_live]
        retries, others = _released(queue, [job for name, job in doomed if name == cluster and job.is_live])
        doomed += [(cluster, job) for job in retries]
        warnings += [f"{cluster}:{job.id} ({job.name}) waits for one of these, and may start." for job in others]
    return doomed, [*warnings, *_process_warnings(doomed)]


def _process_warnings(jobs: Iterable[tuple[str, Job]]) -> list[str]:
    live = [(cluster, job.process) for cluster, job in jobs if job.process and job.is_live]
    how = f"The process and its descendants get TERM, and KILL after {host.KILL_SECONDS} s."
    return [how] * bool(live) + [
        f"{cluster}: pid {process.pid} belongs to {process.service}, which may start it again."
        for cluster, process in live
        if process.service
    ]


def plan(verb: Verb, jobs: Iterable[tuple[str, Job]], value: str = "") -> list[Command]:
    return [
        Command(cluster, job, (_process_argv if job.process else _slurm_argv)(verb, job, value))
        for cluster, job in affected(verb, jobs)
    ]


def _log_path(fleet: Fleet) -> Path:
    return fleet.config.state / "commands.jsonl"


def record(fleet: Fleet, command: Command, outcome: str) -> None:
    entry = {"version": LOG_VERSION, "at": time.time(), "cluster": command.cluster, "job": command.job.control_id}
    entry |= {"name": command.job.name, "argv": command.argv, "outcome": outcome}
    path = _log_path(fleet)
    with contextlib.suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            path.replace(path.with_suffix(".old.jsonl"))
    append_private(path, json.dumps(entry) + "\n")


def _send(fleet: Fleet, command: Command) -> UserError | None:
    try:
        complaint = fleet.watchers[command.cluster].scheduler.send(command.job, command.argv)
    except Unreachable as error:
        return Unreachable(command.cluster, error.cause, f"'{command.text}' may or may not have run: look again.")
    return Refused(f"{command.cluster}:{command.job.control_id}", complaint) if complaint else None


def check_writable(fleet: Fleet) -> None:
    if fleet.config.read_only:
        raise Refused("rlconsole", "read-only mode is on", "Start it without --read-only or 'read_only: true'.")


def carry_out(fleet: Fleet, commands: list[Command]) -> list[Result]:
    check_writable(fleet)
    results: list[Result] = []
    silent: set[str] = set()
    still_queued: set[tuple[str, str]] = set()
    for command in commands:
        if results and (last := results[-1]).error:
            silent |= {last.command.cluster} if isinstance(last.error, Unreachable) else set()
            still_queued |= {(last.command.cluster, last.command.job.name)} if last.command.job.is_waiting else set()
        # A retry that is still queued would be released by the cancel that follows it.
        if command.cluster in silent or (
            len(command.argv) == 2 and (command.cluster, command.job.name) in still_queued
        ):
            results.append(Result(command, Refused(command.text, "not sent, because an earlier command failed")))
            continue
        try:
            record(fleet, command, "sent")
        except OSError as error:
            cause = f"cannot be written ({error.strerror}), so '{command.text}' was not sent"
            results.append(Result(command, Refused(str(_log_path(fleet)), cause, "Make room there.")))
            continue
        results.append(result := Result(command, _send(fleet, command)))
        with contextlib.suppress(OSError):
            record(fleet, command, result.error.cause if result.error else "ok")
    return results


def command_log(fleet: Fleet, limit: int = 200_000) -> list[dict[str, Any]]:
    """The latest entries, oldest first. `sent` stays only where no outcome followed."""
    lines: list[bytes] = []
    for path in (_log_path(fleet), _log_path(fleet).with_suffix(".old.jsonl")):
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - limit))
            data = file.read(limit)
            lines, limit = data.splitlines() + lines, limit - len(data)
    entries: list[dict[str, Any]] = []
    for line in lines:
        try:
            entry = json.loads(line)
            entry = {key: entry[key] for key in ("at", "cluster", "name", "argv", "outcome")}
        except (ValueError, KeyError, TypeError):
            continue
        if entries and entries[-1]["outcome"] == "sent" and entries[-1]["argv"] == entry["argv"]:
            entries.pop()
        entries.append(entry)
    return entries

"""Checks each thing that watching a cluster needs, and names the fix for what it finds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rlconsole.errors import Unreachable
from rlconsole.fleet.cluster_watcher import Watcher
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import duration, plural

OLDEST_SLURM = (20, 2)
MAX_CLOCK_OFFSET = 120


@dataclass(frozen=True)
class DoctorCheck:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def _slurm_version(watcher: Watcher) -> DoctorCheck:
    output = watcher.scheduler.run(["squeue", "--version"])
    found = re.search(r"(\d+)\.(\d+)\S*", output.out)
    if not found:
        return DoctorCheck(
            "slurm", "failed", output.complaint, "Check SLURM_CONF, or set it in the cluster's 'setup' line."
        )
    if (int(found[1]), int(found[2])) < OLDEST_SLURM:
        return DoctorCheck("slurm", "failed", f"version {found[0]}", "rlconsole needs Slurm 20.02 or later.")
    return DoctorCheck("slurm", "ok", f"version {found[0]}")


def _logs(watcher: Watcher) -> DoctorCheck:
    runs = [run for run in watcher.refresh().runs if run.lead.state == "RUNNING"]
    logs = [log for run in runs for log in run.attempt.logs]
    if unread := [log for log in logs if log.error]:
        fix = "Have jobs write their logs to storage that the login node shares."
        return DoctorCheck("logs", "warning", f"{unread[0].path}: {unread[0].error}", fix)
    return DoctorCheck("logs", "ok", f"{plural(len(logs), 'log')} of running jobs read")


def _queue(watcher: Watcher) -> DoctorCheck:
    return DoctorCheck("queue", "ok", f"{plural(len(watcher.scheduler.queue()), 'job')} of yours")


def _accounting(watcher: Watcher) -> DoctorCheck:
    try:
        return DoctorCheck(
            "accounting", "ok", f"{plural(len(watcher.scheduler.history(3600)), 'job')} in the last hour"
        )
    except Unreachable as error:
        return DoctorCheck(
            "accounting", "warning", error.cause, "Keep the console open: jobs that end unseen stay UNKNOWN."
        )


def _processes(watcher: Watcher) -> DoctorCheck:
    live = [job for job in watcher.scheduler.queue() if job.is_live]
    if unfiled := [job.name for job in live if not job.logs]:
        fix = "Send its output to a file, or name the file with 'processes.log' in the cluster's file."
        return DoctorCheck("processes", "warning", f"{unfiled[0]} has no known log", fix)
    fix = "" if live else "If one is running, add its command line to 'processes.match' in the cluster's file."
    return DoctorCheck("processes", "ok", f"{plural(len(live), 'run')} of yours", fix)


def _gpus(watcher: Watcher) -> DoctorCheck:
    try:
        return DoctorCheck("gpus", "ok", ", ".join(f"{one.total} {one.gpu}" for one in watcher.scheduler.capacity()))
    except Unreachable as error:
        return DoctorCheck(
            "gpus", "warning", error.cause, "Until nvidia-smi works, the gate cannot tell who holds a GPU."
        )


_BY_SCHEDULER = {
    "slurm": {"slurm": _slurm_version, "queue": _queue, "accounting": _accounting},
    "none": {"processes": _processes, "gpus": _gpus},
}


def _checks(watcher: Watcher) -> Iterator[DoctorCheck]:
    connection, name = watcher.connection, "connection"
    try:
        about = connection.call("hello", needs="")
        yield DoctorCheck(name, "ok", f"{about['host']} over {connection.route}, Python {about['python']}")
        for name in (checks := _BY_SCHEDULER[connection.config.scheduler]):
            yield checks[name](watcher)
    except Unreachable as error:
        yield DoctorCheck(name, "failed", f"{error.where}: {error.cause}", error.fix)
        return
    if abs(offset := watcher.scheduler.clock_offset) > MAX_CLOCK_OFFSET:
        detail = f"{duration(abs(offset))} off this machine's"
        yield DoctorCheck("clock", "warning", detail, "Set this machine's clock. Ages use the cluster's.")
    yield _logs(watcher)


def check_cluster(fleet: Fleet, name: str) -> list[DoctorCheck]:
    return list(_checks(fleet.watchers[name]))


def check_here(fleet: Fleet) -> list[DoctorCheck]:
    """After the clusters, whose checks have used the cache."""
    checks = [DoctorCheck("configuration", "ok", str(fleet.config.folder))]
    if not fleet.watchers:
        checks.append(
            DoctorCheck("clusters", "failed", "none, and no squeue on PATH", "Run 'rlconsole cluster add NAME'.")
        )
    elif fleet.cache.warning:
        checks.append(DoctorCheck("cache", "warning", fleet.cache.warning, "Make room there, or set XDG_STATE_HOME."))
    else:
        checks.append(DoctorCheck("cache", "ok", str(fleet.cache.path)))
    return checks

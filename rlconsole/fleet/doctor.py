"""Checks each thing that watching a cluster needs, and names the fix for what it finds."""

from collections.abc import Iterator

from rlconsole.cluster.scheduler import DoctorCheck
from rlconsole.errors import Unreachable
from rlconsole.fleet.cluster_watcher import Watcher
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import duration, plural

MAX_CLOCK_OFFSET = 120


def _logs(watcher: Watcher) -> DoctorCheck:
    runs = [run for run in watcher.refresh().runs if run.lead.state == "RUNNING"]
    logs = [log for run in runs for log in run.attempt.logs]
    if unread := [log for log in logs if log.error]:
        fix = "Have jobs write their logs to storage that the login node shares."
        return DoctorCheck("logs", "warning", f"{unread[0].path}: {unread[0].error}", fix)
    return DoctorCheck("logs", "ok", f"{plural(len(logs), 'log')} of running jobs read")


def _checks(watcher: Watcher) -> Iterator[DoctorCheck]:
    connection = watcher.connection
    name = "connection"
    try:
        about = connection.call("hello", needs="")
        yield DoctorCheck(name, "ok", f"{about['host']} over {connection.route}, Python {about['python']}")
        checks = watcher.scheduler.DOCTOR_CHECKS
        for name in checks:
            yield checks[name](watcher.scheduler)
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

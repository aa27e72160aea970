"""Why a job waits, in plain words."""

import re

from rlconsole.cluster.job import Job
from rlconsole.text import duration

_REASONS = {
    "": "the scheduler has not looked at it yet",
    "Priority": "other jobs are ahead of it",
    "Resources": "next in line, waiting for free nodes",
    "JobHeldUser": "held by you",
    "JobHeldAdmin": "held by an administrator",
    "JobHoldMaxRequeue": "held after too many requeues",
    "launch failed requeued held": "held after a failed launch",
    "job requeued in held state": "requeued and held",
    "BeginTime": "waiting for its start time",
    "JobArrayTaskLimit": "its array is at its limit of running tasks",
    "Reservation": "waiting for its reservation",
    "Licenses": "waiting for a licence",
    "Cleaning": "its last attempt is being cleaned up",
    "Prolog": "its nodes are being prepared",
    "PartitionDown": "its partition is down",
    "PartitionInactive": "its partition is not taking jobs",
    "PartitionNodeLimit": "it asks for more nodes than the partition offers",
}
_FAMILIES = (
    (r"ReqNodeNotAvail.*[Mm]aintenance", "it would not end before the next maintenance"),
    (r"ReqNodeNotAvail|Nodes required for job are", "the nodes that it needs are down or reserved"),
    (r"(QOS|Assoc)Grp\w*Minutes", "your group's allocation of time is used up"),
    (r"(QOS|Assoc)Grp|Max\w+PerAccount", "your group is at its limit"),
    (r"(QOS|Assoc)Max", "you are at your limit of running jobs or resources"),
)
_OTHERS_FAMILIES = (
    (r"JobHeldUser", "held by its owner"),
    (r"(QOS|Assoc)Grp|Max\w+PerAccount", "its group is at its limit"),
    (r"(QOS|Assoc)Max(?!\w*PerJob)", "its owner is at their limit of running jobs or resources"),
)
_NEVER = {
    "DependencyNeverSatisfied": "its dependency cannot be met",
    "PartitionTimeLimit": "it asks for more time than the partition allows",
    "PartitionConfig": "the partition cannot meet its request",
    "BadConstraints": "no node meets its constraints",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
}
_NEVER_FAMILIES = (
    (r"(QOS|Assoc)Max\w*PerJob", "it asks for more than one job may have"),
    (r"(QOS|Assoc)Min", "it asks for less than the site's minimum"),
)


def _look_up(reason: str, families: tuple[tuple[str, str], ...], reasons: dict[str, str]) -> str | None:
    of_family = next((words for pattern, words in families if re.match(pattern, reason)), None)
    return of_family or reasons.get(reason) or reasons.get(reason.rpartition(",")[2])


def can_never_start(job: Job) -> bool:
    return _look_up(job.reason, _NEVER_FAMILIES, _NEVER) is not None


def expected_in(job: Job, now: float) -> str:
    """Slurm keeps an estimate that has passed until it makes another."""
    if job.expected_start is None or job.expected_start < now:
        return ""
    return f"expected in {duration(job.expected_start - now)}"


def why_waiting(job: Job) -> str:
    if job.reason == "Dependency":
        ids = re.findall(r":(\d+(?:_\d+)?)", job.dependency)
        return f"waiting for job {', '.join(ids)}" if ids else "waiting for an earlier job of this name"
    if job.is_foreign and (words := _look_up(job.reason, _OTHERS_FAMILIES, {})):
        return words
    if obstacle := _look_up(job.reason, _NEVER_FAMILIES, _NEVER):
        return f"can never start: {obstacle}"
    return _look_up(job.reason, _FAMILIES, _REASONS) or job.reason

"""Why a job waits, in plain words."""

import re

from rlconsole.cluster.job import Job

_REASONS = {
    "": "the scheduler has not looked at it yet",
    "Priority": "other jobs are ahead of it",
    "Resources": "next in line, waiting for free nodes",
    "DependencyNeverSatisfied": "can never start: its dependency cannot be met",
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
    "PartitionTimeLimit": "can never start: it asks for more time than the partition allows",
    "PartitionNodeLimit": "it asks for more nodes than the partition offers",
    "PartitionConfig": "can never start: the partition cannot meet its request",
    "BadConstraints": "can never start: no node meets its constraints",
    "InvalidAccount": "can never start: its account is not valid",
    "InvalidQOS": "can never start: its QOS is not valid",
}
_FAMILIES = (
    (r"ReqNodeNotAvail.*[Mm]aintenance", "it would not end before the next maintenance"),
    (r"ReqNodeNotAvail|Nodes required for job are", "the nodes that it needs are down or reserved"),
    (r"(QOS|Assoc)Max\w*PerJob", "can never start: it asks for more than one job may have"),
    (r"(QOS|Assoc)Min", "can never start: it asks for less than the site's minimum"),
    (r"(QOS|Assoc)Grp\w*Minutes", "your group's allocation of time is used up"),
    (r"(QOS|Assoc)Grp|Max\w+PerAccount", "your group is at its limit"),
    (r"(QOS|Assoc)Max", "you are at your limit of running jobs or resources"),
)


def why_waiting(job: Job) -> str:
    if job.reason == "Dependency":
        ids = re.findall(r":(\d+(?:_\d+)?)", job.dependency)
        return f"waiting for job {', '.join(ids)}" if ids else "waiting for an earlier job of this name"
    for pattern, words in _FAMILIES:
        if re.match(pattern, job.reason):
            return words
    return _REASONS.get(job.reason) or _REASONS.get(job.reason.rpartition(",")[2]) or job.reason

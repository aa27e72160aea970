"""Warnings from what a job keeps printing. A complaint that it has got over is none."""

import re
from collections.abc import Iterator

from rlconsole.text import duration
from rlconsole.trainers.parsing.complaints import DROPPED_CONTACTS, NO_RESOURCES, Complaint
from rlconsole.verdicts.attempt import Attempt, Log
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.stall import usual_step

REPEATED_SECONDS = 90
"""Ray also complains while its nodes are still joining."""
SILENT_SECONDS = 300
FOLLOWING_BYTES = 2000
PREFIX_BYTES = 100
"""An offset does not count the colours and prefixes of the lines just before it."""
LEAST_OVERFLOWS = 3
RECENT_SECONDS = 600
RECENT_STEPS = 10
_ADVICE = re.compile(r"\. (?:Add suitable|This is likely|Check `ray|You can ignore|This could be).*")
_DEFAULTDICT = re.compile(r"defaultdict\(<class '\w+'>, (.*)\)")


def _waiting_for_resources(attempt: Attempt, log: Log, complaint: Complaint, now: float) -> Concern | None:
    went_on = (
        log.size - complaint.offset > FOLLOWING_BYTES + PREFIX_BYTES * complaint.count
        or (attempt.step_at or 0) > complaint.last_at
        or (attempt.last_output or 0) - complaint.last_at > SILENT_SECONDS
    )
    # A request that nothing waits for is repeated beside the steps, which go on.
    is_stepping = attempt.stepped and now - (attempt.step_at or 0) < max(SILENT_SECONDS, 2 * (usual_step(attempt) or 0))
    silent = now - complaint.last_at
    if went_on or is_stepping or (complaint.seconds < REPEATED_SECONDS and silent < SILENT_SECONDS):
        return None
    said = _DEFAULTDICT.sub(r"\1", _ADVICE.sub("", complaint.line))
    return Concern(
        "waiting_for_resources",
        f"Ray has waited {duration(complaint.seconds + max(0, silent))} for resources: {said}",
        "Ask Ray for no more GPUs, CPUs and nodes than the job has, and check with 'ray status' that each node joined.",
    )


def _is_recent(attempt: Attempt, log: Log, complaint: Complaint) -> bool:
    """A scene may overflow once, as it is built or reset for the first time."""
    usual = usual_step(attempt) or 0
    if log.facts.last_step is not None:
        if complaint.step is None:
            return False
        since = (log.facts.last_step - complaint.step) / log.facts.stride
        return since <= RECENT_STEPS or 0 < since * usual <= RECENT_SECONDS
    proof = attempt.facts.proof
    if proof is None or complaint.last_at < proof.at - max(usual, 1):
        return False
    return (attempt.step_at or 0) - complaint.last_at <= max(RECENT_SECONDS, RECENT_STEPS * usual)


def _simulator_errors(attempt: Attempt, log: Log, complaint: Complaint) -> Concern | None:
    if complaint.count < LEAST_OVERFLOWS or not _is_recent(attempt, log, complaint):
        return None
    return Concern(
        "simulator_errors",
        f"the simulator drops contacts ({complaint.count} messages): {complaint.line}",
        "The policy is learning wrong physics. Enlarge the buffer that the line names, or simulate fewer worlds.",
    )


def of_complaints(attempt: Attempt, now: float) -> Iterator[Concern]:
    """At most one of each rule, however many logs have the line."""
    job = attempt.job
    if job and job.has_ended:
        now = job.ended or attempt.last_output or now
    may_wait = not attempt.finished and not (job and (job.is_waiting or job.state == "COMPLETED"))
    found: list[Concern | None] = []
    for log in attempt.logs:
        complaint = log.facts.complaints.get(NO_RESOURCES)
        if complaint and may_wait and complaint.last_at >= ((job and job.started) or 0) - 1:
            found.append(_waiting_for_resources(attempt, log, complaint, now))
        if complaint := log.facts.complaints.get(DROPPED_CONTACTS):
            found.append(_simulator_errors(attempt, log, complaint))
    yield from {concern.rule: concern for concern in found if concern}.values()

"""Whether a run meets a policy's condition now. These are pure functions of a run and a clock."""

from dataclasses import dataclass

from rlconsole.cluster.job import Job
from rlconsole.config.causes import CAUSES
from rlconsole.config.parts.policies import Policy
from rlconsole.fleet.polling.user_rules import PREFIX
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall.conditions import crash_before_retry
from rlconsole.text import duration
from rlconsole.verdicts.ending.failure import WORDS, Failure

STALE_SECONDS = 86400
"""This long after a run's end, whoever wanted it has seen to it."""
_OF_THE_JOB = ("stalled", "no_log", "stuck", "crash_loop", "came_back", "disk", "waiting_for_resources")
"""The other warnings are about steps, which may be those of the start before a requeue."""


@dataclass(frozen=True)
class Trigger:
    """A condition that a run meets, and the job that is acted on."""

    condition: str
    reason: str
    job: Job
    node: str = ""
    is_routine: bool = False
    """Many runs meet it together with nothing amiss, as at a sweep's time limit."""


def _of_failure(failure: Failure, failed: Job | None, job: Job) -> Trigger:
    return Trigger(
        failure.cause,
        f"{WORDS[failure.cause]}: {failure.headline}",
        job,
        failure.node_to_exclude(failed) or "",
        is_routine=failure.cause in ("time_limit", "preempted"),
    )


def has_ended_lately(run: Run, now: float, settle_seconds: float) -> bool:
    """Slurm may itself requeue a job that has just shown NODE_FAIL or PREEMPTED, so it gets time for that."""
    return run.has_ended and settle_seconds <= now - (run.jobs[-1].ended or 0) < STALE_SECONDS


def _of_cause(policy: Policy, run: Run, now: float, settle_seconds: float) -> Trigger | None:
    failure = run.gate.failure
    if run.has_ended:
        is_due = policy.verb in ("retry", "requeue") and has_ended_lately(run, now, settle_seconds)
        if not (is_due and run.attempt is run.attempts[-1]):
            return None
    elif run.lead.is_waiting:  # a retry that would fail in the same way can be called off
        queued = next(attempt for attempt in run.attempts if attempt.job is run.lead)
        failure = (failure or crash_before_retry(run.attempt, queued)) if policy.verb == "cancel" else None
    elif run.lead.state != "RUNNING" or run.attempt.job is not run.lead:
        return None
    if failure is None or failure.cause not in policy.when:
        return None
    if not run.has_ended and failure.cause in ("time_limit", "preempted"):  # Slurm is ending it already
        return None
    return _of_failure(failure, run.attempt.job, run.jobs[-1] if run.has_ended else run.lead)


def _before_limit(policy: Policy, run: Run, now: float) -> Trigger | None:
    job = run.lead
    if job.state != "RUNNING" or not (job.started and job.time_limit) or run.attempt.finished:
        return None
    left = job.started + job.time_limit - now
    if not 0 < left <= policy.before_seconds:
        return None
    return Trigger("time_limit", f"its time limit is in {duration(left)}", job, is_routine=True)


def _of_warning(policy: Policy, condition: str, run: Run) -> Trigger | None:
    job = run.lead
    is_running = job.state == "RUNNING" and run.attempt.job is job and not run.attempt.blind_spot
    if not (is_running or (job.is_waiting and policy.verb == "cancel")):
        return None
    if condition not in _OF_THE_JOB and not (is_running and run.attempt.stepped):
        return None
    own = PREFIX + condition
    for concern in run.health.concerns:
        # With `retry`, the time limit is the cause of an end, and not the warning that comes before it.
        if concern.rule == own or (concern.rule == condition and not (condition in CAUSES and policy.verb == "retry")):
            return Trigger(condition, concern.message, job, is_routine=concern.rule == "time_limit")
    for milestone in run.findings.milestones:
        if own in (milestone.rule, milestone.rule.rpartition(":")[0]):
            return Trigger(condition, milestone.message, job, is_routine=True)
    return None


def trigger_of(policy: Policy, run: Run, now: float, settle_seconds: float) -> Trigger | None:
    if policy.before:
        return _before_limit(policy, run, now)
    if trigger := _of_cause(policy, run, now, settle_seconds):
        return trigger
    return next(filter(None, (_of_warning(policy, condition, run) for condition in policy.when)), None)

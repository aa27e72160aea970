"""How much a run needs its owner, and the one line that says why."""

from enum import IntEnum

from rlconsole.cluster.job import ENDED_UNSEEN, REVOKED, UNKNOWN, Job
from rlconsole.cluster.slurm.pending_reasons import why_waiting
from rlconsole.text import duration
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.concerns import in_short
from rlconsole.verdicts.ending.early_end import ended_short
from rlconsole.verdicts.ending.failure import WORDS
from rlconsole.verdicts.ending.failure import failure as failure_of
from rlconsole.verdicts.ending.process import gpu_doubt, unseen_end
from rlconsole.verdicts.gate import FIRST_STEP, Gate
from rlconsole.verdicts.health import Health
from rlconsole.verdicts.learning.trend import Trend, after_timeout
from rlconsole.verdicts.missing_curve import why_no_curve

_TOLD_BY_HEADLINE = ("exception", "import_error", "config_error", "missing_file", "signal")
"""Causes whose name alone says too little."""


class Urgency(IntEnum):
    """Worst first."""

    FAILED = 0
    TROUBLED = 1
    UNKNOWN = 2
    TRAINING = 3
    STARTING = 4
    QUEUED = 5
    STOPPED = 6
    DONE = 7


def attention(lead: Job, attempt: Attempt, gate: Gate, health: Health, trend: Trend, now: float) -> tuple[Urgency, str]:
    if lead.state == UNKNOWN:
        return Urgency.UNKNOWN, "gone from the queue, and accounting has no end for it"
    if lead.state == REVOKED:
        return Urgency.UNKNOWN, "a sibling cluster of the federation took it: add that cluster to follow it"
    if failure := gate.failure:
        words = WORDS[failure.cause]
        expected = failure.cause == "cancelled" or (failure.cause == "time_limit" and gate.verdict != "failed")
        if expected and not lead.is_stuck:
            return Urgency.STOPPED, words if failure.cause == "cancelled" else after_timeout(trend)
        if failure.breach_of or failure.cause in _TOLD_BY_HEADLINE:
            words = failure.headline
        sequel = "its retry can never start" if lead.is_stuck else "the job has not ended"
        return Urgency.FAILED, words if lead.has_ended else f"{words}; {sequel}"
    if gate.verdict == "failed":
        return Urgency.FAILED, gate.evidence or ""
    if lead.state == ENDED_UNSEEN:
        unfinished = Urgency.FAILED if ended_short(attempt) else Urgency.UNKNOWN
        return Urgency.STOPPED if attempt.finished else unfinished, unseen_end(lead, attempt)
    if lead.has_ended and gate.doubt:
        return Urgency.UNKNOWN, gate.doubt
    no_curve = why_no_curve(attempt, now) if trend.reward is None else ""
    if lead.has_ended:
        return Urgency.DONE, no_curve
    if health.concerns:
        return Urgency.TROUBLED, in_short(health.concerns)
    if lead.is_waiting:
        last = failure_of(attempt, now) if attempt.job and attempt.job.has_ended and attempt.job.has_run else None
        return Urgency.QUEUED, (f"last job: {WORDS[last.cause]}; " if last else "") + why_waiting(lead)
    if gate.verdict is None or (gate.verdict == "verified" and attempt.blind_spot):
        return Urgency.UNKNOWN, attempt.blind_spot
    if gate.verdict == "verified":
        ages = [f"{name} {age:g}" for name, age in zip(("age", "max"), trend.ages, strict=True) if age is not None]
        note = ", ".join(ages) or gpu_doubt(lead) or no_curve
        return (Urgency.TRAINING if health.status == "ok" else Urgency.STARTING), note
    if gate.stage == FIRST_STEP:
        return Urgency.STARTING, "it has stepped; its GPU is checked at the next poll"
    if no_curve:
        return Urgency.STARTING, no_curve
    if gate.stage:
        return Urgency.STARTING, f"at {gate.stage} for {duration(now - attempt.stages[gate.stage].at)}"
    return Urgency.STARTING, attempt.blind_spot or ("" if attempt.facts.trainer else "no known trainer in the log")

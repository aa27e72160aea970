"""Whether a running job has stopped making steps, by its own cadence."""

import statistics

from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.text import duration
from rlconsole.verdicts.attempt import Attempt, Log
from rlconsole.verdicts.bursts import burst_seconds
from rlconsole.verdicts.missing_curve import BUFFERING, is_silenced_by_buffering

BUSY_SECONDS = 3600
CHATTER_SECONDS = 120
TRAILING_BYTES = 200


def step_length(seconds: float) -> str:
    return duration(seconds) if seconds >= 1 else "under 1s"


def usual_step(attempt: Attempt) -> float | None:
    durations = max((log.facts.step_seconds for log in attempt.logs + attempt.records), key=len, default=[])
    return statistics.median(durations) if durations else None


def _before_first_step(attempt: Attempt, started: float, settings: HealthSettings, now: float) -> str | None:
    """Building worlds and compiling are slow and silent, and a first buffer of rollouts can take hours."""
    stage = max(attempt.stages, key=lambda name: attempt.stages[name].at, default=None)
    since = f" since {stage}" if stage else ""
    silent = now - max(attempt.last_output or 0, started)
    if silent > settings.silent_startup_seconds:
        reason = f"; {BUFFERING}" if is_silenced_by_buffering(attempt, now) else ""
        return f"no step, and no output for {duration(silent)}{since}{reason}"
    if now - started > settings.startup_seconds:
        return f"no first step after {duration(now - started)}, though the log grows"
    return None


def _without_cadence(attempt: Attempt, started: float, settings: HealthSettings) -> float:
    """The steps so far took no longer than the job had run by the last of them, its startup included."""
    facts = attempt.facts
    took = max(0, (attempt.step_at or 0) - started)
    logged = 1 + max(0, (facts.last_step or 0) - (facts.first_step or 0)) / facts.stride
    bound = max(settings.stall_factor * took / logged, min(took, BUSY_SECONDS))
    if facts.last_step == 0 and facts.counts_from != 0:  # it may be an evaluation before any training
        bound = max(bound, settings.silent_startup_seconds)
    return min(max(settings.stall_seconds, bound), settings.startup_seconds)


def _allowed(attempt: Attempt, started: float, settings: HealthSettings) -> float:
    """How long the next step may take."""
    usual = usual_step(attempt)
    if usual is None:
        allowed = _without_cadence(attempt, started, settings)
    else:
        slowest = max(log.facts.slowest for log in attempt.logs + attempt.records)
        allowed = max(settings.stall_seconds, 2 * slowest, settings.stall_factor * usual)
    # An evaluation or a save may be its first.
    return max(3 * allowed, BUSY_SECONDS) if attempt.notes.busy else allowed


def _earliest_step(log: Log, started: float) -> float:
    """A bar has no time of day. With other output after it, the file's time says only that it is no newer."""
    facts = log.facts
    is_bar = facts.bar and facts.proof and "%|" in facts.proof.line
    if facts.bar and is_bar and log.size - facts.step_offset > TRAILING_BYTES:
        return max(facts.step_after or 0, started + facts.bar.elapsed)
    return facts.step_at or 0


def is_stepping(attempt: Attempt, settings: HealthSettings, now: float) -> bool:
    """Whether its last step is known to be recent. That a run is not known to have stalled is less."""
    if not attempt.stepped:
        return False
    if usual_step(attempt) is None and now - (attempt.step_at or 0) >= settings.stall_seconds:
        return False
    started = attempt.job.started or now if attempt.job else now
    earliest = max(started, *(_earliest_step(log, started) for log in attempt.logs + attempt.records))
    allowed = max(_allowed(attempt, started, settings), 2 * burst_seconds(attempt, started, guess=False))
    return attempt.said_done or now - earliest <= allowed


def stall(attempt: Attempt, settings: HealthSettings, now: float) -> str | None:
    started = attempt.job.started or now if attempt.job else now
    if attempt.facts.trainer is None or attempt.said_done:
        return None
    if not attempt.stepped:
        return _before_first_step(attempt, started, settings, now)
    usual = usual_step(attempt)
    waited = now - max(attempt.step_at or 0, started)
    if waited <= max(_allowed(attempt, started, settings), 2 * burst_seconds(attempt, started, guess=True)):
        return None
    message = f"no step for {duration(waited)}"
    if usual is not None:
        message += f" (usually {step_length(usual)})"
    if now - (attempt.last_output or 0) < min(CHATTER_SECONDS, waited / 2):
        message += ", though the log grows"
    return message

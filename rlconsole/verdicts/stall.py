"""Whether a running job has stopped making steps, by its own cadence."""

import statistics

from rlconsole.config.oncall import HealthSettings
from rlconsole.text import duration
from rlconsole.verdicts.attempt import Attempt

BUSY_SECONDS = 3600
CHATTER_SECONDS = 120


def usual_step(attempt: Attempt) -> float | None:
    durations = max((log.facts.step_seconds for log in attempt.logs + attempt.records), key=len, default=[])
    return statistics.median(durations) if durations else None


def _before_first_step(attempt: Attempt, started: float, settings: HealthSettings, now: float) -> str | None:
    """Building worlds and compiling are slow and silent, and a first buffer of rollouts can take hours."""
    stage = max(attempt.stages, key=lambda name: attempt.stages[name].at, default=None)
    since = f" since {stage}" if stage else ""
    silent = now - max(attempt.last_output or 0, started)
    if silent > settings.silent_startup_seconds:
        return f"no step, and no output for {duration(silent)}{since}"
    if now - started > settings.startup_seconds:
        return f"no first step after {duration(now - started)}, though the log grows"
    return None


def stall(attempt: Attempt, settings: HealthSettings, now: float) -> str | None:
    started = attempt.job.started or now if attempt.job else now
    if attempt.facts.trainer is None or attempt.said_done:
        return None
    if not attempt.stepped:
        return _before_first_step(attempt, started, settings, now)
    usual = usual_step(attempt)
    waited = now - max(attempt.step_at or 0, started)
    slowest = max(log.facts.slowest for log in attempt.logs + attempt.records)
    allowed = (
        max(settings.stall_seconds, 2 * slowest, settings.stall_factor * usual)
        if usual is not None
        else settings.startup_seconds
    )
    if attempt.notes.busy:  # an evaluation or a save, which may be its first
        allowed = max(3 * allowed, BUSY_SECONDS)
    if waited <= allowed:
        return None
    message = f"no step for {duration(waited)}"
    if usual is not None:
        message += f" (usually {duration(usual)})"
    if now - (attempt.last_output or 0) < min(CHATTER_SECONDS, waited / 2):
        message += ", though the log grows"
    return message

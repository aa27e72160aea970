"""How long a healthy job can seem silent, because what it writes arrives only when a buffer is full."""

from rlconsole.verdicts.attempt import Attempt, Log

BURST_BYTES = 8192
"""Python's buffer for a file, and for stdout without `-u`."""


def _filling_seconds(log: Log, started: float) -> float:
    """How long its steps take to fill a buffer, at their rate so far."""
    facts = log.facts
    written = facts.step_offset - facts.first_step_offset if facts.step_offset else log.size
    return max(0, (facts.step_at or 0) - started) * BURST_BYTES / max(written, BURST_BYTES)


def _between_bursts(attempt: Attempt, log: Log, started: float, *, guess: bool) -> float:
    job = attempt.job
    if log.facts.arrival_gaps:
        # A console that was closed for a while saw several bursts as one, so neither figure alone will do.
        return min(*log.facts.arrival_gaps, _filling_seconds(log, started))
    is_buffered = job and job.file_search and job.file_search.is_buffered and log.path == job.stdout
    return _filling_seconds(log, started) if guess and is_buffered and log.size >= BURST_BYTES else 0


def burst_seconds(attempt: Attempt, started: float, *, guess: bool) -> float:
    """The usual wait for more steps, in whichever log or file shows them soonest.

    Until steps have been seen to arrive, `guess` goes by whether the job's script leaves Python's buffer on.
    """
    stepping = (log for log in attempt.logs + attempt.records if log.facts.proof)
    return min((_between_bursts(attempt, log, started, guess=guess) for log in stepping), default=0)

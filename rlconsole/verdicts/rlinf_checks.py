"""The four checks for a stuck RLinf run, in their order. That jobs share a node is never the cause."""

from dataclasses import dataclass

from rlconsole.text import duration
from rlconsole.verdicts.attempt import Attempt

FRESH_SECONDS = 300


@dataclass(frozen=True)
class StallCheck:
    question: str
    answer: str
    explains: bool = False


def _growing(question: str, modified: float | None, now: float) -> StallCheck:
    if modified is None:
        return StallCheck(question, "unknown: no such file was found")
    return StallCheck(
        question, f"{'yes' if now - modified < FRESH_SECONDS else 'no'}, last written {duration(now - modified)} ago"
    )


def four_checks(attempt: Attempt, demo_buffer: tuple[str, ...] | None, now: float) -> tuple[StallCheck, ...]:
    """`demo_buffer` is what is wrong with it, or None if it was not found."""
    stderr = next((log for log in attempt.logs if attempt.job and log.path == attempt.job.stderr), None)
    events = [log.modified for log in attempt.records if log.modified and "tfevents" in log.path]
    waiting = attempt.notes.get("waiting")
    buffer = "unknown: the log names none that can be read" if demo_buffer is None else "; ".join(demo_buffer) or "yes"
    return (
        _growing("Is stderr growing?", stderr.modified if stderr else None, now),
        StallCheck("Is it skipping training?", waiting or "no", bool(waiting)),
        StallCheck("Is the demo buffer well formed?", buffer, bool(demo_buffer)),
        _growing("Is the TensorBoard file growing?", max(events, default=None), now),
    )

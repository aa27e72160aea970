"""Why the log of a run that did all that it meant to may still end before its total."""

from dataclasses import replace

from rlconsole.trainers.parsing.facts import Facts
from rlconsole.verdicts.attempt import STREAM_LAG_SECONDS, Attempt


def _was_its_last_line(facts: Facts, total: int | None) -> bool:
    """A trainer that logs every Nth step has nothing to print for the last few."""
    return replace(facts, last_step=(facts.last_step or 0) + facts.stride - 1).reached(total)


def _reached_its_cap(attempt: Attempt) -> bool:
    return attempt.facts.reached(attempt.notes.max_steps)


def _records_reached_the_end(attempt: Attempt) -> bool:
    """A process that exits without flushing loses the end of its stdout. The file must count as the log does."""
    job_end = (attempt.job and attempt.job.ended) or 0
    for record in (log.facts for log in attempt.records):
        counts_alike = record.first_step == attempt.facts.first_step and (record.last_step or 0) <= (attempt.total or 0)
        if counts_alike and record.reached(attempt.total) and (record.step_at or 0) < job_end + STREAM_LAG_SECONDS:
            return True
    return False


def _is_explained(attempt: Attempt) -> bool:
    """It only lifts the doubt. An error after the last step still fails the run."""
    return (
        attempt.facts.noted.stopped_early
        or _was_its_last_line(attempt.facts, attempt.total)
        or _reached_its_cap(attempt)
        or _records_reached_the_end(attempt)
    )


def ended_short(attempt: Attempt) -> bool:
    """It stopped before its total, and nothing shows that it meant to."""
    return attempt.is_short and not _is_explained(attempt)

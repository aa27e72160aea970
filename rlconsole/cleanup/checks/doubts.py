"""Reasons to think again before a model is published and its run deleted. None of them stops a cleanup."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rlconsole.cleanup.checks import weights
from rlconsole.cluster.job import Job
from rlconsole.fleet.path_targets import attempts_of
from rlconsole.storage.metric_source import Source
from rlconsole.text import listed
from rlconsole.trainers.layouts.publishable import PublishableLayout
from rlconsole.trainers.publishing import torch_files
from rlconsole.trainers.publishing.pickles import UnreadablePickle
from rlconsole.verdicts.ending.failure import failure


def of_export(layout: PublishableLayout, files: Mapping[str, Path]) -> Iterator[str]:
    yield from layout.doubts(files)
    for name in layout.with_optimizer_inside(files):
        try:
            torch_files.has_optimizer_state(files[name])
        except UnreadablePickle:
            yield f"{name} is published whole: its optimizer's state cannot be taken out without loading it."
    if unchecked := list(weights.unchecked(files, layout.weight_suffixes)):
        yield f"These weights cannot be checked for NaN and infinities: {listed(unchecked, 5)}."


def of_saves(steps: Iterable[int], last_logged: int) -> Iterator[str]:
    """One save may come after the last line of a log. More are left by a longer run that saved in the same place."""
    later = sorted(step for step in steps if step > last_logged)
    if len(later) > 1:
        shown = listed(list(map(str, later)), 3)
        yield f"Steps {shown} lie past the logs' last, {last_logged}, and may be another run's."


def timed_out(sources: Sequence[Source], jobs: Sequence[Job], now: float) -> bool:
    """Whether the last job that trained was stopped by its time limit, by its log or by accounting."""
    attempts = attempts_of(sources)
    last = next((attempt for attempt in reversed(attempts) if attempt.stepped), None)
    if last is None or any(attempt.finished for attempt in attempts[attempts.index(last) :]):
        return False
    numbers = [number for log in last.logs for number in re.findall(r"[_-](\d+)\.\w+$", log.path)]
    job = next((job for job in reversed(jobs) if job.raw_id in numbers and job.has_ended), None)
    ending = failure(replace(last, job=job), now)
    return ending is not None and ending.cause == "time_limit"

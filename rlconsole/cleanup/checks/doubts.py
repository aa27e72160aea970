"""Reasons to think again before a model is published and its run deleted. None of them stops a cleanup."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rlconsole.cleanup.checks import weights
from rlconsole.cleanup.contents import listed
from rlconsole.cluster.job import Job
from rlconsole.fleet.path_targets import attempts_of
from rlconsole.storage.metric_source import Source
from rlconsole.verdicts.ending.failure import failure

# tokenizer_config.json is not among them: it holds settings, and no vocabulary.
_VOCABULARY = re.compile(
    r"(?:tokenizer|vocab|tekken)\.json|vocab\.txt|(?:tokenizer|spiece|sentencepiece).*\.model.*|.*\.tiktoken"
)
_CONFIGS = ("config.json", "adapter_config.json")


def of_export(files: Mapping[str, Path]) -> Iterator[str]:
    filled = [name for name, path in files.items() if "/" not in name and path.stat().st_size]
    if not any(map(_VOCABULARY.fullmatch, filled)):
        yield "The export has no tokenizer, so the published model cannot be used without the base model's."
    if not any(name in filled for name in _CONFIGS):
        yield "The export has no config.json, so the published model cannot be loaded as it is."
    if unchecked := list(weights.unchecked(files)):
        yield f"These weights cannot be checked for NaN and infinities: {listed(unchecked, 5)}."


def timed_out(sources: Sequence[Source], jobs: Sequence[Job], now: float) -> bool:
    """Whether the last link that trained was stopped by its time limit, by its log or by accounting."""
    attempts = attempts_of(sources)
    last = next((attempt for attempt in reversed(attempts) if attempt.stepped), None)
    if last is None or any(attempt.finished for attempt in attempts[attempts.index(last) :]):
        return False
    numbers = [number for log in last.logs for number in re.findall(r"[_-](\d+)\.\w+$", log.path)]
    job = next((job for job in reversed(jobs) if job.raw_id in numbers and job.has_ended), None)
    ending = failure(replace(last, job=job), now)
    return ending is not None and ending.cause == "time_limit"

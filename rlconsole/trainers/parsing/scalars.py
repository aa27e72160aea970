"""Rows of numbers from W&B, as the steps that the trainer would have printed."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from rlconsole.trainers.base import Record, Trainer, whole
from rlconsole.trainers.parsing.facts import Usage
from rlconsole.trainers.parsing.state import ParseState

Row = Sequence[Any]
NOT_TRAINING = ("eval/", "val", "test", "timing/setup", "timing/validation", "system")


def _usage(time: float, values: dict[str, float]) -> Usage:
    def mean(pattern: str) -> float | None:
        found = [
            value
            for key, value in values.items()
            if re.fullmatch(rf"(system[./])?{pattern}", key) and 0 <= value <= 100
        ]
        return sum(found) / len(found) if found else None

    # On a shared node, W&B also reports other jobs' GPUs. The `process` ones are this run's.
    gpu, memory = (
        own if (own := mean(rf"gpu\.process\.\d+\.{name}")) is not None else mean(rf"gpu\.\d+\.{name}")
        for name in ("gpu", "memoryAllocated")
    )
    return Usage(time, gpu, memory, mean("memory(_percent)?"))


def logged_line(step: int, time: float) -> str:
    when = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S UTC: ") if 0 < time < 1e11 else ""
    return f"{when}step {step} was logged"


def read_rows(digest: ParseState, rows: Iterable[Row], trainer: Trainer | None, at: float) -> list[Record]:
    facts = digest.facts
    records = []
    for logged_step, time, values in rows:
        if logged_step is None:
            if (sample := _usage(time, values)) != Usage(time) and not (facts.usage and time <= facts.usage[-1].at):
                facts.see_usage(sample)
            continue
        # rsl_rl repeats some tags under `/time`, with seconds where the step should be.
        metrics = {
            key: value
            for key, value in values.items()
            if not key.startswith("_") and not re.fullmatch("Train/.*/time", key)
        }
        step = whole(values.get(trainer.step_key, logged_step + trainer.tag_step_offset) if trainer else logged_step)
        if trainer and trainer.step_key in values:
            facts.notes["step_key"] = trainer.step_key
        elif "step_key" in facts.notes:  # a row that is logged apart belongs to the step before it
            step = facts.last_step
        if step is None or not metrics:
            continue
        rewarded = trainer is not None and any(key in metrics for key in trainer.reward_keys)
        trained = rewarded or any(not key.startswith(NOT_TRAINING) for key in metrics)
        record = Record(step, metrics, logged_line(step, time), trained=trained and step != facts.last_step)
        records.append(facts.see_step(record, 0, min(at, time or at)))
    return records

"""Rows of numbers from W&B or a table, as the steps that the trainer would have printed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from rlconsole.trainers.base import Record, Trainer, whole
from rlconsole.trainers.generic.names import pick_step
from rlconsole.trainers.generic.picks import EPISODE_LENGTH, Picks, Row
from rlconsole.trainers.parsing.facts import Facts, Usage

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


@dataclass
class RowReader:
    """Gives the rows of one W&B run or table their steps, and brings its facts up to date."""

    facts: Facts
    trainer: Trainer | None
    picks: Picks
    kind: str
    at: float

    def read(self, rows: Iterable[Row]) -> list[Record]:
        facts = self.facts
        records = []
        for logged_step, time, values in rows:
            if logged_step is not None:
                if record := self._record(logged_step, time, values):
                    records.append(facts.see_step(record, 0, min(self.at, time or self.at)))
            elif (sample := _usage(time, values)) != Usage(time) and not (facts.usage and time <= facts.usage[-1].at):
                facts.see_usage(sample)
        return records

    def _step(self, logged_step: int, values: dict[str, float]) -> tuple[float | None, bool]:
        """A row's step, and whether it is on the run's axis."""
        facts = self.facts
        key = self.picks.step
        is_trainers = self.trainer is not None and key == self.trainer.step_key
        offset = self.trainer.tag_step_offset if self.trainer else 0
        if key and key in values:
            facts.notes["step_key"] = key
            return values[key] + (0 if is_trainers else offset), True
        if self.picks.is_episode_list:
            return (facts.last_step or 0) + values.get(EPISODE_LENGTH, 0), True
        if not key or (is_trainers and self.kind not in ("csv", "json") and "step_key" not in facts.notes):
            return logged_step + offset, True
        if self.trainer is None and (own := pick_step(values)):
            return values[own], False
        # A row that is logged apart belongs to the step before it. In a CSV file it is a sum or a remark.
        return None if self.kind == "csv" else facts.last_step or 0, False

    def _record(self, logged_step: int, time: float, values: dict[str, float]) -> Record | None:
        # rsl_rl repeats some tags under `/time`, with seconds where the step should be.
        metrics = {
            key: value
            for key, value in values.items()
            if not (key.startswith("_") or (key.startswith("Train/") and key.endswith("/time")))
        }
        counted, is_the_runs = self._step(logged_step, values)
        step = whole(counted)
        if step is None or not metrics:
            return None
        rewarded = any(key in metrics for key in (self.trainer.reward_keys if self.trainer else [self.picks.reward]))
        trained = is_the_runs and (rewarded or any(not key.startswith(NOT_TRAINING) for key in metrics))
        trained = trained and self.facts.trainer is not None and step != self.facts.last_step
        return Record(step, metrics, logged_line(step, time), trained=trained)

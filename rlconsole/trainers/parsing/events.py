"""TensorBoard's scalars as records. Each keeps the step that it was written with, and only some move the run's."""

import math
from collections.abc import Collection

from rlconsole.trainers.base import Record, whole
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.scalars import NOT_TRAINING, logged_line
from rlconsole.trainers.parsing.step_axes import StepAxes


class EventReader:
    """Takes an event file's rows in the order written, and brings its facts and its axes up to date."""

    def __init__(self, facts: Facts, axes: StepAxes, modified: float) -> None:
        self.records: list[Record] = []
        self.restarts: list[int] = []
        self._facts = facts
        self._axes = axes
        self._modified = modified

    def read(self, logged_step: int, time: float, metrics: dict[str, float]) -> None:
        step = whole(logged_step)
        if step is None or not metrics:
            return
        facts = self._facts
        not_finite = facts.not_finite
        moves = self._is_moved_by_reward(step) if self._axes.reward in metrics else self._is_moved_by(step, metrics)
        self._axes.see(step, metrics)
        record = self._step(step, time, metrics) if moves else Record(step, metrics, "", trained=False)
        self.records.append(record)
        # A tag stays not finite until it is written again, which may be in another row than the reward.
        if not_finite or not math.isfinite(sum(metrics.values())):
            fresh = [
                tag for tag, value in metrics.items() if not (math.isfinite(value) or tag.startswith(NOT_TRAINING))
            ]
            facts.not_finite = [*fresh, *(tag for tag in not_finite if tag not in metrics)][:8]

    def _step(self, step: int, time: float, metrics: dict[str, float]) -> Record:
        facts = self._facts
        if facts.last_step is not None and (step < facts.last_step or facts.proof is None):
            self.restarts.append(step)
        line = "" if facts.proof else logged_line(step, time)
        written = time if 0 < time < 1e11 else None
        return facts.see_step(Record(step, metrics, line), 0, min(self._modified, written or math.inf), written)

    def _is_moved_by_reward(self, step: int) -> bool:
        facts = self._facts
        before = self._axes.reward_step
        if facts.proof and step < (facts.last_step or 0) and (before is None or before <= step):
            # The reward has not gone back, so this is no restart: another tag has led the step astray.
            facts.last_step = before
            facts.step_gaps = []
            if before is None:
                facts.first_step = None
                facts.proof = None
        return step != facts.last_step

    def _is_moved_by(self, step: int, tags: Collection[str]) -> bool:
        """Other tags carry the run on between rewards, and before the first."""
        axes = self._axes
        last_step = self._facts.last_step if self._facts.proof else None
        has_reward = axes.reward_step is not None
        if last_step is not None and step <= last_step:
            return not has_reward and step < last_step and axes.leader in tags
        for tag in tags:
            is_new = has_reward and tag not in axes.last_steps  # it has yet to show which axis it is on
            if not (is_new or tag.startswith(NOT_TRAINING) or axes.is_apart(tag)):
                axes.leader = tag
                return True
        return False

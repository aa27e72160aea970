"""The reward and the step of a metric file, where its trainer does not say which they are."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from rlconsole.trainers.base import Trainer, whole
from rlconsole.trainers.generic.names import is_global_step, is_one_of_many_terms, pick_reward, ranked_steps

Row = Sequence[Any]
"""The logged step, the time and the metrics."""
EPISODE_RETURN = "r"
EPISODE_LENGTH = "l"
"""The columns of the monitor files that Gym's wrappers write, with one row for each episode and no step."""
STANDING_ROWS = 5


@dataclass(frozen=True)
class Counting:
    """How the values of a supposed step have moved."""

    last: int | None = None
    rises: int = 0
    falls: int = 0
    stands: int = 0
    fractions: int = 0

    def after(self, values: Sequence[float]) -> "Counting":
        steps = [int(value) for value in values if whole(value) == value]
        known = steps if self.last is None else [self.last, *steps]
        moves = [after - before for before, after in pairwise(known)]
        return Counting(
            known[-1] if known else None,
            self.rises + sum(move > 0 for move in moves),
            self.falls + sum(move < 0 for move in moves),
            self.stands + moves.count(0),
            self.fractions + len(values) - len(steps),
        )

    @property
    def is_no_step(self) -> bool:
        """An episode's length goes up and down, a total never moves, and a share of an epoch is not whole."""
        wanders = self.falls > 1 and 3 * self.falls > self.rises
        return wanders or (self.stands >= STANDING_ROWS and not self.rises) or self.fractions > self.rises


def _beats_wandbs_step(name: str, trainer: Trainer | None) -> bool:
    """`_step` is either what the trainer gave as its step, or a count of rows."""
    return is_global_step(name) or (trainer is None and not re.search("(?i)epoch|episode", name))


@dataclass(frozen=True, slots=True)
class Picks:
    """The names that were picked for one file. They change only to better ones, and the file is then read again."""

    reward: str = ""
    step: str = ""
    """Empty where the file's own steps, or its rows' numbers, are used."""
    beside_reward: tuple[str, ...] = ()
    """The names of steps that have shared a row with the reward."""
    not_steps: tuple[str, ...] = ()
    """Those whose values have shown that they are no step."""
    counting: Counting = Counting()
    made_at: int = 0
    """How much of the file had been read when they last changed. Reading that part again changes nothing."""

    @property
    def names(self) -> tuple[str, str]:
        return self.reward, self.step

    @property
    def is_episode_list(self) -> bool:
        return self.reward == EPISODE_RETURN and not self.step

    def with_reward(self, keys: Collection[str]) -> "Picks":
        best = pick_reward([*keys, self.reward])
        if best and not is_one_of_many_terms(best, keys):
            return replace(self, reward=best)
        is_monitor = EPISODE_RETURN in keys and EPISODE_LENGTH in keys
        return replace(self, reward=EPISODE_RETURN if is_monitor else "")

    def with_step(self, keys: Collection[str], rows: Sequence[Row], trainer: Trainer | None, table: bool) -> "Picks":
        """The best name whose values count up. One that is logged with the reward comes first."""
        if trainer and trainer.step_key in keys:
            return replace(self, step=trainer.step_key)
        rewards = trainer.reward_keys if trainer else (self.reward,)
        rewarded = [values for _, _, values in rows if any(key in values for key in rewards)]
        beside = ranked_steps({*self.beside_reward, *(key for values in rewarded for key in values)})
        picks = replace(self, beside_reward=tuple(beside))
        for name in dict.fromkeys([*beside, *ranked_steps([*keys, self.step])]):
            if name in self.not_steps or not (table or _beats_wandbs_step(name, trainer)):
                continue
            counting = self.counting if name == self.step else Counting()
            telling = rewarded if name in beside else [values for _, _, values in rows]
            counting = counting.after([values[name] for values in telling if name in values])
            if not counting.is_no_step or is_global_step(name):
                return replace(picks, step=name, counting=counting)
            picks = replace(picks, not_steps=(*picks.not_steps, name))
        return replace(picks, step="")

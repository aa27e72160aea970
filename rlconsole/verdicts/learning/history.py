"""A bounded view of one metric over a whole run, and the robust figures that the rules compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import sub
from statistics import median

from rlconsole.trainers.roles import Role

SMOOTHED_POINTS = 5
JUMPS_ONE_IN = 10
JUMP_NOISES = 2.5
"""Of normal noise, one change in ten is about this many times the usual one."""
LEAST_FOR_JUMPS = 30


@dataclass(frozen=True)
class History:
    """A metric's latest values without a gap, after a few samples of its earlier ones. All are finite."""

    key: str = ""
    steps: tuple[int, ...] = ()
    values: tuple[float, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def stride(self) -> float:
        """Every how many steps it is logged."""
        return median([after - before for before, after in pairwise(self.steps[-11:])] or [1])

    def between(self, first_step: int, last_step: int) -> list[float]:
        return [value for step, value in zip(self.steps, self.values, strict=True) if first_step <= step <= last_step]


Histories = Mapping[Role, History]
"""By role. A role that the run does not report has an empty history."""


def levels(values: Sequence[float]) -> list[float]:
    """At each value, the median of it and the few before, which a spike does not move."""
    return [median(values[max(0, end - SMOOTHED_POINTS) : end]) for end in range(1, len(values) + 1)]


def _changes(values: Sequence[float]) -> list[float]:
    return list(map(abs, map(sub, values[1:], values))) or [0]


def noise(values: Sequence[float]) -> float:
    """The usual change from one value to the next."""
    return median(_changes(values))


def noise_with_jumps(values: Sequence[float]) -> float:
    """The same, or more if it jumps often. A reward that is 0 or 1 for each episode usually does not change at all."""
    changes = sorted(_changes(values))
    jump = changes[-len(changes) // JUMPS_ONE_IN] if len(changes) >= LEAST_FOR_JUMPS else 0
    return max(median(changes), jump / JUMP_NOISES)

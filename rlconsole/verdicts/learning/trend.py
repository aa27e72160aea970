"""A few figures that stand for a whole reward curve, and what they say."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from rlconsole.text import number
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.learning.ema import ema
from rlconsole.verdicts.learning.history import noise as noise_of

ENOUGH_STEPS = 10
SPIKE_NOISES = 6


@dataclass(frozen=True, slots=True)
class Trend:
    """A reward curve in a few figures."""

    reward: float | None = None
    ema: float | None = None
    spark: tuple[float, ...] = ()
    """The EMA at even distances, from the first step to the last."""
    points: int = 0
    """How many recent rewards these figures rest on."""
    peak: float = -math.inf
    """The highest EMA, spikes left out."""
    noise: float = 0
    """The usual change from one reward to the next."""
    ages: tuple[float | None, float | None] = (None, None)
    """The latest step's average and maximum trajectory age."""
    level: float | None = None
    """The median of the last three rewards."""
    symptoms: tuple[Concern, ...] = ()
    """What its other metrics show to be wrong."""
    step: int | None = None
    """That of the last reward."""
    is_rising: bool = False
    """At its end, beyond its own noise. A run is not judged while it runs."""


def ema_without_spikes(curve: Iterable[float]) -> list[float]:
    """A reward far above both sides of it counts as the median of the five around it."""
    rewards = list(filter(math.isfinite, curve))
    limit = SPIKE_NOISES * noise_of(rewards)
    steady = list(rewards)
    windows = [rewards[start : start + 5] for start in range(len(rewards) - 4)] or [rewards or [0]]
    windows = [*windows[:1] * 2, *windows, *windows[-1:] * 2]  # the two at each end share their neighbour's
    for index, (reward, low) in enumerate(zip(rewards, map(min, windows), strict=False)):
        if reward - low > limit and reward - (usual := median(windows[index])) > limit:
            steady[index] = usual
    return list(ema(steady))


def collapse(trend: Trend) -> str | None:
    """It has lost half of what it had, and far more than noise. A plateau or an early dip is no collapse."""
    if trend.points < ENOUGH_STEPS or trend.ema is None or not trend.spark:
        return None
    had = trend.peak - min(trend.spark[0], 0)
    lost = trend.peak - max(trend.ema, trend.ema if trend.level is None else trend.level)  # one bad step is no fall
    if had > 4 * trend.noise and lost > max(had / 2, 4 * trend.noise):
        return f"reward collapsed: its EMA fell from {number(trend.peak)} to {number(trend.ema)}"
    return None


def _last_quarter(trend: Trend) -> str:
    return f"EMA {number(trend.spark[-3])} to {number(trend.spark[-1])} in the last quarter"


def _is_judgeable(trend: Trend) -> bool:
    return trend.points >= ENOUGH_STEPS and len(trend.spark) >= 3


def late_gain(trend: Trend) -> str | None:
    """The figures, if the reward was still rising at its end."""
    return _last_quarter(trend) if _is_judgeable(trend) and trend.is_rising else None


def after_timeout(trend: Trend) -> str:
    """Never `converged`: a flat reward in one time limit does not show that."""
    if not _is_judgeable(trend):
        return "time limit, with too few rewards to judge"
    if gain := late_gain(trend):
        return f"time limit; not saturated: continue ({gain})"
    return f"time limit; no clear gain ({_last_quarter(trend)})"


def standstill(curve: Iterable[float]) -> str | None:
    """The figures, if the reward is constant, or if its four quarters differ by no more than chance makes them."""
    rewards = [reward for reward in curve if math.isfinite(reward)]
    if len(rewards) < 2:
        return None
    if math.isclose(min(rewards), max(rewards), rel_tol=1e-6, abs_tol=1e-12):
        return f"it was {number(rewards[0])} at all {len(rewards)} steps"
    if len(rewards) < 2 * ENOUGH_STEPS:
        return None
    quarters = [rewards[len(rewards) * part // 4 : len(rewards) * (part + 1) // 4] for part in range(4)]
    means = [sum(quarter) / len(quarter) for quarter in quarters]
    changes = sorted(abs(after - before) for before, after in pairwise(rewards))
    noise = changes[len(changes) // 2]
    if max(means) - min(means) >= noise * min(1, 3 / math.sqrt(len(quarters[0]))):
        return None
    return f"it stayed within its noise, near {number(sum(means) / 4)}, for {len(rewards)} steps"

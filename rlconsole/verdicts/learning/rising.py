"""Whether a reward is still rising at its end, by more than its own noise."""

import math
from collections.abc import Sequence
from statistics import linear_regression

PARTS = 20
"""The later half of a curve is judged as the means of so many parts, so that noise that drifts counts as noise too."""
FEWEST_PARTS = 10
LEAST_SHARE = 0.02
"""Of all that the reward has moved."""


def _fit(means: Sequence[float]) -> tuple[float, float]:
    """The slope of a line through them, and how far they scatter about it."""
    slope, intercept = linear_regression(range(len(means)), means)
    squares = sum((mean - intercept - slope * place) ** 2 for place, mean in enumerate(means))
    return slope, math.sqrt(squares / (len(means) - 2))


def _error(scatter: float, count: int) -> float:
    """The standard error of the slope through so many evenly spaced values."""
    return scatter * math.sqrt(12 / (count**3 - count))


def is_rising(means: Sequence[float], whole_range: float) -> bool:
    """The last quarter rises beyond the scatter and has not levelled off, or keeps up the half's clear rise."""
    if len(means) < FEWEST_PARTS or not all(abs(mean) < 1e100 for mean in means):
        return False
    late = means[len(means) // 2 :]
    half_slope, half_scatter = _fit(means)
    slope, scatter = _fit(late)
    last_slope, _ = _fit(late[len(late) // 2 :])
    is_clear = slope > 4 * _error(max(scatter, half_scatter), len(late)) and last_slope > slope / 4
    is_steady = half_slope > 8 * _error(half_scatter, len(means)) and slope > half_slope * 2 / 3 and last_slope > 0
    return (is_clear or is_steady) and slope * len(late) > LEAST_SHARE * whole_range

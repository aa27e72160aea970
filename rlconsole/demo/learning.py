"""The ways in which a made-up run learns. Each gives its share of the whole gain, for its share of the steps."""

import math
from collections.abc import Callable


def _s_curve(progress: float, middle: float, width: float) -> float:
    return 1 / (1 + math.exp((middle - progress) / width))


def steady(progress: float) -> float:
    return 1 - math.exp(-2.6 * progress)


def late(progress: float) -> float:
    """Nothing for a long time, and then it finds the trick."""
    return 0.1 * progress + 0.9 * _s_curve(progress, 0.24, 0.03)


def stairs(progress: float) -> float:
    """A curriculum: each level is learned, and then the next."""
    return sum(_s_curve(progress, middle, 0.008) for middle in (0.03, 0.12, 0.27, 0.6)) / 4


def dip(progress: float) -> float:
    """It learns, loses some of that, and recovers."""
    return steady(1.6 * progress) - 0.2 * math.exp(-(((progress - 0.24) / 0.045) ** 2))


def quick(progress: float) -> float:
    """It levels off early, and then only wavers."""
    return 0.9 * steady(9 * progress) + 0.04 * math.sin(45 * progress)


Shape = Callable[[float], float]

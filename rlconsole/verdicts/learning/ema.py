"""The five-period exponential moving average that picks checkpoints."""

import math
from collections.abc import Iterable, Iterator


def ema(rewards: Iterable[float]) -> Iterator[float]:
    """Seeded by the first reward. A reward that is not finite leaves it as it was."""
    average = math.nan
    for reward in rewards:
        if math.isfinite(reward):
            average = reward if math.isnan(average) else reward / 3 + average * (2 / 3)
        yield average

"""A curve that can be thinned to any range at once, however many points it has."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

BLOCK = 128
Point = tuple[float, float]


@dataclass(frozen=True)
class Thinned:
    """A series cut down to what the columns of a chart can show."""

    segments: list[list[Point]]
    gaps: list[float]
    """Where a value is not finite. A line never crosses one."""


def _doubles(values: Iterable[float]) -> "array[float]":
    """An array of them is shared, since a copy of a million points takes 8 MB."""
    return values if isinstance(values, array) and values.typecode == "d" else array("d", values)


class Series:
    """The points of one line of a chart."""

    def __init__(self, xs: Iterable[float], ys: Iterable[float]) -> None:
        """`xs` must not decrease."""
        self.xs = _doubles(xs)
        self.ys = _doubles(ys)
        # A gap is the worst value on either side, so that min and max pass it over.
        self._lows = self.ys
        self._highs = self.ys
        self._gaps = array(
            "q", () if math.isfinite(sum(self.ys)) else (i for i, y in enumerate(self.ys) if not math.isfinite(y))
        )
        if self._gaps:
            self._lows = array("d", self.ys)
            self._highs = array("d", self.ys)
            for index in self._gaps:
                self._lows[index] = math.inf
                self._highs[index] = -math.inf
        starts = range(0, len(self.ys), BLOCK)
        self._block_lows = array("d", (min(self._lows[start : start + BLOCK]) for start in starts))
        self._block_highs = array("d", (max(self._highs[start : start + BLOCK]) for start in starts))

    @cached_property
    def logarithm(self) -> "Series":
        return Series(self.xs, (math.log10(y) if y > 0 else math.nan for y in self.ys))

    def _extremes(self, start: int, stop: int) -> tuple[float, float]:
        first = -(-start // BLOCK)
        last = stop // BLOCK
        if first >= last:
            return min(self._lows[start:stop]), max(self._highs[start:stop])
        head = slice(start, first * BLOCK)
        tail = slice(last * BLOCK, stop)
        lows = self._lows[head] + self._block_lows[first:last] + self._lows[tail]
        return min(lows), max(self._highs[head] + self._block_highs[first:last] + self._highs[tail])

    def thin(self, low: float, high: float, columns: int) -> Thinned:
        """Each column's lowest and highest value, so that a spike of one step survives."""
        xs = self.xs
        start = bisect_left(self.xs, low)
        stop = bisect_right(self.xs, high)
        if stop - start <= 2 * columns:
            edges = list(range(start, stop + 1))
        else:
            edges = sorted(
                {start, stop, *(bisect_left(xs, low + (high - low) * column / columns) for column in range(columns))}
            )
        thinned = Thinned([[]], [])
        for begin, end in pairwise(edges):
            x = (xs[begin] + xs[end - 1]) / 2
            least, most = self._extremes(begin, end)
            points = [(x, y) for y in dict.fromkeys((least, most)) if math.isfinite(y)]
            if bisect_left(self._gaps, begin) < bisect_left(self._gaps, end):
                thinned.gaps.append(x)
                thinned.segments.extend(([*points], []))
            else:
                thinned.segments[-1] += points if self.ys[begin] <= self.ys[end - 1] else points[::-1]
        return Thinned([segment for segment in thinned.segments if segment], thinned.gaps)

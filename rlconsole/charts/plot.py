"""Draws a figure with plotext, as rows of (text, role).

plotext aborts the interpreter on a NaN or a point far outside its limits. So it only ever sees numbers from 0 to 1,
and is given its tick labels as text.
"""

import math
import re
import threading
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import plotext

from rlconsole.charts.figure import GUTTER, ROLES, Band, Figure, Span
from rlconsole.charts.series import Point, Series, Thinned
from rlconsole.text import duration, number

_INKS = ("muted", *ROLES)
_CODE = re.compile(r"\x1b\[([\d;]*)m")
_the_one_figure = threading.Lock()


def _ink(role: str) -> Any:
    """A role travels through plotext as a colour's blue value."""
    return plotext.pixel(foreground=(0, 0, _INKS.index(role)))


def _spans(line: str) -> list[Span]:
    parts = _CODE.split(line)
    role = "muted"
    spans = []
    for code, text in zip(["", *parts[1::2]], parts[::2], strict=True):
        role = _INKS[int(code.rpartition(";")[2])] if code.startswith("38;2;0;0;") else "muted"
        if text:
            spans.append((text, role))
    return spans


def _scale(low: float, high: float) -> Callable[[float], float]:
    span = high / 2 - low / 2  # halved, so that it cannot overflow
    return lambda value: min(1, max(0, (value / 2 - low / 2) / span)) if span else 0.5


def _round_ticks(low: float, high: float, count: int, smallest: float = 0) -> list[float]:
    rough = max(smallest, high / count - low / count)
    if not 1e-300 < rough < 1e300 or math.isclose(low, high):
        return list(dict.fromkeys([low, high]))
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    ticks = [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return ticks if len(ticks) > 1 else [low, high]


def _x_ticks(low: float, high: float, count: int, by_time: bool) -> dict[float, str]:
    unit = (3600 if high - low > 4 * 3600 else 60 if high - low > 240 else 1) if by_time else 1
    ticks = [tick * unit for tick in _round_ticks(low / unit, high / unit, count, smallest=1)]
    return {tick: duration(tick) if by_time else f"{tick:.0f}" for tick in ticks}


def _y_ticks(low: float, high: float, count: int, log: bool) -> dict[float, str]:
    if log:
        return {tick: number(10 ** min(tick, 308)) for tick in _round_ticks(low, high, count)}
    ticks = _round_ticks(low, high, count)
    enough = (digits for digits in range(6, 18) if len({f"{tick:.{digits}g}" for tick in ticks}) == len(ticks))
    digits = next(enough, 17)
    return {tick: f"{tick + 0:.{digits}g}" for tick in ticks}


def _in_gutter(value: float | None) -> str:
    """Rounded further where it is too long, since half of a number is another number. plotext fails on a blank."""
    text = number(value) if len(number(value)) <= GUTTER else f"{value:.0e}"
    return text.rjust(GUTTER - 1).ljust(GUTTER)


def _between(series: Series, x: float) -> float:
    """The height of its line at a place within it."""
    after = bisect_left(series.xs, x)
    if series.xs[after] == x:
        return series.ys[after]
    share = (x - series.xs[after - 1]) / (series.xs[after] - series.xs[after - 1])
    return series.ys[after - 1] * (1 - share) + series.ys[after] * share


def _band_columns(band: Band, left: float, right: float, columns: int) -> list[tuple[float, float, float]]:
    """For each column that the band reaches, its place and the band's two edges there."""
    xs = band.low.xs
    places = (left + (right - left) * column / columns for column in range(columns + 1))
    return [(x, _between(band.low, x), _between(band.high, x)) for x in places if xs and xs[0] <= x <= xs[-1]]


def draw(
    figure: Figure,
    width: int,
    height: int,
    *,
    span: tuple[float, float] | None = None,
    log: bool = False,
    small: bool = False,
) -> list[list[Span]]:
    """A small one has no axes, and only its lowest and highest value for a scale."""
    rows = height if small else height - 2
    if figure.extent is None or width < 16 or rows < 2:
        return []
    left, right = span or figure.extent
    if left > min(right, figure.extent[1]) or right < figure.extent[0]:
        return [[("No step is in this range.", "muted")]]
    lines: list[tuple[Thinned, str]] = [
        ((series.logarithm if log else series).thin(left, right, width - 8), role) for series, role in figure.lines
    ]
    values = [y for thinned, _ in lines for segment in thinned.segments for _, y in segment]
    bands = [(_band_columns(band, left, right, width), band.role) for band in figure.bands if not log]
    values += [edge for columns, _ in bands for _, *edges in columns for edge in edges]
    low = min(values, default=0)
    high = max(values, default=0)
    across = _scale(left, right)
    up = _scale(low, high)
    with _the_one_figure:
        canvas = plotext.figure
        plotext.terminal.limit(False, False)
        canvas.clear()
        canvas.theme("colorless")
        canvas.plot_size(width, height)
        canvas.axes(False, side=[0, 1] if small else 1)

        def put(points: list[Point], symbol: str, role: str) -> None:
            if shown := [(across(x), y) for x, y in points if left <= x <= right]:
                signal = canvas.signal(*map(list, zip(*shown, strict=True)), marker=plotext.marker(symbol, _ink(role)))
                canvas.draw(signal.lines() if symbol == "braille" and len(shown) > 1 else signal)

        restarts = {round(across(x) * width): x for x in figure.restarts if left <= x <= right}.values()
        put([(x, row / (rows - 1)) for x in restarts for row in range(rows)], "┊", "muted")
        put([(x, 0) for x in figure.saves[:: len(figure.saves) // width + 1]], "▴", "accent")
        for columns, role in reversed(bands):
            spans = ((x, round(up(bottom) * (rows - 1)), round(up(top) * (rows - 1))) for x, bottom, top in columns)
            put([(x, row / (rows - 1)) for x, bottom, top in spans for row in range(bottom, top + 1)], "░", role)
        for thinned, role in lines:
            dots = [segment[0] for segment in thinned.segments if len(segment) == 1]
            put([(x, up(y)) for x, y in dots], "•", role)
            for segment in thinned.segments:
                put([(x, up(y)) for x, y in segment if len(segment) > 1], "braille", role)
            put([(x, 1) for x in thinned.gaps], "×", "error")
        if figure.best and (figure.best[1] > 0 or not log):
            put([(figure.best[0], up(math.log10(figure.best[1]) if log else figure.best[1]))], "★", "success")
        x_ticks = _x_ticks(left, right, max(2, width // 14), figure.by_time)
        y_ticks = _y_ticks(low, high, max(3, height // 2), log) if values else {0.0: "-"}
        if small:
            x_ticks = {}
            y_ticks = {end: _in_gutter(end if values else None) for end in (low, high)}
        for name, ticks, place in (("x", x_ticks, across), ("y", y_ticks, up)):
            canvas.ruler(name).lim(0, 1)
            canvas.ruler(name).ticks([place(tick) for tick in ticks], list(ticks.values()))
        return [_spans(line) for line in canvas.build().string().splitlines()]

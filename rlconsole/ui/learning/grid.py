"""Lays the vital signs out as lines. The plots are drawn once, off the loop, and the cursor is laid over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from rlconsole.charts.figure import GUTTER
from rlconsole.charts.series import Series
from rlconsole.charts.vitals import Mark, Vital, Vitals, nearest
from rlconsole.text import number, visible
from rlconsole.ui.widgets.lines import Line, Span, spread, width_of
from rlconsole.ui.widgets.plot import Range, plot_lines

NARROWEST = 26
LOWEST = 4
"""A chart's title, and three lines of plot."""
BEST_SHAPE = 5
"""Cells across for each cell down."""
MORE: Span = (" …", "muted")
AXIS: Span = ("─", "muted")


@dataclass(frozen=True)
class GridShape:
    """How many charts are on screen, and the size of each with its title."""

    columns: int
    rows: int
    width: int
    height: int

    @property
    def plot_width(self) -> int:
        return self.width - GUTTER - 2


def shape_for(count: int, width: int, height: int) -> GridShape:
    """The columns that show the most charts, and then those whose charts are nearest to a good shape."""
    shapes = []
    for columns in range(1, max(1, min(count, width // NARROWEST)) + 1):
        rows = max(1, min(math.ceil(count / columns), height // LOWEST))
        shapes.append(GridShape(columns, rows, width // columns, height // rows))

    def merit(shape: GridShape) -> tuple[int, float]:
        return min(count, shape.columns * shape.rows), min(shape.width, BEST_SHAPE * shape.height)

    return max(shapes, key=merit)


def _last_gap(series: Series) -> float:
    return series.xs[-1] - series.xs[max(0, len(series.xs) - 2)]


def _with_cursor(line: Line, column: int) -> list[Span]:
    spans: list[Span] = []
    for text, roles in line:
        if 0 <= column < len(text):  # a plot has no wide characters
            under = ("│", "accent") if text[column] == " " else (text[column], "accent bold")
            spans += [(text[:column], roles), under, (text[column + 1 :], roles)]
        else:
            spans.append((text, roles))
        column -= len(text)
    return spans


def _with_number(axis: list[Span], text: str) -> list[Span]:
    """At the first place near the start where no mark is, since half of a number is another number."""
    for start in range(min(2 * len(text), len(axis))):
        if axis[start : start + len(text)] == [AXIS] * len(text):
            return [*axis[:start], *((cell, "muted") for cell in text), *axis[start + len(text) :]]
    return axis


@dataclass(frozen=True)
class Grid:
    """Charts that have been plotted for one size and one range of steps."""

    vitals: Vitals
    shape: GridShape
    span: Range
    plots: dict[int, list[Line]]
    """By the chart's number."""

    @classmethod
    def of(cls, vitals: Vitals, shown: Sequence[int], size: tuple[int, int], span: Range) -> "Grid":
        shape = shape_for(len(shown), *size)
        plots = {
            index: plot_lines(vitals.charts[index].figure, shape.width - 2, shape.height - 1, span=span, small=True)
            for index in shown
        }
        return cls(vitals, shape, span, plots)

    @property
    def steps_a_column(self) -> float:
        return (self.span[1] - self.span[0]) / max(1, self.shape.plot_width - 1)

    def column_of(self, step: float) -> int:
        return round((step - self.span[0]) / self.steps_a_column) if self.steps_a_column else self.shape.plot_width // 2

    def step_at(self, x: int) -> float:
        """For a place on the screen, in whichever chart."""
        return self.span[0] + (x % self.shape.width - 1 - GUTTER) * self.steps_a_column

    def marks_at(self, step: float) -> list[Mark]:
        return [mark for mark in self.vitals.marks if self.column_of(mark.step) == self.column_of(step)][::-1]

    def on_screen(self, chosen: int) -> list[list[int]]:
        """The rows of charts. Where not all fit, they scroll to show the chosen one."""
        indexes = list(self.plots)
        columns = self.shape.columns
        rows = [indexes[start : start + columns] for start in range(0, len(indexes), columns)]
        row = next((number for number, row in enumerate(rows) if chosen in row), 0)
        top = max(0, row - self.shape.rows + 1)
        return rows[top : top + self.shape.rows]

    def _values(self, chart: Vital, cursor: float) -> list[Span]:
        values: list[Span] = []
        for series, role in chart.readings:
            step, value = nearest(series, cursor)
            has_ended = len(chart.readings) > 1 and cursor - series.xs[-1] > 2 * _last_gap(series) + self.steps_a_column
            is_beyond = has_ended or cursor < series.xs[0] - self.steps_a_column
            values.append((" -" if is_beyond else f" {number(value)}", role))
            if len(chart.readings) == 1 and not is_beyond and abs(step - cursor) > self.steps_a_column / 2:
                values.append((f" at {step:.0f}", "muted"))
        return values

    def _room_for_values(self, chart: Vital) -> int:
        return self.shape.width - 1 - min(width_of([(f" {visible(chart.title)}", "")]), 8)

    def overflow(self, cursor: float, chosen: int) -> list[Span]:
        """All of the chosen chart's values, if its title has room for only some."""
        chart = self.vitals.charts[min(chosen, len(self.vitals.charts) - 1)]
        values = self._values(chart, cursor)
        return [("  ›", "primary bold"), *values] if width_of(values) > self._room_for_values(chart) else []

    def _title(self, chart: Vital, cursor: float, is_chosen: bool) -> Line:
        width = self.shape.width - 1
        name: Span = (("›" if is_chosen else " ") + visible(chart.title), "primary bold" if is_chosen else "bold")
        values = self._values(chart, cursor)
        room = self._room_for_values(chart)
        if width_of(values) > room:
            while values and width_of([*values, MORE]) > room:
                values.pop()
            values.append(MORE)
        key: Span = (f" {visible(chart.key)}", "muted")
        has_room = chart.key.lower() != chart.title.lower() and width_of([name, key, *values]) <= width
        return [*spread([name, key] if has_room else [name], values, width), (" ", "")]

    def _cell(self, index: int, cursor: float, chosen: int) -> list[Line]:
        column = GUTTER + self.column_of(cursor)
        plot = [*self.plots[index], *[[]] * self.shape.height][: self.shape.height - 1]
        lines = [spread([(" ", ""), *_with_cursor(line, column)], [], self.shape.width) for line in plot]
        return [self._title(self.vitals.charts[index], cursor, index == chosen), *lines]

    def _axis(self) -> Line:
        """The marks over the steps, between the first step and the last."""
        cells = [AXIS] * max(0, self.shape.plot_width)
        for mark in self.vitals.marks:
            if self.span[0] <= mark.step <= self.span[1] and 0 <= self.column_of(mark.step) < len(cells):
                cells[self.column_of(mark.step)] = (mark.symbol, mark.role)
        first, last = (f"{end:.0f}" for end in self.span)
        cells = _with_number(cells, f"{first} ")
        cells = _with_number(cells[::-1], f" {last}"[::-1])[::-1]
        return spread([(" " * (GUTTER + 1), ""), *cells], [], self.shape.width)

    def lines(self, cursor: float, chosen: int) -> list[Line]:
        rows = self.on_screen(chosen)
        columns = []
        for place in range(len(rows[0])):
            cells = [self._cell(row[place], cursor, chosen) for row in rows if place < len(row)]
            columns.append([*chain.from_iterable(cells), self._axis()])
        return [[*chain.from_iterable(side_by_side)] for side_by_side in zip_longest(*columns, fillvalue=())]

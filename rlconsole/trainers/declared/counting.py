"""Gives steps to rows of metrics that state none.

To print a row, tqdm wipes its bar and draws it again with the same count. So the bar's stream shows which steps were
logged, though the rows may come much later, or go to another file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rlconsole.trainers.printed.bars import Bar, BarParser

ENOUGH_STEPS = 3
"""The first step may be logged out of turn, so it takes three to show the interval."""
ROUNDING = 0.02
"""How far off a rounded epoch can be."""


def _interval(logged: Sequence[int]) -> int:
    if len(logged) == 1 or (len(logged) == 2 and logged[0] == 1):
        return logged[-1]
    return logged[-1] - logged[-2]


def _step_of_row(row: int, logged: Sequence[int]) -> int:
    """Rows count from 0."""
    return logged[row] if row < len(logged) else logged[-1] + (row - len(logged) + 1) * _interval(logged)


@dataclass
class CountingParser(BarParser):
    """Numbers rows by a bar in the same log, by one in the job's other log, or else one by one."""

    logged: list[int] = field(default_factory=list)
    """The first steps at which the bar was drawn twice."""
    first_logged: list[int] = field(default_factory=list)
    """The same, from before the bar began anew."""
    borrowed: list[int] = field(default_factory=list)
    """The same, from the other log."""
    rows: int = 0
    row_step: int = 0
    row_progress: float = 0
    shift: int = 0
    """How far a restart has moved the rows' steps."""

    def is_inside_another(self, bar: Bar) -> bool:
        has_trained = bool(self.logged or self.rows) and self.bar is not None
        return super().is_inside_another(bar) or (has_trained and bar.total != self.bar_total)

    def follow(self, bar: Bar, line: str) -> None:
        if self.starts_anew(bar):
            self.first_logged = self.first_logged or self.logged
            self.logged = []
            self.rows = 0
            self.row_step = 0
        elif bar.done == self.bar != bar.total and bar.elapsed and bar.done > max(self.logged, default=0):
            self.logged = [*self.logged, bar.done][:ENOUGH_STEPS]
        super().follow(bar, line)

    def count_row(self, first: int, progress: float | None) -> int:
        """`progress` is a metric that grows in proportion to the step, such as the epoch."""
        if self.bar is None:
            step = _step_of_row(self.rows, self.borrowed) if self.borrowed else first + self.rows
            step = self._after_any_restart(step + self.shift, progress)
        else:
            is_known = self.rows < len(self.logged) or len(self.logged) == ENOUGH_STEPS
            step = min(_step_of_row(self.rows, self.logged), self.bar) if is_known else self.bar
            step = max(step, self.row_step + 1)
        self.rows += 1
        self.row_step = step
        self.row_progress = progress or 0
        return step

    def _after_any_restart(self, step: int, progress: float | None) -> int:
        """A requeued job may add to its log from an earlier step, and a killed one loses the rows in its buffer."""
        if progress is None or not (0 < self.row_progress < 1e9 and 0 <= progress < 1e9 and self.row_step):
            return step
        per_step = self.row_progress / self.row_step
        interval = _interval(self.borrowed or [1])
        if self.row_progress <= progress <= (step + interval) * per_step + ROUNDING:
            return step
        resumed = max(1, round(min(progress / per_step, 1e14) / interval)) * interval
        self.shift += resumed - step
        return resumed

    def numbering_from(self, siblings: Sequence["CountingParser"]) -> list[int]:
        """The first rows' steps, by the bar in another log of the job."""
        other = next((other for other in siblings if other.bar), None)
        if other is None or other.bar is None or self.bar is not None or not self.rows:
            return self.borrowed
        if other.first_logged:
            return other.first_logged
        # A bar that outruns its redrawing is drawn twice only now and then. The rows then overtake it.
        if other.logged and _step_of_row(self.rows - 1, other.logged) <= (other.bar_total or other.bar):
            return other.logged
        return [max(1, other.bar // self.rows)] if other.bar == other.bar_total else []

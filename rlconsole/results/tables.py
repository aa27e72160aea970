"""A table of results, in order, and as CSV or Markdown."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlconsole.errors import UserError, suggest
from rlconsole.text import inert, number, spreadsheet_text

Cell = str | int | float | None
"""None is unknown."""


class Setting(float):
    """A number that someone chose, such as 0.9984, and that is therefore never rounded."""


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Setting):
        return f"{cell:.12g}"
    return number(cell) if cell is None or isinstance(cell, float) else str(cell)


def _is_known(cell: Cell) -> bool:
    return cell not in (None, "") and not (isinstance(cell, float) and not math.isfinite(cell))


def _rank(cell: Cell) -> tuple[float, str]:
    return (-cell, "") if isinstance(cell, int | float) else (math.inf, str(cell))


@dataclass(frozen=True)
class ResultsTable:
    """Rows of values that can be sorted, and written as text, CSV or Markdown."""

    columns: Sequence[str]
    rows: Sequence[dict[str, Cell]]

    def sorted(self, column: str, *, reverse: bool = False) -> "ResultsTable":
        """Numbers start at the highest, and text at A. What is unknown comes last either way."""
        if column not in self.columns:
            raise UserError(column, "no such column", suggest(column, self.columns))
        known = [row for row in self.rows if _is_known(row[column])]
        known.sort(key=lambda row: _rank(row[column]), reverse=reverse)
        return replace(self, rows=known + [row for row in self.rows if not _is_known(row[column])])

    def compact(self) -> "ResultsTable":
        """Without the columns that no row has."""
        filled = [name for name in self.columns if any(row[name] not in (None, "") for row in self.rows)]
        return replace(self, columns=filled or self.columns)

    @property
    def texts(self) -> list[list[str]]:
        return [[cell_text(row[name]) for name in self.columns] for row in self.rows]

    def csv(self) -> str:
        def safe(cell: Cell) -> Cell:
            return spreadsheet_text(cell) if isinstance(cell, str) else cell if _is_known(cell) else None

        text = io.StringIO()
        lines = [self.columns, *([row[name] for name in self.columns] for row in self.rows)]
        csv.writer(text, lineterminator="\n").writerows(map(safe, line) for line in lines)
        return text.getvalue()

    def markdown(self) -> str:
        def safe(cell: Cell) -> str:
            return inert(cell) if isinstance(cell, str) else cell_text(cell)

        shown = self.compact().columns
        lines = [map(safe, shown), ["---"] * len(shown), *([safe(row[name]) for name in shown] for row in self.rows)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

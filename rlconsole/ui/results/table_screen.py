"""What the pages of results share: a table that can be sorted, scrolled sideways and exported."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len

from rlconsole.errors import Refused, UserError, from_os
from rlconsole.results import sync
from rlconsole.results.tables import ResultsTable
from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Page, Pick, paragraphs
from rlconsole.ui.widgets.lines import Row, fit

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

_MARKS = {"": " ", "preliminary": "~", "failed": "✖", "benchmarked": "✔"}
_LOOKS = {"preliminary": "warning", "failed": "error", "benchmarked": "success", "-": "muted", "?": "muted"}


def grid(table: ResultsTable, width: int, *, skip: int = 0, sort: str = "") -> list[Row]:
    """The first column stays, and `skip` of the next are scrolled out. What does not fit is pointed at."""
    table = table.compact()
    titles = [visible(name if "/" in name else name.upper()) + "↓" * (name == sort) for name in table.columns]
    lines = [titles, *([visible(text) for text in row] for row in table.texts)]
    sizes = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    gap = 2 if width >= 100 else 1
    sizes[0] = min(sizes[0], max(14, width // 5, width - 5 - sum(sizes[1:]) - gap * len(sizes)))
    shown, room = [0], width - 5 - sizes[0]
    for index in range(min(1 + skip, len(sizes) - 1) or 1, len(sizes)):
        if room - gap < min(sizes[index], 11):
            break
        shown.append(index)
        sizes[index] = min(sizes[index], room - gap)
        room -= sizes[index] + gap
    rows: list[Row] = []
    kinds = ["", *(re.split("[:;]", str(row["evidence"]))[0] for row in table.rows)]
    for line, kind in zip(lines, kinds, strict=True):
        mark = (f" {_MARKS[kind]} ", _LOOKS.get(kind, ""))
        row = [mark, (fit(line[0], sizes[0], keep_end=True), "muted bold" if line is titles else "")]
        for index in shown[1:]:
            look = "muted bold" if line is titles else _LOOKS.get(re.split("[:;]", line[index])[0], "")
            row.append((" " * gap + fit(line[index], sizes[index]), look))
        rows.append([*row, (" →" * (line is titles and shown[-1] < len(sizes) - 1), "primary bold")])
    legend = [
        span for kind in sorted(set(kinds[1:])) for span in ((f" {_MARKS[kind]} ", _LOOKS[kind]), (f"{kind} ", "muted"))
    ]
    return [*rows, [], legend]


class ResultsPage(Page[None]):
    """Its table can be sorted, scrolled sideways and written to a file."""

    def __init__(self, console: "MainScreen", title: str) -> None:
        super().__init__(title)
        self.main, self.said = console, ("", "")
        self._sort, self._reverse, self._skip = "", False, 0
        self._drawn: tuple[int, list[Row]] = (-1, [])

    def table(self) -> ResultsTable | None:
        raise NotImplementedError

    def lay_out(self, width: int) -> list[Row]:
        raise NotImplementedError

    def rows(self, width: int, height: int) -> list[Row]:
        if self._drawn[0] != width:  # scrolling must not lay thousands of values out again
            self._drawn = width, [*(paragraphs(*self.said)(width) if self.said[0] else []), *self.lay_out(width)]
        return self._drawn[1]

    def update(self) -> None:
        self._drawn = -1, []
        super().update()

    def say(self, text: object, roles: str = "error") -> None:
        self.said = str(text), roles
        if self.body:
            self.body.scroll_rows(-(10**9))
        self.update()

    def _ordered(self, table: ResultsTable) -> ResultsTable:
        if self._sort:
            return table.sorted(self._sort, reverse=self._reverse)
        return ResultsTable(table.columns, table.rows[::-1]) if self._reverse else table

    def grid(self, table: ResultsTable, width: int) -> list[Row]:
        return grid(self._ordered(table), width, skip=self._skip, sort=self._sort)

    def _export(self, table: ResultsTable) -> None:
        def write(name: str) -> Path:
            path = sync.root(self.main.fleet) / os.path.expanduser(name.strip())
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    file.write(table.csv() if path.suffix == ".csv" else table.markdown())
            except FileExistsError:
                raise Refused(str(path), "it exists, and was left as it is", "Choose another name.") from None
            except OSError as error:
                raise from_os(error, path) from None
            return path

        def check(name: str) -> None:
            if Path(name.strip()).suffix not in (".csv", ".md") or "\0" in name:
                raise UserError(name, "the name must end in .csv or .md")

        def go(name: str) -> None:
            self.main.app.background(lambda: write(name), lambda path: self.say(f"Wrote {path}", "success"), self.say)

        self.main.ask("Export", "A new file in the project's folder, NAME.csv or NAME.md.", "", go, check)

    @property
    def export_key(self) -> str:
        return "e export, " * (not self.main.fleet.config.read_only)

    def _sort_by(self, column: str) -> None:
        self._sort, self._reverse = column, False
        self.update()

    def table_key(self, key: str) -> bool:
        table = self.table()
        if table and key == "s":
            self.main.open(Pick("Sort by", {name: name for name in table.compact().columns}, self._sort), self._sort_by)
        elif table and key == "S":
            self._reverse = not self._reverse
        elif table and key in ("right", "l", "left", "h"):
            last = len(table.compact().columns) - 2
            self._skip = max(0, min(last, self._skip + (1 if key in ("right", "l") else -1)))
        else:
            return False
        self.update()
        return True

    def press(self, key: str) -> bool:
        if key == "e" and self.export_key and (table := self.table()):
            self._export(self._ordered(table))
            return True
        return super().press("escape" if key == "q" else key)

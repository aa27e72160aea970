"""What the pages of results share: a table that can be sorted, scrolled sideways and exported."""

import os
from pathlib import Path

from rlconsole.errors import Refused, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.results.fetching import sync
from rlconsole.results.tables import ResultsTable
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.grid import MORE, grid
from rlconsole.ui.widgets.canvas import FAR
from rlconsole.ui.widgets.lines import Line, prose
from rlconsole.ui.workers import worker


def _check_name(name: str) -> None:
    if Path(name.strip()).suffix not in (".csv", ".md") or "\0" in name:
        raise UserError(name, "the name must end in .csv or .md")


def _write(fleet: Fleet, name: str, table: ResultsTable) -> Path:
    path = sync.root(fleet) / os.path.expanduser(name.strip())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(table.csv() if path.suffix == ".csv" else table.markdown())
    except FileExistsError:
        raise Refused(str(path), "it exists, and was left as it is", "Choose another name.") from None
    except OSError as error:
        raise from_os(error, path) from None
    return path


class TableScreen(Page[None]):
    """Its table can be sorted, scrolled sideways and written to a file."""

    BINDINGS = bindings("grid")

    def __init__(self, fleet: Fleet, title: str) -> None:
        super().__init__(title)
        self.fleet = fleet
        self._said = ("", "")
        self._sort = ""
        self._reverse = False
        self._skip = 0
        self._laid_out: tuple[int, list[Line]] | None = None

    def table(self) -> ResultsTable | None:
        raise NotImplementedError

    def lay_out(self, width: int) -> list[Line]:
        raise NotImplementedError

    def lines(self, width: int) -> list[Line]:
        if self._laid_out is None or self._laid_out[0] != width:  # scrolling must not lay thousands of values out again
            text, roles = self._said
            self._laid_out = width, prose(text, width, roles) + self.lay_out(width)
        return self._laid_out[1]

    def redraw(self) -> None:
        self._laid_out = None
        super().redraw()

    def say(self, text: str, roles: str = "muted") -> None:
        """At the top of the page."""
        self._said = text, roles
        self.body.move(-FAR)
        self.redraw()

    def complain(self, error: UserError) -> None:
        self.say(str(error), "error")

    def forget_order(self) -> None:
        """For a page that goes on to show another table."""
        self._sort = ""
        self._reverse = False
        self._skip = 0
        self.body.move(-FAR)
        self.redraw()

    def _ordered(self, table: ResultsTable) -> ResultsTable:
        if self._sort:
            return table.sorted(self._sort, reverse=self._reverse)
        return ResultsTable(table.columns, table.rows[::-1]) if self._reverse else table

    def grid(self, table: ResultsTable, width: int) -> list[Line]:
        return grid(self._ordered(table), width, skip=self._skip, sort=self._sort)

    def table_offers(self) -> Offers:
        if not self.table():
            return {}
        width = self.body.size.width
        is_cut = self._skip or (width and any(MORE in line for line in self.lines(width)))
        word = "columns" if is_cut else ""
        sideways = {"dialog_left": word, "dialog_right": word}
        return {"results_sort": "sort", "results_reverse": "reverse", **sideways, "results_export": "export"}

    def _columns(self) -> list[str]:
        table = self.table()
        return list(table.compact().columns) if table else []

    @worker
    async def action_results_export(self) -> None:
        if table := self.table():
            about = "A new file in the project's folder, NAME.csv or NAME.md."
            if name := await self.app.ask(Prompt("Export", about, check=_check_name)):
                path = await self.app.off_loop(_write, self.fleet, name, self._ordered(table))
                self.say(f"Wrote {path}", "success")

    @worker
    async def action_results_sort(self) -> None:
        if column := await self.app.ask(Pick("Sort by", {name: name for name in self._columns()}, self._sort)):
            self._sort = column
            self._reverse = False

    def action_results_reverse(self) -> None:
        self._reverse = not self._reverse
        self.redraw()

    def _sideways(self, columns: int) -> None:
        self._skip = max(0, min(len(self._columns()) - 2, self._skip + columns))
        self.redraw()

    def action_dialog_right(self) -> None:
        self._sideways(1)

    def action_dialog_left(self) -> None:
        self._sideways(-1)

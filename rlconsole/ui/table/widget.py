"""The table of runs, and the keys that arrange it."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from rlconsole.errors import UserError
from rlconsole.text import visible
from rlconsole.ui.dialogs.pick import Pick, PickMany
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.table.columns import COLUMNS, CURVE_WIDTH, LOOKS, TableRow, badges
from rlconsole.ui.table.model import WORST_FIRST, TableModel
from rlconsole.ui.table.names import labels, shortened
from rlconsole.ui.table.widths import GIVE_UP, share_out
from rlconsole.ui.widgets.canvas import Movable
from rlconsole.ui.widgets.lines import Line, Span, fit
from rlconsole.ui.workers import worker

GUTTER = 3
FEWEST_ROWS = 4
SHARE_OF_SCREEN = 0.55
OTHER_LINES = 4


def _put_names(rows: Sequence[TableRow], cells_of_rows: list[dict[str, Span]], names: list[str], width: int) -> None:
    """How a name is shortened depends on the others in view."""
    for row, cells, name in zip(rows, cells_of_rows, names, strict=True):
        if "run" in cells and not row.attempt:
            after = badges(row)
            cells["run"] = shortened(name, names, width - len(after)) + after, ""


class RunTable(Movable, can_focus=True):
    """Draws the rows that are in view."""

    WHEEL_ROWS = 1

    class Changed(Message):
        """The user has moved the cursor with the mouse, or has filtered or sorted the rows."""

    @dataclass
    class ColumnsChosen(Message):
        """The user has chosen other columns."""

        columns: tuple[str, ...]

    def __init__(self, rows: TableModel, columns: tuple[str, ...], *, one_cluster: bool) -> None:
        super().__init__()
        self.rows = rows
        self.columns = columns
        self.when_empty = ""
        self.shows_users = False
        self._give_up = ("reward", "cluster", *GIVE_UP[1:]) if one_cluster else GIVE_UP
        self._top = 0
        self._widest: dict[str, int] = {}
        self._laid_out_rows = 0

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        most = max(2, int((viewport.height - OTHER_LINES) * SHARE_OF_SCREEN))
        return min(max(len(self.rows.shown), FEWEST_ROWS) + 1, most)

    def redraw(self) -> None:
        super().redraw()
        if self._laid_out_rows != len(self.rows.shown):
            self._laid_out_rows = len(self.rows.shown)
            self.refresh(repaint=False, layout=True)

    def _title(self, name: str) -> str:
        if name != self.rows.sort:
            return COLUMNS[name].title
        return COLUMNS[name].title + ("↑" if self.rows.reverse else "↓")

    def draw(self, width: int, height: int) -> list[Strip]:
        rows = self.rows
        room = max(1, height - 1)
        self._top = max(0, min(self._top, rows.cursor, len(rows.shown) - room), rows.cursor - room + 1)
        in_view = rows.shown[self._top : self._top + room]
        columns = dict.fromkeys((self.columns[0], "user", *self.columns[1:]) if self.shows_users else self.columns)
        cells_of_rows = [{name: COLUMNS[name].cell(row) for name in columns} for row in in_view]
        names = labels([row.run for row in in_view])
        _put_names(in_view, cells_of_rows, names, COLUMNS["run"].widest)
        titles = {name: self._title(name) for name in columns}
        for name, title in titles.items():  # a column only ever widens, so scrolling does not shift it
            sizes = [self._widest.get(name, 0), len(title), *(cell_len(cells[name][0]) for cells in cells_of_rows)]
            self._widest[name] = min(max(sizes), COLUMNS[name].widest)
        widths = share_out({name: self._widest[name] for name in columns}, width - GUTTER, self._give_up)
        if "ema" in widths and widths["ema"] <= self._widest["ema"]:
            titles["ema"] = titles["ema"].removeprefix("REWARD ")
            for cells in cells_of_rows:
                cells["ema"] = cells["ema"][0][CURVE_WIDTH:], cells["ema"][1]
        _put_names(in_view, cells_of_rows, names, widths.get("run", 0) - 1)
        header = [(" " * GUTTER + "".join(fit(titles[name], size) for name, size in widths.items()), "muted bold")]
        strips = [self.colours.strip(header, width)]
        cursor_roles = "selected" if self.screen.focused is self else "bar bold"
        for row, cells in zip(in_view, cells_of_rows, strict=True):
            if row.key in rows.marked and "run" in cells:
                cells["run"] = cells["run"][0], "accent bold"
            spans = [
                (fit(cells[name][0], size - 1, keep_end=name == "run") + " ", cells[name][1])
                for name, size in widths.items()
            ]
            over = cursor_roles if row is rows.selected else ""
            strips.append(self.colours.strip([*self._gutter(row), *spans], width, over))
        if not in_view:
            strips.append(self.colours.strip([(" " * GUTTER + self._why_empty(), "muted")], width))
        return strips

    def _why_empty(self) -> str:
        if self.rows.runs:
            return f"No run matches '{visible(self.rows.filter)}'. Escape clears the filter."
        return self.when_empty

    def _gutter(self, row: TableRow) -> Line:
        mark = "+" if row.key in self.rows.marked else "›" if row is self.rows.selected else " "
        glyph, role = (" ", "") if row.attempt else LOOKS[row.run.urgency]
        return [(mark, "accent bold"), (f"{glyph} ", role)]

    def move(self, rows: int) -> None:
        self.rows.move_to(self.rows.cursor + rows)

    def sideways(self, direction: int) -> None:
        if row := self.rows.selected:
            if direction > 0:
                self.rows.unfolded.add(row.run.key)
            else:
                self.rows.unfolded.discard(row.run.key)
            self.rows.arrange()

    def moved_by_mouse(self) -> None:
        self.post_message(self.Changed())

    def on_click(self, event: events.Click) -> None:
        if event.y:
            self.rows.move_to(self._top + event.y - 1)
        self.moved_by_mouse()

    def complain(self, error: UserError) -> None:
        self.app.complain(error)

    def _rearrange(self) -> None:
        self.rows.arrange()
        self.post_message(self.Changed())

    @worker
    async def action_filter(self) -> None:
        about = "Words from a run's name, user, cluster, state, gate, note, job ids or nodes. !word leaves runs out."
        text = await self.app.ask(Prompt("Filter", about, self.rows.filter))
        if text is not None:
            self.rows.filter = text.strip()
            self._rearrange()

    @worker
    async def action_sort(self) -> None:
        labels = {WORST_FIRST: "worst first"} | {name: column.title.lower() for name, column in COLUMNS.items()}
        if name := await self.app.ask(Pick("Sort by", labels, self.rows.sort)):
            self.rows.sort = name
            self.rows.reverse = False
            self._rearrange()

    def action_reverse(self) -> None:
        self.rows.reverse = not self.rows.reverse
        self.rows.arrange()

    @worker
    async def action_columns(self) -> None:
        labels = {name: column.title.lower() for name, column in COLUMNS.items() if name != "run"}
        names = await self.app.ask(PickMany("Columns, as far as they fit", labels, self.columns))
        if names is not None:
            self.columns = ("run", *names)
            self.redraw()
            self.post_message(self.ColumnsChosen(self.columns))

    def action_mark(self) -> None:
        if row := self.rows.selected:
            self.rows.marked ^= {row.key}
            self.move(1)

    def action_mark_all(self) -> None:
        self.rows.marked |= {row.key for row in self.rows.shown if not row.attempt}

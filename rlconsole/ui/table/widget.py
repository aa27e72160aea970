"""The table of runs."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.message import Message
from textual.strip import Strip

from rlconsole.text import visible
from rlconsole.ui.table.columns import COLUMNS, CURVE_WIDTH, DEFAULT_COLUMNS, LOOKS, TableRow
from rlconsole.ui.table.model import Rows
from rlconsole.ui.widgets.lines import Canvas, Row, fit

GUTTER = 3
NARROWEST = {"run": 17, "note": 24}
SHORTEST_NOTE = 14
CURVE = "curve"
"""Not a column, but the part of `ema` before its number."""
GIVE_UP = ("reward", "left", CURVE, "gate")
"""What a narrow terminal gives up first. A row's mark says most of what its gate does, and nothing says its note."""


def share_out(wanted: dict[str, int], width: int, give_up: Sequence[str] = GIVE_UP) -> dict[str, int]:
    """Each column's width, gap included. The name and the note take what the others leave."""
    gap = 2 if width >= min(116, sum(wanted.values()) + 2 * len(wanted) + NARROWEST["note"] - len("NOTE")) else 1
    widths = {name: (NARROWEST["note"] if name == "note" else size) + gap for name, size in wanted.items()}
    widths |= {"run": min(wanted["run"], NARROWEST["run"]) + gap} if "run" in wanted else {}
    for name in [*give_up, *reversed(wanted)]:
        breathing_room = 16 if name == "reward" and "note" in widths else 0
        if sum(widths.values()) + breathing_room <= width or name == "run":
            continue
        if name == "note" and (rest := width - sum(widths.values()) + widths[name]) > SHORTEST_NOTE:
            return widths | {"note": rest}
        if name == "note":  # the selected run's note has a line of its own, and the others get their room back
            return share_out({one: size for one, size in wanted.items() if one != "note"}, width, give_up)
        if name == CURVE and "ema" in widths:
            widths["ema"] = max(len("EMA↓"), wanted["ema"] - CURVE_WIDTH) + gap
        widths.pop(name, None)
    spare = max(0, width - sum(widths.values()))
    if "run" in widths:
        grow = min(wanted["run"] + gap - widths["run"], spare * 2 // 3 if "note" in widths else spare)
        widths["run"], spare = widths["run"] + grow, spare - grow
    if "note" in widths:
        widths["note"] += spare
    return widths


class RunTable(Canvas):
    class Clicked(Message):
        pass

    def __init__(self, *, one_cluster: bool = False) -> None:
        super().__init__()
        self._give_up = ("reward", "cluster", *GIVE_UP[1:]) if one_cluster else GIVE_UP
        self.rows = Rows()
        self.columns: tuple[str, ...] = DEFAULT_COLUMNS
        self.active = True
        self.when_empty = ""
        self._top = 0
        self._widest: dict[str, int] = {}

    def draw(self, width: int, height: int) -> list[Strip]:
        rows, room = self.rows, max(1, height - 1)
        self._top = max(0, min(self._top, rows.cursor, len(rows.shown) - room), rows.cursor - room + 1)
        entries = rows.shown[self._top : self._top + room]
        cells = [{name: COLUMNS[name].cell(entry) for name in self.columns} for entry in entries]
        titles = {
            name: COLUMNS[name].title + ("↓↑"[rows.reverse] if name == rows.sort else "") for name in self.columns
        }
        for name, title in titles.items():  # a column only ever widens, so scrolling does not shift it
            sizes = [self._widest.get(name, 0), len(title), *(cell_len(row[name][0]) for row in cells)]
            self._widest[name] = min(max(sizes), COLUMNS[name].widest)
        widths = share_out({name: self._widest[name] for name in self.columns}, width - GUTTER, self._give_up)
        if "ema" in widths and widths["ema"] <= self._widest["ema"]:
            titles["ema"] = titles["ema"].removeprefix("REWARD ")
            cells = [row | {"ema": (row["ema"][0][CURVE_WIDTH:], row["ema"][1])} for row in cells]
        header = [(" " * GUTTER + "".join(fit(titles[name], size) for name, size in widths.items()), "muted bold")]
        strips = [self.palette.strip(header, width)]
        for entry, row in zip(entries, cells, strict=True):
            if entry.key in rows.marked and "run" in row:
                row["run"] = row["run"][0], "accent bold"
            spans = [
                (fit(row[name][0], size - 1, keep_end=name == "run") + " ", row[name][1])
                for name, size in widths.items()
            ]
            over = ("selected" if self.active else "bar bold") if entry is rows.selected else ""
            strips.append(self.palette.strip([*self._gutter(entry), *spans], width, over))
        if not entries:
            text = (
                f"No run matches '{visible(rows.filter)}'. Escape clears the filter." if rows.runs else self.when_empty
            )
            strips.append(self.palette.strip([(" " * GUTTER + text, "muted")], width))
        return strips

    def _gutter(self, entry: TableRow) -> Row:
        mark = "+" if entry.key in self.rows.marked else "›" if entry is self.rows.selected else " "
        glyph, role = (" ", "") if entry.attempt else LOOKS[entry.run.urgency]
        return [(mark, "accent bold"), (f"{glyph} ", role)]

    def scroll_rows(self, rows: int) -> None:
        self.rows.move_to(self.rows.cursor + rows)

    def sideways(self, direction: int) -> None:
        if entry := self.rows.selected:
            (self.rows.unfolded.add if direction > 0 else self.rows.unfolded.discard)(entry.run.key)
            self.rows.arrange()

    def on_click(self, event: events.Click) -> None:
        if event.y:
            self.rows.move_to(self._top + event.y - 1)
        self.post_message(self.Clicked())

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(1)
        self.post_message(self.Clicked())

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-1)
        self.post_message(self.Clicked())

"""The selected run's curve. Loading and drawing both happen off the UI loop."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.strip import Strip

from rlconsole.errors import Refused, UserError
from rlconsole.fleet.run import Run
from rlconsole.storage import curves
from rlconsole.storage.curves import AGE, REWARD
from rlconsole.text import duration
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Row, flowed, folded

if TYPE_CHECKING:
    from rlconsole.charts.figure import Figure
    from rlconsole.checkpoints.best_checkpoint import Choice

SAVES_SECONDS = 30
Span = tuple[float, float]


@dataclass(frozen=True)
class ChartedRun:
    runs: tuple[str, ...]
    key: str
    by_time: bool


@dataclass(frozen=True)
class ChartRequest:
    subject: ChartedRun
    revisions: tuple[int, ...]
    size: tuple[int, int]
    span: Span | None
    log: bool


def parse_range(text: str) -> Span | None:
    if not text.strip():
        return None
    try:
        low, high = (float(part) for part in text.replace("-", " ").split())
    except ValueError:
        low = high = 0
    if not 0 <= low < high < 1e15:
        raise UserError(repr(text), "not a range", "Write it as 100-500.")
    return low, high


class ChartPane(Pane):
    TITLE = "Reward"
    SCOPE = "chart"

    def __init__(self) -> None:
        super().__init__()
        self._key, self._by_time, self._log = REWARD, False, False
        self._span: Span | None = None
        self._entries: list[TableRow] = []
        self._shown: ChartRequest | None = None
        self._rows: list[Row] = []
        self._loaded: tuple[ChartedRun, tuple[int, ...], Figure] | None = None
        self._saves: tuple[str, float, Choice | None] = ("", 0, None)
        self._reload_at = 0.0
        self._busy = False

    @property
    def status(self) -> str:
        zoom = self._span and "-".join(duration(x) if self._by_time else f"{x:.0f}" for x in self._span)
        return " · ".join(filter(None, ["by time" if self._by_time else "by step", zoom, "log scale" * self._log]))

    def show(self, entry: TableRow | None) -> None:
        if (entry and entry.run.key) != (self.entry and self.entry.run.key):
            self._span = None
        super().show(entry)
        rows = self.console.table.rows
        entries = {one.run.key: one for one in [*([entry] if entry else []), *(rows.chosen if rows.marked else [])]}
        self._entries = list(entries.values())
        self.console.fleet.read_in_depth(self._runs)
        self._update()

    @property
    def _runs(self) -> list[Run]:
        return [entry.run for entry in self._entries]

    def _request(self) -> ChartRequest:
        subject = ChartedRun(tuple(run.key for run in self._runs), self._key, self._by_time)
        revisions = tuple(
            hash((one.id, one.count, one.provisional, one.error, one.caught_up))
            for run in self._runs
            for one in run.sources
        )
        if self._loaded and self._loaded[0] == subject and time.monotonic() < self._reload_at:
            revisions = self._loaded[1]  # a huge curve is not loaded again for every new step
        return ChartRequest(subject, revisions, (self.size.width, self.size.height), self._span, self._log)

    def on_resize(self) -> None:
        self._update()

    def _update(self) -> None:
        request, entries = self._request(), self._entries
        if self._busy or request == self._shown or not entries or not self.size.area:
            return

        def done(rows: list[Row]) -> None:
            self._busy, self._shown, self._rows = False, request, rows
            self.console.repaint()

        self._busy = True
        self.console.app.background(
            lambda: self._paint(request, entries), done, lambda error: done(self._text(str(error), "warning"))
        )

    def _text(self, text: str, role: str) -> list[Row]:
        return [[(f" {line}", role)] for line in folded(text, self.size.width - 2)]

    def _load(self, request: ChartRequest, entries: list[TableRow]) -> "Figure":
        from rlconsole.charts.figure import compose
        from rlconsole.checkpoints import best_checkpoint
        from rlconsole.fleet import targets

        fleet, subject, started = self.console.fleet, request.subject, time.monotonic()
        found = [targets.of_run(fleet, entry.view, entry.run) for entry in entries]
        if len(found) == 1 and (self._saves[0] != subject.runs[0] or started - self._saves[1] > SAVES_SECONDS):
            self._saves = "", 0, None
            with suppress(UserError):  # the curve is worth drawing without its checkpoints
                choice = best_checkpoint.of_target(fleet, found[0])
                self._saves = subject.runs[0], started if choice.has_rewards else -SAVES_SECONDS, choice
        figure = compose(found, subject.key, fleet.catalog, by_time=subject.by_time, choice=self._saves[2])
        self._loaded, self._reload_at = (
            (subject, request.revisions, figure),
            started + 10 * (time.monotonic() - started),
        )
        return figure

    def _paint(self, request: ChartRequest, entries: list[TableRow]) -> list[Row]:
        from rlconsole.charts.plot import draw

        loaded, (width, height) = self._loaded, request.size
        figure = (
            loaded[2] if loaded and loaded[:2] == (request.subject, request.revisions) else self._load(request, entries)
        )
        words = flowed(figure.legend, width) + [row for text, role in figure.remarks for row in self._text(text, role)]
        return words + [
            [(" ", ""), *row]
            for row in draw(figure, width - 2, height - len(words), span=request.span, log=request.log)
        ]

    def draw(self, width: int, height: int) -> list[Strip]:
        current = self._shown and self._shown.subject == self._request().subject  # never another run's curve
        rows = self._rows if current else self._text("Drawing…" if self._entries else "", "muted")
        return [self.palette.strip(row, width) for row in rows[:height]]

    def _move(self, scale: float, shift: float) -> None:
        extent = self._loaded and self._loaded[2].extent
        if not extent:
            raise Refused("chart", "there is nothing to zoom")
        low, high = self._span or extent
        size = max(1, (high - low) * scale)
        start = high - size if high >= extent[1] and not shift else (low + high - size) / 2 + shift * size
        start = max(extent[0], min(start, extent[1] - size))
        self._span = (start, start + size) if size < extent[1] - extent[0] else None

    def sideways(self, direction: int) -> None:
        self._move(1, direction / 4)

    def do_zoom_in(self) -> None:
        self._move(0.5, 0)

    def do_zoom_out(self) -> None:
        self._move(2, 0)

    def do_range(self) -> None:
        def apply(text: str) -> None:
            span, unit = parse_range(text), 3600 if self._by_time else 1
            self._span = span and (span[0] * unit, span[1] * unit)

        about = f"{'Hours' if self._by_time else 'Steps'}, such as 100-500. Empty shows everything."
        self.console.ask("Zoom to", about, "", apply, parse_range)

    def do_metric(self) -> None:
        from rlconsole.ui.dialogs.base import Pick

        keys = curves.keys([source for run in self._runs for source in run.sources])
        choices = {key: key for key in keys} | {AGE: "trajectory age"}
        self.console.open(Pick("Metric", choices, self._key), lambda key: setattr(self, "_key", key))

    def do_age(self) -> None:
        self._key = REWARD if self._key == AGE else AGE

    def do_log_scale(self) -> None:
        self._log = not self._log

    def do_time_axis(self) -> None:
        self._by_time, self._span = not self._by_time, None

    def back(self) -> bool:
        zoomed, self._span = self._span is not None, None
        return zoomed

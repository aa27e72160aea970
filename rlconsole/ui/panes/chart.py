"""The selected run's curve. Loading and drawing both happen off the UI loop."""

import time
from contextlib import suppress
from dataclasses import dataclass

from textual.strip import Strip
from textual.worker import Worker

from rlconsole.charts.figure import Figure, compose
from rlconsole.checkpoints import best_checkpoint
from rlconsole.checkpoints.best_checkpoint import Choice
from rlconsole.errors import Refused, UserError
from rlconsole.fleet import targets
from rlconsole.fleet.runs.run import Run
from rlconsole.storage import curves
from rlconsole.storage.curves import AGE, REWARD
from rlconsole.text import duration
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Watched
from rlconsole.ui.keymap import main_bindings
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Line, flowed, prose
from rlconsole.ui.widgets.plot import Range, plot_lines
from rlconsole.ui.workers import is_running, worker

SAVES_SECONDS = 30


@dataclass(frozen=True)
class ChartSubject:
    """Which metric of which runs is charted, and against what."""

    runs: tuple[str, ...]
    key: str
    by_time: bool


@dataclass(frozen=True)
class ChartRequest:
    """All that a drawn chart depends on."""

    subject: ChartSubject
    revisions: tuple[int, ...]
    size: tuple[int, int]
    span: Range | None
    log: bool


@dataclass(frozen=True)
class LoadedFigure:
    """A figure, and when its points may be loaded again."""

    subject: ChartSubject
    revisions: tuple[int, ...]
    figure: Figure
    reload_at: float


def parse_range(text: str) -> Range | None:
    if not text.strip():
        return None
    with suppress(ValueError):
        low, high = (float(part) for part in text.replace("-", " ").split())
        if 0 <= low < high < 1e15:
            return low, high
    raise UserError(repr(text), "not a range", "Write it as 100-500.")


class ChartPane(Pane):
    """One metric of the selected run, and of the marked ones."""

    TITLE = "Reward"
    SCOPE = "chart"
    BINDINGS = main_bindings(SCOPE)

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._chosen = REWARD
        self._by_time = False
        self._log = False
        self._span: Range | None = None
        self._charted: list[TableRow] = []
        self._drawn: ChartRequest | None = None
        self._lines: list[Line] = []
        self._loaded: LoadedFigure | None = None
        self._painting: Worker[None] | None = None
        self._choice: Choice | None = None
        self._choice_of = ""
        self._choice_until = 0.0

    @property
    def status(self) -> str:
        parts = ["by time" if self._by_time else "by step"]
        if self._span:
            parts.append("-".join(duration(end) if self._by_time else f"{end:.0f}" for end in self._span))
        if self._log:
            parts.append("log scale")
        return " · ".join(parts)

    def show(self, row: TableRow | None) -> None:
        if (row and row.run.key) != (self.row and self.row.run.key):
            self._span = None
        super().show(row)
        charted = [row] if row else []
        if self.watched.rows.marked:
            charted += self.watched.rows.chosen
        self._charted = list({row.run.key: row for row in charted}.values())
        self.fleet.read_in_depth(self._runs)
        self._paint_if_outdated()

    @property
    def _runs(self) -> list[Run]:
        return [row.run for row in self._charted]

    def _metrics(self) -> list[str]:
        sources = [source for run in self._runs for source in run.sources]
        trainers = (self.fleet.catalog.get(source.facts.trainer or "") for source in sources)
        has_ages = any(trainer and any(trainer.age_keys) for trainer in trainers)
        return [*curves.keys(sources), AGE] if has_ages else curves.keys(sources)

    @property
    def _key(self) -> str:
        """The chosen metric, for the runs that have it. The others show their reward."""
        return self._chosen if self._chosen == REWARD or self._chosen in self._metrics() else REWARD

    def _request(self) -> ChartRequest:
        subject = ChartSubject(tuple(run.key for run in self._runs), self._key, self._by_time)
        revisions = tuple(
            hash((source.id, source.count, source.provisional, source.error, source.caught_up, source.chosen_reward))
            for run in self._runs
            for source in run.sources
        )
        revisions += tuple(hash((run.note, run.attempt.candidates)) for run in self._runs if run.trend.reward is None)
        loaded = self._loaded
        if loaded and loaded.subject == subject and time.monotonic() < loaded.reload_at:
            revisions = loaded.revisions  # a huge curve is not loaded again for every new step
        return ChartRequest(subject, revisions, (self.size.width, self.size.height), self._span, self._log)

    def on_resize(self) -> None:
        self._paint_if_outdated()

    def _paint_if_outdated(self) -> None:
        request = self._request()
        if request != self._drawn and self._charted and self.size.area and not is_running(self._painting):
            self._painting = self._paint(request, self._charted)

    @worker
    async def _paint(self, request: ChartRequest, rows: list[TableRow]) -> None:
        try:
            self._lines = await self.app.off_loop(self._lines_for, request, rows)
        except UserError as error:
            self._lines = prose(str(error), self.size.width, "warning")
        self._drawn = request
        self.changed()

    def _checkpoints(self, run: str, target: targets.Target) -> Choice | None:
        if self._choice_of != run or time.monotonic() > self._choice_until:
            self._choice = None
            self._choice_of = run
            with suppress(UserError):  # the curve is worth drawing without its checkpoints
                self._choice = best_checkpoint.of_target(self.fleet, target)
            self._choice_until = time.monotonic() + SAVES_SECONDS if self._choice and self._choice.has_rewards else 0
        return self._choice

    def _load(self, request: ChartRequest, rows: list[TableRow]) -> Figure:
        subject = request.subject
        if self._loaded and (self._loaded.subject, self._loaded.revisions) == (subject, request.revisions):
            return self._loaded.figure
        started = time.monotonic()
        found = [targets.of_run(self.fleet, row.view, row.run) for row in rows]
        choice = self._checkpoints(subject.runs[0], found[0]) if len(found) == 1 else None
        figure = compose(found, subject.key, self.fleet.catalog, by_time=subject.by_time, choice=choice)
        self._loaded = LoadedFigure(subject, request.revisions, figure, started + 10 * (time.monotonic() - started))
        return figure

    def _lines_for(self, request: ChartRequest, rows: list[TableRow]) -> list[Line]:
        figure = self._load(request, rows)
        width, height = request.size
        words = flowed(figure.legend, width)
        for text, role in figure.remarks:
            words += prose(text, width, role)
        key = self.app.keymap.label("attach")
        if key and not figure.extent and request.subject.key == REWARD and rows[0].run.lead.has_run:
            words += prose(f"{key} attaches the folder with its metrics, or chooses its reward.", width, "primary")
        plot = plot_lines(figure, width - 2, height - len(words), span=request.span, log=request.log)
        return words + [[(" ", ""), *line] for line in plot]

    def draw(self, width: int, height: int) -> list[Strip]:
        is_current = self._drawn and self._drawn.subject == self._request().subject  # never another run's curve
        lines = self._lines if is_current else prose("Drawing…" if self._charted else "", width, "muted")
        return [self.colours.strip(line, width) for line in lines[:height]]

    def _zoom(self, scale: float, shift: float) -> None:
        extent = self._loaded and self._loaded.figure.extent
        if not extent:
            raise Refused("chart", "there is nothing to zoom")
        low, high = self._span or extent
        size = max(1, (high - low) * scale)
        start = high - size if high >= extent[1] and not shift else (low + high - size) / 2 + shift * size
        start = max(extent[0], min(start, extent[1] - size))
        self._span = (start, start + size) if size < extent[1] - extent[0] else None

    def sideways(self, direction: int) -> None:
        self._zoom(1, direction / 4)

    def action_zoom_in(self) -> None:
        self._zoom(0.5, 0)

    def action_zoom_out(self) -> None:
        self._zoom(2, 0)

    @worker
    async def action_range(self) -> None:
        about = f"{'Hours' if self._by_time else 'Steps'}, such as 100-500. Empty shows everything."
        text = await self.app.ask(Prompt("Zoom to", about, check=parse_range))
        if text is not None:
            span = parse_range(text)
            unit = 3600 if self._by_time else 1
            self._span = span and (span[0] * unit, span[1] * unit)
            self.changed()

    @worker
    async def action_metric(self) -> None:
        labels = {key: "trajectory age" if key == AGE else key for key in self._metrics()}
        if key := await self.app.ask(Pick("Metric", labels, self._key)):
            self._chosen = key
            self.changed()

    def action_age(self) -> None:
        if AGE not in self._metrics():
            raise Refused("chart", "no trajectory age is known for this run")
        self._chosen = REWARD if self._key == AGE else AGE

    def action_log_scale(self) -> None:
        self._log = not self._log

    def action_time_axis(self) -> None:
        self._by_time = not self._by_time
        self._span = None

    def back(self) -> bool:
        was_zoomed = self._span is not None
        self._span = None
        return was_zoomed

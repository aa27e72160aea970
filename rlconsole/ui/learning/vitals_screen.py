"""The page of vital signs: a grid of small charts with one cursor."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from textual import events

from rlconsole.charts import vitals
from rlconsole.charts.figure import ROLES, why_empty
from rlconsole.charts.vitals import Vitals, nearest
from rlconsole.errors import UserError
from rlconsole.fleet import targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.targets import Target
from rlconsole.results import rollouts
from rlconsole.storage import curves
from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Offers, Page, moving
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.keymap import bindings
from rlconsole.ui.learning.grid import Grid
from rlconsole.ui.learning.rollouts_screen import RolloutsScreen
from rlconsole.ui.preferences import load_preferences, remember
from rlconsole.ui.widgets.lines import Line, Span, fit, flowed, prose, spread
from rlconsole.ui.widgets.plot import Range
from rlconsole.ui.workers import worker

LOOK_SECONDS = 2
AROUND_THE_GRID = 2
"""The cursor's line above it, and the axis below."""


class VitalsScreen(Page[None]):
    """The first run's charts, with the other runs laid over them."""

    BINDINGS = bindings("vitals")

    def __init__(self, fleet: Fleet, runs: Sequence[Run]) -> None:
        super().__init__(f"Vital signs of {runs[0].long_name}")
        self._fleet = fleet
        self._runs = list(runs[: len(ROLES)])
        self._left_out = len(runs) - len(self._runs)
        self._names = targets.legend_names(self._targets())
        self._pinned: tuple[str, ...] = ()
        self._vitals: Vitals | None = None
        self._grid: Grid | None = None
        self._message = "Drawing…"
        self._chosen = 0
        self._is_enlarged = False
        self._span: Range | None = None
        self._cursor: float | None = None
        """None follows the last step."""
        self._plotting = asyncio.Lock()
        self._pins_changed = asyncio.Event()

    def on_mount(self) -> None:
        self._follow()

    def on_resize(self) -> None:
        self._replot()

    def complain(self, error: UserError) -> None:
        self._message = str(error)
        self._grid = None

    def _targets(self) -> list[Target]:
        return [targets.as_it_is_now(self._fleet, run) for run in self._runs]

    def _saves(self, target: Target) -> list[int]:
        with suppress(UserError):  # the curves are worth drawing without their checkpoints
            layout = run_layouts.find_layout(target.connection, target.attempts)
            return list(run_layouts.find_checkpoints(layout, target.sources).by_step)
        return []

    async def _load(self, found: list[Target], saves: list[int], *, sketch: bool = False) -> None:
        self._vitals = await self.app.off_loop(vitals.load, found, self._pinned, saves, sketch=sketch)
        self._chosen = max(0, min(self._chosen, len(self._vitals.charts) - 1))
        self._message = why_empty(found[0], curves.REWARD, self._fleet.catalog)
        await self._plot()

    @worker
    async def _follow(self) -> None:
        self._fleet.read_in_depth(self._runs)
        self._pinned = (await self.app.off_loop(load_preferences, self._fleet.config)).pinned
        found = self._targets()
        await self._load(found, [], sketch=vitals.is_long(found))
        loaded: object = None
        pause = 0.0
        while True:
            found = self._targets()
            state = [self._pinned, *((source.id, source.count) for target in found for source in target.sources)]
            if state != loaded:
                saves = await self.app.off_loop(self._saves, found[0])
                started = time.monotonic()
                await self._load(found, saves)
                pause = 10 * (time.monotonic() - started)  # a huge run is not loaded again for every new step
                loaded = state
            with suppress(TimeoutError):
                await asyncio.wait_for(self._pins_changed.wait(), max(LOOK_SECONDS, pause))
            self._pins_changed.clear()
            pause = 0

    async def _plot(self) -> None:
        async with self._plotting:
            found = self._vitals
            if found is None or (extent := found.extent) is None:
                self._grid = None
            else:
                shown = [self._chosen] if self._is_enlarged else range(len(found.charts))
                height = self.app.size.height - 3 - AROUND_THE_GRID - len(self._legend())
                size = (self.app.size.width - 2, max(1, height))
                self._grid = await self.app.off_loop(Grid.of, found, shown, size, self._span or extent)
            self.redraw()

    @worker
    async def _replot(self) -> None:
        await self._plot()

    @property
    def step(self) -> float:
        """Where the cursor is."""
        low, high = self._grid.span if self._grid else (0, 0)
        return high if self._cursor is None else max(low, min(self._cursor, high))

    def _legend(self) -> list[Line]:
        if len(self._runs) == 1:
            return []
        width = self.app.size.width - 2
        names = (fit(visible(name), max(8, width // 2 - 4), keep_end=True).rstrip() for name in self._names)
        spans = [(f"━ {name}", role) for name, role in zip(names, ROLES, strict=False)]
        if self._left_out:
            spans.append((f"and {self._left_out} not drawn", "muted"))
        return flowed(spans, width)

    def _remarks(self, grid: Grid) -> list[Span]:
        if marks := grid.marks_at(self.step):
            return [(f"  {mark.symbol} {visible(mark.words)}", mark.role) for mark in marks]
        if any(not self._fleet.views[run.cluster].ok for run in self._runs):
            return [("  The cluster does not answer, so this may be old.", "warning")]
        if grid.vitals.is_sketch:
            return [("  Drawn from samples while every step is read…", "muted")]
        unreported = ", ".join(map(visible, grid.vitals.unreported))
        return [(f"  Not reported: {unreported}", "muted")] if unreported else []

    def lines(self, width: int) -> list[Line]:
        if (grid := self._grid) is None:
            return prose(self._message, width, "muted")
        step: Span = (f" Step {self.step:.0f}", "accent bold")
        heading = spread([step, *grid.overflow(self.step, self._chosen), *self._remarks(grid)], [], width)
        return [heading, *grid.lines(self.step, self._chosen), *self._legend()]

    def offers(self) -> Offers:
        if self._grid is None:
            return {"vitals_pin": "pin", "dialog_close": "close"}
        offers = {"dialog_left": "step", "dialog_right": "step", **moving("chart")}
        offers |= {"dialog_accept": "" if self._is_enlarged else "enlarge", "vitals_rollouts": "rollouts"}
        offers |= {"vitals_pin": "pin", "vitals_zoom_in": "zoom", "vitals_zoom_out": "zoom"}
        return offers | {"dialog_close": "back" if self._is_enlarged else "close"}

    def _put_cursor(self, wanted: float) -> None:
        """On a step that the first chart has, if one is near. Past the edge of a zoom, the range moves along."""
        if (grid := self._grid) is None or (extent := grid.vitals.extent) is None:
            return
        step, _ = nearest(grid.vitals.charts[0].readings[0][0], wanted)
        step = max(extent[0], min(step if abs(step - wanted) < grid.steps_a_column / 2 else round(wanted), extent[1]))
        self._cursor = None if step == extent[1] else step
        if self._span and not self._span[0] <= step <= self._span[1]:
            self._zoom(1, step)
        self.redraw()

    def _move_cursor(self, columns: int) -> None:
        if self._grid:
            self._put_cursor(self.step + columns * max(1, self._grid.steps_a_column))

    def _zoom(self, scale: float, around: float) -> None:
        if self._vitals and (extent := self._vitals.extent):
            low, high = self._span or extent
            size = max(2, (high - low) * scale)
            start = max(extent[0], min(around - size / 2, extent[1] - size))
            self._span = (start, start + size) if size < extent[1] - extent[0] else None
            self._replot()

    def move(self, rows: int) -> None:
        if abs(rows) > 1:  # a page, or to an end
            self._move_cursor(rows)
        elif self._vitals and self._vitals.charts:
            self._chosen = (self._chosen + rows) % len(self._vitals.charts)
            self.redraw()
            if self._is_enlarged:
                self._replot()

    def on_click(self, event: events.Click) -> None:
        if (grid := self._grid) and (place := event.get_content_offset(self.body)) and place.y > 0:
            rows = grid.on_screen(self._chosen)
            row = rows[min((place.y - 1) // grid.shape.height, len(rows) - 1)]
            self._chosen = row[min(place.x // grid.shape.width, len(row) - 1)]
            self._put_cursor(grid.step_at(place.x))

    def action_dialog_left(self) -> None:
        self._move_cursor(-1)

    def action_dialog_right(self) -> None:
        self._move_cursor(1)

    def action_dialog_accept(self) -> None:
        self._is_enlarged = not self._is_enlarged
        self._replot()

    def action_dialog_close(self) -> None:
        if self._is_enlarged:
            self.action_dialog_accept()
        else:
            self.close()

    def action_vitals_rollouts(self) -> None:
        self.app.push_screen(RolloutsScreen(rollouts.of_run(self._fleet, self._runs[0]), round(self.step)))

    def action_vitals_zoom_in(self) -> None:
        self._zoom(0.5, self.step)

    def action_vitals_zoom_out(self) -> None:
        self._zoom(2, self.step)

    @worker
    async def action_vitals_pin(self) -> None:
        keys = curves.keys([source for target in self._targets() for source in target.sources])[1:]
        labels = {key: f"unpin {key}" for key in self._pinned} | {key: key for key in keys if key not in self._pinned}
        if key := await self.app.ask(Pick("Pin a metric", labels)):
            others = tuple(pinned for pinned in self._pinned if pinned != key)
            self._pinned = others if key in self._pinned else (*others, key)
            self._pins_changed.set()
            await self.app.off_loop(remember, self._fleet.config, pinned=self._pinned)

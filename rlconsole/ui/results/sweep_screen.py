"""The table of a sweep, by run or by configuration."""

from collections.abc import Sequence

from textual.worker import Worker

from rlconsole.charts.figure import Figure
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import groups, references, sweep
from rlconsole.results.references import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import plural
from rlconsole.ui.dialogs.base import Offers
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.table_screen import TableScreen
from rlconsole.ui.widgets.lines import Line, flowed, labelled, prose
from rlconsole.ui.widgets.plot import plot_lines
from rlconsole.ui.workers import is_running, worker

LEAST_CHART_ROWS = 9
AROUND_THE_CHART = 5
"""The page's frame and footer, and the legend with the line above it."""


class SweepScreen(TableScreen):
    """A row for each of the chosen runs, or for each configuration with its line and band."""

    BINDINGS = bindings("sweep")

    def __init__(self, fleet: Fleet, runs: Sequence[RunReference]) -> None:
        super().__init__(fleet, f"Sweep of {plural(len(runs), 'run')}")
        self._runs = runs
        self._reading: Worker[None] | None = None
        self._sweep: sweep.Sweep | None = None
        self._is_grouped = False
        self._grouped: groups.Grouped | None = None
        self._figure = Figure()
        self._chart: list[Line] = []

    def on_mount(self) -> None:
        self.action_sweep_read()

    def on_resize(self) -> None:
        self._replot()

    def action_sweep_read(self) -> None:
        if not is_running(self._reading):
            self._reading = self._read()

    def action_sweep_group(self) -> None:
        self._is_grouped = not self._is_grouped
        self.forget_order()
        self._replot()

    @worker
    async def _read(self) -> None:
        fleet = self.fleet
        now = {run.key: references.of_run(fleet, view, run) for view in fleet.views.values() for run in view.listed}
        runs = [now.get(chosen.target.run.key, chosen) for chosen in self._runs if chosen.target.run]
        self.say("Looking for parameters and checkpoints…")
        self._sweep = await self.app.off_loop(sweep.tabulate, fleet, runs)
        self._grouped = None
        self.say("\n".join(self._sweep.troubles), "warning")
        self._replot()

    @worker
    async def _replot(self) -> None:
        if not (self._sweep and self._is_grouped):
            return
        if self._grouped is None:
            grouped = await self.app.off_loop(groups.grouped, self._sweep.members)
            self._figure = await self.app.off_loop(groups.figure, grouped.groups)
            self._grouped = grouped
        width, height = self.app.size
        rows = max(LEAST_CHART_ROWS, height - AROUND_THE_CHART - len(self._above_the_chart(self._grouped, width - 2)))
        self._chart = await self.app.off_loop(plot_lines, self._figure, width - 4, rows)

    def table(self) -> ResultsTable | None:
        if self._is_grouped:
            return self._grouped.table if self._grouped else None
        return self._sweep.table if self._sweep else None

    def _above_the_chart(self, grouped: groups.Grouped, width: int) -> list[Line]:
        return [*self.grid(grouped.table, width), *prose("\n".join(grouped.notes), width, "warning")]

    def _by_configuration(self, width: int) -> list[Line]:
        if self._grouped is None:
            return prose("Folding the seeds…", width, "muted")
        lines = self._above_the_chart(self._grouped, width)
        if not self._figure.lines:
            return lines
        return [*lines, [], *flowed([*self._figure.legend, *self._figure.remarks], width), *self._chart]

    def lay_out(self, width: int) -> list[Line]:
        if self._sweep is None:
            return []
        if self._is_grouped:
            return self._by_configuration(width)
        keys = [(name, ", ".join(found), "muted") for name, found in self._sweep.keys.items()]
        table = self.grid(self._sweep.for_reading(self._sweep.table), width)
        return [*table, *labelled(keys, width, 16), *prose(self._sweep.remark, width, "muted")]

    def offers(self) -> Offers:
        group = {"sweep_group": "each run" if self._is_grouped else "fold seeds"} if self._sweep else {}
        return group | self.table_offers() | {"sweep_read": "read again", "dialog_close": "close"}

"""The table of a sweep."""

from collections.abc import Sequence

from textual.worker import Worker

from rlconsole.fleet.fleet import Fleet
from rlconsole.results import subjects, sweep
from rlconsole.results.subjects import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import plural
from rlconsole.ui.dialogs.base import Offers
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.table_screen import TableScreen
from rlconsole.ui.widgets.lines import Line, labelled
from rlconsole.ui.workers import is_running, worker


class SweepScreen(TableScreen):
    """A row for each of the chosen runs."""

    BINDINGS = bindings("sweep")

    def __init__(self, fleet: Fleet, runs: Sequence[RunReference]) -> None:
        super().__init__(fleet, f"Sweep of {plural(len(runs), 'run')}")
        self._runs = runs
        self._reading: Worker[None] | None = None
        self._sweep: sweep.Sweep | None = None

    def on_mount(self) -> None:
        self.action_sweep_read()

    def action_sweep_read(self) -> None:
        if not is_running(self._reading):
            self._reading = self._read()

    @worker
    async def _read(self) -> None:
        fleet = self.fleet
        now = {run.key: subjects.of_run(fleet, view, run) for view in fleet.views.values() for run in view.listed}
        runs = [now.get(chosen.target.run.key, chosen) for chosen in self._runs if chosen.target.run]
        self.say("Looking for checkpoints…")
        self._sweep = await self.app.off_loop(sweep.tabulate, fleet, runs)
        self.say("\n".join(self._sweep.troubles), "warning")

    def table(self) -> ResultsTable | None:
        return self._sweep.table if self._sweep else None

    def lay_out(self, width: int) -> list[Line]:
        if self._sweep is None:
            return []
        keys = [(name, ", ".join(found), "muted") for name, found in self._sweep.keys.items()]
        return [*self.grid(self._sweep.table, width), *labelled(keys, width, 10)]

    def offers(self) -> Offers:
        return self.table_offers() | {"sweep_read": "read again", "dialog_close": "close"}

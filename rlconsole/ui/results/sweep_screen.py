"""The table of a sweep."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rlconsole.errors import UserError
from rlconsole.results import subjects, sweep
from rlconsole.results.subjects import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import plural
from rlconsole.ui.results.table_screen import ResultsPage
from rlconsole.ui.widgets.lines import Row, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


class SweepPage(ResultsPage):
    def __init__(self, console: "MainScreen", chosen: Sequence[RunReference]) -> None:
        super().__init__(console, f"Sweep of {plural(len(chosen), 'run')}")
        self._chosen, self._reading = chosen, False
        self._found: sweep.Sweep | None = None

    def on_mount(self) -> None:
        self._read()

    def _read(self) -> None:
        fleet = self.main.fleet
        now = {run.key: subjects.of_run(fleet, view, run) for view in fleet.views.values() for run in view.runs}
        chosen = [now.get(one.target.run.key, one) for one in self._chosen if one.target.run]

        def done(found: sweep.Sweep) -> None:
            self._found, self._reading = found, False
            self.say("\n".join(found.troubles), "warning")

        def failed(error: UserError) -> None:
            self._reading = False
            self.say(error)

        self._reading = True
        self.say("Looking for checkpoints…", "muted")
        self.main.app.background(lambda: sweep.tabulate(fleet, chosen), done, failed)

    def table(self) -> ResultsTable | None:
        return self._found.table if self._found else None

    def lay_out(self, width: int) -> list[Row]:
        if self._found is None:
            return []
        keys = [(name, ", ".join(found), "muted") for name, found in self._found.keys.items()]
        return [*self.grid(self._found.table, width), *labelled(keys, width, 10)]

    def keys(self) -> str:
        return f"s sort, S reverse, ←→ columns, {self.export_key}r read again, escape close"

    def press(self, key: str) -> bool:
        if key == "r" and not self._reading:
            self._read()
            return True
        return self.table_key(key) or super().press(key)

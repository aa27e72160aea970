"""Where a run's processes are."""

import time
from functools import lru_cache, partial

from textual.worker import Worker

from rlconsole.cluster.scheduler import Scheduler
from rlconsole.control.stacks import stack_lines, take_stacks
from rlconsole.errors import UserError
from rlconsole.fleet.runs.run import Run
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.lines import Line, labelled
from rlconsole.ui.workers import is_running, worker

LABEL_WIDTH = 15


class StacksScreen(Page[None]):
    """A run's stacks, the odd ones first."""

    BINDINGS = bindings("stacks")

    def __init__(self, scheduler: Scheduler, run: Run) -> None:
        super().__init__(f"Stacks of {run.long_name}")
        self._scheduler = scheduler
        self._run = run
        self._taking: Worker[None] | None = None
        self._show([], "")

    def _show(self, items: list[tuple[str, str, str]], status: str) -> None:
        # Scrolling must not lay thousands of frames out again.
        self._lines_for = lru_cache(maxsize=1)(partial(labelled, items, indent=LABEL_WIDTH))
        self._status = status

    def on_mount(self) -> None:
        self.action_stacks_again()

    def action_stacks_again(self) -> None:
        if not is_running(self._taking):
            self._taking = self._take()

    @worker
    async def _take(self) -> None:
        self._status = "Asking its nodes…"
        self.redraw()
        found = await self.app.off_loop(take_stacks, self._scheduler, self._run)
        self._show(stack_lines(found), time.strftime("Taken at %H:%M:%S"))

    def complain(self, error: UserError) -> None:
        self._show([("No stacks", str(error), "error")], "")

    def lines(self, width: int) -> list[Line]:
        return self._lines_for(width)

    def status(self) -> str:
        return self._status

    def offers(self) -> Offers:
        return {"stacks_again": "take again", "dialog_close": "close"}

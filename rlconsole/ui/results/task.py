"""Long work in the console: its plan, its progress and its end. It goes on when its screen is closed."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, Generic, Literal, TypeVar

from rlconsole.errors import UserError
from rlconsole.results.fetching.transfer import Stopped
from rlconsole.results.references import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.ui.dialogs.base import Offers
from rlconsole.ui.feature import Feature
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.table_screen import TableScreen
from rlconsole.ui.widgets.lines import Line, labelled, prose
from rlconsole.ui.workers import start_worker

Phase = Literal["planning", "ready", "running", "over"]
STOPPED = "Stopped. What is done is kept, and the next one goes on from it."


class Task:
    """A sync or a benchmark. Its workers are the feature's, so they outlast its screen."""

    ACTION: ClassVar[str]

    def __init__(self, owner: Feature, runs: Sequence[RunReference], wanted: Sequence[str]) -> None:
        self._owner = owner
        self.fleet = owner.fleet
        self.runs = runs
        self.wanted = wanted
        self.phase: Phase = "planning"
        self.stop = threading.Event()
        self.error = ""
        self.left_out: list[str] = []
        self.unseen = False
        """It runs, or the user has not seen its end."""
        self._screen: TableScreen | None = None
        start_worker(owner, self._plan)

    @classmethod
    def title_for(cls, runs: Sequence[RunReference]) -> str:
        return f"{cls.ACTION.capitalize()} {runs[0].long_name if len(runs) == 1 else f'{len(runs)} runs'}"

    def plan_one(self, run: RunReference) -> None:
        raise NotImplementedError

    @property
    def has_work(self) -> bool:
        raise NotImplementedError

    def work(self) -> None:
        raise NotImplementedError

    def new_screen(self) -> TableScreen:
        raise NotImplementedError

    async def _plan(self) -> None:
        for run in self.runs:
            try:
                await self._owner.app.off_loop(self.plan_one, run)
            except UserError as error:
                self.left_out.append(str(error))
        self._reach("ready" if self.has_work else "over")

    async def show(self) -> None:
        self.unseen = self.phase == "running"
        self._screen = self.new_screen()
        await self._owner.app.ask(self._screen)
        self._screen = None

    def start(self, work: Callable[[], None]) -> None:
        self.error = ""
        self.stop.clear()
        self._reach("running")
        start_worker(self._owner, partial(self._run, work))

    async def _run(self, work: Callable[[], None]) -> None:
        try:
            await self._owner.app.off_loop(work)
        except UserError as error:
            self.error = STOPPED if isinstance(error, Stopped) else str(error)
        self._reach("over")

    def _reach(self, phase: Phase) -> None:
        self.phase = phase
        if self._screen:
            self.unseen = phase == "running"
            self._screen.redraw()
        elif self.unseen:
            app = self._owner.app
            app.flash(f"The {self.ACTION} has ended. Press {app.keymap.label(self.ACTION)} to see how.", "bold")


Shown = TypeVar("Shown", bound=Task)


class TaskScreen(TableScreen, Generic[Shown]):
    """Shows a task, and starts and stops it."""

    BINDINGS = bindings("task")

    def __init__(self, task: Shown) -> None:
        super().__init__(task.fleet, task.title_for(task.runs))
        self.shown = task

    def on_mount(self) -> None:
        self.set_interval(0.25, self._show_progress)

    def _show_progress(self) -> None:
        if self.shown.phase == "running":
            self.redraw()

    def table(self) -> ResultsTable | None:
        return None

    def task_lines(self, width: int) -> list[Line]:
        raise NotImplementedError

    def afterwards(self) -> Offers:
        """What can be done once it is over."""
        raise NotImplementedError

    def lay_out(self, width: int) -> list[Line]:
        task = self.shown
        if task.phase == "planning":
            return prose("Looking at the files…", width, "muted")
        troubles = labelled([("✖", text, "error") for text in (task.error, *task.left_out)], width, 3)
        return [*troubles, [], *self.task_lines(width)] if troubles else self.task_lines(width)

    def offers(self) -> Offers:
        phase = self.shown.phase
        if phase == "ready":
            return {"task_start": "start", "dialog_close": "close"}
        if phase == "running":
            return {"task_stop": "stop", **self.table_offers(), "dialog_close": "let it run"}
        if phase == "over":
            return {**self.afterwards(), **self.table_offers(), "dialog_close": "close"}
        return super().offers()

    def action_task_start(self) -> None:
        self.shown.start(self.shown.work)

    def action_task_stop(self) -> None:
        self.shown.stop.set()

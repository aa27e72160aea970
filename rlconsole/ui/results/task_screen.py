"""Long work in the console: its plan, its progress and its end. It goes on when its page is closed."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from rlconsole.errors import UserError
from rlconsole.results.subjects import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.results.transfer import Stopped
from rlconsole.ui.dialogs.base import paragraphs
from rlconsole.ui.results.table_screen import ResultsPage
from rlconsole.ui.widgets.lines import Row, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


class Task:
    KIND: ClassVar[str]

    def __init__(self, console: "MainScreen", subjects: Sequence[RunReference], wanted: Sequence[str]) -> None:
        self.console, self.fleet, self.subjects, self.wanted = console, console.fleet, subjects, wanted
        self.phase: Literal["planning", "ready", "running", "over"] = "planning"
        self.stop, self.error, self.unseen = threading.Event(), "", False
        self.page: TaskPage | None = None
        self.left_out: list[str] = []
        console.app.background(self.plan, lambda _: self._reach("ready" if self.has_work else "over"), self._failed)

    def plan(self) -> None:
        for subject in self.subjects:
            try:
                self.plan_one(subject)
            except UserError as error:
                self.left_out.append(str(error))

    def plan_one(self, subject: RunReference) -> None:
        raise NotImplementedError

    @property
    def has_work(self) -> bool:
        raise NotImplementedError

    def work(self) -> None:
        raise NotImplementedError

    def rows(self, page: "TaskPage", width: int) -> list[Row]:
        raise NotImplementedError

    def table(self) -> ResultsTable | None:
        return None

    def offers(self) -> dict[str, tuple[str, Callable[[], object]]]:
        """The keys for what can be done once it is over."""
        return {}

    def show(self) -> None:
        self.page, self.unseen = TaskPage(self), self.phase == "running"
        self.console.open(self.page)

    def start(self, work: Callable[[], None]) -> None:
        self.unseen, self.error = True, ""
        self.stop.clear()
        self._reach("running")
        self.console.app.background(work, lambda _: self._reach("over"), self._failed)

    def _failed(self, error: UserError) -> None:
        self.error = (
            "Stopped. What is done is kept, and the next one goes on from it."
            if isinstance(error, Stopped)
            else str(error)
        )
        self._reach("over")

    def _reach(self, phase: Literal["ready", "running", "over"]) -> None:
        self.phase = phase
        if self.page and not self.page.closing:
            self.unseen = phase == "running"
            self.page.update()
        elif self.unseen:
            self.console.flash(
                f"The {self.KIND} has ended. Press {self.console.key_for(self.KIND)} to see how.", "bold"
            )


class TaskPage(ResultsPage):
    def __init__(self, task: Task) -> None:
        names = task.subjects[0].name if len(task.subjects) == 1 else f"{len(task.subjects)} runs"
        super().__init__(task.console, f"{task.KIND.capitalize()} {names}")
        self._job = task

    def on_mount(self) -> None:
        self.set_interval(0.25, lambda: self.update() if self._job.phase == "running" else None)

    def table(self) -> ResultsTable | None:
        return self._job.table()

    def lay_out(self, width: int) -> list[Row]:
        task = self._job
        if task.phase == "planning":
            return paragraphs("Looking at the files…", "muted")(width)
        troubles = labelled([("✖", text, "error") for text in (task.error, *task.left_out)], width, 3)
        return [*troubles, *[[]] * bool(troubles), *task.rows(self, width)]

    def keys(self) -> str:
        task = self._job
        if task.phase == "over":
            offers = "".join(f"{key} {word}, " for key, (word, _) in task.offers().items())
            return offers + f"s sort, ←→ columns, {self.export_key}" * bool(self.table()) + "escape close"
        return {"ready": "y start, escape close", "running": "x stop, escape let it run"}.get(
            task.phase, "escape close"
        )

    def press(self, key: str) -> bool:
        task = self._job
        if key == "y" and task.phase == "ready":
            task.start(task.work)
        elif key == "x" and task.phase == "running":
            task.stop.set()
        elif task.phase == "over" and key in task.offers():
            task.offers()[key][1]()
        else:
            return self.table_key(key) or super().press(key)
        return True

"""A sync in the console."""

from collections.abc import Iterable, Sequence

from textual.widget import Widget

from rlconsole.results.fetching import pins, sync
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size, plural
from rlconsole.ui.dialogs.base import Offers
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.feature import Feature
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.task import Task, TaskScreen
from rlconsole.ui.widgets.lines import Line, labelled, paragraphs, prose
from rlconsole.ui.widgets.status_line import ProgressLine
from rlconsole.ui.workers import worker

MOST_LINES = 200


class SyncTask(Task):
    """Fetches runs' folders, or some of their checkpoints."""

    ACTION = "sync"

    def __init__(self, owner: Feature, runs: Sequence[RunReference], wanted: Sequence[str]) -> None:
        super().__init__(owner, runs, wanted)
        self.plans: list[sync.SyncPlan] = []
        self.progress: sync.SyncProgress | None = None

    def plan_one(self, run: RunReference) -> None:
        if self.wanted:
            plan = sync.of_checkpoints(self.fleet, run, pins.pin(run, self.wanted))
        else:
            plan = sync.of_run(self.fleet, run)
        self.plans.append(plan)
        self.left_out += plan.unreadable[:MOST_LINES]

    @property
    def has_work(self) -> bool:
        return any(plan.files for plan in self.plans)

    def work(self) -> None:
        self.progress = sync.SyncProgress()
        sync.fetch(self.plans, self.progress, self.stop)

    def replace_differing(self) -> None:
        assert self.progress
        plans = [plan.only(self.progress.differing) for plan in self.plans]
        self.progress.outcomes = [outcome for outcome in self.progress.outcomes if outcome.status != "differs"]
        sync.fetch(plans, self.progress, self.stop, replace=True, thorough=True)

    def new_screen(self) -> "SyncScreen":
        return SyncScreen(self)


class SyncScreen(TaskScreen[SyncTask]):
    """What a sync fetches, from where, and how it went."""

    BINDINGS = bindings("sync")

    def __init__(self, task: SyncTask) -> None:
        super().__init__(task)
        self._bar = ProgressLine()

    def parts(self) -> Iterable[Widget]:
        return [self._bar, self.body]

    def redraw(self) -> None:
        if self.shown.phase == "running" and (progress := self.shown.progress):
            self._bar.show(str(progress), progress.done, progress.total)
        else:
            self._bar.show("")
        super().redraw()

    def _outcome(self, width: int) -> list[Line]:
        task = self.shown
        if task.progress is None:
            count = plural(sum(len(plan.files) for plan in task.plans), "file")
            size = byte_size(sum(plan.size for plan in task.plans))
            return prose(
                f"{count}, {size}. Nothing is deleted, and a local file that differs is left alone.", width, "bold"
            )
        if task.phase == "running":
            return []
        outcomes = task.progress.outcomes
        noted = [("▲", f"{outcome.file.local}: {outcome.note}.", "warning") for outcome in outcomes if outcome.note]
        look = "warning bold" if task.progress.problems or task.error or task.left_out else "success bold"
        return prose(task.progress.summary, width, look) + labelled(noted[:MOST_LINES], width, 3)

    def task_lines(self, width: int) -> list[Line]:
        items = []
        for plan in self.shown.plans:
            for remote, local in plan.routes:
                items += [("from", f"{plan.reference.cluster}:{remote}", "muted"), ("to", str(local), "")]
            items += [("", f"{note}.", "warning") for note in plan.notes[:MOST_LINES]]
        return [*self._outcome(width), [], *labelled(items[:MOST_LINES], width, 6)]

    def _differing(self) -> list[str]:
        return sorted(map(str, self.shown.progress.differing)) if self.shown.progress else []

    def afterwards(self) -> Offers:
        return {"sync_replace": "replace those that differ"} if self._differing() else {}

    @worker
    async def action_sync_replace(self) -> None:
        paths = self._differing()
        text = "\n".join(["Each is kept as NAME.local-N, and the cluster's takes its place.", "", *paths])
        title = f"Move {plural(len(paths), 'local file')} aside?"
        if await self.app.ask(Confirm(title, paragraphs(text), "Move and fetch")):
            self.shown.start(self.shown.replace_differing)

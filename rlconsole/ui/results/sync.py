"""A sync in the console."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rlconsole.results import pins, sync
from rlconsole.results.subjects import RunReference
from rlconsole.text import byte_size, plural, visible
from rlconsole.ui.dialogs.base import Confirm, paragraphs
from rlconsole.ui.results.task_screen import Task, TaskPage
from rlconsole.ui.widgets.lines import Row, fit, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

SHOWN = 200


class SyncTask(Task):
    KIND = "sync"

    def __init__(self, console: "MainScreen", subjects: Sequence[RunReference], wanted: Sequence[str]) -> None:
        self._plans: list[sync.SyncPlan] = []
        self._progress: sync.SyncProgress | None = None
        super().__init__(console, subjects, wanted)

    def plan_one(self, subject: RunReference) -> None:
        fleet, wanted = self.fleet, self.wanted
        plan = sync.of_checkpoints(fleet, subject, pins.pin(subject, wanted)) if wanted else sync.of_run(fleet, subject)
        self._plans.append(plan)
        self.left_out += plan.unreadable[:SHOWN]

    @property
    def has_work(self) -> bool:
        return any(plan.files for plan in self._plans)

    def work(self) -> None:
        self._progress = sync.SyncProgress()
        sync.fetch(self._plans, self._progress, self.stop)

    def _status(self, width: int) -> list[Row]:
        progress, count = self._progress, sum(len(plan.files) for plan in self._plans)
        if progress is None:
            amount = f"{plural(count, 'file')}, {byte_size(sum(plan.size for plan in self._plans))}."
            return paragraphs(f"{amount} Nothing is deleted, and a local file that differs is left alone.", "bold")(
                width
            )
        if self.phase == "running":
            filled = 20 * progress.done // (progress.total or 1)
            return [
                [
                    (" " + "━" * filled, "primary"),
                    ("─" * (20 - filled), "muted"),
                    (fit(f" {visible(str(progress))}", width - 22), ""),
                ]
            ]
        noted = [("▲", f"{one.file.local}: {one.note}.", "warning") for one in progress.outcomes if one.note]
        look = "warning bold" if progress.problems or self.error or self.left_out else "success bold"
        return [*paragraphs(progress.summary, look)(width), *labelled(noted[:SHOWN], width, 3)]

    def rows(self, page: TaskPage, width: int) -> list[Row]:
        lines = []
        for plan in self._plans:
            for remote, local in plan.routes:
                lines += [("from", f"{plan.subject.cluster}:{remote}", "muted"), ("to", str(local), "")]
            lines += [("", f"{note}.", "warning") for note in plan.notes[:SHOWN]]
        return [*self._status(width), [], *labelled(lines[:SHOWN], width, 6)]

    def _replace(self, progress: sync.SyncProgress) -> None:
        differing = progress.differing

        def work() -> None:
            progress.outcomes = [one for one in progress.outcomes if one.status != "differs"]
            sync.fetch([plan.only(differing) for plan in self._plans], progress, self.stop, replace=True, thorough=True)

        text = "\n".join(
            ["Each is kept as NAME.local-N, and the cluster's takes its place.", "", *map(str, sorted(differing))]
        )
        dialog = Confirm(f"Move {plural(len(differing), 'local file')} aside?", paragraphs(text), "Move and fetch")
        self.console.open(dialog, lambda yes: self.start(work) if yes else None)

    def offers(self) -> dict[str, tuple[str, Callable[[], object]]]:
        progress = self._progress
        return (
            {"o": ("replace those that differ", lambda: self._replace(progress))}
            if progress and progress.differing
            else {}
        )

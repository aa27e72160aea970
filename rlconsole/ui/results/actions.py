"""The keys for results. Their pages are imported when they are first opened."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rlconsole.errors import Refused
from rlconsole.ui.dialogs.base import Pick, PickMany
from rlconsole.ui.table.columns import TableRow

if TYPE_CHECKING:
    from rlconsole.results.subjects import RunReference
    from rlconsole.ui.main.screen import MainScreen
    from rlconsole.ui.results.task_screen import Task

ELSEWHERE, WHOLE, SOME = "elsewhere", "whole", "some"
CHECKPOINTS = {"best": "the best checkpoint, by reward EMA", "latest": "the latest checkpoint"}


class ResultsActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._fleet, self._rows = console, console.fleet, console.table.rows
        self._tasks: dict[str, Task] = {}

    def _subjects(self, entries: Sequence[TableRow]) -> list["RunReference"]:
        """Read once, when the key is pressed: rows may move while a dialog is open."""
        if not entries:
            raise Refused("table", "no run is selected")
        from rlconsole.results.subjects import of_run

        return [of_run(self._fleet, one.view, one.run) for one in {one.run.key: one for one in entries}.values()]

    def do_compare(self) -> None:
        console, chosen = self._console, self._subjects(self._rows.chosen)
        if len(chosen) > 2:
            raise Refused("compare", f"{len(chosen)} runs are marked, and it takes two")
        from rlconsole.ui.results.compare_screen import ComparePage

        def show(other: "RunReference | str") -> None:
            console.open(ComparePage(console, chosen[0], other))

        def picked(key: str) -> None:
            if key == ELSEWHERE:
                about = "A W&B URL, wandb:ENTITY/PROJECT/RUN, a folder here, or CLUSTER:/FOLDER."
                console.ask("Compare with", about, "", lambda word: show(word.strip()) if word.strip() else None)
            else:
                show(self._subjects([others[key]])[0])

        if len(chosen) == 2:
            return show(chosen[1])
        first = chosen[0].target
        alike_first = sorted(self._rows.runs, key=lambda one: one.run.attempt.facts.trainer != first.framework)
        others = {one.run.key: one for one in alike_first if one.run is not first.run}
        labels = {key: f"{one.run.name}  {one.run.cluster}:{one.job.id}" for key, one in others.items()}
        return console.open(Pick(f"Compare {first.name} with", {ELSEWHERE: "a W&B run or a folder…"} | labels), picked)

    def do_sweep(self) -> None:
        subjects = self._subjects(self._rows.chosen if self._rows.marked else self._rows.shown)
        from rlconsole.ui.results.sweep_screen import SweepPage

        self._console.open(SweepPage(self._console, subjects))

    def _choose_steps(self, subject: "RunReference", then: Callable[[Sequence[str]], None]) -> None:
        from rlconsole.results.pins import labels

        console = self._console

        def show(found: dict[str, str]) -> None:
            console.flash("")
            console.open(PickMany("Checkpoints", found, ()), lambda steps: then(steps) if steps else None)

        console.flash("Looking for checkpoints…")
        console.app.background(lambda: labels(subject), show, console.complain)

    def _begin(self, kind: str, choices: dict[str, str]) -> None:
        """While one runs, and until its end has been seen, its key opens it again."""
        console, earlier = self._console, self._tasks.get(kind)
        if earlier and earlier.unseen:
            return earlier.show()
        subjects = self._subjects(self._rows.chosen)
        from rlconsole.ui.results.benchmark import BenchmarkTask
        from rlconsole.ui.results.sync import SyncTask

        def plan(wanted: Sequence[str]) -> None:
            task = self._tasks[kind] = (SyncTask if kind == "sync" else BenchmarkTask)(console, subjects, wanted)
            task.show()

        def picked(key: str) -> None:
            self._choose_steps(subjects[0], plan) if key == SOME else plan([] if key == WHOLE else [key])

        one = len(subjects) == 1
        title = f"{kind.capitalize()} {subjects[0].name if one else f'{len(subjects)} runs'}"
        return console.open(Pick(title, choices | ({SOME: "checkpoints that I choose…"} if one else {})), picked)

    def do_sync(self) -> None:
        self._begin("sync", {WHOLE: "the run's folder and its Slurm logs"} | CHECKPOINTS)

    def do_benchmark(self) -> None:
        if self._rows.chosen:
            from rlconsole.results.benchmark import settings_of

            settings_of(self._fleet)
        self._begin("benchmark", CHECKPOINTS)

"""The keys for results."""

from collections.abc import Sequence

from rlconsole.errors import Refused
from rlconsole.results import benchmark, references
from rlconsole.results.fetching import pins
from rlconsole.results.references import RunReference
from rlconsole.ui.dialogs.pick import Pick, PickMany
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.results.benchmark import BenchmarkTask
from rlconsole.ui.results.compare_screen import CompareScreen
from rlconsole.ui.results.sweep_screen import SweepScreen
from rlconsole.ui.results.sync import SyncTask
from rlconsole.ui.results.task import Task
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.workers import worker

ELSEWHERE = "elsewhere"
WHOLE = "whole"
SOME = "some"
CHECKPOINTS = {"best": "the best checkpoint, by reward EMA", "latest": "the latest checkpoint"}


class ResultsActions(Feature):
    """Compares, tabulates, fetches and benchmarks the chosen runs."""

    SCOPE = "results"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._tasks: dict[type[Task], Task] = {}

    def _runs(self, rows: Sequence[TableRow]) -> list[RunReference]:
        """Read once, when the key is pressed: rows may move while a dialog is open."""
        if not rows:
            raise Refused("table", "no run is selected")
        return [references.of_run(self.fleet, row.view, row.run) for row in {row.run.key: row for row in rows}.values()]

    async def _other_side(self, first: RunReference) -> RunReference | str | None:
        def unlike(row: TableRow) -> tuple[bool, bool]:
            is_namesake = first.target.run is not None and row.run.lead.name == first.target.run.lead.name
            return not is_namesake, row.run.attempt.facts.trainer != first.target.framework

        alike_first = sorted(self.rows.runs, key=unlike)
        others = {row.run.key: row for row in alike_first if row.run is not first.target.run}
        labels = {ELSEWHERE: "a W&B run or a folder…"}
        for other, row in others.items():
            labels[other] = f"{row.run.long_name}  {row.run.cluster}:{row.job.id}"
        key = await self.app.ask(Pick(f"Compare {first.long_name} with", labels))
        if key == ELSEWHERE:
            about = "A W&B URL, wandb:ENTITY/PROJECT/RUN, a folder here, or CLUSTER:/FOLDER."
            return (await self.app.ask(Prompt("Compare with", about)) or "").strip()
        return self._runs([others[key]])[0] if key else None

    @worker
    async def action_compare(self) -> None:
        runs = self._runs(self.rows.chosen)
        if len(runs) > 2:
            raise Refused("compare", f"{len(runs)} runs are marked, and it takes two")
        if other := runs[1] if len(runs) == 2 else await self._other_side(runs[0]):
            await self.app.ask(CompareScreen(self.fleet, runs[0], other))

    def action_sweep(self) -> None:
        self.app.push_screen(
            SweepScreen(self.fleet, self._runs(self.rows.chosen if self.rows.marked else self.rows.shown))
        )

    async def _checkpoints_wanted(
        self, title: str, labels: dict[str, str], runs: list[RunReference]
    ) -> list[str] | None:
        """None if the user backs out. No checkpoints means the whole folder."""
        if len(runs) == 1:
            labels = labels | {SOME: "checkpoints that I choose…"}
        key = await self.app.ask(Pick(title, labels))
        if key == SOME:
            self.app.flash("Looking for checkpoints…")
            found = await self.app.off_loop(pins.labels, runs[0])
            self.app.flash("")
            return await self.app.ask(PickMany("Checkpoints", found, ())) or None
        if key == WHOLE:
            return []
        return [key] if key else None

    @worker
    async def _begin(self, kind: type[Task], labels: dict[str, str]) -> None:
        """While one runs, and until its end has been seen, its key opens it again."""
        task = self._tasks.get(kind)
        if not (task and task.unseen):
            runs = self._runs(self.rows.chosen)
            wanted = await self._checkpoints_wanted(kind.title_for(runs), labels, runs)
            if wanted is None:
                return
            task = self._tasks[kind] = kind(self, runs, wanted)
        await task.show()

    def action_sync(self) -> None:
        self._begin(SyncTask, {WHOLE: "the run's folder and its Slurm logs"} | CHECKPOINTS)

    def action_benchmark(self) -> None:
        if self.rows.chosen:
            benchmark.settings_of(self.fleet)  # with none, it refuses before anything is asked
        self._begin(BenchmarkTask, CHECKPOINTS)

"""The keys that open the disk screen and the prune wizard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rlconsole.disk.usage import FOLDER, RunSize
from rlconsole.results import references
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size
from rlconsole.ui.disk.disk_screen import DiskScreen
from rlconsole.ui.disk.measuring import Measuring
from rlconsole.ui.disk.prune_screen import PruneScreen
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.workers import worker


@dataclass(frozen=True)
class ChosenRun:
    """A run to prune, and how to find it off the loop."""

    name: str
    cluster: str
    find: Callable[[], RunReference]


class DiskActions(Feature):
    """Leads from the disk screen, or from the marked rows, through the wizard for each run."""

    SCOPE = "disk"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self.measuring = Measuring(self)

    async def _prune(self, runs: Sequence[ChosenRun]) -> str:
        """Each run is reviewed and confirmed by itself. Says what was freed, if anything was."""
        total = 0
        for number, run in enumerate(runs, 1):
            title = f"Prune {run.name}" + (f" ({number} of {len(runs)})" if len(runs) > 1 else "")
            freed = await self.app.ask(PruneScreen(self.fleet, title, run.find, has_next=number < len(runs)))
            if freed is None:
                break
            if freed:
                total += freed
                self.fleet.poll_now(run.cluster)
                self.measuring.start(run.cluster, again=True)
        return f"Freed {byte_size(total)}." if total else ""

    def _find(self, run: RunSize) -> RunReference:
        if run.state == FOLDER:
            return references.of_folder(self.fleet, run.cluster, run.folder)
        return references.find_one(self.fleet, run.target)

    async def _prune_sized(self, runs: Sequence[RunSize]) -> str:
        names = {f"{row.run.cluster}:{row.run.lead.id}": row.run.long_name for row in self.rows.runs}
        chosen = [ChosenRun(names.get(run.target, run.name), run.cluster, partial(self._find, run)) for run in runs]
        return await self._prune(chosen)

    @worker
    async def action_disk(self) -> None:
        await self.app.ask(DiskScreen(self.fleet, self.measuring, self._prune_sized))

    @worker
    async def action_prune(self) -> None:
        self.rows.require_selected()
        rows = {row.run.key: row for row in self.rows.chosen}.values()
        runs = [
            ChosenRun(row.run.long_name, row.run.cluster, partial(references.of_run, self.fleet, row.view, row.run))
            for row in rows
        ]
        if said := await self._prune(runs):
            self.app.flash(said, "success")

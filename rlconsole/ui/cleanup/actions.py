"""The keys that open the wizard and the list of cleanups."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rlconsole.cleanup.of_run import request_for
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.errors import Refused
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import Run
from rlconsole.ui.cleanup.list_screen import ListedCleanup, ListScreen
from rlconsole.ui.cleanup.plan_screen import PlanScreen
from rlconsole.ui.cleanup.progress_screen import ProgressScreen
from rlconsole.ui.cleanup.tracker import Cleanups
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.workers import worker

FindRequest = Callable[[], CleanupRequest]


class CleanupActions(Feature):
    """Leads from a run or a folder to its plan, and from there to its progress."""

    SCOPE = "cleanup"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self.cleanups = Cleanups(self)
        self.rows.publication_of = self.cleanups.publication_of

    def rows_loaded(self) -> None:
        self.cleanups.keep_current()

    async def _plan(self, cluster: str, name: str, find: FindRequest) -> str | None:
        """Gives the journal's folder if a worker now has the cleanup."""
        journal = await self.app.ask(PlanScreen(self.cleanups.client(cluster), name, find))
        if journal:
            self.cleanups.read(cluster)
        return journal

    async def _follow(self, cluster: str, name: str, journal: str | None) -> None:
        while journal:
            request = await self.app.ask(ProgressScreen(self.fleet, self.cleanups.client(cluster), journal, name))
            self.cleanups.read(cluster)
            journal = await self._plan(cluster, name, partial(replace, request)) if request else None

    async def _clean_up(self, cluster: str, name: str, find: FindRequest) -> None:
        await self._follow(cluster, name, await self._plan(cluster, name, find))

    def _request_for(self, run: Run, after: str = "") -> CleanupRequest:
        return replace(request_for(self.fleet, run), after=after)

    async def _queue(self, runs: Sequence[Run]) -> None:
        """Each run is reviewed and confirmed by itself. Its worker then waits for the one before on its cluster."""
        last_started: dict[str, str] = {}
        for run in runs:
            journal = await self._plan(
                run.cluster, run.name, partial(self._request_for, run, last_started.get(run.cluster, ""))
            )
            if not journal:
                return
            if self.cleanups.client(run.cluster).settings.mode == "tmux":
                last_started[run.cluster] = posixpath.basename(journal)
        self.rows.marked.clear()
        self.action_cleanups()

    async def _clean_up_a_folder(self) -> None:
        names = list(self.fleet.views)
        cluster = names[0] if len(names) == 1 else await self.app.ask(Pick("Cluster", {name: name for name in names}))
        if cluster and (text := await self.app.ask(Prompt("Folder", f"The experiment's folder on {cluster}."))):
            folder = text.strip()
            await self._clean_up(cluster, posixpath.basename(folder.rstrip("/")), partial(CleanupRequest, folder))

    def _check_publishable(self, runs: Sequence[Run]) -> None:
        for run in runs:
            if not run_layouts.can_publish(run):
                keymap = self.app.keymap
                fix = f"For a folder, press {keymap.label('cleanups')} and then {keymap.label('cleanups_new')}."
                raise Refused(
                    run.name, f"not a finished run of {run_layouts.publishable_titles(self.fleet.catalog)}", fix
                )

    @worker
    async def action_cleanup(self) -> None:
        runs = list({row.run.key: row.run for row in self.rows.chosen}.values())
        if not runs:
            await self._clean_up_a_folder()
        elif len(runs) > 1:
            self._check_publishable(runs)
            await self._queue(runs)
        elif cleanup := self.cleanups.of(runs[0]):
            await self._follow(runs[0].cluster, runs[0].name, cleanup.path)
        else:
            self._check_publishable(runs)
            await self._clean_up(runs[0].cluster, runs[0].name, partial(self._request_for, runs[0]))

    @worker
    async def action_cleanups(self) -> None:
        last = ""
        while choice := await self.app.ask(ListScreen(self.cleanups, list(self.fleet.views), last)):
            if isinstance(choice, ListedCleanup):
                last = choice.key
                await self._follow(choice.cluster, choice.cleanup.status.job, choice.cleanup.path)
            else:
                await self._clean_up_a_folder()

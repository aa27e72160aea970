"""The keys that open the wizard and the list of cleanups."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.errors import Refused
from rlconsole.fleet import run_layouts
from rlconsole.fleet.run import Run
from rlconsole.ui.cleanup.list_screen import CleanupList
from rlconsole.ui.cleanup.plan_screen import Wizard
from rlconsole.ui.cleanup.progress_screen import CleanupScreen
from rlconsole.ui.cleanup.tracker import can_publish
from rlconsole.ui.dialogs.base import Pick

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


class CleanupActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._cleanups = console, console.cleanups

    def attach(self, cluster: str, path: str, job: str) -> None:
        def review(request: CleanupRequest) -> None:
            self._review(cluster, job, lambda: request)

        screen = CleanupScreen(self._console, self._cleanups.site(cluster), path, f"{job} on {cluster}")
        self._console.open(screen, review, on_close=lambda: self._cleanups.read(cluster))

    def _review(
        self, cluster: str, job: str, find: Callable[[], CleanupRequest], then: Callable[[str], None] | None = None
    ) -> None:
        def started(path: str) -> None:
            self._cleanups.read(cluster)
            then(path) if then else self.attach(cluster, path, job)

        self._console.open(Wizard(self._console, self._cleanups.site(cluster), f"{job} on {cluster}", find), started)

    def _request_for(self, run: Run) -> CleanupRequest:
        fleet = self._console.fleet
        layout = run_layouts.own_layout(fleet.watchers[run.cluster].connection, run.attempts)
        if layout is None or not layout.folder:
            raise Refused(run.name, "its experiment's folder was not found", "Press f to name it.")
        return CleanupRequest(layout.folder)

    def _queue(self, runs: Sequence[Run], behind: dict[str, str]) -> None:
        """Each run is reviewed and confirmed by itself. Its worker then waits for the one before on its cluster."""
        if not runs:
            self._console.table.rows.marked.clear()
            return self.do_cleanups()
        run, in_tmux = runs[0], self._cleanups.site(runs[0].cluster).settings.mode == "tmux"
        return self._review(
            run.cluster,
            run.name,
            lambda: replace(self._request_for(run), after=behind.get(run.cluster, "") * in_tmux),
            lambda path: self._queue(runs[1:], behind | {run.cluster: posixpath.basename(path)}),
        )

    def do_cleanup(self) -> None:
        runs = list({entry.run.key: entry.run for entry in self._console.table.rows.chosen}.values())
        if not runs:
            return self.ask_for_folder()
        if len(runs) == 1 and (cleanup := self._cleanups.of(runs[0])):
            return self.attach(runs[0].cluster, cleanup.path, runs[0].name)
        if unfit := next((run for run in runs if not can_publish(run)), None):
            fix = f"For a folder, press {self._console.key_for('cleanups')} and then n."
            titles = run_layouts.publishable_titles(self._console.fleet.catalog)
            raise Refused(unfit.name, f"not a finished {titles} run", fix)
        if len(runs) > 1:
            return self._queue(runs, {})
        return self._review(runs[0].cluster, runs[0].name, lambda: self._request_for(runs[0]))

    def do_cleanups(self) -> None:
        self._console.open(CleanupList(self._console, self))

    def ask_for_folder(self) -> None:
        console, names = self._console, list(self._console.fleet.views)

        def ask(cluster: str) -> None:
            def review(folder: str) -> None:
                self._review(
                    cluster, posixpath.basename(folder.strip().rstrip("/")), lambda: CleanupRequest(folder.strip())
                )

            console.ask(
                "Folder", f"The experiment's folder on {cluster}.", "", lambda text: review(text) if text else None
            )

        ask(names[0]) if len(names) == 1 else console.open(Pick("Cluster", {name: name for name in names}), ask)

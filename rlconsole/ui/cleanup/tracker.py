"""Every cluster's cleanups, kept current for the table's marks and the Cleanups screen."""

import posixpath
import time
from typing import TYPE_CHECKING

from rlconsole.errors import UserError
from rlconsole.fleet import run_layouts
from rlconsole.fleet.run import Run
from rlconsole.trainers.layouts.publishable import PublishableLayout

if TYPE_CHECKING:
    from rlconsole.cleanup.state.status_reader import Cleanup
    from rlconsole.cleanup.worker.client import WorkerClient
    from rlconsole.ui.main.screen import MainScreen

IDLE_SECONDS, BUSY_SECONDS = 60, 5


def can_publish(run: Run) -> bool:
    stopped = run.step and all(job.has_ended or job.is_waiting for job in run.jobs)
    trainers = run_layouts.trainers_of(run.attempts) if stopped else []
    return any(issubclass(trainer.layout, PublishableLayout) for trainer in trainers)


class Cleanups:
    def __init__(self, console: "MainScreen") -> None:
        self._console = console
        self._sites: dict[str, WorkerClient] = {}
        self._read_at: dict[str, float] = {}
        self._reading: set[str] = set()
        self.found: dict[str, list[Cleanup]] = {}
        self.errors: dict[str, str] = {}

    def site(self, cluster: str) -> "WorkerClient":
        from rlconsole.cleanup.worker.client import WorkerClient

        if cluster not in self._sites:
            self._sites[cluster] = WorkerClient(self._console.fleet, cluster)
        return self._sites[cluster]

    def of(self, run: Run) -> "Cleanup | None":
        """A log whose name holds the job's id is the run's, wherever the folder is mounted."""
        logs = [(job, path, posixpath.basename(path)) for job in run.jobs for path in job.logs]
        own = {name if job.base_id in name else path for job, path, name in logs}
        # A cleanup says nothing of a run that has gone on since.
        started = max((job.started or 0 for job in run.jobs if job.has_run), default=0)
        found = (
            one
            for one in self.found.get(run.cluster, ())
            if own & {*one.status.logs, *map(posixpath.basename, one.status.logs)}
            and (one.has_worker or not 0 < one.status.at < started)
        )
        return max(found, key=lambda one: one.status.at, default=None)

    def mark(self, run: Run) -> str:
        if run.lead.name.startswith("rlconsole-cleanup-"):
            served = (one for one in self.found.get(run.cluster, ()) if one.path[-10:] == run.lead.name[-10:])
            return next((f"it serves the cleanup of {one.status.job}" for one in served), "it serves a cleanup")
        if not (run.cluster in self.found and (can_publish(run) or run.has_ended)):
            return ""
        if cleanup := self.of(run):
            return cleanup.mark
        return f"not published ({self._console.key_for('cleanup')})" if run.has_ended and can_publish(run) else ""

    def keep_current(self) -> None:
        """A cluster with nothing to publish is not asked."""
        for view in self._console.fleet.views.values():
            busy = any(one.has_worker for one in self.found.get(view.name, ()))
            if view.ok and (busy or any(map(can_publish, view.runs))):
                self.read(view.name, BUSY_SECONDS if busy else IDLE_SECONDS)

    def read(self, cluster: str, older_than: float = 0) -> None:
        def over(found: "list[Cleanup] | UserError") -> None:
            self._reading.discard(cluster)
            self._read_at[cluster] = time.monotonic()
            if isinstance(found, UserError):
                self.errors[cluster] = found.cause
            else:
                self.errors.pop(cluster, None)
                self.found[cluster] = found
                self._console.reload()

        if cluster not in self._reading and time.monotonic() - self._read_at.get(cluster, -1e9) >= older_than:
            self._reading.add(cluster)
            self._console.app.background(lambda: self.site(cluster).cleanups(), over, over)

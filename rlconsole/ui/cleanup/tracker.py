"""Every cluster's cleanups, kept current for the table's marks and the list of cleanups."""

import posixpath
import time
from functools import partial

from textual.worker import Worker

from rlconsole.cleanup.state.status_reader import Cleanup
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.errors import UserError
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.runs.run_layouts import can_publish, is_made_to_publish
from rlconsole.ledger import publications
from rlconsole.ui.feature import Feature
from rlconsole.ui.table.columns import Publication
from rlconsole.ui.workers import is_running, start_worker

IDLE_SECONDS = 60
BUSY_SECONDS = 5


class Cleanups:
    """What was last read of each cluster's cleanups, and the way to each cluster's worker."""

    def __init__(self, owner: Feature) -> None:
        self._owner = owner
        self._clients: dict[str, WorkerClient] = {}
        self._read_at: dict[str, float] = {}
        self._reading: dict[str, Worker[None]] = {}
        self._told_ledger: set[tuple[str, float]] = set()
        self.found: dict[str, list[Cleanup]] = {}
        self.errors: dict[str, str] = {}

    def client(self, cluster: str) -> WorkerClient:
        if cluster not in self._clients:
            self._clients[cluster] = WorkerClient(self._owner.fleet, cluster)
        return self._clients[cluster]

    def of(self, run: Run) -> Cleanup | None:
        """A log whose name holds the job's id is the run's, wherever the folder is mounted."""
        if not self.found.get(run.cluster):
            return None
        logs = [(job, path, posixpath.basename(path)) for job in run.jobs for path in job.logs]
        own = {name if job.base_id in name else path for job, path, name in logs}
        # A cleanup says nothing of a run that has gone on since.
        started = max((job.started or 0 for job in run.jobs if job.has_run), default=0)
        found = (
            cleanup
            for cleanup in self.found.get(run.cluster, ())
            if own & {*cleanup.status.logs, *map(posixpath.basename, cleanup.status.logs)}
            and (cleanup.has_worker or not 0 < cleanup.status.at < started)
        )
        return max(found, key=lambda cleanup: cleanup.status.at, default=None)

    def publication_of(self, run: Run) -> Publication:
        if run.lead.name.startswith("rlconsole-cleanup-"):
            for served in self.found.get(run.cluster, ()):
                if served.path[-10:] == run.lead.name[-10:]:
                    return Publication(note=f"it serves the cleanup of {served.status.job}")
            return Publication(note="it serves a cleanup")
        if not (run.cluster in self.found and (can_publish(run) or run.has_ended)):
            return Publication()
        if cleanup := self.of(run):
            return Publication(cleanup.stage, cleanup.mark)
        if run.has_ended and can_publish(run) and is_made_to_publish(run):
            return Publication("not published", f"not published ({self._owner.app.keymap.label('cleanup')})")
        return Publication()

    def keep_current(self) -> None:
        """A cluster with nothing to publish is not asked."""
        for view in self._owner.fleet.views.values():
            is_busy = any(cleanup.has_worker for cleanup in self.found.get(view.name, ()))
            if view.ok and (is_busy or any(map(can_publish, view.listed))):
                self.read(view.name, BUSY_SECONDS if is_busy else IDLE_SECONDS)

    def read(self, cluster: str, older_than: float = 0) -> None:
        is_due = cluster not in self._read_at or time.monotonic() - self._read_at[cluster] >= older_than
        if is_due and not is_running(self._reading.get(cluster)):
            self._reading[cluster] = start_worker(self._owner, partial(self._read, cluster))

    async def _read(self, cluster: str) -> None:
        try:
            self.found[cluster] = await self._owner.app.off_loop(self.client(cluster).cleanups)
        except UserError as error:
            self.errors[cluster] = error.cause
        else:
            self.errors.pop(cluster, None)
            self._owner.post_message(Feature.MarksChanged())
        self._read_at[cluster] = time.monotonic()
        if not self._owner.app.config.read_only:
            for cleanup in self.found.get(cluster, ()):
                await self._tell_ledger(cluster, cleanup)

    def _record_links(self, cluster: str, cleanup: Cleanup) -> str:
        client = self.client(cluster)
        status = cleanup.status
        links = client.links_to_record(cleanup)
        job_ids = status.memory.get("job_ids", [])
        where = publications.record(self._owner.fleet, cluster, status.job, job_ids, links) if links else ""
        if where:
            client.mark_recorded(cleanup, links)
        return where

    async def _tell_ledger(self, cluster: str, cleanup: Cleanup) -> None:
        """The ledger may be on this machine, so the worker cannot write to it."""
        key = cleanup.path, cleanup.status.at
        if not cleanup.status.complete or key in self._told_ledger:
            return
        self._told_ledger.add(key)
        app = self._owner.app
        try:
            if where := await app.off_loop(self._record_links, cluster, cleanup):
                app.notify(f"The links of {cleanup.status.job} are in {where}.", markup=False)
        except UserError as error:
            app.notify(f"The links are not in the ledger: {error}", severity="warning", markup=False)

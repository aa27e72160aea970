"""Asks the clusters about every job in the ledger, old ones too, and makes the diff."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm import ids
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.clusters import LOCAL
from rlconsole.errors import Unreachable
from rlconsole.fleet.cluster_watcher import ClusterView, Watcher
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.polling import job_history
from rlconsole.fleet.threads import in_thread
from rlconsole.ledger import details, edits
from rlconsole.ledger.files import Ledger
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.projects import Projects
from rlconsole.ledger.reconcile import Change, Drift, JobId, reconcile

FOR_EVER_DAYS = 1e6


def _ids_of(view: ClusterView) -> set[str]:
    return {job_id for run in view.runs for job in run.jobs for job_id in (job.id, job.base_id)}


def local_names(fleet: Fleet, ledger: Ledger) -> list[str]:
    """With no configuration, a login node's cluster is `local`. A ledger calls it as Slurm or the host's name does."""
    watcher = fleet.watchers.get(LOCAL.name)
    said = {cluster.lower() for row in ledger.rows for cluster, _ in row.ids}
    if watcher is None or not watcher.config.is_local or said <= {"", *map(str.lower, fleet.watchers)}:
        return []
    names = os.uname().nodename.split(".")
    if isinstance(watcher.scheduler, Slurm):
        with contextlib.suppress(Unreachable):
            names.append(watcher.scheduler.dialect.cluster_name)
    return [name for name in names if name]


def _look_up(fleet: Fleet, ledger: Ledger, view: ClusterView) -> Future[list[Job]]:
    """Also for a known id in a row with no name: it may be an older job's."""
    known = _ids_of(view)
    elsewhere = {name.lower() for name in fleet.watchers} - {view.name.lower()}
    wanted = {
        ids.base(job)
        for row in ledger.rows
        for cluster, job in row.ids
        if (job not in known or not row.says("name")) and cluster.lower() not in elsewhere
    }
    asked = [] if view.error else sorted(filter(ids.is_in_range, wanted))
    return in_thread(partial(fleet.watchers[view.name].scheduler.lookup, asked))


def _older_jobs(watcher: Watcher, found: list[Job], current: Sequence[Job]) -> list[Job]:
    """These jobs and their namesakes: a chain may have gone on for weeks under ids that no row has."""
    names = {job.name for job in found}
    if found:
        found += watcher.scheduler.named(names, min(job.first_submitted for job in found))
    recent = [job for job in current if job.name in names]
    now = time.time() + watcher.scheduler.clock_offset
    recent_ids = {job.raw_id for job in recent}
    old = {job.key: job for job in found if job.raw_id not in recent_ids}
    jobs = [job if job.has_ended else job_history.lost(job, now) for job in old.values()]
    return (
        [*jobs, *watcher.scheduler.guess_logs([job for job in jobs if job.has_run and not job.logs]), *recent]
        if jobs
        else []
    )


def _with_older(fleet: Fleet, lookup: Future[list[Job]], view: ClusterView) -> ClusterView:
    """Jobs from before the table's history are read by a watcher of their own, so that they stay out of the table."""
    if not view.ok or view.lacks_accounting:
        return view
    current = [job for run in view.runs for job in run.jobs]
    known = _ids_of(view)
    listed = {job.raw_id for job in current}
    main = fleet.watchers[view.name]
    config = replace(fleet.config, settings=replace(fleet.config.settings, history_days=FOR_EVER_DAYS))
    side = Watcher(main.connection, fleet.cache, fleet.catalog, config, part="ledger")

    def work() -> ClusterView:
        found = [job for job in lookup.result() if job.id not in known and job.raw_id not in listed]
        jobs = {job.key: job for job in _older_jobs(side, found, current)}
        if not jobs:
            return view
        side.store.sync()
        side.store.drop(side.store.jobs.keys() - jobs.keys())
        side.store.save_jobs(jobs.values(), polled_at=time.time(), clock_offset=view.clock_offset)
        while side.scan():
            pass
        older = side.view()
        rest = (run for run in view.runs if run.jobs[0].key not in jobs)
        return replace(view, runs=(*rest, *older.runs), error=older.error)

    try:
        return side.store.retrying(work)
    except Unreachable as error:
        return replace(view, error=error)


def _reused(lookups: Mapping[str, Future[list[Job]]]) -> set[JobId]:
    answered = ((cluster, lookup.result()) for cluster, lookup in lookups.items() if not lookup.exception())
    return {(cluster, job.id) for cluster, jobs in answered for job in jobs if job.id_is_reused}


def compare(fleet: Fleet, views: Callable[[], Iterable[ClusterView]], ledger: Ledger) -> Drift:
    """Accounting is asked for the ledger's ids while `views` waits for the clusters."""
    lookups = {view.name: _look_up(fleet, ledger, view) for view in fleet.views.values()}
    recent = list(views())
    asked = [in_thread(partial(_with_older, fleet, lookups[view.name], view)) for view in recent]
    whole = [future.result() for future in asked]
    reused = _reused({view.name: lookups[view.name] for view in whole if view.ok})
    return Projects(fleet).without_strangers(reconcile(ledger, whole, local_names(fleet, ledger), reused), recent)


def documents(fleet: Fleet, ledger: Ledger, changes: Sequence[Change]) -> list[Document]:
    return edits.apply(ledger, changes, details.look_up(fleet, changes))


def patch(ledger: Ledger, edited: Iterable[Document]) -> str:
    return "".join(document.patch(ledger.git_prefix) for document in edited if document.edits)

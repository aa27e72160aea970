"""Seeks the files of the jobs that are due, and stores what each job gets and what it is only offered."""

import posixpath
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

from rlconsole.cluster import folders
from rlconsole.cluster.job import FileSearch, Job
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.config.settings import Config
from rlconsole.fleet.ingest.discovery import clues as clues_of
from rlconsole.fleet.ingest.discovery import logs, sightings
from rlconsole.fleet.ingest.discovery.choices import Choices, MetricChoice
from rlconsole.fleet.ingest.discovery.clues import Clues, Naming
from rlconsole.fleet.ingest.discovery.nodes import NOBODY, Nodes
from rlconsole.fleet.ingest.discovery.ownership import HostFacts, Ownership
from rlconsole.fleet.ingest.discovery.schedule import Need
from rlconsole.fleet.ingest.discovery.selection import Selection, select
from rlconsole.fleet.ingest.discovery.sightings import Sighting, Sightings, is_outside
from rlconsole.fleet.threads import in_thread
from rlconsole.probe.wire import Message
from rlconsole.storage.cluster_store import Store, Update
from rlconsole.storage.metric_source import TABLES, Source, Start
from rlconsole.trainers.catalog import Catalog
from rlconsole.verdicts.attempt import Attempt

LOG_HEAD = 256 << 10
NAMING_LINES_A_LOG = 8
NODES_A_SEARCH = 16
MAX_REMEMBERED = 32


def _span(job: Job) -> tuple[float, float]:
    return sightings.window(Clues(job, []))


def _beside(jobs: Iterable[Job], seekers: Sequence[Job]) -> list[Job]:
    """The jobs that ran while one of the seekers did."""
    spans = sightings.merged(map(_span, seekers))
    ran = (job for job in jobs if job.has_run and job.runs_script)
    return [job for job in ran if any(_span(job)[0] <= last and first <= _span(job)[1] for first, last in spans)]


class Finder:
    """Finds the logs and metric files that one cluster's jobs write besides Slurm's own."""

    def __init__(self, scheduler: Scheduler, store: Store, catalog: Catalog, config: Config) -> None:
        self._connection = scheduler.connection
        self._store = store
        self._catalog = catalog
        self._may_start_steps = scheduler.connection.config.ask_nodes and not config.read_only
        self._stall_seconds = config.settings.health.stall_seconds
        self.choices = Choices(config.state, scheduler.connection.config.name)
        self._nodes = Nodes(scheduler)
        self._step_logs = logs.StepLogs()
        self._clues: dict[str, tuple[object, Clues]] = {}
        """By job, with what they were gathered from."""
        self._polled_at: float | None = None
        self._watched: frozenset[str] = frozenset()

    @property
    def warning(self) -> str:
        for job in self._store.jobs.values():
            if job.file_search and job.file_search.cut:
                cause = folders.ListingCut(self._connection, job.file_search.cut).cause
                return f"{cause}, so curves of job {job.id} may be missing"
        return ""

    def _due(self, needs: Collection[Need]) -> list[Need]:
        is_new_poll = self._polled_at != self._store.polled_at
        due = {need.job.key: need for need in needs if need.is_due(self._catalog, is_new_poll=is_new_poll)}
        for need in needs:  # whoever has just asked for a curve does not wait for the next try
            if need.is_watched and need.job.key not in self._watched and not need.is_met:
                due[need.job.key] = need
        # A choice for one job may settle its neighbours' doubts.
        chosen_in = {need.job.workdir for need in due.values() if need.has_new_choice}
        due |= {need.job.key: need for need in needs if need.job.workdir in chosen_in and need.has_candidates}
        # Jobs that are waiting for their files share one look at their working folder.
        workdirs = {need.job.workdir for need in due.values() if need.job.is_live}
        for need in needs if is_new_poll and workdirs else ():
            job = need.job
            is_waiting = job.file_search and job.state == "RUNNING" and need.may_try_again(job.file_search)
            if is_waiting and job.workdir in workdirs and need.is_wanted and need.has_waited(share=0.5):
                due[job.key] = need
        return list(due.values())

    def find(self, watched: frozenset[str]) -> bool:
        """True if a job's sources have changed. Someone is looking at the curves of the `watched` jobs."""
        store = self._store
        self.choices.refresh()
        owned = store.by_owner()
        now = time.time() + store.clock_offset
        needs = {}
        for key, job in store.jobs.items():
            if job.has_run and job.runs_script:
                choice = self.choices.of(job)
                sources = owned.get(key, ())
                lacks_reward = bool(choice.reward) and not any(choice.reward in source.keys for source in sources)
                needs[key] = Need(job, sources, choice.folder, key in watched or lacks_reward, now, self._stall_seconds)
        due = self._due(needs.values())
        changed = bool(due) and self._search(due, needs)
        self._polled_at = store.polled_at
        self._watched = watched
        return changed

    def _attempt(self, job: Job, sources: Sequence[Source]) -> Attempt:
        return Attempt(job, tuple(source.log for source in sources), catalog=self._catalog)

    def _gather(self, jobs: Sequence[Job], needs: dict[str, Need]) -> list[Clues]:
        """A job's script and log are read again only if its log has changed."""
        connection = self._connection

        def sources(job: Job) -> Sequence[Source]:
            return needs[job.key].logs if job.key in needs else ()

        def basis(job: Job) -> object:
            said = [(min(log.size, LOG_HEAD), log.facts.notes, log.facts.trainer) for log in sources(job)]
            return replace(job, file_search=None), said, self.choices.of(job)

        stale = [job for job in jobs if job.key not in self._clues or self._clues[job.key][0] != basis(job)]
        batch = [job for job in stale if not job.process]
        candidates = (path for job in batch for path in log_paths.script_candidates(job))
        scripts = folders.texts(connection, candidates, logs.MAX_SCRIPT)
        paths = list(dict.fromkeys(log.path for job in stale for log in sources(job) if log.size))
        limits: Message = {"pattern": clues_of.NAMING_LINES, "limit": LOG_HEAD, "count": NAMING_LINES_A_LOG}
        replies = dict(zip(paths, connection.call("first_lines", paths=paths, **limits) if paths else (), strict=True))
        for job in stale:
            texts = (scripts.get(path, "") for path in log_paths.script_candidates(job))
            script = next((text for text in texts if text.startswith("#!")), "")
            own = (log for log in sources(job) if not log.start.cursor.offset)  # else its start is an earlier job's
            lines = [line for log in own for line in (replies.get(log.path) or {}).get("texts", ())]
            attempt = self._attempt(job, sources(job))
            choice = self.choices.of(job) if job.key in needs else MetricChoice()
            clues = clues_of.gather(attempt, script, lines, connection.about.get("home", "~"), choice)
            self._clues[job.key] = basis(job), clues
        return [self._clues[job.key][1] for job in jobs]

    def _of_other_clusters(self, seekers: Sequence[Job]) -> list[Job]:
        """A table names no host, so it may be of another cluster's job whose log is on this file system too."""
        known = self._store.jobs_elsewhere({job.workdir for job in seekers})
        jobs = _beside((job for job in known if job.key not in self._store.jobs and job.stdout), seekers)
        here = folders.texts(self._connection, (job.stdout or "" for job in jobs), 0)
        return [job for job in jobs if job.stdout in here]

    def _ask_nodes(self, asked: Iterable[Job], files: list[Sighting], jobs: list[Job]) -> dict[Sighting, str]:
        one_a_node = list({job.batch_host or job.nodes: job for job in asked}.values())[:NODES_A_SEARCH]
        answers = [in_thread(partial(self._nodes.writers, job, files, jobs)) for job in one_a_node]
        return {file: writer for answer in answers for file, writer in answer.result().items()}

    def _decide(self, files: list[Sighting], seekers: list[Job], clues: list[Clues]) -> tuple[Ownership, HostFacts]:
        """This host's processes cost little to ask. Another node's take a job step, so only if allowed and in doubt."""
        jobs = [own.job for own in clues]
        self._nodes.learn_names(files, jobs)
        for own in clues:
            own.hosts = self._nodes.hosts_of(own.job)
        evidence = HostFacts(known_hosts=self._nodes.known_hosts(jobs))
        searches = [(job.key, self._store.jobs.get(job.key, job).file_search) for job in jobs]
        remembered = {path: NOBODY for _, search in searches if search for path in search.of_others}
        remembered |= {path: key for key, search in searches if search for path in search.written}
        evidence.writers = {file: remembered[file.real] for file in files if file.real in remembered}
        running = [job for job in seekers if job.state == "RUNNING"]
        if files:
            evidence.writers |= self._ask_nodes([job for job in running if self._nodes.is_here(job)][:1], files, jobs)
        ownership = Ownership.decide(files, clues, evidence)
        if not self._may_start_steps:
            return ownership, evidence
        remote = [job for job in running if not (job.is_foreign or self._nodes.is_here(job))]
        if writers := self._ask_nodes((job for job in remote if _has_new_doubt(job, ownership)), files, jobs):
            evidence.writers |= writers
            ownership = Ownership.decide(files, clues, evidence)
        return ownership, evidence

    def _records(self, due: Sequence[Need], needs: dict[str, Need]) -> dict[str, tuple[Selection, FileSearch]]:
        seekers = [need.job for need in due]
        if not seekers:
            return {}
        keys = {job.key for job in seekers}
        neighbours = _beside(self._store.jobs.values(), seekers)
        held = [source for job in neighbours if job.key not in keys for source in needs[job.key].records]
        since = min(_span(job)[0] for job in neighbours)
        own_clues = self._gather(seekers, needs)
        survey = sightings.look(self._connection, own_clues, since, {posixpath.dirname(file.path) for file in held})
        ownership = Ownership()
        evidence = HostFacts()
        if survey.files:
            files = survey.files + [sightings.of_source(source) for source in held if source.path not in survey.by_path]
            has_tables = any(file.kind in TABLES for file in survey.files)
            rivals = neighbours + (self._of_other_clusters(seekers) if has_tables else [])
            ownership, evidence = self._decide(files, seekers, self._gather(rivals, needs))
        paths = ([source.path for source in need.records] for need in due)
        return {
            clues.job.key: _outcome(clues, own, survey, ownership, evidence)
            for clues, own in zip(own_clues, paths, strict=True)
        }

    def _search(self, due: Sequence[Need], needs: dict[str, Need]) -> bool:
        """In a fixed number of requests, however many jobs there are."""
        store = self._store
        self._clues = {key: entry for key, entry in self._clues.items() if key in store.jobs}
        self._step_logs.keep_only(store.jobs)
        attempts = [self._attempt(need.job, need.logs) for need in due]
        other_logs = [
            logs.find_driver_logs(self._connection, attempts, self._catalog),
            self._step_logs.find(self._connection, [need.job for need in due]),
        ]
        cut = {key: folder for found in other_logs for key, folder in found.cut.items()}
        fresh = [Source(key, path) for found in other_logs for key, path in found.paths if key not in cut]
        outcomes = self._records([need for need in due if need.wants_records(self._catalog)], needs)
        withdrawn = []
        searched = []
        for need in due:
            job = need.job
            selection, search = outcomes.get(job.key, (Selection(), FileSearch()))
            held = {source.path for source in need.records}
            fresh += [_source(job, file) for file in selection.files if held.isdisjoint(file.paths)]
            withdrawn += _withdrawn(need, selection)
            search = replace(search, cut=cut.get(job.key, search.cut), chosen=need.chosen, at=need.now)
            tries = job.file_search.tries + 1 if job.file_search and job.file_search.occasion == need.occasion else 1
            search = replace(search, tries=tries, occasion=need.occasion, hints=need.hints(self._catalog))
            searched.append((job.key, search))
        updates = [Update(source) for source in fresh if source.key not in store.sources]
        if withdrawn:
            store.drop(set(), withdrawn)
        if updates:
            store.save_sources(updates)
        # Lazily, so that each is the job as it stands once the store has loaded what other consoles wrote.
        store.save_jobs(replace(store.jobs[key], file_search=search) for key, search in searched if key in store.jobs)
        return bool(updates or withdrawn)


def _source(job: Job, file: Sighting) -> Source:
    may_be_older = file.kind in TABLES and (file.created or 0) < (job.started or 0)
    return Source(job.key, file.path, start=Start(after_other_runs=may_be_older and not job.restarts))


def _has_new_doubt(job: Job, ownership: Ownership) -> bool:
    offered = job.file_search.candidates if job.file_search else ()
    files = ownership.disputes.get(job.key, [])
    if len(own := ownership.own.get(job.key, {})) > len({file.kind for file in own}) and not job.file_search:
        return True  # the others may be those of a job that is not known
    return any(file.path not in offered and posixpath.dirname(file.path) not in offered for file in files)


def _outcome(
    clues: Clues, held: list[str], survey: Sightings, ownership: Ownership, evidence: HostFacts
) -> tuple[Selection, FileSearch]:
    key = clues.job.key
    selection = select(clues, ownership.own.get(key, {}), ownership.disputes.get(key, []), survey.files)
    selection.refused = [
        path for path in held if path in survey.by_path and not is_outside(survey.by_path[path], clues)
    ]
    roots = [] if selection.files else sightings.roots_of(clues)
    trusted = [root for root in roots if clues.places.get(root, Naming.IN_SCRIPT)]
    search = FileSearch(
        written=tuple(file.real for file, writer in evidence.writers.items() if writer == key)[:MAX_REMEMBERED],
        of_others=tuple(file.real for file in evidence.unclaimed(clues))[:MAX_REMEMBERED],
        candidates=tuple(selection.candidates),
        cut=next((survey.cut[root] for root in trusted if root in survey.cut), ""),
        unfinished=next((root for root in trusted if root in survey.unfinished), ""),
        is_buffered=clues.buffers_output,
    )
    return selection, search


def _withdrawn(need: Need, selection: Selection) -> list[str]:
    """The keys of sources that turn out not to be the job's. What was read of a file that has gone is kept."""
    kept = {path for file in selection.files for path in file.paths}
    search = need.job.file_search
    starts_afresh = (search.chosen if search else "") != need.chosen
    others = (source for source in need.records if source.path not in kept)
    return [source.key for source in others if starts_afresh or source.path in selection.refused]

"""Decides which of a cluster's files to read for which job, and when a file is done with."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.folders import ListingCut
from rlconsole.cluster.job import Job
from rlconsole.fleet.ingest import discovery, second_look
from rlconsole.fleet.ingest.scanner import Scanner
from rlconsole.storage import purges
from rlconsole.storage.cluster_store import Store, Update
from rlconsole.storage.metric_source import ON_DISK, Source, Start
from rlconsole.trainers.catalog import BUILT_IN, Catalog
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState
from rlconsole.verdicts.attempt import Attempt, Log

SETTLE_SECONDS = 90
QUIET_SECONDS = 600
"""After this long with no step in the log, the record files may know better."""
FILES_A_SCAN = 2000
"""Of jobs that ended a while ago. A live job's files are in every scan."""


def writers_of(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """The jobs that have written to each log, in the order that they began."""
    writers: dict[str, list[Job]] = defaultdict(list)
    for job in sorted((job for job in jobs if job.has_run and job.runs_script), key=_begun):
        for path in job.logs:
            writers[path].append(job)
    return writers


def sharer(job: Job, writers: dict[str, list[Job]]) -> Job | None:
    """A job that writes to the same log now, or that has taken it over since this one ended."""
    others = [other for other in writers.get(job.stdout or "", ())[-2:] if other is not job and job.has_run]
    rivals = [
        other for other in others if (_begun(other) >= _begun(job) if job.has_ended else other.state == "RUNNING")
    ]
    return rivals[-1] if rivals else None


def attempt_of(job: Job, sources: list[Source], shared_with: Job | None = None, catalog: Catalog = BUILT_IN) -> Attempt:
    """A log that has not been looked at yet is there too, so that nothing is concluded without it."""
    logs = {source.path: source.log for source in sources if source.kind == "log"}
    unread = [Log(path, Facts()) for path in job.logs if path not in logs] if job.has_run and job.is_live else []
    records = tuple(source.log for source in purges.applied(sources) if source.kind != "log")
    return Attempt(job, (*logs.values(), *unread), records, shared_with, catalog)


class Reader:
    """Chooses the files of one cluster's jobs that are due to be read, and stores what they hold."""

    def __init__(self, connection: Connection, store: Store, catalog: Catalog) -> None:
        self._connection = connection
        self._store = store
        self._catalog = catalog
        self._scanner = Scanner(connection, catalog)
        self.read_for_poll: float | None = None
        self.idle = False
        self.in_depth: frozenset[str] = frozenset()
        """Jobs whose curves someone is looking at. Their record files are read even if the log has a reward."""
        self._step_logs = discovery.StepLogs()
        self._searched: dict[str, object] = {}
        self._cut: dict[str, str] = {}
        """By job, why its files could not be sought."""
        self._beyond_reading: set[str] = set()
        """Outdated sources of ended jobs whose files are gone or replaced. The next console looks once more."""

    def _wanted(self) -> list[tuple[Job, Source]]:
        store = self._store
        owned = self._store.by_owner()
        jobs = sorted((job for job in store.jobs.values() if job.has_run and job.runs_script), key=_begun)
        writers = writers_of(jobs)
        wanted = []
        for job in sorted(jobs, key=lambda job: (job.has_ended, -_begun(job))):
            known = {source.path: source for source in owned.get(job.key, ()) if source.kind in ON_DISK}
            for path in dict.fromkeys([*job.logs, *known]):
                if job.has_ended and path in writers and writers[path][-1] is not job:
                    continue  # a later job has taken the file over
                source = known.get(path) or self._inherit(Source(job.key, path), writers[path])
                is_settled = job.has_ended and source.settled_for == job.ended
                if self._scanner.is_outdated(source) and not (is_settled and source.key in self._beyond_reading):
                    source = source if is_settled else replace(source, settled_for=None)
                    wanted.append((job, self._with_start(source, writers[path])))
                elif not is_settled:
                    wanted.append((job, source))
        return wanted

    def _predecessor(self, source: Source, writers: list[Job]) -> Source | None:
        owners = (job.key for job in reversed(writers) if job.has_ended and job.key != source.owner)
        return next(filter(None, (self._store.sources.get(Source(owner, source.path).key) for owner in owners)), None)

    def _inherit(self, source: Source, writers: list[Job]) -> Source:
        """A job that appends to an ended job's log starts where that one stopped, and gets no credit for it."""
        earlier = self._predecessor(source, writers)
        if earlier is None:
            return source
        source = replace(source, cursor=earlier.cursor, start=Start(earlier.cursor))
        if self._scanner.is_outdated(earlier):
            return source
        digest = ParseState(Facts(earlier.facts.trainer), earlier.digest.parser)
        return replace(source, digest=digest, read_as=earlier.read_as)

    def _with_start(self, source: Source, writers: list[Job]) -> Source:
        """The first release did not record where an appending job's part begins."""
        earlier = self._predecessor(source, writers)
        return replace(source, start=Start(earlier.cursor)) if earlier and source.start == Start() else source

    def _discover(self) -> bool:
        """Looks once a poll for a live job, and once for an ended one, unless its log has said something new."""
        store = self._store
        attempts = []
        searched: dict[str, object] = {}
        now = time.time() + store.clock_offset
        for key, sources in store.by_owner().items():
            logs = [source for source in sources if source.kind == "log"]
            job = store.jobs.get(key)
            quiet = job and job.is_live and all(now - (log.facts.step_at or 0) > QUIET_SECONDS for log in logs)
            short = job and job.state == "COMPLETED" and any(map(_stops_before_its_total, logs))
            if job and (key in self.in_depth or quiet or short or not any(source.has_reward for source in logs)):
                searched[key] = store.polled_at if job.is_live else None, [len(log.facts.notes) for log in logs]
                if searched[key] != self._searched.get(key):
                    attempts.append(attempt_of(job, sources, catalog=self._catalog))
        found = self._search({attempt.job.key: attempt for attempt in attempts if attempt.job})
        self._searched = searched
        self._step_logs.keep_only(store.jobs)
        fresh = [Update(source) for owner, path in found if (source := Source(owner, path)).key not in store.sources]
        if fresh:
            store.save_sources(fresh)
        return bool(fresh)

    def _search(self, attempts: dict[str, Attempt]) -> list[tuple[str, str]]:
        """All jobs at once. If a folder is too large, only the jobs that need it go without their files."""
        connection = self._connection
        wanted = list(attempts.values())
        searches = [
            discovery.find_driver_logs(connection, wanted, self._catalog),
            self._step_logs.find(connection, [attempt.job for attempt in wanted if attempt.job]),
            discovery.find_records(connection, [attempt for attempt in wanted if self._needs_records(attempt)]),
        ]
        self._cut = {key: cause for key, cause in self._cut.items() if key in self._store.jobs and key not in attempts}
        for found in searches:
            for key, folder in found.cut.items():
                cause = ListingCut(connection, folder).cause
                self._cut.setdefault(key, f"{cause}, so curves of job {self._store.jobs[key].id} may be missing")
        return [(key, path) for found in searches for key, path in found.paths if key not in self._cut]

    @property
    def warning(self) -> str:
        return next(iter(self._cut.values()), "")

    def _needs_records(self, attempt: Attempt) -> bool:
        assert attempt.job
        trainer = self._catalog.get(attempt.facts.trainer or "")
        # A trainer that prints its reward gets time to do so, or every run would be read twice.
        overdue = attempt.job.has_ended or time.time() + self._store.clock_offset - _begun(attempt.job) > QUIET_SECONDS
        return attempt.job.key in self.in_depth or trainer is None or not trainer.prints_reward or overdue

    def _searches(self, wanted: list[tuple[Job, Source]]) -> list[Update]:
        sources = self._store.sources
        gapped = {
            source.key: job
            for job, source in wanted
            if job.has_ended and source.key in sources and second_look.has_gap(sources[source.key])
        }
        owned = self._store.by_owner() if gapped else {}
        jobs = {job.key: job for job in gapped.values()}
        due = (update for key, job in jobs.items() for update in second_look.begin(job, owned[key]))
        return [update for update in due if update.source.key in gapped]

    def scan(self) -> bool:
        """True if there is more to read at once."""
        self.idle = False
        self.idle = not self._scan()
        return not self.idle

    def _scan(self) -> bool:
        store = self._store
        wanted = self._wanted()
        now = time.time() + store.clock_offset
        old = [pair for pair in wanted if _is_long_over(pair[0], now)]
        # Those that could not be read never settle, and must not keep the rest from their turn.
        old.sort(key=lambda pair: bool(pair[1].error))
        wanted = [pair for pair in wanted if not _is_long_over(pair[0], now)] + old[:FILES_A_SCAN]
        # An emptied file may be another job's by now, so it waits for a poll to say whose it is.
        just_polled = self.read_for_poll != store.polled_at
        updates, more = self._scanner.scan([source for _, source in wanted], accept_rewrites=just_polled)
        by_key = {update.source.key: update for update in updates}
        if just_polled and not more:
            read = (by_key.get(source.key, Update(source)).source for _, source in wanted)
            self._beyond_reading |= {source.key for source in read if self._scanner.is_outdated(source)}
        more |= bool(self._scanner.adopt([by_key.get(source.key, Update(source)).source for _, source in wanted]))
        if just_polled and not more:
            for job, source in wanted:
                update = by_key.get(source.key, Update(source))
                readable = update.source.missing or not update.source.error
                if _is_long_over(job, now) and readable:
                    by_key[source.key] = replace(update, source=replace(update.source, settled_for=job.ended))
        if by_key:
            store.save_sources(list(by_key.values()))
        if not more and (searches := self._searches(wanted)):
            store.save_sources(searches)
            more = True
        if more or (just_polled and by_key and len(old) > FILES_A_SCAN):
            return True
        self.read_for_poll = store.polled_at
        return self._discover()


def _stops_before_its_total(log: Source) -> bool:
    """Its record files may show that only the end of the log was lost."""
    facts = log.facts
    return bool(facts.proof and facts.total) and facts.done is None and not facts.reached(facts.total)


def _is_long_over(job: Job, now: float) -> bool:
    return bool(job.ended and now > job.ended + SETTLE_SECONDS)


def _begun(job: Job) -> float:
    return job.started or job.submitted

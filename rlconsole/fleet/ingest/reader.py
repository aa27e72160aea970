"""Decides which of a cluster's files to read for which job, and when a file is done with."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.fleet.ingest import second_look
from rlconsole.fleet.ingest.discovery.finder import Finder
from rlconsole.fleet.ingest.scanner import Scanner
from rlconsole.fleet.threads import COMPUTING
from rlconsole.storage import purges
from rlconsole.storage.cluster_store import Store, Update
from rlconsole.storage.metric_source import ON_DISK, TABLES, Source, Start
from rlconsole.trainers.catalog import BUILT_IN, Catalog
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState
from rlconsole.verdicts.attempt import Attempt, Log

SETTLE_SECONDS = 90
FILES_A_SCAN = 500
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

    def __init__(self, connection: Connection, store: Store, catalog: Catalog, finder: Finder) -> None:
        self._finder = finder
        self._store = store
        self._scanner = Scanner(connection, catalog)
        self.read_for_poll: float | None = None
        self.idle = False
        self.in_depth: frozenset[str] = frozenset()
        """Jobs whose curves someone is looking at. Their record files are read even if the log has a reward."""
        self._beyond_reading: set[str] = set()
        """Outdated sources of ended jobs whose files are gone or replaced. The next console looks once more."""

    def _wanted(self, now: float) -> list[tuple[Job, Source]]:
        """Of jobs that ended a while ago, no more files are begun than show that there is work for another scan."""
        store = self._store
        owned = self._store.by_owner()
        jobs = sorted((job for job in store.jobs.values() if job.has_run and job.runs_script), key=_begun)
        writers = writers_of(jobs)
        wanted = []
        old_unread = 0
        for job in sorted(jobs, key=lambda job: (job.has_ended, -_begun(job))):
            if job.key not in owned and _is_long_over(job, now) and old_unread > FILES_A_SCAN:
                continue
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
                    old_unread += not known and _is_long_over(job, now)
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
        now = time.time() + store.clock_offset
        wanted = self._wanted(now)
        old = [pair for pair in wanted if _is_long_over(pair[0], now)]
        # Those that could not be read never settle, and must not keep the rest from their turn.
        old.sort(key=lambda pair: bool(pair[1].error))
        wanted = [pair for pair in wanted if not _is_long_over(pair[0], now)] + old[:FILES_A_SCAN]
        # An emptied file may be another job's by now, so it waits for a poll to say whose it is.
        just_polled = self.read_for_poll != store.polled_at
        updates, more = self._scanner.scan([source for _, source in wanted], accept_rewrites=just_polled)
        by_key = {update.source.key: update for update in updates}
        for job, source in wanted:
            if source.key in by_key and _is_taken_over(job, source, by_key[source.key].source):
                by_key[source.key] = Update(replace(source, caught_up=True, settled_for=job.ended))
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
            with COMPUTING:
                store.save_sources(list(by_key.values()))
        if not more and (searches := self._searches(wanted)):
            store.save_sources(searches)
            more = True
        if more or (just_polled and by_key and len(old) > FILES_A_SCAN):
            return True
        self.read_for_poll = store.polled_at
        return self._finder.find(self.in_depth)


def _is_taken_over(job: Job, before: Source, after: Source) -> bool:
    """Whether a later job has written to the table of one that has ended. Scripts often use one name for every run."""
    if before.kind not in TABLES or not (job.ended and after.modified):
        return False
    starts_again = before.count > 0 and (before.cursor.offset == 0 or after.restarts != before.restarts)
    return after.modified > job.ended + (2 if starts_again else SETTLE_SECONDS)


def _is_long_over(job: Job, now: float) -> bool:
    return bool(job.ended and now > job.ended + SETTLE_SECONDS)


def _begun(job: Job) -> float:
    return job.started or job.submitted

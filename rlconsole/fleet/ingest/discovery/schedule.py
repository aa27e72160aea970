"""When a job's files are sought: once, again when the job changes, and ever more rarely while none is found."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from rlconsole.cluster.job import FileSearch, Job
from rlconsole.fleet.ingest.discovery.sightings import LINGER_SECONDS
from rlconsole.storage.metric_source import ON_DISK, Source
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.parsing.facts import PASSING_NOTES

PRINTING_SECONDS = 120
"""A trainer that prints its reward gets this long to do so, or every run would be read twice."""
MAX_TRIES = 50
LEAST_WAIT_SECONDS = 3
WAIT_SHARE = 1 / 3
"""Of the job's age, so that the tries cover its first day."""


def _checksum(*facts: object) -> int:
    return zlib.crc32(ascii(facts).encode())


def _stops_before_its_total(log: Source) -> bool:
    """Its metric files may show that only the end of the log was lost."""
    facts = log.facts
    return bool(facts.proof and facts.total) and facts.done is None and not facts.reached(facts.total)


@dataclass(frozen=True)
class Need:
    """What one job lacks, as its sources stand."""

    job: Job
    sources: Sequence[Source]
    chosen: str
    is_watched: bool
    """Someone may want a metric that the log lacks: they are looking at its curve, or have chosen its reward."""
    now: float
    stall_seconds: float

    @property
    def logs(self) -> list[Source]:
        return [source for source in self.sources if source.kind == "log"]

    @property
    def records(self) -> list[Source]:
        return [source for source in self.sources if source.kind != "log" and source.kind in ON_DISK]

    @property
    def _age(self) -> float:
        return self.now - (self.job.started or self.job.submitted)

    def _quiet_from(self, sources: Sequence[Source]) -> float:
        """When the next step is overdue, and other files may know better. That is before it would count as a stall."""
        last = max((source.facts.step_at or 0 for source in sources), default=0)
        slowest = max((source.facts.slowest for source in sources), default=0)
        return last + max(self.stall_seconds / 2, 1.5 * slowest)

    @property
    def is_wanted(self) -> bool:
        logs = self.logs
        is_sure = any(log.has_reward and not log.digest.is_unclaimed for log in logs)
        if self.is_watched or self.chosen or self.records or not is_sure:
            return True
        quiet = self.job.is_live and self.now > self._quiet_from(logs)
        return quiet or (self.job.state == "COMPLETED" and any(map(_stops_before_its_total, logs)))

    def wants_records(self, catalog: Catalog) -> bool:
        is_overdue = self.job.has_ended or self._age > min(PRINTING_SECONDS, self.stall_seconds / 2)
        if self.is_watched or self.chosen or self.records or is_overdue:
            return True
        trainers = (catalog.get(log.facts.trainer or "") for log in self.logs)
        return not any(trainer and trainer.signatures and trainer.prints_reward for trainer in trainers)

    @property
    def is_met(self) -> bool:
        """A file that has no metric yet may only be waiting for its writer to flush."""
        return any(source.has_reward or not source.keys for source in self.records)

    @property
    def occasion(self) -> int:
        """Changes with what calls for a new search, even if files have been found."""
        return _checksum(int(self.job.started or 0), self.job.has_ended, self.chosen)

    def hints(self, catalog: Catalog) -> int:
        """Changes with what calls for a new search, if none has been found."""
        job = self.job
        said = [
            (
                bool(log.size),
                bool(log.facts.proof),
                [note for note in log.facts.notes.items() if note[0] not in PASSING_NOTES],
            )
            for log in self.logs
        ]
        is_over = bool(job.ended and self.now > job.ended + LINGER_SECONDS)
        return _checksum(said, bool(job.submit_line), is_over, self.wants_records(catalog))

    @property
    def has_new_choice(self) -> bool:
        return self.job.file_search is not None and self.job.file_search.chosen != self.chosen

    @property
    def has_candidates(self) -> bool:
        return bool(self.job.file_search and self.job.file_search.candidates)

    def may_try_again(self, search: FileSearch) -> bool:
        return not self.is_met and search.tries < MAX_TRIES

    def has_waited(self, share: float = 1) -> bool:
        """Whether this share of the time between two tries has passed."""
        waited = self.now - (self.job.file_search.at if self.job.file_search else 0)
        return not 0 <= waited < max(LEAST_WAIT_SECONDS, (self._age - waited) * WAIT_SHARE) * share

    def is_due(self, catalog: Catalog, *, is_new_poll: bool) -> bool:
        search = self.job.file_search
        if search is None:
            return self.is_wanted
        if self.has_new_choice:
            return True
        if not self.is_wanted:
            return False
        if search.occasion != self.occasion:
            return True
        has_gone_quiet = self.job.is_live and search.at <= self._quiet_from(self.sources) < self.now
        if has_gone_quiet and search.tries < MAX_TRIES:
            return True
        if not self.may_try_again(search):
            return False
        if search.hints != self.hints(catalog):
            return True
        # A folder that was too large may have been tidied since the warning.
        is_late = self.has_waited() or bool(search.cut and search.tries == 1)
        return is_new_poll and is_late and self.job.state == "RUNNING"

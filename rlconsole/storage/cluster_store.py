"""One cluster's part of the cache, mirrored in memory. A revision counter shows what other consoles wrote."""

import contextlib
import copy
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from rlconsole.cluster.job import Job
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.storage.cache import Cache
from rlconsole.storage.database import Damaged, DatabaseReplaced, retrying
from rlconsole.storage.metric_source import Source
from rlconsole.storage.sections import Section, open_section

T = TypeVar("T")
PointRow = tuple[int, int, float | str | None, float | None, bytes]


@dataclass(frozen=True)
class Update:
    """A source's new state, and the points to store with it."""

    source: Source
    points: list[PointRow] | None = None
    """These replace the source's provisional points."""
    start_over: bool = False
    """Removes the points that were read since the source's `start`."""


def _share_texts(known: dict[str, str], fields: dict[str, Any]) -> dict[str, Any]:
    """The same fields, with equal texts as one object. Thousands of jobs name the same folder and partition."""
    return {
        known.setdefault(name, name): known.setdefault(value, value) if isinstance(value, str) else value
        for name, value in fields.items()
    }


def _decode(cls: type[T], data: str, texts: dict[str, str], **given: object) -> T:
    try:
        return build(cls, json.loads(data, object_hook=partial(_share_texts, texts)), "", **given)
    except (ValueError, TypeError, Invalid) as error:
        raise Damaged(error) from error


def _compact(source: Source) -> Source:
    """A file that is done with has no unfinished line, so one copy of its facts is enough."""
    is_twice = source.settled_for is not None and source.facts == source.digest.facts
    return replace(source, facts=source.digest.facts) if is_twice else source


def _fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def _encode(value: Any, *leave_out: str) -> str:
    return json.dumps({key: item for key, item in _fields(value).items() if key not in leave_out}, default=_fields)


class Store:
    """One cluster's jobs and sources, in memory and in the cache."""

    def __init__(self, cache: Cache, section: Section) -> None:
        self.cache = cache
        self._section = section
        self._forget()

    def _forget(self) -> None:
        self._generation = self.cache.generation
        self._id = 0
        self.revision = 0
        self.jobs: dict[str, Job] = {}
        self.sources: dict[str, Source] = {}
        self.polled_at: float | None = None
        self.accounted_at: float | None = None
        self.clock_offset = 0.0
        self.written_at = 0.0

    def retrying(self, work: Callable[[], T]) -> T:
        """Does `work` again from nothing if the cache had to be replaced under it."""
        return retrying(work, self._forget)

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return self.cache.transaction(self._generation)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.cache.transaction(self._generation, write=True) as db:
            self._load(db)
            self.revision += 1
            yield db
            self.written_at = time.time()
            db.execute(
                "UPDATE clusters SET revision=?, used_at=? WHERE id=?", (self.revision, self.written_at, self._id)
            )

    def _load(self, db: sqlite3.Connection) -> None:
        if not self._id:
            open_section(db, self._section)
        query = "SELECT id, revision, polled_at, accounted_at, clock_offset, used_at FROM clusters WHERE identity=?"
        row = db.execute(query, (self._section.name,)).fetchone()
        if row is None or row[1] < self.revision or self._id not in (0, row[0]):
            raise DatabaseReplaced
        self._id, revision, self.polled_at, self.accounted_at, self.clock_offset, self.written_at = row
        if revision == self.revision:
            return
        newer = (self._id, self.revision)
        texts: dict[str, str] = {}
        for key, data in db.execute("SELECT key, data FROM jobs WHERE cluster=? AND revision>?", newer):
            self.jobs[key] = _decode(Job, data, texts)
        query = "SELECT id, key, revision, data FROM sources WHERE cluster=? AND revision>? ORDER BY id"
        for number, key, changed, data in db.execute(query, newer):
            self.sources[key] = _compact(_decode(Source, data, texts, id=number, revision=changed))
        kept = {key for (key,) in db.execute("SELECT key FROM jobs WHERE cluster=?", newer[:1])}
        self.jobs = {key: job for key, job in self.jobs.items() if key in kept}
        kept = {key for (key,) in db.execute("SELECT key FROM sources WHERE cluster=?", newer[:1])}
        self.sources = {key: source for key, source in self.sources.items() if key in kept}
        self.revision = revision

    def by_owner(self) -> dict[str, list[Source]]:
        owned: dict[str, list[Source]] = {}
        for source in self.sources.values():
            owned.setdefault(source.owner, []).append(source)
        return owned

    def jobs_elsewhere(self, workdirs: Iterable[str]) -> list[Job]:
        """The jobs with these working folders that the cache's other sections know of."""
        query = (
            "SELECT data FROM jobs WHERE cluster!=?"
            " AND json_extract(data, '$.workdir') IN (SELECT value FROM json_each(?)) GROUP BY key"
        )
        jobs = []
        with self.reading() as db:
            for (data,) in db.execute(query, (self._id, json.dumps(list(workdirs)))):
                with contextlib.suppress(Damaged):  # a later release may have written it
                    jobs.append(_decode(Job, data, {}))
        return jobs

    def narrowed(self, sources: Iterable[Source]) -> "Store":
        """For reading only: what is asked about one run need not go through every run's sources."""
        part = copy.copy(self)
        part.sources = {source.key: source for source in sources}
        return part

    def sync(self) -> None:
        with self.cache.transaction(self._generation, write=not self._id) as db:
            self._load(db)

    def claim_poll(self, interval: float, patience: float) -> bool:
        """True if it is this console's turn: nobody has polled within `interval`, or began to within `patience`."""
        if self.polled_at is not None and 0 <= time.time() - self.polled_at < interval:
            return False
        query = (
            "UPDATE clusters SET claimed_at=:now WHERE id=:id AND NOT :now - claimed_at BETWEEN 0 AND :patience"
            " AND NOT :now - coalesce(polled_at, 0) BETWEEN 0 AND :interval"
        )
        with self.cache.transaction(self._generation, write=True) as db:
            values = {"now": time.time(), "id": self._id, "patience": patience, "interval": interval}
            return db.execute(query, values).rowcount > 0

    def release_poll(self) -> None:
        with self.cache.transaction(self._generation, write=True) as db:
            db.execute("UPDATE clusters SET claimed_at=0 WHERE id=?", (self._id,))

    def save_jobs(self, jobs: Iterable[Job], **times: float) -> None:
        with self._writing() as db:
            for job in jobs:
                if self.jobs.get(job.key) != job:
                    self.jobs[job.key] = job
                    db.execute(
                        "REPLACE INTO jobs VALUES (?, ?, ?, ?)", (self._id, job.key, self.revision, _encode(job))
                    )
            for column, value in times.items():
                db.execute(f"UPDATE clusters SET {column}=? WHERE id=?", (value, self._id))
                setattr(self, column, value)

    def drop(self, job_keys: set[str], source_keys: Iterable[str] = ()) -> None:
        with self._writing() as db:
            owned = [key for key, source in self.sources.items() if source.owner in job_keys]
            for key in [*owned, *source_keys]:
                self.sources.pop(key, None)
                db.execute("DELETE FROM sources WHERE cluster=? AND key=?", (self._id, key))
            for key in job_keys:
                self.jobs.pop(key, None)
                db.execute("DELETE FROM jobs WHERE cluster=? AND key=?", (self._id, key))

    def save_sources(self, updates: list[Update]) -> None:
        with self._writing() as db:
            for update in updates:
                stored = self.sources.get(update.source.key)
                if update.source.revision == (stored.revision if stored else 0):  # else another console was first
                    self.sources[update.source.key] = self._save_source(db, stored, update)

    def _save_source(self, db: sqlite3.Connection, stored: Source | None, update: Update) -> Source:
        source = update.source
        data = _encode(update.source, "id", "revision")
        if stored is None:
            query = "INSERT INTO sources (cluster, key, revision, data) VALUES (?, ?, ?, ?)"
            number = db.execute(query, (self._id, source.key, self.revision, data)).lastrowid or 0
        else:
            number = stored.id
            db.execute("UPDATE sources SET revision=?, data=? WHERE id=?", (self.revision, data, number))
            if update.start_over:
                db.execute("DELETE FROM points WHERE source=? AND seq>=?", (number, source.start.points))
            elif update.points is not None:
                outdated = ((number, step, seq) for seq, step in enumerate(stored.provisional, stored.count))
                db.executemany("DELETE FROM points WHERE source=? AND step=? AND seq=?", outdated)
        db.executemany("REPLACE INTO points VALUES (?, ?, ?, ?, ?, ?)", ((number, *row) for row in update.points or ()))
        return _compact(replace(source, id=number, revision=self.revision))

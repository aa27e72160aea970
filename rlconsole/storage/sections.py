"""Each set of settings has its own section of the cache, so that consoles that differ never undo each other's work.

A section starts from what its relatives know, which are the sections about the same thing under other settings.
"""

import json
import sqlite3
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

from rlconsole.cluster.job import Job
from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.storage.cluster_identity import is_same_cluster
from rlconsole.storage.metric_source import Source, Start

T = TypeVar("T")
UNUSED_SECONDS = 60 * 86400
IN_USE_SECONDS = 600
SPARE_RELATIVES = 2
SPARE_SECONDS = 7 * 86400
_WITH = "\n"
"""Between what a section is about and its settings. An identity holds no such character."""


@dataclass(frozen=True)
class Section:
    """What one `Store` keeps: a cluster's jobs, or files, as they are read under certain settings."""

    cluster: ClusterConfig | None = None
    settings: str = ""
    prefix: str = ""
    suffix: str = ""

    @property
    def name(self) -> str:
        return f"{self.prefix}{self.cluster.identity if self.cluster else ''}{self.suffix}{_WITH}{self.settings}"

    def is_related_to(self, name: str) -> bool:
        about = name.partition(_WITH)[0]
        if name == self.name or not (about.startswith(self.prefix) and about.endswith(self.suffix)):
            return False
        identity = about.removeprefix(self.prefix).removesuffix(self.suffix)
        return is_same_cluster(self.cluster, identity) if self.cluster else not identity


def _rows(db: sqlite3.Connection, table: str, section: int, decode: Callable[[str], T]) -> dict[str, T]:
    """A row that a later release wrote is passed over."""
    found = {}
    for key, data in db.execute(f"SELECT key, data FROM {table} WHERE cluster=? ORDER BY rowid", (section,)):
        try:
            found[key] = decode(data)
        except (ValueError, TypeError, Invalid):
            continue
    return found


def _job(data: str) -> Job:
    return build(Job, json.loads(data))


def _source(data: str) -> tuple[Source, bool]:
    """With whether it says which of its points the file no longer holds. The first release's do not."""
    fields = json.loads(data)
    return build(Source, fields), "start" in fields


def _presumed_start(db: sqlite3.Connection, source: Source, source_id: int) -> Start:
    """Wherever the steps began anew, the file may have been emptied."""
    facts = source.digest.facts
    if facts.proof is None and facts.last_step is not None:
        return Start(points=source.count, restarts=source.restarts)
    if not source.restarts:
        return Start()
    query = "SELECT max(seq) FROM points WHERE source=? AND step=?"
    (points,) = db.execute(query, (source_id, source.restarts[-1])).fetchone()
    return Start(points=points or 0, restarts=source.restarts[:-1])


def _knows_more(theirs: Source, ours: Source) -> bool:
    """Whether it holds points that can no longer be read from the file."""
    read_later = (theirs.modified or 0) > (ours.modified or 0)
    return read_later and (theirs.missing or theirs.start.points > ours.start.points)


@dataclass(frozen=True)
class _Heir:
    """A section that takes over what its relatives have seen since it was last used."""

    db: sqlite3.Connection
    id: int
    revision: int
    used_at: float

    def take_from(self, relative: int, *, is_latest: bool) -> None:
        jobs = _rows(self.db, "jobs", self.id, _job)
        for key, job in _rows(self.db, "jobs", relative, _job).items():
            if job.is_foreign:  # this section may be about other people, or about nobody else
                continue
            is_new = key not in jobs and (job.ended or job.lost_at or self.used_at) >= self.used_at
            is_over = key in jobs and job.has_ended and not jobs[key].has_ended
            if is_over or (is_new and (job.has_ended or is_latest)):
                jobs[key] = job
                query = "REPLACE INTO jobs SELECT ?, key, ?, data FROM jobs WHERE cluster=? AND key=?"
                self.db.execute(query, (self.id, self.revision, relative, key))
        ours = _rows(self.db, "sources", self.id, _source)
        for key, (source, has_start) in _rows(self.db, "sources", relative, _source).items():
            if source.owner in jobs and (key not in ours or _knows_more(source, ours[key][0])):
                old_id = self._source_id(relative, key)
                if not has_start:
                    source = replace(source, start=_presumed_start(self.db, source, old_id))
                self._copy(source, old_id)

    def _source_id(self, section: int, key: str) -> int:
        return int(self.db.execute("SELECT id FROM sources WHERE cluster=? AND key=?", (section, key)).fetchone()[0])

    def _copy(self, source: Source, old_id: int) -> None:
        db = self.db
        db.execute("INSERT OR IGNORE INTO sources (cluster, key) VALUES (?, ?)", (self.id, source.key))
        new_id = self._source_id(self.id, source.key)
        fields = {name: value for name, value in asdict(source).items() if name not in ("id", "revision")}
        db.execute("UPDATE sources SET revision=?, data=? WHERE id=?", (self.revision, json.dumps(fields), new_id))
        db.execute("DELETE FROM points WHERE source=?", (new_id,))
        query = "INSERT INTO points SELECT ?, step, seq, reward, seconds, metrics FROM points WHERE source=?"
        db.execute(query, (new_id, old_id))


def open_section(db: sqlite3.Connection, section: Section) -> None:
    """Makes it if need be, brings it up to date from its relatives, and removes those that have fallen out of use."""
    now = time.time()
    db.execute("DELETE FROM clusters WHERE used_at < ?", (now - UNUSED_SECONDS,))
    is_new = db.execute("INSERT OR IGNORE INTO clusters (identity) VALUES (?)", (section.name,)).rowcount > 0
    query = "SELECT id, revision, used_at FROM clusters WHERE identity=?"
    own_id, revision, used_at = db.execute(query, (section.name,)).fetchone()
    everything = db.execute("SELECT id, identity, used_at FROM clusters ORDER BY used_at DESC").fetchall()
    relatives = [(number, last_used) for number, name, last_used in everything if section.is_related_to(name)]
    newer = [number for number, last_used in relatives if last_used > used_at]
    for relative in newer:
        _Heir(db, own_id, revision + 1, used_at).take_from(relative, is_latest=relative == newer[0])
    if is_new and newer:  # not the time of the last accounting: this section may want a longer history
        query = "SELECT polled_at, clock_offset FROM clusters WHERE id=?"
        polled_at, offset = db.execute(query, newer[:1]).fetchone()
        db.execute("UPDATE clusters SET polled_at=?, clock_offset=? WHERE id=?", (polled_at, offset, own_id))
    if is_new or newer:
        db.execute("UPDATE clusters SET revision=?, used_at=? WHERE id=?", (revision + 1, now, own_id))
    for rank, (number, last_used) in enumerate(relatives):
        if now - last_used > (SPARE_SECONDS if rank < SPARE_RELATIVES else IN_USE_SECONDS):
            db.execute("DELETE FROM clusters WHERE id=?", (number,))

"""The SQLite file that every console of one user shares. Losing it costs time and history, nothing else."""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

VERSION = 1
_SCHEMA = """
CREATE TABLE clusters (
    id INTEGER PRIMARY KEY, identity TEXT UNIQUE, revision INTEGER DEFAULT 0, used_at REAL DEFAULT 0,
    polled_at REAL, claimed_at REAL DEFAULT 0, accounted_at REAL, clock_offset REAL DEFAULT 0);
CREATE TABLE jobs (
    cluster INTEGER REFERENCES clusters ON DELETE CASCADE, key TEXT, revision INTEGER, data TEXT,
    PRIMARY KEY (cluster, key));
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT, cluster INTEGER REFERENCES clusters ON DELETE CASCADE,
    key TEXT, revision INTEGER, data TEXT, UNIQUE (cluster, key));
CREATE TABLE points (
    source INTEGER REFERENCES sources ON DELETE CASCADE, step INTEGER, seq INTEGER, reward, seconds REAL,
    metrics BLOB, PRIMARY KEY (source, step, seq)) WITHOUT ROWID
"""
RETURN_SECONDS = 30
FORGIVEN_SECONDS = 600
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_caches: "weakref.WeakSet[Cache]" = weakref.WeakSet()


class CacheReplaced(Exception):
    """What was read from the cache no longer matches it. Forget that, and start again."""


class Damaged(Exception):
    """A row does not hold what was written."""


def _open(name: str | Path) -> sqlite3.Connection:
    """An empty name is a private temporary file. No WAL: homes are on NFS or GPFS."""
    return sqlite3.connect(name, timeout=10, isolation_level=None, check_same_thread=False)


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    source.backup(target, progress=give_up_if_locked)


class Cache:
    """While the file cannot be written, as on a full disk, the work goes on in a private copy, which is put back.

    With a `reserve` of bytes, the file keeps that much room for itself, and consoles go on sharing it on a full disk.
    """

    def __init__(
        self, folder: Path, name: str = "cache.sqlite", schema: str = _SCHEMA, version: int = VERSION, reserve: int = 0
    ) -> None:
        self.path, self._schema, self._version, self._reserve = folder / name, schema, version, reserve
        self.generation = 0
        self.warning = ""
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._failures: list[float] = []
        self._return_at = float("inf")
        self._copied: bytes | None = None
        """The file's count of changes when the copy was made."""
        _caches.add(self)

    def _prepare(self, db: sqlite3.Connection) -> sqlite3.Connection:
        try:
            if db.execute("PRAGMA page_count").fetchone() == (0,):
                db.execute("PRAGMA auto_vacuum=FULL")
            db.execute(f"PRAGMA journal_mode={'PERSIST' if self._reserve else 'DELETE'}")
            db.executescript("PRAGMA synchronous=OFF; PRAGMA foreign_keys=ON; BEGIN IMMEDIATE")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > self._version:
                raise OSError(0, "a newer rlconsole wrote it")
            if version == 0:
                for statement in [*self._schema.split(";"), f"PRAGMA user_version={self._version}"]:
                    db.execute(statement)
            db.execute("COMMIT")
        except BaseException:
            db.close()
            raise
        return db

    def _open_file(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self.path.exists():  # closing any descriptor of the file would drop SQLite's locks on it
            os.close(os.open(self.path, os.O_CREAT, 0o600))
        return self._prepare(_open(self.path))

    def _keep_room(self, db: sqlite3.Connection) -> None:
        """Filling pages, changing them and freeing them leaves room in the file, and in the journal that is kept."""
        free = db.execute("PRAGMA freelist_count").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0]
        if free >= self._reserve // 2:
            return
        with contextlib.suppress(sqlite3.OperationalError):
            db.execute("PRAGMA auto_vacuum=INCREMENTAL")  # free pages stay until they are asked for
            db.execute(f"CREATE TABLE IF NOT EXISTS room AS SELECT zeroblob({self._reserve}) AS bytes")
            db.execute("UPDATE room SET bytes=randomblob(length(bytes))")
        with contextlib.suppress(sqlite3.OperationalError):
            db.execute("DROP TABLE IF EXISTS room")

    def _changes(self) -> bytes:
        """The counter in SQLite's header, which a write that failed does not move."""
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            return file.read(28)[24:]
        return b""

    def _leave(self, *, keep: bool) -> None:
        old, was_shared, self._db = self._db, not self.warning, None
        # The temporary folder may be on the same full disk.
        for name in ("", ":memory:")[not was_shared :] if old and keep else ():
            with contextlib.suppress(sqlite3.DatabaseError):
                assert old
                _copy(old, copy := _open(name))
                self._db = self._prepare(copy)
                break
        if old:
            old.close()
        if was_shared or self._db is None:
            changes = self._changes()
            self._copied = changes if self._db or not changes else None
        self._db = self._db or self._prepare(_open("" if was_shared else ":memory:"))

    def _return(self) -> None:
        """Puts the copy back, unless another console has written since: then that one's file is the truth."""
        self._return_at = time.monotonic() + RETURN_SECONDS
        untouched, db = self._changes() == self._copied, None
        try:
            db = self._open_file()
            if untouched and self._db:
                _copy(self._db, db)
        except (sqlite3.DatabaseError, OSError):
            if db:
                db.close()
            self._copied = self._changes() if untouched else None
            return
        self.close()
        self._db, self.warning, self._return_at = db, "", float("inf")
        self.generation += not untouched

    def _recover(self, error: Exception) -> None:
        now, code = time.monotonic(), getattr(error, "sqlite_errorname", "")
        self.generation += 1
        self._failures = [*(at for at in self._failures[-2:] if now - at < FORGIVEN_SECONDS), now]
        damaged = isinstance(error, Damaged) or code.startswith(_DAMAGE)
        if self.warning or isinstance(error, OSError) or code.startswith("SQLITE_FULL") or len(self._failures) > 2:
            self._leave(keep=not damaged)
            cause = getattr(error, "strerror", None) or error
            self.warning = self.warning or f"{self.path} cannot be used ({cause}), so nothing is kept or shared for now"
            self._return_at = float("inf") if damaged else now + RETURN_SECONDS
            return
        self.close()
        for path in (self.path, self.path.with_name(f"{self.path.name}-journal")) if damaged else ():
            with contextlib.suppress(OSError):
                path.unlink()

    @contextlib.contextmanager
    def transaction(self, generation: int | None, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """`generation` is that of what the caller has read before, or None if it remembers nothing."""
        with self._lock:
            if time.monotonic() >= self._return_at:
                self._return()
            if generation not in (None, self.generation):
                raise CacheReplaced
            try:
                db = self._db = self._db or (self._prepare(_open("")) if self.warning else self._open_file())
                if write and self._reserve and not self.warning:
                    self._keep_room(db)
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                with db:
                    yield db
            except (sqlite3.DatabaseError, OSError, Damaged) as error:
                self._recover(error)
                raise CacheReplaced from error

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = self._copied = None


@contextlib.contextmanager
def at_rest() -> Iterator[None]:
    """No transaction is under way meanwhile. A process that is stopped inside one locks every other console out."""
    with contextlib.ExitStack() as stack:
        for lock in [cache._lock for cache in _caches]:
            if lock.acquire(timeout=2):
                stack.callback(lock.release)
        yield

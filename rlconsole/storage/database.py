"""A SQLite file that every console of one user shares, and the one place that deals with its being replaced."""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from rlconsole.errors import Refused

T = TypeVar("T")
MAX_RETRIES = 5
RETURN_SECONDS = 30
FORGIVEN_SECONDS = 600
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_databases: "weakref.WeakSet[SharedDatabase]" = weakref.WeakSet()


class DatabaseReplaced(Exception):
    """What was read before no longer matches the database. Only `retrying` and `refusing_if_replaced` catch it."""


class Damaged(Exception):
    """A row does not hold what was written."""


def retrying(work: Callable[[], T], forget: Callable[[], object] = lambda: None) -> T:
    """Does `work` again if a database was replaced under it. `forget` drops what the caller had read from it."""
    for _ in range(MAX_RETRIES):
        try:
            return work()
        except DatabaseReplaced:
            forget()
    return work()


def refusing_if_replaced(work: Callable[[], T]) -> T:
    """For work that must not be done twice unasked: the user is told to try again."""
    try:
        return work()
    except DatabaseReplaced:
        raise Refused("cache", "it is being rebuilt", "Try again in a moment.") from None


def _open(name: str | Path) -> sqlite3.Connection:
    """An empty name is a private temporary file. No WAL: homes are on NFS or GPFS."""
    return sqlite3.connect(name, timeout=10, isolation_level=None, check_same_thread=False)


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    source.backup(target, progress=give_up_if_locked)


class SharedDatabase:
    """A SQLite file that is replaced if it is damaged.

    While it cannot be written, as on a full disk, the work goes on in a private copy, which is put back.
    """

    journal_mode = "DELETE"

    def __init__(self, path: Path, schema: str, version: int = 1) -> None:
        self.path = path
        self._schema = schema
        self._version = version
        self.generation = 0
        """Goes up whenever what was read before may no longer be in the database."""
        self.warning = ""
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._failures: list[float] = []
        self._return_at = float("inf")
        self._copied: bytes | None = None
        """The file's count of changes when the copy was made."""
        _databases.add(self)

    def _prepare(self, db: sqlite3.Connection) -> sqlite3.Connection:
        try:
            if db.execute("PRAGMA page_count").fetchone() == (0,):
                db.execute("PRAGMA auto_vacuum=FULL")
            db.execute(f"PRAGMA journal_mode={self.journal_mode}")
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

    def _before_writing(self, db: sqlite3.Connection) -> None:
        """For subclasses. It is called outside any transaction, and not for a private copy."""

    def _changes(self) -> bytes:
        """The counter in SQLite's header, which a write that failed does not move."""
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            return file.read(28)[24:]
        return b""

    def _private_copy(self, db: sqlite3.Connection, places: list[str]) -> sqlite3.Connection | None:
        for place in places:
            with contextlib.suppress(sqlite3.DatabaseError):
                copy = _open(place)
                _copy(db, copy)
                return self._prepare(copy)
        return None

    def _leave(self, *, keep: bool) -> None:
        """Goes on in a private database, which starts as a copy if `keep` is set."""
        old = self._db
        was_shared = not self.warning
        # The temporary folder may be on the same full disk.
        places = ["", ":memory:"] if was_shared else [":memory:"]
        self._db = self._private_copy(old, places) if old and keep else None
        if old:
            old.close()
        if was_shared or self._db is None:
            changes = self._changes()
            self._copied = changes if self._db or not changes else None
        self._db = self._db or self._prepare(_open(places[0]))

    def _return(self) -> None:
        """Puts the copy back, unless another console has written since: then that one's file is the truth."""
        self._return_at = time.monotonic() + RETURN_SECONDS
        untouched = self._changes() == self._copied
        db = None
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
        self._db = db
        self.warning = ""
        self._return_at = float("inf")
        if not untouched:
            self.generation += 1

    def _recover(self, error: Exception) -> None:
        now = time.monotonic()
        code = getattr(error, "sqlite_errorname", "")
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
        if damaged:
            for path in (self.path, self.path.with_name(f"{self.path.name}-journal")):
                with contextlib.suppress(OSError):
                    path.unlink()

    @contextlib.contextmanager
    def transaction(self, generation: int | None = None, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """`generation` is that of what the caller has read before, or None if it remembers nothing."""
        with self._lock:
            if time.monotonic() >= self._return_at:
                self._return()
            if generation not in (None, self.generation):
                raise DatabaseReplaced
            try:
                db = self._db or (self._prepare(_open("")) if self.warning else self._open_file())
                self._db = db
                if write and not self.warning:
                    self._before_writing(db)
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                with db:
                    yield db
            except (sqlite3.DatabaseError, OSError, Damaged) as error:
                self._recover(error)
                raise DatabaseReplaced from error

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None
            self._copied = None

    def close_if_idle(self) -> None:
        """For leaving, which must not wait for a thread whose transaction hangs. A private copy stays in use."""
        if self._lock.acquire(blocking=False):
            try:
                if not self.warning:
                    self.close()
            finally:
                self._lock.release()


@contextlib.contextmanager
def holding_off_transactions() -> Iterator[None]:
    """No transaction is under way meanwhile. A process that is stopped inside one locks every other console out."""
    with contextlib.ExitStack() as stack:
        for lock in [database._lock for database in _databases]:
            if lock.acquire(timeout=2):
                stack.callback(lock.release)
        yield

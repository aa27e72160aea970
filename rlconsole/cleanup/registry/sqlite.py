"""The tables in one SQLite file. It keeps the rollback journal, because WAL does not work on NFS."""

import contextlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from rlconsole.cleanup.registry.tables import COLUMNS, NotDeleted, Row, Taken
from rlconsole.errors import Refused, Unreachable, UserError

VERSION = 1
LOCK_SECONDS = 30.0
SCHEMA = Path(__file__).with_name("schema.sql")
_ELSEWHERE = "Correct publish.registry.path."


class SqliteTables:
    """The registry's tables in a SQLite file."""

    def __init__(self, path: str) -> None:
        expanded = os.path.expanduser(os.path.expandvars(path))
        self._unexpanded = re.search(r"\$\{?\w+\}?|^~[^/]*", expanded)
        self._path = Path(os.path.abspath(expanded))
        self.where = expanded if self._unexpanded else str(self._path)

    def check(self) -> None:
        self.select("models", "id", "")
        with self._explained():
            path = Path(os.path.realpath(self._path))
            folder = next(parent for parent in path.parents if parent.exists())
            # The journal is written beside the file.
            if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
                raise Refused(self.where, f"{folder} is not a folder that you can write in", _ELSEWHERE)
            if path.exists() and not os.access(path, os.W_OK):
                raise Refused(self.where, "is read-only", "Ask its owner for the right to write it.")

    def sees_every_row(self) -> bool:
        return True

    def select(self, table: str, column: str, *values: str) -> list[Row]:
        with self._explained():
            if not self._path.exists():
                return []
            with self._connect("rw") as database:
                database.execute("begin")
                if not self._has_tables(database):
                    return []
                query = f"select {', '.join(COLUMNS[table])} from {table} where {column} in ({_marks(len(values))})"
                found = database.execute(query, values).fetchall()
        return [_decoded(dict(zip(COLUMNS[table], row, strict=True))) for row in found]

    def insert(self, table: str, row: Row) -> None:
        with self._writing() as database:
            try:
                database.execute(f"insert into {table} ({', '.join(row)}) values ({_marks(len(row))})", _encoded(row))
            except sqlite3.IntegrityError as error:
                if error.sqlite_errorname in ("SQLITE_CONSTRAINT_PRIMARYKEY", "SQLITE_CONSTRAINT_UNIQUE"):
                    raise Taken from None
                raise

    def update(self, table: str, row_id: str, changes: Row) -> None:
        settings = ", ".join(f"{column} = ?" for column in changes)
        with self._writing() as database:
            database.execute(f"update {table} set {settings} where id = ?", [*_encoded(changes), row_id])

    def delete(self, table: str, row_id: str) -> None:
        with self._writing() as database:
            try:
                database.execute(f"delete from {table} where id = ?", [row_id])
            except sqlite3.IntegrityError as error:
                raise NotDeleted(f"another row still refers to it ({error})") from None
            # This count takes in cascades, from any table. Raising rolls them back.
            if database.total_changes > 1:
                raise NotDeleted("another row still refers to it, and would be deleted or altered with it")

    @contextlib.contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        """Readers use `rw` too: it creates nothing, and `ro` cannot recover from a writer that was killed."""
        address = f"{self._path.as_uri()}?mode={mode}"
        connection = sqlite3.connect(address, timeout=LOCK_SECONDS, isolation_level=None, uri=True)
        with contextlib.closing(connection) as database:
            database.execute("pragma foreign_keys = on")
            yield database

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._connect("rwc") as database:
                database.execute("begin immediate")
                if not self._has_tables(database):
                    # executescript() would commit first, and so let go of the lock.
                    for statement in SCHEMA.read_text().split(";"):
                        database.execute(statement)
                yield database
                database.execute("commit")

    def _has_tables(self, database: sqlite3.Connection) -> bool:
        """False for a blank file. One that holds anything else than a registry is refused."""
        version = database.execute("pragma user_version").fetchone()[0]
        if version > VERSION:
            raise Refused(self.where, f"has format {version}, and this rlconsole knows {VERSION}", "Upgrade rlconsole.")
        if not version and not database.execute("select 1 from sqlite_master limit 1").fetchall():
            return False
        for table, columns in COLUMNS.items():
            present = {row[1].lower() for row in database.execute(f"pragma table_info({table})")}
            if missing := [column for column in columns if column.lower() not in present]:
                lack = f"column {table}.{missing[0]}" if present else f"table {table}"
                raise Refused(self.where, f"has no {lack}", "Add it, or correct publish.registry.path.")
        return True

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        if self._unexpanded:
            raise Refused(self.where, f"{self._unexpanded[0]} is not set here", _ELSEWHERE)
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, OverflowError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> UserError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR")):
            return Unreachable(self.where, str(error), "Try again when the file is free and its disk has room.")
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return Refused(self.where, str(error), "Restore it, or correct publish.registry.path.")
        if name.startswith("SQLITE_CONSTRAINT") or isinstance(error, ValueError | OverflowError):
            return Refused(self.where, f"did not accept a value ({error})", "Check the names given, and the tables.")
        cause = getattr(error, "strerror", None) or error
        return Refused(self.where, f"cannot be used ({cause})", "Check the path, its permissions and the free space.")


def _marks(count: int) -> str:
    return ", ".join("?" * count)


def _encoded(row: Row) -> list[object]:
    return [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]


def _decoded(row: Row) -> Row:
    for column in row.keys() & {"training_parameters", "generation_parameters"}:
        with contextlib.suppress(ValueError, TypeError):
            row[column] = json.loads(row[column])
    return row

"""The file of incidents and deliveries. Unlike the cache it cannot be read anew: without it, alerts fire again."""

import contextlib
import sqlite3
from pathlib import Path

from rlconsole.storage.database import SharedDatabase

VERSION = 1
SCHEMA = """
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT, key TEXT, cluster TEXT, rule TEXT, run TEXT, name TEXT, job TEXT,
    message TEXT, fix TEXT, momentary INTEGER, opened REAL, absent_since REAL, cleared REAL, acknowledged REAL,
    snoozed_until REAL);
CREATE UNIQUE INDEX open_incidents ON incidents (scope, cluster, key) WHERE cleared IS NULL;
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, incident INTEGER REFERENCES incidents ON DELETE CASCADE, event TEXT,
    channel TEXT, created REAL, due REAL, attempts INTEGER DEFAULT 0, error TEXT);
CREATE TABLE looks (scope TEXT, cluster TEXT, read_at REAL, written_at REAL, PRIMARY KEY (scope, cluster))
"""
RESERVE_BYTES = 256 << 10


class AlertDatabase(SharedDatabase):
    """The alerts' state. It keeps room for itself, so that consoles go on sharing it on a full disk."""

    journal_mode = "PERSIST"

    def __init__(self, state: Path) -> None:
        super().__init__(state / "alerts.sqlite", SCHEMA, VERSION)

    def _before_writing(self, db: sqlite3.Connection) -> None:
        """Filling pages, changing them and freeing them leaves room in the file, and in the journal that is kept."""
        free = db.execute("PRAGMA freelist_count").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0]
        if free >= RESERVE_BYTES // 2:
            return
        with contextlib.suppress(sqlite3.OperationalError):
            db.execute("PRAGMA auto_vacuum=INCREMENTAL")  # free pages stay until they are asked for
            db.execute(f"CREATE TABLE IF NOT EXISTS room AS SELECT zeroblob({RESERVE_BYTES}) AS bytes")
            db.execute("UPDATE room SET bytes=randomblob(length(bytes))")
        with contextlib.suppress(sqlite3.OperationalError):
            db.execute("DROP TABLE IF EXISTS room")

"""The cache of jobs, log offsets and metrics. Losing it costs time and history, nothing else."""

from pathlib import Path

from rlconsole.storage.database import SharedDatabase

VERSION = 1
SCHEMA = """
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


class Cache(SharedDatabase):
    """What has been read from the clusters, shared by every console of one user."""

    def __init__(self, state: Path) -> None:
        super().__init__(state / "cache.sqlite", SCHEMA, VERSION)

"""Each pruned folder's first save. The EMA rule passes that over, and must not take the oldest that is left for it."""

import json
from dataclasses import replace
from pathlib import Path

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.text import hash_of
from rlconsole.trainers.layouts.base import Saves

VERSION = 1
RECORD_BYTES = 1024


def record_path(state: Path, folder: str) -> Path:
    return state / "pruned" / f"{hash_of(folder)[:32]}.json"


def record_text(saves: Saves) -> str:
    return json.dumps({"version": VERSION, "first": saves.first_step})


def _with_record(saves: Saves, text: str | bytes) -> Saves:
    try:
        record = json.loads(text)
        return replace(saves, first_pruned=int(record["first"])) if record["version"] == VERSION else saves
    except (ValueError, LookupError, TypeError):
        return saves


def marked(state: Path, saves: Saves) -> Saves:
    try:
        return _with_record(saves, record_path(state, saves.folder).read_bytes())
    except OSError:
        return saves


def marked_by_cluster(connection: Connection, saves: Saves) -> Saves:
    """A prune that was made on the login node, or from another laptop, has left its record only there."""
    if connection.config.is_local or not saves.by_step:
        return saves
    path = str(record_path(Path(connection.place("state")), saves.folder))
    return _with_record(saves, folders.texts(connection, [path], RECORD_BYTES).get(path, ""))

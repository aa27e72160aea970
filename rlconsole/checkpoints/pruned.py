"""Each pruned folder's first save. The EMA rule passes that over, and must not take the oldest that is left for it."""

import json
from dataclasses import replace
from pathlib import Path

from rlconsole.text import hash_of
from rlconsole.trainers.layouts.base import Saves

VERSION = 1


def record_path(state: Path, folder: str) -> Path:
    return state / "pruned" / f"{hash_of(folder)[:32]}.json"


def record_text(saves: Saves) -> str:
    return json.dumps({"version": VERSION, "first": saves.first_step})


def marked(state: Path, saves: Saves) -> Saves:
    try:
        record = json.loads(record_path(state, saves.folder).read_bytes())
        return replace(saves, first_pruned=int(record["first"])) if record["version"] == VERSION else saves
    except (OSError, ValueError, LookupError, TypeError):
        return saves

"""Exports on this machine whose weights a cleanup has read and found unusable. A finding lasts as long as its file."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import replace_private, stamp
from rlconsole.text import hash_of
from rlconsole.trainers.layouts.base import Saves

VERSION = 1


@dataclass(frozen=True)
class BadFile:
    """A file of weights, as it was when it was read, and what is wrong with it."""

    path: str
    stamp: list[int]
    reason: str


def _record(state: Path, export: str) -> Path:
    return state / "unusable" / f"{hash_of(os.path.realpath(export))[:32]}.json"


def remember(state: Path, export: str, found: BadFile) -> None:
    replace_private(_record(state, export), json.dumps({"version": VERSION, "file": asdict(found)}))


def reason(state: Path, export: str) -> str:
    """Empty if nothing is known against it. A record that is lost costs only another reading."""
    try:
        record = json.loads(_record(state, export).read_bytes())
        found = build(BadFile, record["file"])
        return found.reason if record["version"] == VERSION and stamp(Path(found.path)) == found.stamp else ""
    except (OSError, ValueError, LookupError, TypeError, Invalid):
        return ""


def marked(state: Path, saves: Saves) -> Saves:
    by_step = {
        step: replace(save, problem=save.problem or reason(state, save.path)) for step, save in saves.by_step.items()
    }
    return replace(saves, by_step=by_step)

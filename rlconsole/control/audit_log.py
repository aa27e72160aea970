"""The command log: each command that changes something, and how it went. It is one file, and the one before it."""

import contextlib
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlconsole.config.paths import append_private
from rlconsole.fleet.fleet import Fleet

LOG_VERSION = 1
MAX_LOG_BYTES = 8 << 20


@dataclass(frozen=True)
class LoggedCommand:
    """A command, and the job or run that it is about."""

    cluster: str
    job_id: str
    name: str
    argv: tuple[str, ...]
    policy: str = ""
    """The one that gave it, if no person did."""
    summary: str = ""
    """What it did, if its words are too many to read."""


def log_path(fleet: Fleet) -> Path:
    return fleet.config.state / "commands.jsonl"


def _older_log_path(fleet: Fleet) -> Path:
    return log_path(fleet).with_suffix(".old.jsonl")


def record(fleet: Fleet, command: LoggedCommand, outcome: str) -> None:
    entry = {
        "version": LOG_VERSION,
        "at": time.time(),
        "cluster": command.cluster,
        "job": command.job_id,
        "name": command.name,
        "argv": command.argv,
        "outcome": outcome,
        "policy": command.policy,
        "summary": command.summary,
    }
    path = log_path(fleet)
    with contextlib.suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            path.replace(_older_log_path(fleet))
    append_private(path, json.dumps(entry) + "\n")


def command_log(fleet: Fleet, limit: int = 200_000) -> list[dict[str, Any]]:
    """The entries in the last `limit` bytes, oldest first. `sent` stays only where no outcome followed."""
    lines: list[bytes] = []
    for path in (log_path(fleet), _older_log_path(fleet)):
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - limit))
            data = file.read(limit)
            lines = data.splitlines() + lines
            limit -= len(data)
    entries: list[dict[str, Any]] = []
    for line in lines:
        try:
            entry = {"policy": "", "summary": ""} | json.loads(line)
            entry = {key: entry[key] for key in ("at", "cluster", "name", "argv", "outcome", "policy", "summary")}
        except (ValueError, KeyError, TypeError):
            continue
        if entries and entries[-1]["outcome"] == "sent" and entries[-1]["argv"] == entry["argv"]:
            entries.pop()
        entries.append(entry)
    return entries

"""A few counts for each cluster, kept in small files so that a status bar can read them at once."""

import contextlib
import json
import os
import time
import zlib
from pathlib import Path
from typing import Any

from rlconsole.config.paths import replace_private, yaml_files

VERSION = 1
COUNTS = ("need_you", "running", "queued")


def _folder(state: Path, config: Path) -> Path:
    return state / f"status-{zlib.crc32(os.fsencode(config.absolute())):08x}"


class Writer:
    """Keeps a small file for each cluster, from which a status line is made without a poll."""

    def __init__(self, state: Path, config: Path) -> None:
        self._folder = _folder(state, config)
        self._written: dict[str, str] = {}

    def write(
        self,
        cluster: str,
        need_you: int,
        running: int,
        queued: int,
        polled_at: float | None,
        stale_after: float,
        *,
        ok: bool,
    ) -> None:
        counts = dict(zip(COUNTS, (need_you, running, queued), strict=True))
        text = json.dumps({"version": VERSION, **counts, "polled_at": polled_at, "stale_after": stale_after, "ok": ok})
        if self._written.get(cluster) != text:
            with contextlib.suppress(OSError):
                replace_private(self._folder / f"{cluster}.json", text)
                self._written[cluster] = text


def read(state: Path, config: Path) -> list[dict[str, Any]]:
    """A cluster that has never answered has no counts, which is not the same as zero."""
    clusters = []
    for name in yaml_files(config / "cluster_configs") or ["local"]:
        found = {"name": name, "ok": False, "age_seconds": None, **dict.fromkeys(COUNTS)}
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads((_folder(state, config) / f"{name}.json").read_bytes())
            age = max(0, time.time() - saved["polled_at"])
            found |= {
                "ok": saved["ok"] and age < saved["stale_after"],
                "age_seconds": age,
                **{key: int(saved[key]) for key in COUNTS},
            }
        clusters.append(found)
    return clusters

"""The latest checkpoint that a run can resume from. A job that dies while it saves leaves the newest one cut short."""

import posixpath
import re
from collections.abc import Mapping

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.sizes import answers
from rlconsole.probe.disk.weights import ZIP_START
from rlconsole.trainers.layouts.base import Saves

LOOKED_AT = 3
MAX_FILES = 5000
LEAST_SHARE = 0.98
"""Of the size of the checkpoint before. A run's checkpoints hardly differ in size."""
_PICKLE_STARTS = (b"\x80\4\x95", b"\x80\5\x95")
_PICKLE_END = b"."


def _sizes(connection: Connection, path: str) -> dict[str, int] | None:
    """By name below `path`, and a file's own name is empty. None if they are too many, or cannot be listed."""
    reply = connection.call("tree", path=path, limit=MAX_FILES) or {}
    return {name: size for name, size, _ in reply["files"]} if "files" in reply else None


def _part(connection: Connection, path: str, offset: int) -> bytes:
    piece = {"path": path, "offset": max(0, offset), "length": len(ZIP_START)}
    reply = connection.call("pieces", wanted=[piece])[0] or {}
    if "data" not in reply:
        raise ProbeError(path, reply or {"error": "The file system is too slow", "missing": False})
    return bytes(reply["data"])


def _is_whole_zip(connection: Connection, path: str) -> bool:
    [reply] = answers(connection, "soundness", "spans", [{"path": path, "start": 0, "end": 0}])
    if "error" in reply:
        raise ProbeError(path, reply)
    return "proved" in reply


def _kind(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _kinds(sizes: Mapping[str, int]) -> set[str]:
    return set(map(_kind, sizes))


def _is_whole(connection: Connection, path: str, sizes: Mapping[str, int], before: Mapping[str, int]) -> bool:
    """A zip, as torch.save writes, and a pickle have a mark at their end. Others are held against the one before."""
    if "" in sizes:
        start = _part(connection, path, 0)
        if start == ZIP_START:
            return _is_whole_zip(connection, path)
        if start.startswith(_PICKLE_STARTS):
            return _part(connection, path, sizes[""] - len(_PICKLE_END)) == _PICKLE_END
        if not start:
            return False
    return _kinds(sizes) >= _kinds(before) and sum(sizes.values()) >= LEAST_SHARE * sum(before.values())


def latest(connection: Connection, saves: Saves) -> str:
    """Its path. Empty if there is none."""
    paths = [save.path for _, save in sorted(saves.by_step.items()) if not save.problem]
    if saves.unnumbered:
        paths.append(saves.unnumbered)
    found = ""
    before: dict[str, dict[str, int]] = {}
    for path in paths[-LOOKED_AT:]:
        sizes = _sizes(connection, path)
        series = _kind(posixpath.basename(path))  # `model.pkl` may hold other things than `model_100.pkl`
        if sizes is None or _is_whole(connection, path, sizes, before.get(series, {})):
            found = path
            before[series] = sizes or {}
    return found

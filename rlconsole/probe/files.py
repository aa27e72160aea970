"""Opening and reading files on storage that may hang."""

import contextlib
import errno
import itertools
import json
import os
import re
import stat
import threading
import time
from typing import Callable, Dict, Iterator, List, Optional, Tuple

from rlconsole.probe.wire import Message, to_bytes, to_text

WORKERS = 4
GLANCE_SECONDS = 0.01
MAX_STUCK = 32
MAX_HEADER = 32 << 20
_stuck: Dict[threading.Thread, str] = {}


def real_path(path: str) -> bytes:
    # Bytes, because Python 3.6 under LANG=C cannot encode a non-ASCII name.
    return os.path.expanduser(to_bytes(path))


def native(text: str) -> str:
    """For code that works on paths as strings, in the form that this Python's own functions take and give."""
    return os.fsdecode(to_bytes(text))


def from_native(text: str) -> str:
    return to_text(os.fsencode(text))


@contextlib.contextmanager
def opened(path: str) -> Iterator[Tuple[int, os.stat_result]]:
    """Opening makes NFS refresh the size, which stat alone does not. A FIFO must not block."""
    descriptor = os.open(real_path(path), os.O_RDONLY | os.O_NONBLOCK)
    try:
        info = os.fstat(descriptor)
        if not stat.S_ISREG(info.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        yield descriptor, info
    finally:
        os.close(descriptor)


def describe(error: Exception) -> Message:
    cause = getattr(error, "strerror", None) or "{}: {}".format(type(error).__name__, error)
    return {"error": cause, "missing": isinstance(error, (FileNotFoundError, NotADirectoryError))}


def _wait_while_computing(thread: threading.Thread, deadline: float) -> None:
    """A further thread helps only one that waits for the disk. Four that compute take 1.6 times as long as one."""
    while thread.is_alive() and time.monotonic() < deadline:
        used = time.process_time()
        thread.join(GLANCE_SECONDS)
        if time.process_time() - used < GLANCE_SECONDS / 4:
            return


def each(work: Callable[[Message], Message], items: List[Message], seconds: float) -> List[Optional[Message]]:
    """One result for each item's `path`, or None if its turn did not come.

    A read that hangs costs one thread. Its folder is then left alone until that read returns.
    """
    for thread in list(_stuck):
        if not thread.is_alive():
            _stuck.pop(thread, None)
    hung = {"error": "The file system does not answer", "missing": False}
    results: List[Optional[Message]] = [None] * len(items)
    busy: Dict[threading.Thread, int] = {}
    turns = iter(range(len(items)))
    deadline = time.monotonic() + seconds

    def take_turns() -> None:
        for index in turns:
            if time.monotonic() > deadline - seconds / 2:
                return
            if len(_stuck) >= MAX_STUCK or os.path.dirname(items[index]["path"]) in list(_stuck.values()):
                results[index] = hung
                continue
            busy[threading.current_thread()] = index
            try:
                results[index] = work(items[index])
            except Exception as error:
                results[index] = describe(error)

    threads = [threading.Thread(target=take_turns, daemon=True) for _ in items[:WORKERS]]
    for thread in threads:
        thread.start()
        _wait_while_computing(thread, deadline)
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
        if thread.is_alive() and thread in busy and results[busy[thread]] is None:
            _stuck[thread] = os.path.dirname(items[busy[thread]]["path"])
            results[busy[thread]] = hung
    return list(results)


def read(seconds: float, paths: List[str], limit: int) -> List[Optional[Message]]:
    def start_of(item: Message) -> Message:
        with opened(item["path"]) as (descriptor, info):
            return {"text": to_text(os.pread(descriptor, limit, 0)), "size": info.st_size}

    return each(start_of, [{"path": path} for path in paths], seconds)


def listing(
    seconds: float, paths: List[str], pattern: str, limit: int, folders_only: bool = False
) -> List[Optional[Message]]:
    """One level of each folder: {name: modification time} for the names that match, and only those are stat'ed.

    A folder with more than `limit` entries is `cut`.
    """
    wanted = re.compile(pattern)

    def entries(item: Message) -> Message:
        found = {}
        with os.scandir(real_path(item["path"])) as folder:
            for entry in itertools.islice(folder, limit):
                if wanted.fullmatch(to_text(entry.name)) and (not folders_only or entry.is_dir()):
                    with contextlib.suppress(OSError):  # a dangling link
                        found[to_text(entry.name)] = entry.stat().st_mtime
            return {"entries": found, "cut": next(folder, None) is not None}

    return each(entries, [{"path": path + "/"} for path in paths], seconds)


def tensors(seconds: float, paths: List[str]) -> List[Optional[Message]]:
    """Each safetensors file's size, and the size that its header promises, or None if it has no sound header."""

    def sizes(item: Message) -> Message:
        with opened(item["path"]) as (descriptor, info):
            length = int.from_bytes(os.pread(descriptor, 8, 0), "little")
            try:
                header = json.loads(to_text(os.pread(descriptor, min(length, MAX_HEADER), 8)))
                ends = [int(entry["data_offsets"][1]) for name, entry in header.items() if name != "__metadata__"]
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                return {"size": info.st_size, "promised": None}
            return {"size": info.st_size, "promised": 8 + length + max(ends, default=0)}

    return each(sizes, [{"path": path} for path in paths], seconds)


def space(seconds: float, paths: List[str]) -> List[Optional[Message]]:
    """[used, free] for bytes and for inodes. Where a folder has a project quota, these are the quota's."""

    def measure(item: Message) -> Message:
        info = os.statvfs(real_path(item["path"]))
        used = info.f_blocks - info.f_bfree
        free = info.f_bavail
        return {
            "bytes": [used * info.f_frsize, free * info.f_frsize],
            "inodes": [info.f_files - info.f_ffree, info.f_favail],
        }

    return each(measure, [{"path": path + "/"} for path in paths], seconds)

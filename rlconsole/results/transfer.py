"""Copies one file from a cluster, in pieces that share the probe's channel with the poll.

Bytes go to a hidden part file, which a later copy goes on from once its checksums match the cluster's. The file gets
its name only when it is whole.
"""

import base64
import contextlib
import fcntl
import os
import shutil
import stat
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import Refused
from rlconsole.probe.results import MAX_CHUNK, range_hash
from rlconsole.probe.wire import Message

Status = Literal["fetched", "extended", "replaced", "same", "differs", "failed"]
MIN_CHUNK = 32 << 10
CHUNK_SECONDS = 0.5
BLOCK = 32 << 20


class Stopped(Refused):
    """The user stopped a transfer."""

    def __init__(self) -> None:
        super().__init__("stopped", "on request")


@dataclass(frozen=True)
class RemoteFile:
    """A file on a cluster, and where its copy goes."""

    connection: Connection
    remote: str
    local: Path
    size: int
    mtime: float

    @property
    def part(self) -> Path:
        name = os.fsencode(self.local.name)
        return self.local.with_name(f".{os.fsdecode(name[:200])}.{zlib.crc32(name):08x}.part")

    @property
    def looks_fetched(self) -> bool:
        """By size and time, as rsync judges it."""
        with contextlib.suppress(OSError):
            info = self.local.stat()
            return info.st_size == self.size and abs(info.st_mtime - self.mtime) < 1e-3
        return False


def ask(connection: Connection, op: str, path: str, **args: Any) -> Message:
    reply: Message = connection.call(op, path=path, **args) or {
        "error": "The file system is too slow",
        "missing": False,
    }
    if "error" in reply:
        raise ProbeError(path, reply)
    return reply


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with contextlib.suppress(FileNotFoundError):
        info = path.lstat()
        return info.st_ino, info.st_size, info.st_mtime_ns
    return None


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.local-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


class Copier:
    """Fetches one file at a time, and goes on from where an earlier try stopped."""

    def __init__(self, stop: threading.Event, reached: Callable[[int], object], *, replace: bool = False) -> None:
        self._stop = stop
        self._reached = reached
        self._replace = replace
        self._length = MIN_CHUNK
        self.received = 0

    def _ask(self, op: str, file: RemoteFile, offset: int, length: int) -> Message:
        if self._stop.is_set():
            raise Stopped
        return ask(file.connection, op, file.remote, offset=offset, length=length)

    def _agreed(self, file: RemoteFile, descriptor: int, size: int) -> int:
        """How far the bytes here are the cluster's, to the block."""
        for offset in range(0, size, BLOCK):
            length = min(BLOCK, size - offset)
            if self._ask("checksum", file, offset, length)["sha256"] != range_hash(descriptor, offset, length):
                return offset
        return size

    def _pull(self, file: RemoteFile, part: int) -> None:
        at = self._agreed(file, part, min(os.fstat(part).st_size, file.size))
        os.ftruncate(part, at)
        touched = False
        while at < file.size:
            self._reached(at)
            began = time.monotonic()
            reply = self._ask("chunk", file, at, min(self._length, file.size - at))
            data = base64.b64decode(reply["data"])
            took = time.monotonic() - began
            # A poll's reply waits behind one piece at most, so a slow line gets small ones.
            if took > 2 * CHUNK_SECONDS:
                self._length = max(MIN_CHUNK, self._length // 4)
            elif took < CHUNK_SECONDS and len(data) == self._length:
                self._length = min(MAX_CHUNK // 2, self._length * 2)
            touched |= (reply["size"], reply["mtime"]) != (file.size, file.mtime)
            if not data:
                break
            at += os.pwrite(part, data, at)
            self.received += len(data)
        if at < file.size or (touched and self._agreed(file, part, at) < at):
            raise Refused(file.remote, "it was rewritten while it was fetched", "Sync it again.")

    @contextlib.contextmanager
    def _part(self, file: RemoteFile) -> Iterator[int]:
        file.local.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(file.part, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                ours = os.path.samestat(os.fstat(descriptor), file.part.lstat())
            except (BlockingIOError, FileNotFoundError):
                ours = False
            if not ours:
                raise Refused(str(file.local), "another sync is fetching it", "Let that one finish.")
            yield descriptor
        finally:
            os.close(descriptor)

    def _against_local(self, file: RemoteFile) -> Status:
        """A local file that is the start of the cluster's, as a log's is, loses nothing by being extended."""
        if not os.path.lexists(file.local):
            return "fetched"
        with contextlib.suppress(OSError):
            if file.connection.config.is_local and file.local.samefile(file.remote):
                return "same"
        info = file.local.lstat()
        if stat.S_ISREG(info.st_mode) and info.st_size <= file.size:
            with file.local.open("rb") as local:
                if self._agreed(file, local.fileno(), info.st_size) == info.st_size:
                    return "same" if info.st_size == file.size else "extended"
        return "replaced" if self._replace else "differs"

    def copy(self, file: RemoteFile) -> tuple[Status, str]:
        """What became of it, and what there is to say."""
        before = _stamp(file.local)
        status = self._against_local(file)
        if status in ("same", "differs"):
            return status, "the local file differs, and was left as it is" if status == "differs" else ""
        with self._part(file) as part:
            if status == "extended" and before and os.fstat(part).st_size < before[1]:
                with file.local.open("rb") as old, open(part, "wb", closefd=False) as new:
                    shutil.copyfileobj(old, new)
            self._pull(file, part)
            os.fsync(part)
            os.utime(part, (file.mtime, file.mtime))
            if _stamp(file.local) != before:
                return "differs", "the local file changed meanwhile, and was left as it is"
            if status == "extended" and before:
                with file.local.open("rb") as old:
                    if range_hash(old.fileno(), 0, before[1]) != range_hash(part, 0, before[1]):
                        return "differs", "the cluster's file was rewritten meanwhile, and the local one was left"
                shutil.copymode(file.local, file.part)
            aside = file.local.rename(_free_name(file.local)) if status == "replaced" else None
            file.part.rename(file.local)
        return status, f"the earlier file is now {aside.name}" if aside else ""

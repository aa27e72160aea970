"""Copies files from a cluster, in pieces that share the probe's channel with the poll.

Bytes go to a hidden part file, which a later copy goes on from once its checksums match the cluster's. The file gets
its name only when it is whole.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal

from rlconsole.cluster.connection import REQUESTS_AT_ONCE, Connection, ProbeError
from rlconsole.errors import Refused
from rlconsole.probe.pieces import range_hash
from rlconsole.probe.wire import Message
from rlconsole.results.fetching.pieces import FilePiece, Pieces, Window

Status = Literal["fetched", "extended", "replaced", "same", "differs", "failed"]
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

    @cached_property
    def part(self) -> bytes:
        """Not a Path, which costs more than the calls that take it."""
        folder, slash, name = os.fsencode(self.local).rpartition(b"/")
        return folder + slash + b".%s.%08x.part" % (name[:200], zlib.crc32(name))

    @property
    def looks_fetched(self) -> bool:
        """By size and time, as rsync judges it."""
        with contextlib.suppress(OSError):
            info = self.local.stat()
            return info.st_size == self.size and abs(info.st_mtime - self.mtime) < 1e-3
        return False


def _checked(path: str, reply: Message | None) -> Message:
    reply = reply or {"error": "The file system is too slow", "missing": False}
    if "error" in reply:
        raise ProbeError(path, reply)
    return reply


def ask(connection: Connection, op: str, path: str, **args: Any) -> Message:
    return _checked(path, connection.call(op, path=path, **args))


def _size(path: Path | bytes) -> int | None:
    try:
        return os.lstat(path).st_size
    except OSError:
        return None


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        info = os.lstat(path)
    except FileNotFoundError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns


def _open_part(file: RemoteFile) -> int:
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    try:
        return os.open(file.part, flags, 0o666)
    except FileNotFoundError:
        file.local.parent.mkdir(parents=True, exist_ok=True)
        return os.open(file.part, flags, 0o666)


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.local-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


class Copier:
    """Fetches some files of one cluster in their order, and goes on from where an earlier try stopped."""

    def __init__(
        self,
        files: Sequence[RemoteFile],
        stop: threading.Event,
        reached: Callable[[int, int], object],
        *,
        replace: bool = False,
        thorough: bool = False,
    ) -> None:
        """`reached` hears how far the current file has got, and how many bytes have just come."""
        self._files = files
        self._stop = stop
        self._reached = reached
        self._replace = replace
        self._thorough = thorough
        self._connection = files[0].connection
        self._window = Window()
        self._first_blocks: dict[tuple[str, int], Message] = {}
        self._sizes = [_size(file.local) for file in files]
        self._new = {
            number: FilePiece(number, file.remote, 0, file.size)
            for number, file in enumerate(files)
            if self._sizes[number] is None and not _size(file.part)
        }
        self._ahead = Pieces(self._connection, self._window, list(self._new.values()))

    def close(self) -> None:
        self._ahead.close()

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Stopped

    def _is_trusted(self, file: RemoteFile) -> bool:
        return not self._thorough and file.looks_fetched

    def _ask_checksums(self, first: int) -> None:
        """Of this file's local length and of the next ones', as far as a block holds them, in one round trip."""
        due = []
        room = BLOCK
        for file, size in zip(self._files[first:][:REQUESTS_AT_ONCE], self._sizes[first:], strict=False):
            if size and size <= file.size and not self._is_trusted(file):
                room -= size
                if room < 0:
                    break
                due.append((file.remote, size))
        requests = [("checksum", {"path": path, "offset": 0, "length": length}) for path, length in due]
        replies = zip(due, self._connection.call_each(requests), strict=True)
        self._first_blocks = {block: reply for block, reply in replies if isinstance(reply, dict)}

    def _agreed(self, file: RemoteFile, descriptor: int, size: int) -> int:
        """How far the bytes here are the cluster's, to the block."""
        for offset in range(0, size, BLOCK):
            self._check_stop()
            length = min(BLOCK, size - offset)
            reply = self._first_blocks.pop((file.remote, size), None)
            reply = reply or self._connection.call("checksum", path=file.remote, offset=offset, length=length)
            if _checked(file.remote, reply)["sha256"] != range_hash(descriptor, offset, length):
                return offset
        return size

    def _pull(self, number: int, part: int) -> None:
        file = self._files[number]
        at = 0
        if had := os.fstat(part).st_size:
            at = self._agreed(file, part, min(had, file.size))
            os.ftruncate(part, at)
        if number in self._new and not at:
            self._write(number, part, at, self._ahead)
        else:
            rest = FilePiece(number, file.remote, at, file.size - at)
            with contextlib.closing(Pieces(self._connection, self._window, [rest])) as pieces:
                self._write(number, part, at, pieces)

    def _write(self, number: int, part: int, at: int, pieces: Pieces) -> None:
        file = self._files[number]
        touched = False
        for piece, answer in pieces.of(number):
            self._check_stop()
            reply = _checked(file.remote, answer)
            touched |= (reply["size"], reply["mtime"]) != (file.size, file.mtime)
            rest = reply["data"]
            if len(rest) < piece.length:
                break
            while rest:
                written = os.pwrite(part, rest, at)
                at += written
                rest = rest[written:]
            self._reached(at, piece.length)
        if at < file.size or (touched and self._agreed(file, part, at) < at):
            raise Refused(file.remote, "it was rewritten while it was fetched", "Sync it again.")

    @contextlib.contextmanager
    def _part(self, file: RemoteFile) -> Iterator[int]:
        descriptor = _open_part(file)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                ours = os.path.samestat(os.fstat(descriptor), os.lstat(file.part))
            except (BlockingIOError, FileNotFoundError):
                ours = False
            if not ours:
                raise Refused(str(file.local), "another sync is fetching it", "Let that one finish.")
            try:
                yield descriptor
            except BaseException:
                if not os.fstat(descriptor).st_size:  # there is nothing to go on from
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(file.part)
                raise
        finally:
            os.close(descriptor)

    def _against_local(self, number: int) -> Status:
        """A local file that is the start of the cluster's, as a log's is, loses nothing by being extended."""
        file = self._files[number]
        with contextlib.suppress(OSError):
            if file.connection.config.is_local and file.local.samefile(file.remote):
                return "same"
        info = file.local.lstat()
        if stat.S_ISREG(info.st_mode) and info.st_size <= file.size:
            if 0 < info.st_size <= BLOCK and (file.remote, info.st_size) not in self._first_blocks:
                self._ask_checksums(number)
            with file.local.open("rb") as local:
                if self._agreed(file, local.fileno(), info.st_size) == info.st_size:
                    return "same" if info.st_size == file.size else "extended"
        return "replaced" if self._replace else "differs"

    def copy(self, number: int) -> tuple[Status, str]:
        """What became of that file, and what there is to say."""
        self._check_stop()
        file = self._files[number]
        before = _stamp(file.local)
        if before and self._is_trusted(file):
            return "same", ""
        status = self._against_local(number) if before else "fetched"
        if status in ("same", "differs"):
            return status, "the local file differs, and was left as it is" if status == "differs" else ""
        with self._part(file) as part:
            if status == "extended" and before and os.fstat(part).st_size < before[1]:
                with file.local.open("rb") as old, open(part, "wb", closefd=False) as new:
                    shutil.copyfileobj(old, new)
            self._pull(number, part)
            if before:  # a power cut must not cost the file whose place it takes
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
            os.rename(file.part, file.local)
        return status, f"the earlier file is now {aside.name}" if aside else ""

"""Unpacks compressed files and archives into a private folder, so that what they hold can be scanned."""

import bz2
import contextlib
import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from rlconsole.errors import UserError

MOST_BYTES = 16 << 30
MOST_DEPTH = 5
_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "tar": rb"(?s).{257}ustar(?:\x0000|  \0)",
}
_STREAMS: dict[str, Callable[[Path], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_PACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    "gzip": lambda file: gzip.GzipFile("", "wb", fileobj=file, mtime=0),  # no name or time, so a rerun gives the same
    "bzip2": lambda file: bz2.BZ2File(file, "wb"),
    "xz": lambda file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115
}
# zipfile raises RuntimeError for an encrypted member, and for a method that it lacks.
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


def _kind(start: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)


def kind_of(path: Path) -> str | None:
    """None for an ordinary file, and for one that cannot be read, which its reader will say."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _kind(file.read(512))
    return None


def packer(path: Path) -> Callable[[BinaryIO], Any] | None:
    """Compresses into a file as `path` is compressed. None unless that is one ordinary file, compressed once."""
    kind = kind_of(path)
    if kind not in _STREAMS:
        return None
    with contextlib.suppress(*_DAMAGE), _STREAMS[kind](path) as stream:
        if _kind(stream.read(512)):
            return None
    return _PACKERS[kind]


class Unpacking:
    """A temporary folder of unpacked files. They are numbered, so no name in an archive becomes a path."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._count = 0
        self._room = 0

    def __enter__(self) -> "Unpacking":
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder:
            self._folder.cleanup()

    def contents(self, path: Path) -> list[Path]:
        """The ordinary files in it at any depth, or itself if it is one."""
        self._room = MOST_BYTES
        try:
            return self._contents(path, 0)
        except _DAMAGE as error:
            cause = f"cannot be unpacked for the scan ({getattr(error, 'strerror', None) or error})"
            raise UserError(str(path), cause, "Unpack it yourself or move it away. TMPDIR needs room for it.") from None

    def _contents(self, path: Path, depth: int) -> list[Path]:
        if not (kind := kind_of(path)):
            return [path]
        if depth == MOST_DEPTH:
            raise ValueError("it is nested too deeply")
        return [file for member in _members(path, kind) for file in self._contents(self._save(member), depth + 1)]

    def _save(self, member: Any) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="rlconsole-scan-")
        self._count += 1
        path = Path(self._folder.name).resolve() / str(self._count)
        # A log whose writer was killed has no proper end, and what it does hold still counts.
        with path.open("wb") as file, contextlib.suppress(EOFError):
            while chunk := member.read1(1 << 20):
                self._room -= file.write(chunk)
                if self._room < 0:
                    raise ValueError("it holds too much")
        return path


def _members(path: Path, kind: str) -> Iterator[Any]:
    if kind == "zip":
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as member:
                    yield member
    elif kind == "tar":
        with tarfile.open(path, "r:") as tar:
            yield from (tar.extractfile(entry) for entry in tar if entry.isfile())
    else:
        with _STREAMS[kind](path) as stream:
            yield stream

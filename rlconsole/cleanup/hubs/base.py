"""What every hub offers."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

CHUNK = 4 << 20
SMALL = 64 << 20
Advance = Callable[[int], object]


@dataclass(frozen=True)
class Repo:
    """A model or a dataset on a hub."""

    kind: Literal["model", "dataset"]
    name: str


@dataclass(frozen=True)
class FileHash:
    """A file's size and hashes, by which a local file is compared with a hub's."""

    size: int
    sha256: str = ""
    blob: str = ""
    """Git's hash, which is all that the Hub knows of a small file."""

    def matches(self, remote: "FileHash | None") -> bool:
        if remote is None or remote.size != self.size:
            return False
        return remote.sha256 == self.sha256 if remote.sha256 else bool(remote.blob) and remote.blob == self.blob


@dataclass(frozen=True)
class LocalFile:
    """A file that is ready to be sent."""

    path: Path
    digest: FileHash


def digest_of(
    path: Path, advance: Advance = lambda amount: None, inspect: Callable[[bytes], object] = lambda block: None
) -> FileHash:
    """`inspect` is given the very bytes that are hashed, in order."""
    size = path.stat().st_size
    whole = hashlib.sha256()
    blob = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            inspect(chunk)
            whole.update(chunk)
            blob.update(chunk if size <= SMALL else b"")
            advance(len(chunk))
    return FileHash(size, whole.hexdigest(), blob.hexdigest() if size <= SMALL else "")


class Hub(Protocol):
    """Where models and datasets are published."""

    def url(self, repo: Repo) -> str: ...

    def check(self, repos: list[Repo]) -> str:
        """Changes nothing. Raises if these evidently cannot be written, else says who writes where."""

    def is_private(self, repo: Repo) -> bool | None:
        """None if there is no such repo."""

    def listing(self, repo: Repo) -> dict[str, FileHash]:
        """Read afresh. Empty if there is no such repo."""

    def read(self, repo: Repo, name: str, start: int, length: int) -> bytes: ...

    def create(self, repo: Repo, *, private: bool) -> None:
        """An existing repo stays as it is."""

    def upload(self, repo: Repo, files: Mapping[str, LocalFile], message: str, advance: Advance) -> None:
        """Adds or replaces these files, and removes none."""

    def delete(self, repo: Repo) -> None: ...

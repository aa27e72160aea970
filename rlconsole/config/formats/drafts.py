"""Replaces a file so that a reader sees the old content or the new, never part of either."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path, *, mode: int = 0o666, durable: bool = False, draft: Path | None = None) -> Iterator[BinaryIO]:
    """Gives a new file, which takes the place of `path` if the block succeeds. A link there is replaced, not followed.

    A `durable` file is on the disk before it gets its name. By default the draft has a random name, so that writers
    can race. Name a `draft` where there is one writer, and what a killed one left must not stay behind.
    """
    draft = draft or path.with_name(f".{path.name}.{os.urandom(6).hex()}.part")
    try:
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def sync_to_disk(path: Path) -> None:
    """Returns once a file's bytes, or a folder's names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_stale_drafts(path: Path) -> None:
    """Removes the randomly named drafts that killed writers of `path` left."""
    for draft in path.parent.glob(f".{path.name}.*.part"):
        draft.unlink(missing_ok=True)

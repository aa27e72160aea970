"""PyTorch's files, which are zip archives with a pickle in them, and archives of such files. None is ever loaded."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rlconsole.trainers.publishing.pickles import MAX_BYTES, Listing, UnreadablePickle, is_within

PICKLE = "/data.pkl"
SUFFIXES = (".pt", ".pth", ".bin", ".zip")


@contextmanager
def opened(file: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError) as error:
        raise UnreadablePickle(str(error)) from None


def small_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_BYTES:
        raise UnreadablePickle(f"{name} is too large")
    return archive.read(name)


def is_cut(path: Path) -> bool:
    """An archive's table of contents is written last. Of a file in another format, only emptiness shows."""
    with path.open("rb") as file:
        start = file.read(2)
    return not start or (start == b"PK" and path.name.endswith(SUFFIXES) and not zipfile.is_zipfile(path))


def _pickle_in(archive: zipfile.ZipFile) -> str:
    return next((name for name in archive.namelist() if name.endswith(PICKLE)), "")


def plain_values(path: Path) -> dict[str, object]:
    """The texts, numbers and flags of a saved object, such as a trainer's arguments, and its `class`."""
    with opened(path) as archive:
        listing = Listing(small_member(archive, _pickle_in(archive)))
    entries = listing.dicts[-1] if listing.dicts else {}
    plain = {str(key): value for key, (value, _, _) in entries.items() if isinstance(value, str | int | float)}
    return {"class": listing.first_class, **plain}


def _changes(archive: zipfile.ZipFile) -> dict[str, bytes | None]:
    """The members that differ once the optimizer's state is gone. None for one that goes."""
    if name := _pickle_in(archive):
        listing = Listing(small_member(archive, name))
        spans = listing.optimizer_states()
        needed = {storage for place, storage in listing.storages if not is_within(place, spans)}
        unused = {f"{name.removesuffix(PICKLE)}/data/{key}" for _, key in listing.storages if key not in needed}
        return {name: listing.emptied(spans), **dict.fromkeys(unused)} if unused else {}
    changes: dict[str, bytes | None] = {}
    for name in archive.namelist():
        if "optimizer" in name:
            with archive.open(name) as member, opened(member) as inner:
                if inner_changes := _changes(inner):
                    _write(inner, inner_changes, buffer := io.BytesIO())
                    changes[name] = buffer.getvalue()
    return changes


def _write(archive: zipfile.ZipFile, changes: dict[str, bytes | None], target: IO[bytes]) -> None:
    """The same archive always gives the same bytes."""
    with zipfile.ZipFile(target, "w") as copy:
        for member in archive.infolist():
            entry = zipfile.ZipInfo(member.filename)
            entry.file_size = member.file_size
            if member.filename not in changes:
                with archive.open(member) as old, copy.open(entry, "w") as new:
                    shutil.copyfileobj(old, new)
            elif (data := changes[member.filename]) is not None:
                copy.writestr(entry, data)


def has_optimizer_state(path: Path) -> bool:
    """Raises `UnreadablePickle` if that cannot be told, or the state could not be taken out."""
    with opened(path) as archive:
        return bool(_changes(archive))


def write_without_optimizer_state(path: Path, target: IO[bytes]) -> None:
    """The optimizer keeps its settings and forgets its moments, so the trainer's own loader still takes the file."""
    with opened(path) as archive:
        _write(archive, _changes(archive), target)

"""Looking into folders, one level at a time: a run's folder can hold millions of files."""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import Refused, UserError

MAX_ENTRIES = 50_000
MAX_SUBFOLDERS = 200
_NO_TURN = {"error": "The file system is too slow", "missing": False}

Listings = dict[str, dict[str, float] | None]
"""By folder, the paths that matched, with their modification times. None for a folder that was too large to list."""


class ListingCut(Refused):
    """A folder is too large to list, so nothing can be concluded from what is in it, or from what is not."""

    def __init__(self, connection: Connection, folder: str) -> None:
        cause = f"the listing of {folder} was cut, since it has over {MAX_ENTRIES:,} entries"
        super().__init__(connection.config.name, cause, "Move some of them into a subfolder.")


def _answers(connection: Connection, op: str, paths: Iterable[str], strict: bool, **args: Any) -> dict[str, Any]:
    """What is missing is left out. What cannot be read is too, unless `strict`."""
    wanted = list(dict.fromkeys(paths))
    found = {}
    for path, reply in zip(wanted, connection.call(op, paths=wanted, **args) if wanted else [], strict=True):
        reply = reply or _NO_TURN
        if "error" not in reply:
            found[path] = reply
        elif strict and not reply["missing"]:
            raise ProbeError(path, reply)
    return found


def listings(
    connection: Connection, folders: Iterable[str], pattern: str, *, strict: bool = False, **args: Any
) -> Listings:
    """Of those folders that exist, in one request."""
    found: Listings = {}
    answers = _answers(connection, "listing", folders, strict, limit=MAX_ENTRIES, pattern=pattern, **args)
    for folder, listing in answers.items():
        paths = {posixpath.join(folder, name): time for name, time in sorted(listing["entries"].items())}
        found[folder] = None if listing["cut"] else paths
    return found


def whole(connection: Connection, found: Listings, folders: Iterable[str]) -> dict[str, float]:
    """All that was found in these folders, or `ListingCut`."""
    paths: dict[str, float] = {}
    for folder in folders:
        listing = found.get(folder, {})
        if listing is None:
            raise ListingCut(connection, folder)
        paths |= listing
    return paths


def matching(connection: Connection, folders: Iterable[str], pattern: str, *, strict: bool = False) -> dict[str, float]:
    """The paths in these folders whose names match, with their modification times. All of them, or `ListingCut`."""
    found = listings(connection, folders, pattern, strict=strict)
    return whole(connection, found, found)


def subfolders(connection: Connection, folders: Iterable[str], pattern: str, *, strict: bool = False) -> list[str]:
    """For a caller that goes on to look into each, and so refuses if they are many."""
    listed = listings(connection, folders, pattern, strict=strict, folders_only=True)
    found = list(whole(connection, listed, listed))
    if len(found) > MAX_SUBFOLDERS:
        cause = f"it holds over {MAX_SUBFOLDERS} folders, which are too many to search"
        raise UserError(posixpath.dirname(found[-1]), cause, "Name the run's own folder.")
    return found


def matching_or_cut(connection: Connection, folders: Iterable[str], pattern: str) -> tuple[dict[str, float], list[str]]:
    """As `matching`, for a caller that can do without some. Also gives the folders that were too large to list."""
    found = listings(connection, folders, pattern)
    cut = [folder for folder, listing in found.items() if listing is None]
    return whole(connection, found, (folder for folder in found if folder not in cut)), cut


def matching_each(
    connection: Connection, places: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], dict[str, float] | None]:
    """As `matching`, for folders that each have a pattern of their own, in one request. None where one is cut."""
    wanted = list(dict.fromkeys(places))
    anywhere = "|".join(f"(?:{pattern})" for pattern in dict.fromkeys(pattern for _, pattern in wanted))
    found = listings(connection, (folder for folder, _ in wanted), anywhere)

    def paths_in(folder: str, pattern: str) -> dict[str, float] | None:
        listing = found.get(folder, {})
        if listing is None:
            return None
        return {path: time for path, time in listing.items() if re.fullmatch(pattern, posixpath.basename(path))}

    return {place: paths_in(*place) for place in wanted}


def texts(connection: Connection, paths: Iterable[str], limit: int, *, strict: bool = False) -> dict[str, str]:
    return {
        path: reply["text"].removeprefix("\ufeff")
        for path, reply in _answers(connection, "read", paths, strict, limit=limit).items()
    }


def sizes(connection: Connection, paths: Iterable[str]) -> dict[str, int]:
    return {path: reply["size"] for path, reply in _answers(connection, "read", paths, True, limit=0).items()}


def tensor_sizes(connection: Connection, paths: Iterable[str]) -> dict[str, tuple[int, int | None]]:
    """Each safetensors file's size, and the size that its header promises."""
    return {
        path: (reply["size"], reply["promised"]) for path, reply in _answers(connection, "tensors", paths, True).items()
    }


def space(connection: Connection, folders: Iterable[str]) -> dict[str, dict[str, list[int]]]:
    return _answers(connection, "space", folders, False)

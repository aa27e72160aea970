"""Bounded looks at what takes room: a checkpoint's files, and the links near it. No link is followed."""

import collections
import contextlib
import functools
import hashlib
import itertools
import os
import stat
import time
from typing import Callable, Container, List, Optional, Tuple

from rlconsole.probe.files import each, real_path
from rlconsole.probe.wire import Message, to_text

MAX_ENTRIES = 20000
"""In one checkpoint."""
WIDEST = 1000
"""Nothing is sought below a folder with more entries, which holds data and no runs."""
LINK_DEPTH = 4
LISTINGS_BESIDE_A_RUN = 2000
Entry = Tuple[bytes, os.stat_result]


def _entries(root: bytes, limit: int, without: Container[bytes] = ()) -> Tuple[List[Entry], bool]:
    """The root, whose name is empty, and what is below it, the nearest first. Also whether they were too many."""
    found = [(b"", os.lstat(root))]
    for name, info in found:
        if stat.S_ISDIR(info.st_mode):
            with contextlib.suppress(FileNotFoundError), os.scandir(root + b"/" + name) as folder:
                for entry in folder:
                    if len(found) > limit:
                        return found, True
                    below = name + b"/" + entry.name if name else entry.name
                    if not without or root + b"/" + below not in without:
                        with contextlib.suppress(FileNotFoundError):
                            found.append((below, entry.stat(follow_symlinks=False)))
    return found, False


def _mark(real: bytes, entries: List[Entry]) -> str:
    facts = sorted((name, info.st_ino, info.st_size, info.st_mtime_ns, info.st_nlink) for name, info in entries)
    return hashlib.sha256(repr((real, facts)).encode()).hexdigest()[:24]


def _located(path: bytes, resolve: Callable[[bytes], bytes] = os.path.realpath) -> bytes:
    """Where the entry itself lies, also if it is a link."""
    folder, name = os.path.split(path)
    return os.path.join(resolve(folder), name)


def mark_of(path: str) -> str:
    """It changes if anything in it is written, added, removed or linked, or if the path leads elsewhere."""
    return _mark(_located(real_path(path)), _entries(real_path(path), MAX_ENTRIES)[0])


def _described(root: bytes, real: bytes) -> Message:
    entries, is_cut = _entries(root, MAX_ENTRIES)
    files = [(name, info) for name, info in entries if not stat.S_ISDIR(info.st_mode)]
    links = [name for name, info in files if stat.S_ISLNK(info.st_mode)]
    return {
        "real": to_text(real),
        "sizes": {to_text(name): info.st_size for name, info in files if stat.S_ISREG(info.st_mode)},
        "links": {to_text(name): to_text(os.path.realpath(root + b"/" + name)) for name in links},
        "written": max(info.st_mtime for _, info in files or entries),
        "mark": _mark(real, entries),
        "is_cut": is_cut,
        "has_hard_links": any(info.st_nlink > 1 for _, info in files),
        "is_anothers": os.geteuid() not in (0, entries[0][1].st_uid),
    }


def contents(seconds: float, places: List[Message]) -> List[Optional[Message]]:
    """What each `path` holds, and the first `link` on the way to it from the folder `top`, which counts too."""
    resolve = functools.lru_cache(maxsize=None)(os.path.realpath)
    is_link = functools.lru_cache(maxsize=None)(os.path.islink)

    def look(place: Message) -> Message:
        root = real_path(place["path"])
        top = real_path(place["top"])
        way = [root]
        while len(way[0]) > len(top):
            way.insert(0, os.path.dirname(way[0]))
        link = next((to_text(step) for step in way if is_link(step)), "")
        return dict(_described(root, _located(root, resolve)), link=link)

    return each(look, places, seconds)


def total(seconds: float, places: List[Message], limit: int) -> List[Optional[Message]]:
    """The `bytes` in each `path`, `without` some of its paths. After `limit` entries the count `is_cut`."""

    def count(place: Message) -> Message:
        entries, is_cut = _entries(real_path(place["path"]), limit, set(map(real_path, place["without"])))
        return {"bytes": sum(info.st_size for _, info in entries if stat.S_ISREG(info.st_mode)), "is_cut": is_cut}

    return each(count, places, seconds)


def links_below(seconds: float, paths: List[str], depth: int, listings: int) -> List[Optional[Message]]:
    """The `links` in the nearest so many folders below each path, with where they lead, and the path's `real` place."""
    deadline = time.monotonic() + seconds / 2

    def search(item: Message) -> Message:
        top = os.path.realpath(real_path(item["path"]))
        waiting = collections.deque([(top, 0)])
        links = {}
        for _ in range(listings):
            if not waiting or time.monotonic() > deadline:
                break
            folder, level = waiting.popleft()
            with contextlib.suppress(OSError), os.scandir(folder) as listing:
                entries = list(itertools.islice(listing, MAX_ENTRIES))
                for entry in entries:
                    if entry.is_symlink():
                        links[to_text(entry.path)] = to_text(os.path.realpath(entry.path))
                    elif level < depth and (len(entries) <= WIDEST or not level) and entry.is_dir():
                        waiting.append((entry.path, level + 1))
        return {"real": to_text(top), "links": links}

    return each(search, [{"path": path + "/"} for path in paths], seconds)

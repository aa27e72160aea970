"""A bounded look below some folders for the files that jobs have written lately.

A root has a `path`, a `depth`, and `windows`: the spans of time in which the jobs ran. Folders that changed in a window
are listed first, up to `listings` of them. So are up to `spare` others, since an old folder may lead to a new one.
"""

import contextlib
import functools
import heapq
import itertools
import os
import pwd
import re
import stat
import struct
import threading
import time
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from rlconsole.probe.files import each, opened, real_path
from rlconsole.probe.wire import Message, to_bytes, to_text

MAX_FOLDERS = 20000
MAX_FILES = 2000
"""That are examined in one listing."""
OLD_FOLDERS = 12
"""Of a folder's subfolders that have not changed lately, only the newest are looked into."""
WALK_SECONDS = 8
USUAL_NAMES = "runs logs log outputs output out results experiments tb tensorboard wandb multirun".split()
_PROMISING = re.compile(r"(?i)run|log|out|result|exp|tb|tensorboard|summar|wandb|metric|train|save|checkpoints")
_PASSED_OVER = re.compile(
    r"\..*|__pycache__|(site|dist)-packages|node_modules|(checkpoint|global_step|iter|step)[-_]?\d+(_hf)?"
)
_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_IN_WINDOW, _NAMED_WELL, _LATELY, _OLD = range(4)
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_BTIME_OFFSET = 80

Entry = Tuple[str, os.stat_result]
Listing = NamedTuple(
    "Listing", [("files", List[Entry]), ("folders", List[Entry]), ("cut", bool), ("hidden", List[str])]
)


@functools.lru_cache(maxsize=None)
def _statx() -> Any:
    try:
        import ctypes  # here, because some Pythons are built without it

        return ctypes.CDLL(None).statx, ctypes.create_string_buffer
    except (ImportError, OSError, AttributeError):
        return None


def _born(path: bytes) -> Optional[float]:
    """When the file was made, where the file system keeps that."""
    if not _statx():
        return None
    statx, new_buffer = _statx()
    answer = new_buffer(256)
    if statx(_AT_FDCWD, path, 0, _STATX_BTIME, answer) or not struct.unpack_from("I", answer)[0] & _STATX_BTIME:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9) or None


@functools.lru_cache(maxsize=None)
def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return ""


def _examined(folder: str, names: List[str]) -> Iterator[Entry]:
    for name in names:
        with contextlib.suppress(OSError):  # a dangling link, or a file that has just gone
            yield name, os.stat(real_path(os.path.join(folder, name)))


class _Lister:
    """Lists each folder once, for all the roots of a request."""

    def __init__(self, pattern: str, limit: int) -> None:
        self.wanted = re.compile(pattern)
        self._limit = limit
        self._listings: Dict[str, Listing] = {}
        self._turns: Dict[str, Any] = {}

    def listing(self, folder: str) -> Listing:
        with self._turns.setdefault(folder, threading.Lock()):
            if folder not in self._listings:
                self._listings[folder] = self._list(folder)
            return self._listings[folder]

    def _list(self, folder: str) -> Listing:
        files: List[str] = []
        folders: List[str] = []
        links: List[str] = []
        hidden = []
        with os.scandir(real_path(folder)) as entries:
            for entry in itertools.islice(entries, self._limit):
                name = to_text(entry.name)
                if name in _ENVIRONMENT:
                    return Listing([], [], False, [])
                if self.wanted.fullmatch(name):
                    files.append(name)
                elif entry.is_symlink() or entry.is_dir():
                    if not _PASSED_OVER.fullmatch(name):
                        (links if entry.is_symlink() else folders).append(name)
                    elif name.startswith("."):
                        hidden.append(name)
            cut = next(entries, None) is not None or len(folders) > MAX_FOLDERS
        names = folders[:MAX_FOLDERS] + links[:MAX_FILES]  # links last, so that `latest` does not stand for its target
        if cut:
            names += sorted(set(USUAL_NAMES) - set(names))
        if len(files) > MAX_FILES:  # a data set, which may still have an event file in it
            files = [name for name in files if "tfevents" in name]
        cut = cut or len(files) > MAX_FILES
        return Listing(
            [] if cut else [entry for entry in _examined(folder, files) if stat.S_ISREG(entry[1].st_mode)],
            [entry for entry in _examined(folder, names) if stat.S_ISDIR(entry[1].st_mode)],
            cut,
            hidden[:OLD_FOLDERS],
        )


def _described(path: str, info: os.stat_result, folder_changed: Optional[float], hidden: List[str]) -> Message:
    real = os.path.realpath(real_path(path))
    about = {"path": path, "real": to_text(real), "size": info.st_size, "modified": info.st_mtime}
    return dict(about, born=_born(real), owner=_user(info.st_uid), folder_changed=folder_changed, hidden=hidden)


class _Walk:
    """The look below one root, the likeliest folders first."""

    def __init__(self, root: Message, lister: _Lister, known: Set[str], last_folders: str) -> None:
        self._root = root
        self._lister = lister
        self._known = known
        self._last_folders = re.compile(last_folders)
        self._waiting: List[Tuple[int, int, float, str, int, List[str]]] = []
        self._seen: Set[Tuple[int, int]] = set()

    def _rank(self, path: str, changed: float) -> int:
        if any(first <= changed <= last for first, last in self._root["windows"]):
            return _LATELY if path in self._known else _IN_WINDOW
        name = os.path.basename(path)
        if _PROMISING.search(name) and not re.search(r"\d", name):
            return _NAMED_WELL
        return _LATELY if changed >= self._root["since"] else _OLD

    def _queue(self, folder: str, listing: Listing, depth: int, hidden: List[str]) -> None:
        found = []
        for name, info in listing.folders:
            path = os.path.join(folder, name)
            rank = self._rank(path, info.st_mtime)
            is_old_leaf = rank == _OLD and info.st_nlink == 2
            if (info.st_dev, info.st_ino) not in self._seen and not is_old_leaf:
                self._seen.add((info.st_dev, info.st_ino))
                head_start = 2 if _PROMISING.search(path[len(self._root["path"]) :]) else 0
                found.append((rank, depth - head_start, -info.st_mtime, path, depth, hidden))
        old = sorted(entry for entry in found if entry[0] == _OLD)
        for entry in [entry for entry in found if entry[0] != _OLD] + old[:OLD_FOLDERS]:
            heapq.heappush(self._waiting, entry)

    def run(self, deadline: float) -> Message:
        root = self._root
        info = os.stat(real_path(root["path"]))
        answer: Message = {"files": [], "changed": [], "cut": [], "unfinished": False}
        if not stat.S_ISDIR(info.st_mode):
            if stat.S_ISREG(info.st_mode) and self._lister.wanted.fullmatch(os.path.basename(root["path"])):
                answer["files"].append(_described(root["path"], info, None, []))
            return answer
        self._seen.add((info.st_dev, info.st_ino))
        self._waiting.append((_IN_WINDOW, 0, -info.st_mtime, root["path"], 0, []))
        left = {"listings": root["listings"], "spare": root["spare"]}
        while self._waiting:
            rank, _, age, folder, depth, hidden = heapq.heappop(self._waiting)
            purse = "listings" if rank == _IN_WINDOW else "spare"
            if left[purse] <= 0 or time.monotonic() > deadline:
                answer["unfinished"] |= rank == _IN_WINDOW
                continue
            left[purse] -= 1
            try:
                listing = self._lister.listing(folder)
            except OSError:  # someone else's, or gone
                continue
            if listing.cut:
                answer["cut"].append(folder)
            elif -age >= root["since"]:
                answer["changed"].append(folder)
            hidden = ([os.path.join(folder, name) for name in listing.hidden] + hidden)[:OLD_FOLDERS]
            for name, about in listing.files:
                if about.st_mtime >= root["since"]:
                    answer["files"].append(_described(os.path.join(folder, name), about, -age, hidden))
            if depth < root["depth"] and not self._last_folders.fullmatch(os.path.basename(folder)):
                self._queue(folder, listing, depth + 1, hidden)
        return answer


def survey(
    seconds: float, roots: List[Message], pattern: str, last_folders: str, limit: int, known: List[str]
) -> List[Optional[Message]]:
    """For each root, the `files` whose names match and that changed `since`, each with the hidden folders above it.

    The folders that were listed and have `changed` since then are named too.
    Nothing is sought below the `last_folders`, and the `known` ones wait their turn. A folder with more than `limit`
    entries is `cut`, and a root is `unfinished` if a folder that changed in a window was left out.
    """
    lister = _Lister(pattern, limit)
    taken = set(known)
    deadline = time.monotonic() + min(WALK_SECONDS, seconds / 3)

    def walk(item: Message) -> Message:
        return _Walk(item["root"], lister, taken, last_folders).run(deadline)

    return each(walk, [{"path": root["path"] + "/", "root": root} for root in roots], seconds)


def first_lines(seconds: float, paths: List[str], pattern: str, limit: int, count: int) -> List[Optional[Message]]:
    """Of each file's first `limit` bytes, the first `count` different texts that the pattern finds."""
    wanted = re.compile(to_bytes(pattern))

    def found_in(item: Message) -> Message:
        with opened(item["path"]) as (descriptor, _):
            data = os.pread(descriptor, limit, 0)
        texts: List[str] = []
        for found in wanted.finditer(data, 0, data.rfind(b"\n") + 1):
            if len(texts) < count and to_text(found.group(0)) not in texts:
                texts.append(to_text(found.group(0)))
        return {"texts": texts}

    return each(found_in, [{"path": path} for path in paths], seconds)

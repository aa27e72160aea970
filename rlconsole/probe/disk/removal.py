"""Removing what the user has confirmed: the last checks, the renames, and a process that outlives its caller."""

import contextlib
import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, Iterator, List, Set, Tuple

from rlconsole.probe.children import forked
from rlconsole.probe.commands import state_folder
from rlconsole.probe.disk.sizes import mark_of
from rlconsole.probe.files import describe, from_native, native
from rlconsole.probe.wire import Message

Move = Tuple[str, str]


def mount_points() -> Iterator[Path]:
    with contextlib.suppress(FileNotFoundError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            yield Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), line.split()[1])))


def way_to(path: Path) -> Set[Path]:
    """What cannot be removed without losing `path`. Each link on the way counts, since removing one would cut it."""
    whole = path.expanduser().absolute()
    places = [Path(os.path.realpath(link.parent)) / link.name for link in (whole, *whole.parents)]
    places.append(Path(os.path.realpath(whole)))
    return {above for place in places for above in (place, *place.parents)}


def remove_tree(path: Path) -> None:
    """A file, or a folder with all that is in it. No link is followed."""
    tried: Set[str] = set()

    def unlock(_: object, name: str, info: Any) -> None:
        """Read-only folders are opened up, but only those inside."""
        if isinstance(info[1], FileNotFoundError):
            return
        if name in tried or not isinstance(info[1], PermissionError):
            raise OSError(info[1].errno, info[1].strerror, name)
        tried.add(name)
        for folder in (Path(name).parent, Path(name)):
            if path in (folder, *folder.parents) and not folder.is_symlink() and folder.is_dir():
                with contextlib.suppress(OSError):
                    folder.chmod(0o700)
        remove(Path(name))

    def remove(place: Path) -> None:
        if place.is_dir() and not place.is_symlink():
            shutil.rmtree(place, onerror=unlock)  # it works on descriptors, and follows no link
        else:
            with contextlib.suppress(FileNotFoundError):
                place.unlink()

    remove(path)


def _check_apart(paths: List[str], protected: List[List[str]]) -> None:
    own = [["your home", "~"], ["rlconsole's state", state_folder()], ["Python", sys.prefix]]
    places = own + [[what, native(path)] for what, path in protected]
    causes = {way: f"It holds {what}, {path}" for what, path in places for way in way_to(Path(path))}
    for point in mount_points():
        causes.update(dict.fromkeys([point, *point.parents], f"A file system is mounted at {point}"))
    for path in paths:
        cause = causes.get(Path(os.path.realpath(path)))
        if cause:
            raise OSError(0, cause, path)


def _check_unchanged(marks: Message) -> None:
    for path, mark in marks.items():
        if mark_of(path) != mark:
            raise OSError(0, "It has changed since it was listed", native(path))


def _rename(moves: List[Move], kept: Message) -> None:
    """All or none. What stays is looked at again afterwards, since another prune may have taken it meanwhile."""
    done = []
    try:
        for path, trash in moves:
            if os.path.lexists(trash):
                raise OSError(0, "An earlier prune left this behind", trash)
            os.rename(path, trash)
            done.append((path, trash))
        _check_unchanged(kept)
    except OSError:
        for path, trash in reversed(done):
            os.rename(trash, path)
        raise


def _carry_out(order: Message) -> Message:
    moves = [(native(path), native(trash)) for path, trash in order["moves"]]
    leftovers = [native(path) for path in order["leftovers"]]
    stage = "refused"
    try:
        _check_apart([path for path, _ in moves] + leftovers, order["protected"])
        _check_unchanged(dict(order["listed"], **order["kept"]))
        _rename(moves, order["kept"])
        stage = "failed"
        for path in leftovers + [trash for _, trash in moves]:
            remove_tree(Path(path))
    except OSError as error:
        return {stage: from_native(str(error.filename or "")), "cause": from_native(describe(error)["error"])}
    return {"removed": True}


def _detached(order: Message, writing: int) -> None:
    os.setsid()
    os.chdir("/")
    for descriptor in (0, 1, 2):  # or ssh would wait for it
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.closerange(3, writing)  # or another request would wait for a pipe that is held here
    os.closerange(writing + 1, 1024)
    os.write(writing, json.dumps(_carry_out(order)).encode())


def discard(seconds: float, order: Message) -> Message:
    """Renames each of `moves` and removes it, and the `leftovers` too, if `listed` and `kept` still have their marks.

    The answer has `removed`, or a path that it `refused` before any change, or one at which it `failed`. It is empty if
    the process that did the work was killed.
    """
    with forked(lambda writing: _detached(order, writing)) as pipe:
        answer: Message = json.loads(pipe.read() or b"{}")
    return answer

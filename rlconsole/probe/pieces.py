"""What fetching needs: a folder's files, their bytes and their checksums."""

import hashlib
import os
import stat
from typing import Any, Callable, List, Optional

from rlconsole.probe.files import each, opened, real_path
from rlconsole.probe.wire import Message, to_text

MAX_PIECE = 4 << 20


def _guarded(work: Callable[[Message], Message], path: str, seconds: float) -> Optional[Message]:
    return each(work, [{"path": path}], seconds)[0]


def tree(seconds: float, path: str, limit: int) -> Optional[Message]:
    """[name below `path`, size, time] for each file, and [name, why] for what is left out. A file's own name is ""."""

    def walk(item: Message) -> Message:
        root = real_path(path)
        os.stat(root)
        files: List[List[Any]] = []
        skipped = []
        waiting = [b""]
        seen = 1
        while waiting:
            name = waiting.pop()
            whole = os.path.join(root, name) if name else root
            try:
                info = os.stat(whole)
                if stat.S_ISREG(info.st_mode):
                    files.append([to_text(name), info.st_size, info.st_mtime])
                elif not stat.S_ISDIR(info.st_mode):
                    skipped.append([to_text(name), "not a regular file", False])
                elif name and os.path.islink(whole):
                    skipped.append([to_text(name), "a link to a folder", False])
                else:
                    with os.scandir(whole) as entries:
                        for entry in entries:
                            seen += 1
                            if seen > limit:
                                return {"too_many": True}
                            waiting.append(os.path.join(name, entry.name))
            except FileNotFoundError:
                skipped.append([to_text(name), "a link to nothing", False])
            except OSError as error:
                skipped.append([to_text(name), error.strerror, True])
        return {"files": sorted(files), "skipped": sorted(skipped)}

    return _guarded(walk, path, seconds)


def range_hash(descriptor: int, offset: int, length: int) -> str:
    total = hashlib.sha256()
    for at in range(offset, offset + length, 1 << 20):
        total.update(os.pread(descriptor, min(1 << 20, offset + length - at), at))
    return total.hexdigest()


def checksum(seconds: float, path: str, offset: int, length: int) -> Optional[Message]:
    def part(item: Message) -> Message:
        with opened(path) as (descriptor, _):
            return {"sha256": range_hash(descriptor, offset, length)}

    return _guarded(part, path, seconds)


def pieces(seconds: float, wanted: List[Message]) -> List[Optional[Message]]:
    """The bytes at each `path` and `offset`, with the file's size and time once they were read."""

    def read(piece: Message) -> Message:
        with opened(piece["path"]) as (descriptor, _):
            data = os.pread(descriptor, min(piece["length"], MAX_PIECE), piece["offset"])
            info = os.fstat(descriptor)
        return {"data": memoryview(data), "size": info.st_size, "mtime": info.st_mtime}

    return each(read, wanted, seconds)

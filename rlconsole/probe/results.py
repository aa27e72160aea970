"""What fetching and comparing a run need: a folder's files, their bytes and checksums, and a W&B file's own account."""

import hashlib
import os
import stat
from typing import Any, Callable, List, Optional

from rlconsole.probe.files import each, opened, real_path
from rlconsole.probe.metrics.records import WANDB_BLOCK, about_run, read_wandb
from rlconsole.probe.wire import Message, to_text

WANDB_START = 8 * WANDB_BLOCK
WANDB_HEAD = 128 * WANDB_BLOCK
WANDB_TAIL = 16 * WANDB_BLOCK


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


def wandb_about(seconds: float, path: str, start_only: bool = False) -> Optional[Message]:
    """[part, key, value] in the order written, from the start and the end of a .wandb file.

    The config is among its first records, so `start_only` reads far less.
    """

    def read(item: Message) -> Message:
        with opened(path) as (descriptor, info):
            tail = max(0, info.st_size - WANDB_TAIL) // WANDB_BLOCK * WANDB_BLOCK
            start = os.pread(descriptor, WANDB_START if start_only else WANDB_HEAD, 0)
            rows = read_wandb(start, 0, info.st_size, about_run)[0]
            end = b"" if start_only else os.pread(descriptor, WANDB_TAIL + WANDB_BLOCK, tail)
        rows += read_wandb(end, tail, info.st_size, lambda record: about_run(record, history=True))[0]
        return {"items": list({(row[0], tuple(row[1])): row for row in rows}.values())}

    return _guarded(read, path, seconds)

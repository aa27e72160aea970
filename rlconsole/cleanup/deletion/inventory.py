"""Accounts for every file that a deletion would take: as published, as disposable, or as listed with its size.

This is the one place that walks a job folder. It follows no link, enters no mounted file system, asks for the size of
listed files only, and keeps no list of them in memory.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from rlconsole.cleanup.deletion.file_groups import Amount, FileGroups
from rlconsole.cleanup.deletion.file_rules import Placed
from rlconsole.errors import Refused
from rlconsole.probe.disk.removal import mount_points
from rlconsole.secrets import mask
from rlconsole.text import byte_size, plural, visible

MOST_LINES = 20
MOST_WRITTEN = 100_000
FILES_A_BEAT = 1000
Place = Callable[[str], Placed]


def _walk(folder: Path, skipped: Collection[str]) -> Iterator[os.DirEntry[str]]:
    """Everything but folders. It holds one open folder for each level."""
    levels = [os.scandir(folder)]
    try:
        while levels:
            entry = next(levels[-1], None)
            if entry is None:
                levels.pop().close()
            elif not entry.is_dir(follow_symlinks=False):
                yield entry
            elif entry.path not in skipped:
                with contextlib.suppress(FileNotFoundError):
                    levels.append(os.scandir(entry.path))
    finally:
        for level in levels:
            level.close()


class Inventory:
    """The files of some folders at one moment. Each listed one is also written to `listing`."""

    def __init__(self, listing: TextIO, advance: Callable[[int], object]) -> None:
        self._listing = listing
        self._advance = advance
        self._others: dict[Path, FileGroups] = {}
        self._usual: dict[str, Amount] = {}
        self._listed = Amount()
        self._bookkeeping = 0
        self._links = 0
        self._sum = 0
        self.newest: tuple[float, str] = (0, "")
        """When a listed file last appeared or changed, and which."""
        self._moved_at = lru_cache(1000)(self._last_move)

    @property
    def mark(self) -> str:
        """Differs once a file has come or gone, or a listed one has changed. The order of the walk plays no part."""
        return f"{self._sum % 2**48:012x}"

    def _note(self, *facts: object) -> None:
        self._sum += int.from_bytes(hashlib.blake2b(ascii(facts).encode(), digest_size=6).digest())

    def _last_move(self, folder: Path, below: str) -> float:
        """A file that comes within a folder keeps its times. A move changes that folder's ctime, and not its mtime."""
        if not below:
            return 0
        about = os.lstat(folder / below)
        moved_at = about.st_ctime if about.st_ctime_ns != about.st_mtime_ns else 0
        return max(moved_at, self._moved_at(folder, os.path.dirname(below)))

    def _list(self, folder: Path, entry: os.DirEntry[str], path: str, placed: Placed) -> None:
        about = entry.stat(follow_symlinks=False)
        self._note(entry.path, about.st_size, about.st_mtime_ns, about.st_ctime_ns)
        came_at = max(about.st_ctime, self._moved_at(folder, os.path.dirname(path)))
        self.newest = max(self.newest, (came_at, path))
        self._listed.add(about.st_size)
        if placed.usual:
            self._usual.setdefault(placed.usual, Amount()).add(about.st_size)
        else:
            self._others.setdefault(folder, FileGroups()).add(path.split("/"), about.st_size, placed.trial_at)
        if self._listed.files <= MOST_WRITTEN:
            self._listing.write(f"{about.st_size}\t{visible(mask(entry.path))}\n")

    def _take(self, folder: Path, entry: os.DirEntry[str], place: Place) -> None:
        path = entry.path[len(str(folder)) + 1 :]
        if entry.is_symlink():
            self._links += 1
            return
        placed = place(path)
        if placed.is_published:
            self._note(entry.path)
        elif placed.is_disposable:
            self._bookkeeping += 1
            self._note(entry.path)
        else:
            with contextlib.suppress(FileNotFoundError):
                self._list(folder, entry, path, placed)

    def take(self, folder: Path, place: Place) -> None:
        try:
            for count, entry in enumerate(_walk(folder, set(map(str, mount_points()))), 1):
                self._take(folder, entry, place)
                if count % FILES_A_BEAT == 0:
                    self._advance(count)
        except OSError as error:
            cause = f"cannot account for what it holds ({error.strerror}), so nothing was deleted"
            raise Refused(str(error.filename or folder), cause, "Mend that, or move it out of the folder.") from None

    def lines(self, job_folder: Path, listing: Path) -> list[str]:
        """For the question. Paths in the job folder are given from there, and others in full."""
        lines = []
        for folder, groups in self._others.items():
            start = "" if folder == job_folder else f"{folder}/"
            lines += [amount.line(visible(start + label)) for label, amount in groups.summary(MOST_LINES)]
        lines += [amount.line(name) for name, amount in sorted(self._usual.items())]
        if lines:
            total = f"{plural(self._listed.files, 'file')}, {byte_size(self._listed.size)}"
            lines.insert(0, f"Not published, and lost with it: {total}.")
        disposable = []
        if self._bookkeeping:
            disposable.append(f"{plural(self._bookkeeping, 'bookkeeping file')} of published trials")
        if self._links:
            disposable.append(f"{plural(self._links, 'link')}, not followed")
        if disposable:
            lines.append(f"Disposable: {'; '.join(disposable)}.")
        which = f"its first {MOST_WRITTEN:,} files" if self._listed.files > MOST_WRITTEN else "file by file"
        return [*lines, f"Listing {self.mark}, {which}: {listing}"]

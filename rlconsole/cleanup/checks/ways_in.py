"""Whether a path, or a job's text, leads into a folder."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from rlconsole.cleanup.checks.shell_paths import UNKNOWN, ShellReading

MOST_LINKS = 40
MOST_FILES_READ = 20
MAX_FILE_BYTES = 256 << 10
MOST_ENTRIES = 200
READ_TOO = (".sh", ".bash", ".sbatch", ".slurm", ".env", ".json", ".yaml", ".yml", ".toml")
SEARCHED_TOO = (".py", ".txt", ".list", ".csv", ".tsv")
"""Programs, and lists such as an array's models. Only their lines with the folder's name are read."""


def _link_target(path: str) -> str | None:
    """Empty if it is no link, and None if it is not there."""
    try:
        return os.readlink(path) if os.path.islink(path) else "" if os.path.exists(path) else None
    except (OSError, ValueError):
        return None


def _small_text(path: str) -> str:
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_FILE_BYTES:
            return os.fsdecode(Path(path).read_bytes())
    return ""


def _linked_weights(path: str) -> list[str]:
    with contextlib.suppress(OSError, ValueError), os.scandir(path) as entries:
        first = itertools.islice(entries, MOST_ENTRIES)
        return [entry.path for entry in first if entry.name.endswith(".safetensors") and entry.is_symlink()]
    return []


class WaysIn:
    """One look at the ways into a folder. It remembers links, so a later look needs a new one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._link_target = lru_cache(50_000)(_link_target)
        self._linked_weights = lru_cache(1000)(_linked_weights)
        self.most_pieces = 2 + len(re.findall(r"[^\w/.-]+", str(folder)))

    def _follow(self, path: str) -> str:
        """Goes step by step as the kernel does, and stops in the folder: a link there that leads out is deleted too."""
        place = "/"
        ahead = path.split("/")[::-1]
        links = 0
        while ahead and place != str(self.folder) and links < MOST_LINKS:
            place = os.path.normpath(os.path.join(place, ahead.pop()))
            target = self._link_target(place)
            if target:
                place = "/" if target.startswith("/") else os.path.dirname(place)
                ahead += target.split("/")[::-1]
                links += 1
            elif target is None and ".." not in ahead and not self.folder.is_relative_to(place):
                return ""
        return place

    def _matches_pattern(self, path: str) -> bool:
        parts = path.split("/")
        plain = list(itertools.takewhile(lambda part: not re.search(r"[*?]", part), parts))
        start = self._follow("/".join(plain))
        if not start or not self.folder.is_relative_to(start):
            return False
        names = self.folder.relative_to(start).parts
        patterns = parts[len(plain) :]
        return len(patterns) >= len(names) and all(map(fnmatchcase, names, patterns))

    def _ends_inside(self, path: str) -> bool:
        """For a path with an unknown part: what follows that part names the folder, and exists in it."""
        end = path.rpartition(UNKNOWN)[2].partition("/")[2].rpartition("../")[2]
        if self.folder.name not in end.split("/"):
            return False
        guesses = (start / end for start in (self.folder, *self.folder.parents))
        return any(guess.is_relative_to(self.folder) and os.path.lexists(guess) for guess in guesses)

    def leads_in(self, path: str) -> bool:
        if UNKNOWN in path:
            start = path.partition(UNKNOWN)[0].rpartition("/")[0]
            return self.leads_in(start) or self._ends_inside(path)
        if re.search(r"[*?]", path) and self._matches_pattern(path):
            return True
        return self._follow(path) == str(self.folder)

    def _text_of(self, path: str) -> str:
        text = _small_text(path)
        if path.endswith(READ_TOO):
            return text
        return "\n".join(line for line in text.splitlines() if self.folder.name in line)

    def named_in(self, text: str, reading: ShellReading, files_read: set[str]) -> Iterator[str]:
        """The paths that lead in: in the text, in the small scripts and configs that it names, or by linked weights."""
        for path in reading.paths(text):
            if self.leads_in(path):
                yield path.replace(UNKNOWN, "…")
            elif UNKNOWN in path or not (place := self._follow(path)):
                continue
            elif not place.endswith(READ_TOO + SEARCHED_TOO):
                yield from filter(self.leads_in, self._linked_weights(place))
            elif place not in files_read and len(files_read) < MOST_FILES_READ:
                files_read.add(place)
                yield from (f"{found} in {path}" for found in self.named_in(self._text_of(place), reading, files_read))

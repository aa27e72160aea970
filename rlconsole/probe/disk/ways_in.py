"""Whether a path, or a job's text, leads into a folder."""

import contextlib
import itertools
import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Collection, Iterator, List, Optional, Set, Tuple

from rlconsole.probe.disk.shell_paths import UNKNOWN, ShellReading

MOST_LINKS = 40
MOST_FILES_READ = 20
MAX_FILE_BYTES = 256 << 10
MOST_ENTRIES = 200
READ_TOO = (".sh", ".bash", ".sbatch", ".slurm", ".env", ".json", ".yaml", ".yml", ".toml")
SEARCHED_TOO = (".py", ".txt", ".list", ".csv", ".tsv")
"""Programs, and lists such as an array's models. Only their lines with the folder's name are read."""


def _link_target(path: str) -> Optional[str]:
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


def _linked_weights(path: str) -> List[str]:
    with contextlib.suppress(OSError, ValueError), os.scandir(path) as entries:
        first = itertools.islice(entries, MOST_ENTRIES)
        return [entry.path for entry in first if entry.name.endswith(".safetensors") and entry.is_symlink()]
    return []


def _text_of(path: str, names: Collection[str]) -> str:
    text = _small_text(path)
    if path.endswith(READ_TOO):
        return text
    return "\n".join(line for line in text.splitlines() if any(name in line for name in names))


def paths_named(
    text: str, reading: ShellReading, files_read: Set[str], names: Collection[str]
) -> Iterator[Tuple[str, str]]:
    """The paths in a text, in the small scripts and configs that it names, and of linked weights.

    Each comes with the files that name it, in words. `names` are those of the folders that are sought.
    """
    for path in reading.paths(text):
        yield path, ""
        if UNKNOWN in path or all(_link_target(form) is None for form in (path, os.path.normpath(path))):
            continue
        place = os.path.realpath(path)
        if not place.endswith(READ_TOO + SEARCHED_TOO):
            yield from ((link, "") for link in _linked_weights(place))
        elif place not in files_read and len(files_read) < MOST_FILES_READ:
            files_read.add(place)
            for found, where in paths_named(_text_of(place, names), reading, files_read, names):
                yield found, f"{where} in {path}"


def _is_within(path: Path, folder: Path) -> bool:
    return path.parts[: len(folder.parts)] == folder.parts


class WaysIn:
    """One look at the ways into a folder. It remembers links, so a later look needs a new one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._link_target = lru_cache(50_000)(_link_target)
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
            elif target is None and ".." not in ahead and not _is_within(self.folder, Path(place)):
                return ""
        return place

    def _matches_pattern(self, path: str) -> bool:
        parts = path.split("/")
        plain = list(itertools.takewhile(lambda part: not re.search(r"[*?]", part), parts))
        start = self._follow("/".join(plain))
        if not start or not _is_within(self.folder, Path(start)):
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
        return any(_is_within(guess, self.folder) and os.path.lexists(guess) for guess in guesses)

    def leads_in(self, path: str) -> bool:
        if UNKNOWN in path:
            start = path.partition(UNKNOWN)[0].rpartition("/")[0]
            return self.leads_in(start) or self._ends_inside(path)
        if re.search(r"[*?]", path) and self._matches_pattern(path):
            return True
        return self._follow(path) == str(self.folder)

    def named_in(self, text: str, reading: ShellReading, files_read: Set[str]) -> Iterator[str]:
        """The paths that lead in, each with the files that name it."""
        for path, where in paths_named(text, reading, files_read, [self.folder.name]):
            if self.leads_in(path):
                yield path.replace(UNKNOWN, "…") + where

"""Which checkpoints the texts of live jobs lead into, read where the files and their links are."""

import contextlib
import functools
import os
import re
from pathlib import Path
from typing import Callable, Dict, List, Set

from rlconsole.probe.disk.shell_paths import UNKNOWN, ShellReading
from rlconsole.probe.disk.ways_in import WaysIn, paths_named
from rlconsole.probe.files import native
from rlconsole.probe.wire import Message


def _existing_start(path: str, exists: Callable[[str], bool]) -> str:
    """Any word of a script may be a relative path. Cut back to what exists, nearly all of those become one."""
    if UNKNOWN in path or re.search(r"[*?]", path):
        return path
    while len(path) > 1 and not exists(path):
        path = os.path.dirname(path)
    return path


def _exists(path: str) -> bool:
    with contextlib.suppress(ValueError):
        return os.path.lexists(path)
    return False


def _paths_of(job: Message, names: Set[str], most_pieces: int) -> Set[str]:
    workdir = native(job["workdir"])
    variables = {name: [native(value) for value in values] for name, values in job["variables"].items()}
    reading = ShellReading(workdir, variables, most_pieces)
    files_read = {os.path.realpath(native(path)) for path in job["read"]}
    texts = [native(text) for text in job["texts"]]
    found = {path for text in texts for path, _ in paths_named(text, reading, files_read, names)}
    found |= {path.partition("[")[0] + "*" for path in found if re.search(r"[/_-]\[\d", path)}  # as in step_[12]0
    return found | {native(path) for path in [job["workdir"], *job["logs"]] if path}


def _leads_to(ways: WaysIn, path: str) -> bool:
    """A part that is not known may be any name, as in `checkpoints/step_$N`."""
    return ways.leads_in(path) or (UNKNOWN in path[1:] and ways.leads_in(path.replace(UNKNOWN, "*")))


def needs(seconds: float, jobs: List[Message], folders: Dict[str, List[str]]) -> List[List[str]]:
    """For each job, those of the `folders`, and of the paths in each, that it leads into. All are real paths."""
    ways_into = functools.lru_cache(maxsize=200)(lambda path: WaysIn(Path(native(path))))
    exists = functools.lru_cache(maxsize=50000)(_exists)
    names = {os.path.basename(native(folder)) for folder in folders}
    most_pieces = max(ways_into(folder).most_pieces for folder in folders)
    named = [{_existing_start(path, exists) for path in _paths_of(job, names, most_pieces)} for job in jobs]
    reached: Dict[str, Set[str]] = {path: set() for paths in named for path in paths}
    for folder, inside in folders.items():
        leading = [path for path in reached if _leads_to(ways_into(folder), path)]
        for path in leading:
            reached[path].add(folder)
        for place in inside if leading else ():
            for path in leading:
                if _leads_to(ways_into(place), path):
                    reached[path].add(place)
    return [sorted({place for path in paths for place in reached[path]}) for paths in named]

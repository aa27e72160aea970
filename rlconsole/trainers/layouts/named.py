"""Checkpoints that a trainer describes by their names and folders, with no layout of its own."""

import contextlib
import csv
import io
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.config.formats import patterns
from rlconsole.config.formats.schema import Invalid, check_pattern
from rlconsole.trainers.layouts.base import Save, Saves, saves_by_step

MAX_DEPTH = 10
MAX_INDEX_BYTES = 32 << 20
HAS_A_DIGIT = r"\D*\d.*"
_STEP = re.compile(r"[0-9]{1,15}")


@dataclass(frozen=True)
class Index:
    """A CSV file beside the checkpoints that gives their steps, where their names only count them."""

    file: str
    name: str
    step: str


@dataclass(frozen=True)
class Checkpoints:
    """The names of a trainer's checkpoints, and where they lie."""

    names: tuple[str, ...]
    """Regular expressions whose first group is the step. Of two with the same step, the earlier name wins."""
    folders: tuple[str, ...] = (".", "checkpoints")
    """From each of the run's folders. The first that holds any is used."""
    offset: int = 0
    """What to add to the number in a name to get the printed step."""
    index: Index | None = None
    deepspeed: tuple[str, ...] = ()
    """The folders beside them in which DeepSpeed saves its shards, which a prune thins out too."""

    def __post_init__(self) -> None:
        for pattern in self.names:
            check_pattern("names", pattern, groups=1)
        if any(folder.count("/") >= MAX_DEPTH or folder.count("*") > 1 for folder in self.folders):
            raise Invalid("folders", "reaches too far", f"Use at most {MAX_DEPTH} levels, and one *.")
        if not all(re.fullmatch(r"\w[\w.-]*", name) for name in self.deepspeed):
            raise Invalid("deepspeed", "not a folder's name", "Name folders that lie beside the checkpoints.")

    def find(self, connection: Connection, roots: Sequence[str]) -> Saves | None:
        """`roots` are the run's folders, oldest first."""
        for relative in self.folders:
            places = [place for root in roots for place in _places(connection, root, relative)]
            # The probe cannot stop a pattern that runs away, so the names are matched here.
            by_step = self.by_step(connection, list(folders.matching(connection, places, HAS_A_DIGIT)))
            if by_step:
                return self.saves(by_step)
        return None

    def saves(self, by_step: dict[int, Save]) -> Saves:
        folder = posixpath.dirname(by_step[max(by_step)].path)
        counted_in = posixpath.join(folder, self.index.file) if self.index else ""
        return Saves(folder, by_step, between_logs=True, counted_in=counted_in)

    def by_step(self, connection: Connection, paths: list[str]) -> dict[int, Save]:
        steps = {}
        for pattern in reversed(self.names):
            for path in paths:
                match = patterns.fullmatch(pattern, posixpath.basename(path))
                if match and _STEP.fullmatch(match[1] or ""):
                    steps[path] = int(match[1]) + self.offset
        if self.index:
            steps = _by_index(connection, self.index, steps)
        return saves_by_step(steps.items())


def _places(connection: Connection, root: str, relative: str) -> list[str]:
    """`*` is any folder, and each `=` is the name that the matching `..` left."""
    parts = relative.split("/")
    left = iter(root.rstrip("/").split("/")[-max(1, parts.count("=")) :])
    places = [root]
    for part in parts:
        if part == "*":
            places = folders.subfolders(connection, places, r"[^.].*")
        else:
            name = next(left, "") if part == "=" else part
            places = [posixpath.normpath(posixpath.join(place, name)) for place in places]
    return places


def _by_index(connection: Connection, index: Index, by_name: dict[str, int]) -> dict[str, int]:
    """Where the index has the column, a checkpoint that it does not list has no known step."""
    files = {path: posixpath.join(posixpath.dirname(path), index.file) for path in by_name}
    listed: dict[str, dict[str, int]] = {}
    for file, text in folders.texts(connection, files.values(), MAX_INDEX_BYTES).items():
        if index.name in text.partition("\n")[0]:
            listed[file] = _listed_steps(text, index)
    steps = {
        path: listed[file].get(posixpath.basename(path)) if file in listed else by_name[path]
        for path, file in files.items()
    }
    return {path: step for path, step in steps.items() if step is not None}


def _listed_steps(text: str, index: Index) -> dict[str, int]:
    steps: dict[str, int] = {}
    whole_lines = text[: text.rfind("\n") + 1]
    with contextlib.suppress(csv.Error):  # the rows before the damage still count
        for row in csv.DictReader(io.StringIO(whole_lines, newline=""), restval=""):
            if _STEP.fullmatch(row.get(index.step, "")):
                steps.setdefault(row.get(index.name, ""), int(row[index.step]))
    return steps

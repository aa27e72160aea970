"""What each file of a run's folder is: published, disposable, one of the usual leftovers, or anything else."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rlconsole.cleanup.traces.harbor_files import RESULT
from rlconsole.cluster.local_files import real

BOOKKEEPING = frozenset(
    {
        "config.json",
        "trial.log",
        "exception.txt",
        "verifier/reward.txt",
        "agent/recording.cast",
        "agent/terminus_2.pane",
    }
)
"""Disposable in a trial whose row has its conversation and its result. docs/cleanup.md states this rule."""


@dataclass(frozen=True)
class Placed:
    """Where a file stands. With neither a flag nor a name, it is listed by its path."""

    is_published: bool = False
    is_disposable: bool = False
    usual: str = ""
    """What the files of its kind are listed as."""
    trial_at: int | None = None
    """The place in its path of its trial's name, if that trial has a row."""


def _in_the_row(files: Iterable[str]) -> frozenset[str]:
    """A row has only the last episode, so of a trajectory that was continued it lacks the earlier parts."""
    names = set(files)
    continuations = sorted((name for name in names if ".cont-" in name), key=lambda name: (len(name), name))
    if continuations:
        names = {name for name in names if not name.startswith("agent/")} | {continuations[-1]}
    return frozenset(map(sys.intern, names))


class FileRules:
    """Places the files of one job folder, given as paths within it."""

    def __init__(self, folder: Path, usual: Mapping[str, str], published: Iterable[Path]) -> None:
        self._folder = folder
        self._published = {self._within(path) for path in published}
        self._trials: dict[str, frozenset[str]] = {}
        self._usual = {name: re.compile(pattern) for name, pattern in usual.items()}

    def _within(self, path: Path) -> str:
        """A path outside the folder stays absolute, and so matches none of its files."""
        return str(real(path)).removeprefix(f"{self._folder}/")

    def add_trials(self, folder: Path, exported: Iterable[tuple[str, list[str]]]) -> None:
        """`exported` has each trial with a row, and the files that went into that row."""
        start = self._within(folder)
        shared = dict[frozenset[str], frozenset[str]]()
        for trial, files in exported:
            names = _in_the_row(files)
            self._trials[f"{start}/{trial}"] = shared.setdefault(names, names)

    def place(self, path: str) -> Placed:
        if path in self._published:
            return Placed(is_published=True)
        trial = path
        while trial := trial.rpartition("/")[0]:
            if in_row := self._trials.get(trial):
                name = path[len(trial) + 1 :]
                return Placed(name in in_row, name in BOOKKEEPING and RESULT in in_row, trial_at=trial.count("/"))
        return Placed(usual=next((name for name, pattern in self._usual.items() if pattern.fullmatch(path)), ""))

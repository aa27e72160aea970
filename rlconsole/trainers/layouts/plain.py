"""The default layout: checkpoints with the usual names, which are only known to exist."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.trainers.layouts.base import Layout, Save, Saves

SAVE = r"(?:model_|(?:global_)?step_|.*_update_)(\d{1,15})(?:\.pt|\.pkl)?"


@dataclass(frozen=True)
class PlainLayout(Layout):
    """The folders of a run that no trainer's own layout recognises."""

    roots: Sequence[str] = ()
    """Those that exist, oldest first."""
    missing: str = ""
    """One that a log names, and that is not there."""

    def checkpoints(self, notes: Mapping[str, str]) -> Saves:
        if not self.roots:
            return Saves(self.missing or "any folder that the log names", is_known=False)
        found = folders.matching(self.connection, [*self.roots, *(f"{root}/checkpoints" for root in self.roots)], SAVE)
        if not found:  # they may be below an experiment's name
            children = folders.subfolders(self.connection, self.roots, r"[^.]+")
            found = folders.matching(self.connection, [f"{child}/checkpoints" for child in children], SAVE)
        matches = ((re.fullmatch(SAVE, posixpath.basename(path)), path) for path in found)
        return Saves(self.roots[-1], {int(match[1]): Save(path) for match, path in matches if match})


def newest_file(connection: Connection, folder: str) -> str | None:
    """The checkpoint that was written last. A trainer may overwrite one file, whose name then has no step."""
    times = folders.matching(connection, [folder], r".*\.(pt|pkl)")
    return max(times, key=times.__getitem__, default=None)

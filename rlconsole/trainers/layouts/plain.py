"""The default layout: checkpoints with the usual names, which are only known to exist."""

import posixpath
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rlconsole.cluster import folders
from rlconsole.trainers.layouts.base import Layout, Save, Saves, saves_by_step
from rlconsole.trainers.layouts.named import Checkpoints

SAVE = r"(?:model_|(?:global_)?step_|.*_update_)(\d{1,15})(?:\.pt|\.pkl)?"
ANY_FILE = r".*\.(?:pt|pkl)"
DEEPSPEED_TAG = r"global_step\d{1,15}"


@dataclass(frozen=True)
class PlainLayout(Layout):
    """The folders of a run that no trainer's own layout recognises."""

    roots: Sequence[str] = ()
    """Oldest first. Some may not exist."""
    beside: Sequence[str] = ()
    """The folders of the run's logs. See `places_of`."""
    takes_any_name: bool = False
    """Whether the roots are meant for checkpoints, so that a file there is one even with no step in its name."""
    named: Checkpoints | None = None
    """The trainer's own names, which are tried first."""

    def checkpoints(self, notes: Mapping[str, str]) -> Saves:
        choices = [places_of(root, self.beside) for root in self.roots]
        places = [place for choice in choices for place in choice]
        pattern = f"{SAVE}|{ANY_FILE}" if self.takes_any_name else SAVE
        listings = folders.listings(self.connection, _with_checkpoints(places), pattern)
        roots = first_existing(choices, listings)
        if not roots:
            return Saves(self.roots[-1] if self.roots else "any folder that the log names", is_known=False)
        if self.named and (saves := self.named.find(self.connection, roots)):
            return saves
        times = folders.whole(self.connection, listings, _with_checkpoints(roots))
        by_step = _by_step(times)
        if not by_step:  # they may be below an experiment's name
            children = folders.subfolders(self.connection, roots, r"[^.]+")
            by_step = _by_step(folders.matching(self.connection, [f"{child}/checkpoints" for child in children], SAVE))
        newest = max(times, key=times.__getitem__, default="")
        return Saves(roots[-1], by_step, unnumbered="" if _by_step([newest]) else newest)

    @property
    def _deepspeed(self) -> tuple[str, ...]:
        return self.named.deepspeed if self.named else ()

    def on_disk(self, saves: Saves) -> list[dict[int, Save]]:
        """DeepSpeed's shards count only beside ranked checkpoints, without which the best of them is not known."""
        series = super().on_disk(saves)
        for name in self._deepspeed if saves.by_step else ():
            paths = folders.matching(self.connection, [f"{saves.folder}/{name}"], DEEPSPEED_TAG, strict=True)
            series.append(saves_by_step((path, int(path.rpartition("step")[2])) for path in paths))
        return series

    def resume_files(self, folder: str) -> list[str]:
        return [f"{folder}/latest"] if posixpath.basename(folder) in self._deepspeed else super().resume_files(folder)

    def checkpoint_folders(self) -> list[str]:
        below = [name for name in self.named.folders if name.isalpha()] if self.named else []
        places = [f"{root}/{name}" for root in self.roots for name in dict.fromkeys(["checkpoints", *below])]
        return [*places, *(f"{place}/{name}" for place in (*self.roots, *places) for name in self._deepspeed)]


def _with_checkpoints(roots: Sequence[str]) -> list[str]:
    return [*roots, *(f"{root}/checkpoints" for root in roots)]


def _by_step(paths: Iterable[str]) -> dict[int, Save]:
    matches = ((path, re.fullmatch(SAVE, posixpath.basename(path))) for path in paths)
    return saves_by_step((path, int(match[1])) for path, match in matches if match)


def places_of(folder: str, beside: Sequence[str]) -> list[str]:
    """A trainer in a container prints the path that it sees, and the real folder may lie beside Slurm's log."""
    return [folder, *(posixpath.join(place, *folder.split("/")[-3:]) for place in beside)]


def first_existing(choices: Iterable[Sequence[str]], existing: Container[str]) -> list[str]:
    found = (next((place for place in choice if place in existing), "") for choice in choices)
    return list(dict.fromkeys(filter(None, found)))

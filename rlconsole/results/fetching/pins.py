"""Turns `best`, `latest` or a step into one checkpoint, which then stays the same however the run goes on."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rlconsole.checkpoints import best_checkpoint, pruned
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import references
from rlconsole.results.references import RunReference
from rlconsole.text import listed, number
from rlconsole.trainers.layouts.base import Saves
from rlconsole.trainers.layouts.plain import SAVE

WHICH = r"best|latest|[0-9]{1,15}"


@dataclass(frozen=True)
class Pin:
    """One checkpoint of a run, fixed by its step."""

    reference: RunReference
    step: int
    path: str
    """Where the run is."""


def _saves(reference: RunReference) -> Saves:
    if reference.target.error:
        raise reference.target.error
    fix = "Name the folder that holds them, as CLUSTER:/PATH."
    if reference.saves is None:
        raise Refused(reference.name, "its log names no folder that exists, so no checkpoint is known", fix)
    if offers := reference.saves.offers:
        cause = f"its log names no folder, and the checkpoints in {listed(offers, 3)} may be another run's"
        raise Refused(reference.name, cause, fix)
    if not reference.saves.by_step:
        if reference.target.run and not reference.target.run.has_ended:
            fix = "Wait for its first save."
        raise Refused(reference.name, f"no checkpoint was found in {reference.saves.folder}", fix)
    return reference.saves


def _choice(reference: RunReference) -> best_checkpoint.Choice:
    target = reference.target
    saves = pruned.marked_by_cluster(reference.connection, _saves(reference))
    return best_checkpoint.choose(target.store, target.sources, saves, "first", target.catalog)


def labels(reference: RunReference) -> dict[str, str]:
    """For a list to choose from, newest first."""
    choice = _choice(reference)
    return {
        str(
            candidate.step
        ): f"step {candidate.step:<8} EMA {number(candidate.ema):<8}{'  ★ best' if candidate is choice.best else ''}"
        for candidate in reversed(choice.candidates)
        if candidate.path
    }


def _step(reference: RunReference, which: str) -> int:
    saved = _saves(reference).by_step
    if which == "latest":
        return max([step for step, save in saved.items() if not save.problem] or saved)
    if which == "best":
        if (choice := _choice(reference)).best is None:
            cause = "every one was passed over" if choice.has_rewards else "no reward is known"
            raise Refused(reference.name, f"no checkpoint is best: {cause}", "Choose the latest, or a step.")
        return choice.best.step
    if int(which) not in saved:
        nearest = min(saved, key=lambda step: abs(step - int(which)))
        raise UserError(reference.name, f"it has no checkpoint at step {which}", f"The nearest is {nearest}.")
    return int(which)


def pin(reference: RunReference, wanted: Sequence[str]) -> list[Pin]:
    found = []
    for step in dict.fromkeys(_step(reference, which) for which in wanted):
        save = _saves(reference).by_step[step]
        if save.problem:
            raise Refused(save.path, save.problem, "Choose another checkpoint.")
        found.append(Pin(reference, step, save.path))
    return found


def named(fleet: Fleet, word: str, default: Sequence[str]) -> list[Pin]:
    """From TARGET, TARGET@STEP, TARGET@best,latest, or the path of a checkpoint on this machine."""
    path = os.path.abspath(os.path.expanduser(word))
    if (saved := re.fullmatch(SAVE, posixpath.basename(path))) and os.path.exists(path):
        reference = references.of_folder(fleet, "", os.path.dirname(path).removesuffix("/checkpoints"))
        return [Pin(reference, int(saved[1]), path)]
    if not os.path.exists(path) and (found := re.fullmatch(rf"(.+)@((?:{WHICH})(?:,(?:{WHICH}))*)", word)):
        word = found[1]
        default = found[2].split(",")
    return [pinned for reference in references.find(fleet, word) for pinned in pin(reference, default)]

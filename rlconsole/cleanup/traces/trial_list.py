"""Finds a run's trials, however they are nested, and says which split of the dataset each belongs to."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

TRAIN = "train"
EVAL = "eval"
NESTED = "nested"
SPLITS = (TRAIN, EVAL, NESTED)
"""Fixed names, because a folder's own may hold a secret, and the Hub's viewer takes only so many splits."""
MAX_DEPTH = 16


def split_of(trial: str) -> str:
    """`trial` is a path within the trials' folder."""
    if "/" not in trial:
        return TRAIN
    return EVAL if any(name.lower().startswith("eval") for name in trial.split("/")[:-1]) else NESTED


def split_rank(trial: str) -> int:
    return SPLITS.index(split_of(trial))


def _subfolders(folder: Path | str) -> list[str]:
    with os.scandir(folder) as entries:
        return [entry.name for entry in entries if entry.is_symlink() or entry.is_dir()]


def _trials_at(root: Path, name: str) -> list[str]:
    """The folder itself if it is a trial, else the trials below it. Empty if nothing there looks like one."""
    folder = f"{root}/{name}"
    if os.path.islink(folder) or name.count("/") >= MAX_DEPTH:
        return []
    if os.path.lexists(f"{folder}/agent/trajectory.json") or os.path.lexists(f"{folder}/trial.log"):
        return [name]
    try:
        children = _subfolders(folder)
    except OSError:
        return [name]  # it may hold anything, and the export stops at a trial that cannot be read
    has_agent = "agent" in children
    # A task's artifacts can be any tree, also one with a folder called agent.
    searched = [f"{name}/{child}" for child in children if not (has_agent and child == "artifacts")]
    below = {child: _trials_at(root, child) for child in searched}
    if any(below.values()):
        return [trial for child, trials in below.items() for trial in trials or [child]]
    return [name] if has_agent else []


def list_trials(folder: Path) -> list[str]:
    """Paths within the folder, by split and then by name. A sub-folder with no trial in it counts as a damaged one."""
    found = [trial for name in _subfolders(folder) for trial in _trials_at(folder, name) or [name]]
    return sorted(found, key=lambda trial: (split_rank(trial), trial))


def count_splits(trials: Iterable[str]) -> dict[str, int]:
    return dict(Counter(map(split_of, trials)))


def describe_splits(counts: Mapping[str, int]) -> str:
    """Such as ` (train 7, eval 200)`. Empty if there is only the usual split."""
    if counts.keys() <= {TRAIN}:
        return ""
    return f" ({', '.join(f'{split} {count}' for split, count in counts.items())})"

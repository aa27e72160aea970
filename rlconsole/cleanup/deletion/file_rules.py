"""What each file of a SkyRL job folder is: published, disposable, one of the usual leftovers, or anything else."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rlconsole.cleanup.contents import MARKER, real
from rlconsole.cleanup.traces.harbor_files import RESULT
from rlconsole.fleet.skyrl_folder import CONFIG, EXPORT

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
_MODEL = (
    r"(model(-\d+-of-\d+)?\.safetensors(\.index\.json)?|(generation_|tokenizer_)?config\.json|tokenizer\.(json|model)"
    r"|(special_tokens_map|added_tokens|vocab)\.json|merges\.txt|chat_template\.jinja)"
)
_SHARD = rf"((model|optim|extra_state)_world_size_\w+\.pt|\w+\.distcp|fsdp_config\.json|huggingface/{_MODEL})"
_CHECKPOINT = rf"{EXPORT}/((trainer_state|data)\.pt|hf_export_request\.json|(policy|critic)/{_SHARD})"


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

    def __init__(self, folder: Path, inner: Path, job: str, published: Iterable[Path]) -> None:
        self._folder = folder
        self._published = {self._within(path) for path in published}
        self._trials: dict[str, frozenset[str]] = {}
        own = "" if inner == folder else f"{inner.relative_to(folder)}/"
        usual = {
            f"{own}checkpoints/, to resume from": rf"{re.escape(own)}checkpoints/({_CHECKPOINT}|{MARKER})",
            f"{own}exports/, the other steps' models": rf"{re.escape(own)}exports/{EXPORT}/policy/{_MODEL}",
            "configs/, the launcher's": re.escape(f"configs/{job}{CONFIG}"),
            "sbatch/, the launcher's": re.escape(f"sbatch/{job}_rl.sbatch"),
            "ray_logs/, Ray's logs": r"ray_logs/.*\.(log|out|err)",
            "wandb/, W&B's own files": r"wandb/((offline-)?run-[^/]+/.*|debug[\w.-]*\.log)",
        }
        self._usual = {name: re.compile(pattern) for name, pattern in usual.items()}

    def _within(self, path: Path) -> str:
        """A path outside the folder stays absolute, and so matches none of its files."""
        return str(real(path)).removeprefix(f"{self._folder}/")

    def add_trials(self, folder: Path, exported: Iterable[tuple[str, list[str]]]) -> None:
        """`exported` has each trial with a row, and the files that went into that row."""
        start, shared = self._within(folder), dict[frozenset[str], frozenset[str]]()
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

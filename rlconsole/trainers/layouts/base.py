"""What a layout is: where one trainer's runs keep their logs and checkpoints. No checkpoint is ever loaded."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job

LOG_FILES = r".*\.(out|err|log)|trainer_log\.jsonl"

_PLAIN_NAME = re.compile(r"(?i)_?(checkpoints?|ckpts?|models?|actor|outputs?|logs?|results|saves?)")


def run_name_of(folder: str) -> str:
    """Its last part that is more than a word such as `checkpoints`."""
    parts = folder.rstrip("/").split("/")
    return next((part for part in reversed(parts) if part and not _PLAIN_NAME.fullmatch(part)), parts[-1])


@dataclass(frozen=True)
class Save:
    """One checkpoint: a file or a folder."""

    path: str
    problem: str = ""
    """Why it is not whole. Empty if it is."""
    written: float | None = None
    """Only for a file that is overwritten, whose step is therefore a guess."""
    doubles: tuple[str, ...] = ()
    """Other paths that are named for the same step."""


def saves_by_step(steps: Iterable[tuple[str, int]]) -> dict[int, Save]:
    """From paths with their steps. Of several at one step, the last is the checkpoint."""
    paths: dict[int, list[str]] = {}
    for path, step in steps:
        paths.setdefault(step, []).append(path)
    return {step: Save(last, doubles=tuple(others)) for step, (*others, last) in paths.items()}


@dataclass(frozen=True)
class Saves:
    """A run's checkpoints, and the folder in which they were sought."""

    folder: str
    by_step: Mapping[int, Save] = field(default_factory=dict)
    interval: int | None = None
    latest: int | None = None
    """The last step that the trainer recorded as saved."""
    max_steps: int | None = None
    is_known: bool = True
    """False if there was no folder to look in, which is not the same as no checkpoints."""
    unnumbered: str = ""
    """A file that was written after all the others, and has no step in its name because it is overwritten."""
    between_logs: bool = False
    """Whether the trainer may save at a step that it does not log. The last reward before that step then counts."""
    counted_in: str = ""
    """The metric file whose steps these are, where the run's files count in several ways."""
    offers: tuple[str, ...] = ()
    """Folders whose checkpoints may be the run's, or may as well be another's."""
    first_pruned: int | None = None
    """The step of its first save, as it was before a prune."""

    @property
    def first_step(self) -> int:
        return min(self.by_step if self.first_pruned is None else [self.first_pruned, *self.by_step])


def _of_step(path: str, step: int) -> str:
    """Such as global_step_20, for global_step_20/actor/huggingface."""
    found = re.fullmatch(rf"(.*/(?:global_step_?|step_|checkpoint-|iter_)0*{step})(?:/[a-z_]+){{1,3}}", path)
    return found[1] if found else path


@dataclass(frozen=True)
class JobFacts:
    """What one job of a run, and its logs, say about where its files are."""

    job: Job | None = None
    """None for a log that was given by its path."""
    logs: Sequence[str] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    """What the trainer's `notes` captured."""
    folders: Sequence[str] = ()
    """The run, log and checkpoint folders that its logs name."""
    last_step: int | None = None
    is_deciding: bool = False
    """Whether it is the run's newest job that had work to do."""
    lines_like: Callable[[Sequence[str]], list[str]] = lambda patterns: []
    """Asks the cluster for the driver's lines that match any of these patterns."""

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.job.workdir if self.job else "", path))


@dataclass(frozen=True)
class Layout:
    """One run's files, as its trainer lays them out. They may be on a cluster, so it looks through `connection`.

    This class itself recognises nothing, and the runs of a trainer that keeps it get a `PlainLayout`.
    """

    connection: Connection
    folder: str = ""
    """The run's own folder, if it has one."""
    name: str = ""
    """The run's name, which is also that of its jobs."""
    logs: Sequence[str] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The launch's settings, if the folder stores them."""

    path_mark: ClassVar[str] = ""
    """Text in a path that shows a folder to be this trainer's, where no log does."""
    banner_setting: ClassVar[str] = ""
    """A log's line that gives a setting, with a group for its name and one for its value."""
    config_files: ClassVar[Mapping[str, str]] = {}
    """The files in a run's folder that hold its config, each with the key that it goes under, if any."""
    weight_files: ClassVar[str] = (
        r"\.(safetensors|pt|pth|bin|ckpt|distcp|zip|pkl|pickle|msgpack|npz|h5|keras|onnx|gguf|nemo|ocdbt|\w+_model)$"
        r"|\.data-\d+-of-\d+$|(^|/)(_METADATA|\.zarray)$"
    )
    """Found in the name of a file that holds tensors. A prune removes no checkpoint that lacks one."""
    optimizer_files: ClassVar[str] = (
        r"(^|/)(optimizer(_\d+)?/|(optimizer[\w-]*|optim_world_size_\w+|\w*optim_states|distrib_optim)\.\w+$)"
    )
    """Found in the path, below a checkpoint, of the optimizer's state. What it ends on can be removed by itself."""
    model_files: ClassVar[str] = r"\.(safetensors|distcp)$|(^|/)(\w*_)?(model|policy|weights)(?!_states)[^/]*$"
    """Found in the path of the model's own weights, which must stay behind if the optimizer's state goes."""
    resume_markers: ClassVar[tuple[str, ...]] = ("latest_checkpointed_iteration.txt", "latest_ckpt_global_step.txt")
    """Files beside the checkpoints that hold the step from which the trainer would resume."""

    @classmethod
    def recognise(cls, connection: Connection, folder: str) -> Self | None:
        """None unless the folder is a run of this trainer. It is asked about other trainers' folders too."""
        return None

    @classmethod
    def of_jobs(cls, connection: Connection, jobs: Sequence[JobFacts]) -> Self | None:
        """From a run's jobs, oldest first. By default, the newest folder that a log names or lies in."""
        for job in reversed(jobs):
            for folder in dict.fromkeys([*job.folders, *map(posixpath.dirname, job.logs)]):
                if layout := cls.recognise(connection, folder):
                    return layout
        return None

    def checkpoints(self, notes: Mapping[str, str]) -> Saves:
        """Each with its problem, unless it is whole. `notes` are those of all the run's logs."""
        raise NotImplementedError

    def on_disk(self, saves: Saves) -> list[dict[int, Save]]:
        """The series of checkpoints that a prune may thin out, each by step. The first has the steps of `saves`.

        A path here is all that goes with a checkpoint: by default the nearest folder that is named for its step.
        """
        return [{step: replace(save, path=_of_step(save.path, step)) for step, save in saves.by_step.items()}]

    def resume_files(self, folder: str) -> list[str]:
        """The files that may say from which of this folder's checkpoints the trainer would resume."""
        return [posixpath.join(folder, name) for name in self.resume_markers]

    def checkpoint_folders(self) -> list[str]:
        """Where its checkpoints would lie, even if none is left."""
        return []

    @property
    def loose_files(self) -> Sequence[str]:
        """The run's checkpoints that lie in no folder of its own."""
        return ()

    def place_of(self, checkpoint: str) -> str:
        """Where a copy of a checkpoint goes, below the copy of the run."""
        if self.folder and checkpoint.startswith(f"{self.folder}/"):
            return checkpoint.removeprefix(f"{self.folder}/")
        kept = re.search(r"(?:(?:exports|checkpoints)/)?[^/]+$", checkpoint)
        return kept[0] if kept else ""

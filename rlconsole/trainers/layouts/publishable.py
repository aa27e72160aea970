"""What a layout adds so that a cleanup may publish its runs and delete them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Self

from rlconsole.cluster.local_files import inside, names
from rlconsole.errors import Refused
from rlconsole.text import listed
from rlconsole.trainers.layouts.base import Layout


@dataclass(frozen=True)
class LaunchFacts:
    """What a run's folder and logs say of its launch. A cleanup asks the user for what is left empty."""

    arguments: Mapping[str, str] = field(default_factory=dict)
    """By dotted name. They are published as the run's config."""
    origin: str = "the stored arguments"
    base_model: str = ""
    logged_base_model: str = ""
    """As the log printed it, which must agree too."""
    datasets: Sequence[str] = ()
    has_trials: bool = False
    """Whether it was set to leave trials, even if none is there now."""
    trial_folders: Sequence[str] = ()
    pushed_repo: str = ""
    """Where the trainer itself was set to push its model."""


@dataclass(frozen=True)
class ModelFacts:
    """What a layout tells a model's card."""

    library: str = ""
    """As the Hub names it."""
    algorithm: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The main ones, by their labels."""
    load: str = ""
    """Python that loads the model, with `{repo}`, `{file}` and `{algorithm}`. A library of the Hub needs none."""


def first_setting(arguments: Mapping[str, str], keys: Iterable[str]) -> str:
    return next((arguments[key] for key in keys if arguments.get(key, "") not in ("", "null")), "")


def main_settings(arguments: Mapping[str, str], keys: Mapping[str, Iterable[str]]) -> dict[str, str]:
    return {label: value for label in keys if (value := first_setting(arguments, keys[label]))}


def visible_files(folder: Path) -> dict[str, Path]:
    """Hidden files stay behind: they are tools' leftovers, such as .env."""
    found: dict[str, Path] = {}
    for name in names(folder):
        path = folder / name
        if name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            found |= {f"{name}/{below}": file for below, file in visible_files(path).items()}
        elif path.is_file():
            found[name] = path
        else:
            raise Refused(str(path), "neither a file nor a link to one", "Mend it, or move it away.")
    return found


def worth_naming(folder: Path, paths: Collection[Path]) -> list[str]:
    """Without links and empty folders, whose deletion loses nothing."""
    kept = (path for path in paths if not path.is_symlink() and (not path.is_dir() or names(path)))
    return [str(path.relative_to(folder)) + ("/" if path.is_dir() else "") for path in kept]


@dataclass(frozen=True)
class PublishableLayout(Layout):
    """A layout that names the files to publish, and says what the run owns.

    A cleanup runs beside the files, so these methods use paths of this machine. They look a few levels deep at most:
    a run's folder can hold millions of files.
    """

    title: ClassVar[str] = ""
    """The trainer's name in a sentence, if that is spelt otherwise than `Trainer.name`."""
    shape: ClassVar[str] = "its checkpoints"
    """Completes "Name the folder that holds"."""
    owned: ClassVar[tuple[str, ...]] = ()
    """The names that the trainer and its launcher put into the run's folder."""
    weight_suffixes: ClassVar[tuple[str, ...]] = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".onnx")
    """Such files are published byte for byte, and tell this run's model from another's."""
    launch_line: ClassVar[str] = ""
    """A log's line whose one group holds the launch's KEY=VALUE arguments, which are searched for secrets."""
    origin: ClassVar[Literal["required", "optional", "none"]] = "required"
    """Whether a run must name its base model and datasets, may do so, or has none."""
    has_trials: ClassVar[bool] = True
    """Whether its traces are Harbor's trials. If not, they are the trainer's dumps of rollouts."""
    takes_only_save: ClassVar[bool] = False
    """Whether a sole checkpoint is published, although the EMA rule passes over the first."""
    finds_logs: ClassVar[bool] = True
    """If not, the run's logs and metric files are searched for in its folder."""

    @property
    def path(self) -> Path:
        return Path(self.folder)

    def final_model(self) -> Path | None:
        """One that was saved at the end, with no step in its name."""
        return None

    def ending_at(self, step: int) -> Self:
        """With its `final_model` as the checkpoint of this step."""
        return self

    def files_to_publish(self, checkpoint: Path) -> dict[str, Path]:
        """By their names in the repo."""
        return {checkpoint.name: checkpoint} if checkpoint.is_file() else visible_files(checkpoint)

    def conversion(self, checkpoint: Path) -> str:
        """The trainer's command that makes a model of this checkpoint. Empty if it needs none."""
        return ""

    def with_optimizer_inside(self, files: Mapping[str, Path]) -> list[str]:
        """Those of the files to publish that PyTorch saved with the optimizer's state in them."""
        return []

    def about_model(self, launch: LaunchFacts, files: Mapping[str, Path]) -> ModelFacts:
        return ModelFacts()

    def doubts(self, files: Mapping[str, Path]) -> Iterator[str]:
        """Warnings about the files to publish."""
        return iter(())

    def check_owns_folder(self, logs: Collection[Path]) -> None:
        """Raises `Refused` unless the folder holds all of this run's checkpoints, and no other run."""
        for save in self.checkpoints({}).by_step.values():
            if not Path(save.path).is_relative_to(self.path):
                cause = f"this run's checkpoints are elsewhere, such as {save.path}"
                raise Refused(self.folder, cause, "Name the folder that holds them.")
        children = [path for path in inside(self.path) if path.is_dir() and not path.is_symlink()]
        found = ((child, self.recognise(self.connection, str(child))) for child in children)
        if others := [child.name for child, layout in found if layout and layout.folder != self.folder]:
            cause = f"a shared folder: besides {self.name} it holds {listed(others, 3)}"
            raise Refused(self.folder, cause, "Move that out first.")

    def shared_with(self, logs: Collection[Path]) -> str:
        """Why the folder is more than this run's, so that the run may be published and the folder never deleted."""
        return ""

    def foreign_folders(self) -> list[Path]:
        """Subfolders that are not the run's. Another run in one of them makes the folder a shared one."""
        return []

    def not_owned(self, published: Collection[Path]) -> list[str]:
        """What the folder holds that is neither published nor the run's own, for the plan to name."""
        paths = [path for path in inside(self.path) if path.name not in self.owned and path not in published]
        return worth_naming(self.path, paths)

    def usual_leftovers(self) -> dict[str, str]:
        """Labels for unpublished files that every run leaves, each with a pattern for their paths in the folder.

        The deletion's question sums these up under their labels, and lists all other files by path.
        """
        return {}

    def checkpoint_paths(self) -> list[Path]:
        """Whole or not. A write to any of them stops a cleanup."""
        return [Path(save.path) for save in self.checkpoints({}).by_step.values()]

    def trainer_logs(self, logs: Collection[Path]) -> list[Path]:
        """The trainer's own records, which give the curve if there are no `logs`."""
        return []

    def other_logs(self, known: Collection[Path]) -> list[Path]:
        """Logs that are published, and are not read for the curve."""
        return []

    def launch(self, logs: Sequence[Path]) -> LaunchFacts:
        return LaunchFacts({name: str(value) for name, value in self.arguments.items()})

    def launch_files(self, logs: Sequence[Path]) -> list[Path]:
        """Configs and scripts, whose secrets are then hidden in all that is published."""
        return []

    def trial_folders(self) -> list[Path]:
        """Where the run would leave Harbor trials, which become its trace dataset."""
        return []

    def trial_image(self) -> Path | None:
        """A disk image that holds the trials, and must be mounted to read them."""
        return None

    @classmethod
    def is_another_runs(cls, log: Path, name: str, folder: Path) -> bool:
        """Whether a job with the name of the run in `folder` belongs to a separate run, going by its log's place."""
        return False

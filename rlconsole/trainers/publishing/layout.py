"""The layout that a trainer's `publish` rules describe. It is read beside the files, on this machine."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import ClassVar, Self

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.local_files import inside, names
from rlconsole.config.formats import patterns
from rlconsole.errors import Refused
from rlconsole.text import listed
from rlconsole.trainers.layouts import hf_export, hydra
from rlconsole.trainers.layouts.base import Save, Saves, run_name_of
from rlconsole.trainers.layouts.publishable import (
    LaunchFacts,
    ModelFacts,
    PublishableLayout,
    first_setting,
    main_settings,
    worth_naming,
)
from rlconsole.trainers.publishing import settings, torch_files
from rlconsole.trainers.publishing.rules import CONVERTED, DRAFT, PublishRules

TRANSFORMERS = "transformers"
ADAPTER = "adapter_config.json"
OTHER_RUNS_DEPTH = 3
PROJECT_FILES = (".git", ".hg", "pyproject.toml", "setup.py")
_JOB_LOG = re.compile(r"(.+)[_-]\d+\.(?:out|err)")
_MODELS_CODE = r"(modeling|configuration|tokenization|processing)_\w+\.py"
_OF_A_MODEL = re.compile(rf"{hf_export.COMPANIONS}|{_MODELS_CODE}|\w*processor_config\.json|pytorch_model.*\.json")
_PROGRAM = re.compile(rf"(?!{_MODELS_CODE}).*\.(py|ipynb)")
"""A model's own code is saved with it, and makes no working folder."""
_TEMPLATE_CARD = "[More Information Needed]"
_BIN_INDEX = "pytorch_model.bin.index.json"


def _found(folder: Path, globs: Iterable[str]) -> list[Path]:
    return [path for glob in globs for path in ([folder] if glob == "." else sorted(folder.glob(glob)))]


def _is_named(path: Path, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(path.name, glob) for glob in globs)


def _file_problem(files: Sequence[Path]) -> str:
    """Of weights that are not safetensors."""
    if cut := next(filter(torch_files.is_cut, files), None):
        return f"{cut.name} is cut"
    index = files[0].with_name(_BIN_INDEX)
    shards = {name for key, name in settings.of_file(index).items() if key.startswith("weight_map.")}
    return next((f"shard {name} is missing" for name in sorted(shards) if not index.with_name(name).exists()), "")


@dataclass(frozen=True)
class Checkpoint:
    """One save, and the model in it if it has one."""

    path: Path
    step: int
    series: str | None
    """Its name up to the step. None for a final model."""
    model: Path | None
    conversion: str = ""
    """The command that would make its model."""


@dataclass(frozen=True)
class DeclaredLayout(PublishableLayout):
    """A folder with one series of checkpoints, in itself or in a subfolder that the rules name."""

    last_step: int | None = None

    rules: ClassVar[PublishRules]
    takes_only_save = True
    has_trials = False
    finds_logs = False

    @classmethod
    def at(cls, connection: Connection, folder: str) -> Self:
        return cls(connection, folder, run_name_of(folder))

    @classmethod
    def recognise(cls, connection: Connection, folder: str) -> Self | None:
        """A final model alone does not show which trainer made it, or that any did."""
        layout = cls.at(connection, folder)
        return layout if any(found.model or found.conversion for found in layout._checkpoints) else None

    def _step_of(self, name: str) -> tuple[int, str] | None:
        """And the rest of the name, which the checkpoints of one series share."""
        for pattern in self.rules.checkpoints:
            if (match := patterns.fullmatch(pattern, name)) and re.fullmatch(r"[0-9]{1,15}", match[1] or ""):
                return int(match[1] or 0), name.rpartition(match[1] or "")[0]
        return None

    def _weights(self, model: Path) -> list[Path]:
        if not model.is_dir():
            found = [model] if _is_named(model, self.rules.weights) else []
        else:
            found = _found(model, self.rules.weights)
        return [path for path in found if path.is_file() and not _is_named(path, self.rules.leave_out)]

    def final_model(self) -> Path | None:
        """None also if there are several, since any of them may be the last."""
        found = [path for path in _found(self.path, self.rules.final) if not self._step_of(path.name)]
        models = list(filter(self._weights, found))
        return models[0] if len(models) == 1 else None

    def ending_at(self, step: int) -> Self:
        return replace(self, last_step=step)

    def _conversion(self, path: Path, step: int) -> str:
        """It fills a draft, so that a conversion which is broken off leaves no model."""
        for conversion in self.rules.conversions:
            if shards := _found(path, [conversion.shards]):
                places = {"checkpoint": path, "source": shards[0].parent, "target": path / DRAFT}
                return conversion.command.format(step=step, **{key: shlex.quote(str(at)) for key, at in places.items()})
        return ""

    def _read(self, path: Path, step: int, series: str) -> Checkpoint:
        places = _found(path, (*self.rules.models, CONVERTED)) if path.is_dir() else [path]
        model = next(filter(self._weights, places), None)
        conversion = "" if model or not path.is_dir() else self._conversion(path, step)
        return Checkpoint(path, step, series, model, conversion)

    @cached_property
    def _checkpoints(self) -> list[Checkpoint]:
        """By step. Of two at one step, one with a model comes last."""
        paths = (place / name for place in _found(self.path, self.rules.folders) for name in names(place))
        found = [self._read(path, *named) for path in paths if (named := self._step_of(path.name))]
        is_saved = any(checkpoint.model and checkpoint.step >= (self.last_step or 0) for checkpoint in found)
        if self.last_step is not None and not is_saved and (final := self.final_model()):
            path = self._weights(final)[0] if final == self.path else final
            found.append(Checkpoint(path, self.last_step, None, final))
        return sorted(found, key=lambda checkpoint: (checkpoint.step, bool(checkpoint.model)))

    def _checkpoint_of(self, export: Path) -> Checkpoint:
        return next(found for found in self._checkpoints if export in (found.model, found.path))

    def _problems(self, models: Collection[Path]) -> dict[Path, str]:
        weights = {model: self._weights(model) for model in models}
        exports = [
            str(model) for model, files in weights.items() if model.is_dir() and files[0].suffix == ".safetensors"
        ]
        of_exports = hf_export.problems(self.connection, exports)
        return {model: of_exports.get(str(model)) or _file_problem(files) for model, files in weights.items()}

    def checkpoints(self, notes: Mapping[str, str]) -> Saves:
        """One that can be converted counts as whole, so that the best step is the best of all."""
        problems = self._problems([found.model for found in self._checkpoints if found.model])
        by_step = {}
        for found in self._checkpoints:
            if found.model:
                by_step[found.step] = Save(str(found.model), problems[found.model])
            else:
                by_step[found.step] = Save(str(found.path), "" if found.conversion else "it holds no weights")
        folder = self._checkpoints[-1].path.parent
        markers = folders.texts(self.connection, [str(folder / name) for name in self.resume_markers], 32)
        latest = next((int(text) for text in markers.values() if text.strip().isdecimal()), None)
        return Saves(str(folder), by_step, latest=latest, between_logs=True)

    def checkpoint_paths(self) -> list[Path]:
        return [found.path for found in self._checkpoints]

    def conversion(self, checkpoint: Path) -> str:
        return self._checkpoint_of(checkpoint).conversion

    def _is_part_of_model(self, path: Path) -> bool:
        if path.name.startswith(".") or _is_named(path, self.rules.leave_out) or not path.is_file():
            return False
        return path.name != "README.md" or _TEMPLATE_CARD not in path.read_text("utf-8", "replace")

    def files_to_publish(self, checkpoint: Path) -> dict[str, Path]:
        """Subfolders stay behind: they hold shards, other adapters and people's evaluations."""
        found = self._checkpoint_of(checkpoint)
        start = found.path if found.path.is_dir() else found.path.parent
        added = _found(start, (glob.replace("{step}", str(found.step)) for glob in self.rules.add))
        own = [checkpoint / name for name in names(checkpoint)] or [checkpoint]
        if checkpoint == self.path:  # the logs and much else lie here too
            own = [path for path in own if _is_named(path, self.rules.weights) or _OF_A_MODEL.fullmatch(path.name)]
        files = {path.name: path for path in (*added, *own) if self._is_part_of_model(path)}
        templates = _found(checkpoint, ["additional_chat_templates/*.jinja"]) if checkpoint.is_dir() else []
        return files | {str(path.relative_to(checkpoint)): path for path in templates}

    def with_optimizer_inside(self, files: Mapping[str, Path]) -> list[str]:
        rules = self.rules
        return [name for name, path in files.items() if rules.optimizer_inside and _is_named(path, rules.weights)]

    def doubts(self, files: Mapping[str, Path]) -> Iterator[str]:
        return hf_export.doubts(files) if self.rules.library == TRANSFORMERS else iter(())

    def check_owns_folder(self, logs: Collection[Path]) -> None:
        """A trainer may keep its shards one level below its models, which makes no second series."""
        numbered = [found for found in self._checkpoints if found.series is not None]
        places = {found.path.parent for found in numbered}
        series: dict[tuple[Path, str | None], Path] = {}
        for found in numbered:
            place = found.path.parent
            is_below = found.model is None and place.parent in places
            series.setdefault((place.parent if is_below else place, found.series), found.path)
        if len(series) > 1:
            shown = listed([str(path.relative_to(self.path)) for path in series.values()], 3)
            cause = f"a shared folder: it holds the checkpoints of several runs, such as {shown}"
            raise Refused(self.folder, cause, "Name one run's own folder, or move the others out.")

    def shared_with(self, logs: Collection[Path]) -> str:
        entries = inside(self.path)
        places = [self.path, *(path for path in entries if not path.is_symlink())]
        marks = (place / name for place in places for name in PROJECT_FILES)
        if project := next(filter(os.path.lexists, marks), None):
            return f"it holds a checkout, with {project.relative_to(self.path)}"
        if programs := [path.name for path in entries if _PROGRAM.fullmatch(path.name)]:
            return f"it is a working folder, with {listed(programs, 3)}"
        found = [path for path in (*entries, *inside(self.path / "logs")) if _JOB_LOG.fullmatch(path.name)]
        own = {path.stem for path in logs if _JOB_LOG.fullmatch(path.name)}
        if own & {path.stem for path in found}:
            others = [path.name for path in found if path.stem not in own]
        else:
            by_job_name = {_JOB_LOG.sub(r"\1", path.name): path.name for path in found}
            others = list(by_job_name.values()) if len(by_job_name) > 1 else []
        return f"it holds several runs' logs, such as {listed(others, 3)}" if others else ""

    def foreign_folders(self) -> list[Path]:
        own = self.checkpoint_paths()
        found: list[Path] = []
        level = [self.path]
        for _ in range(OTHER_RUNS_DEPTH):
            children = (path for folder in level for path in inside(folder) if path not in own)
            below = (path for path in children if not _is_named(path, self.rules.owned) and not path.is_symlink())
            level = list(islice(filter(Path.is_dir, below), folders.MAX_SUBFOLDERS))
            found += [path for path in level if not any(save.is_relative_to(path) for save in own)]
        return found

    def not_owned(self, published: Collection[Path]) -> list[str]:
        own = (*self.checkpoint_paths(), *published)
        others = (path for path in inside(self.path) if not any(part.is_relative_to(path) for part in own))
        return worth_naming(self.path, [path for path in others if not _is_named(path, self.rules.owned)])

    def usual_leftovers(self) -> dict[str, str]:
        """Not what people may have added to a checkpoint: that is listed by its path."""
        saves = "|".join(re.escape(str(path.relative_to(self.path))) for path in self.checkpoint_paths())
        of_a_save = rf"(/(.*\.(safetensors|pt|pth|bin|distcp)|(.*/)?({hf_export.COMPANIONS}|\.?metadata(\.json)?)))?"
        return {
            "the other checkpoints, and what is needed to resume": f"({saves}){of_a_save}",
            "wandb/, W&B's own files": r"(.*/)?wandb/((offline-)?run-[^/]+/.*|debug[\w.-]*\.log)",
        }

    def _config_files(self, logs: Sequence[Path]) -> list[tuple[Path, str]]:
        """A trainer may keep them beside its event files, above the folder of its checkpoints."""
        saves = [found.path for found in self._checkpoints if found.model or found.conversion][-2:]
        places = dict.fromkeys([self.path, *(save if save.is_dir() else save.parent for save in saves)])
        configs = self.rules.configs.items()
        found = [(path, under) for place in places for glob, under in configs for path in _found(place, [glob])[-1:]]
        beside = (path for log in logs if "tfevents" in log.name for path in inside(log.parent))
        found = found or [(path, under) for path in beside for glob, under in configs if path.match(glob)]
        return [(path, under) for path, under in dict.fromkeys(found) if path.is_file()]

    def _base_model_in_files(self) -> str:
        """An adapter names it, and so do an older config and the card that a trainer leaves beside its saves."""
        models = [found.model for found in self._checkpoints if found.model and found.model.is_dir()][-1:]
        files = [self.path / "README.md", *(model / name for model in models for name in ("config.json", ADAPTER))]
        said = {key: value for path in files for key, value in settings.of_file(path).items()}
        return first_setting(said, ("base_model_name_or_path", "base_model", "_name_or_path"))

    def launch(self, logs: Sequence[Path]) -> LaunchFacts:
        rules = self.rules
        files = self._config_files(logs)
        stored = {key: value for path, under in files for key, value in settings.of_file(path, under).items()}
        arguments = stored or settings.of_logs(logs, rules.launch_line, rules.printed_config)
        datasets = hydra.listed(first_setting(arguments, rules.datasets))
        return LaunchFacts(
            arguments=arguments,
            origin=listed(dict.fromkeys(path.name for path, _ in files), 3) if stored else "the settings in the log",
            base_model=first_setting(arguments, rules.base_model) or self._base_model_in_files(),
            datasets=[name for text in datasets for name in text.split(",")],
        )

    def launch_files(self, logs: Sequence[Path]) -> list[Path]:
        scripts = [path for path in inside(self.path) if path.suffix in (".sh", ".sbatch", ".slurm") and path.is_file()]
        return [
            *(path for path, _ in self._config_files(logs) if not path.name.endswith(torch_files.SUFFIXES)),
            *scripts,
        ]

    def about_model(self, launch: LaunchFacts, files: Mapping[str, Path]) -> ModelFacts:
        rules = self.rules
        lines = [f"{key}={value}" for key, value in launch.arguments.items()]
        fitting = (name for name, sign in rules.algorithms.items() if any(patterns.search(sign, at) for at in lines))
        return ModelFacts(
            library="peft" if ADAPTER in files else rules.library,
            algorithm=next(fitting, ""),
            settings=main_settings(launch.arguments, rules.settings),
            load=rules.load,
        )


def layout_for(rules: PublishRules) -> type[DeclaredLayout]:
    shown = " or ".join(
        re.sub(r"\(\\d\+\)", "N", name).replace(".*", "*").replace("\\", "") for name in rules.checkpoints
    )
    suffixes = (*PublishableLayout.weight_suffixes, *(Path(glob).suffix for glob in rules.weights), ".pkl")
    known = {
        "rules": rules,
        "title": rules.title,
        "shape": shown if rules.models[0] == "." else f"{shown}/{rules.models[0].split('/')[0]}",
        "weight_suffixes": tuple(filter(None, dict.fromkeys(suffixes))),
        "launch_line": rules.launch_line,
        "origin": "none" if rules.from_scratch else "optional",
    }
    return type("Layout", (DeclaredLayout,), known)

"""A SkyRL run's folder, as the launcher and the trainer lay it out."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.local_files import names
from rlconsole.errors import Refused
from rlconsole.trainers.layouts import hf_export, hydra
from rlconsole.trainers.layouts.base import JobFacts, Save, Saves
from rlconsole.trainers.layouts.publishable import LaunchFacts, ModelFacts, PublishableLayout, main_settings
from rlconsole.trainers.skyrl import contents
from rlconsole.trainers.skyrl.experiment import CONFIG, EXPORT, Experiment, find_experiment

TRAINER_LOG = "trainer_log.jsonl"
IMAGE = "artifact_store.img"
MODEL_PATH = "trainer.policy.model.path"
ESTIMATOR = "trainer.algorithm.advantage_estimator"
ALGORITHMS = {"grpo": "GRPO", "gae": "PPO", "rloo": "RLOO", "rloo_n": "RLOO", "reinforce++": "REINFORCE++"}
SETTINGS = {
    "Advantage estimator": (ESTIMATOR,),
    "Learning rate": ("trainer.policy.optimizer_config.lr",),
    "Prompts in a batch": ("trainer.train_batch_size",),
    "Samples for each prompt": ("generator.n_samples_per_prompt",),
    "Longest response, in tokens": ("generator.sampling_params.max_generate_length",),
    "Temperature": ("generator.sampling_params.temperature",),
    "KL in the loss": ("trainer.algorithm.use_kl_loss",),
    "KL loss coefficient": ("trainer.algorithm.kl_loss_coef",),
}


def _positive(*texts: str | None) -> int | None:
    found = next((int(text) for text in texts if text and re.fullmatch(r"-?\d{1,15}", text)), 0)
    return found if found > 0 else None


@dataclass(frozen=True)
class SkyRlLayout(PublishableLayout):
    """ROOT/logs, ROOT/configs and ROOT/JOB/exports. Its checkpoints are the Hugging Face exports."""

    exports: str = ""

    title = "SkyRL"
    shape = "logs/ and JOB/exports/"
    weight_suffixes = (".safetensors",)
    launch_line = r"(?:Executing command with srun|Running SkyRL):(.*=.*)"

    @classmethod
    def _of(cls, connection: Connection, folder: str, found: Experiment) -> Self:
        return cls(connection, folder, found.job, found.logs, found.arguments, found.exports)

    @classmethod
    def recognise(cls, connection: Connection, folder: str) -> Self | None:
        found = find_experiment(connection, folder)
        return cls._of(connection, folder, found) if found else None

    @classmethod
    def of_jobs(cls, connection: Connection, jobs: Sequence[JobFacts]) -> Self | None:
        facts = next(job for job in jobs if job.is_deciding)
        log_folders = [folder for folder in map(posixpath.dirname, facts.logs) if folder.endswith("/logs")]
        named = next(filter(None, [facts.notes.get("config"), *map(posixpath.dirname, log_folders)]), None)
        if named is None:
            return None
        found = find_experiment(connection, facts.absolute(named), facts.job.name if facts.job else None)
        if found is None:
            return None
        inner = posixpath.dirname(found.exports)
        root = posixpath.dirname(inner)
        return cls._of(connection, root if any(log.startswith(f"{root}/logs/") for log in found.logs) else inner, found)

    @property
    def inner(self) -> Path:
        """Where the trainer itself writes."""
        return Path(self.exports).parent

    def _latest_save(self) -> int | None:
        paths = [f"{self.inner}/{place}latest_ckpt_global_step.txt" for place in ("checkpoints/", "")]
        markers = folders.texts(self.connection, paths, 32, strict=True)
        return next((int(text) for text in markers.values() if text.strip().isdecimal()), None)

    def checkpoints(self, notes: Mapping[str, str]) -> Saves:
        exports = folders.matching(self.connection, [self.exports], EXPORT, strict=True)
        policies = {int(path.rpartition("_")[2]): f"{path}/policy" for path in exports}
        problems = hf_export.problems(self.connection, policies.values())
        return Saves(
            self.exports,
            {step: Save(policy, problems[policy]) for step, policy in policies.items()},
            interval=_positive(self.arguments.get("trainer.hf_save_interval"), notes.get("save_interval")),
            latest=self._latest_save(),
            max_steps=_positive(self.arguments.get("trainer.max_steps"), notes.get("max_steps")),
        )

    def checkpoint_folders(self) -> list[str]:
        return [self.exports, f"{self.inner}/checkpoints"]

    def on_disk(self, saves: Saves) -> list[dict[int, Save]]:
        """The exports, and the checkpoints to resume from. What people have put beside an export's model stays."""
        steps = {step: posixpath.dirname(save.path) for step, save in saves.by_step.items()}
        beside = folders.matching(self.connection, steps.values(), r"(?!(policy|critic)$).*", strict=True)
        crowded = set(map(posixpath.dirname, beside))
        exports = {
            step: save if steps[step] in crowded else replace(save, path=steps[step])
            for step, save in saves.by_step.items()
        }
        resumable = folders.matching(self.connection, [f"{self.inner}/checkpoints"], EXPORT, strict=True)
        return [exports, {int(path.rpartition("_")[2]): Save(path) for path in resumable}]

    def place_of(self, checkpoint: str) -> str:
        kept = re.search(r"(?:(?:exports|checkpoints)/)?[^/]+(?:/policy)?$", checkpoint)
        return kept[0] if kept else ""

    def doubts(self, files: Mapping[str, Path]) -> Iterator[str]:
        return hf_export.doubts(files)

    def check_owns_folder(self, logs: Collection[Path]) -> None:
        if not Path(self.exports).is_relative_to(self.path):
            cause = f"this run's exports are elsewhere, in {self.exports}"
            raise Refused(self.folder, cause, "Name the folder that holds them.")
        contents.check_unshared(self.path, self.name, logs)

    def not_owned(self, published: Collection[Path]) -> list[str]:
        return contents.extras(self.path, self.inner, published)

    def usual_leftovers(self) -> dict[str, str]:
        return contents.usual_leftovers(self.path, self.inner, self.name)

    def checkpoint_paths(self) -> list[Path]:
        return [Path(self.exports, name, "policy") for name in names(Path(self.exports))]

    def trainer_logs(self, logs: Collection[Path]) -> list[Path]:
        found = (place / TRAINER_LOG for place in (self.inner, self.path, self.path / "logs"))
        return [path for path in found if path.is_file() and path not in logs][:1]

    def other_logs(self, known: Collection[Path]) -> list[Path]:
        return contents.other_logs(self.path, self.inner, known)

    def launch(self, logs: Sequence[Path]) -> LaunchFacts:
        stored = {key: value for key, value in self.arguments.items() if value}
        if not stored.keys() - {"trainer.export_path"}:
            stored = {}
        logged = hydra.logged_arguments(logs, self.launch_line)
        either = logged | stored
        return LaunchFacts(
            arguments=stored or logged,
            origin="the stored Hydra arguments" if stored else "the log's Hydra arguments",
            base_model=either.get(MODEL_PATH, ""),
            logged_base_model=logged.get(MODEL_PATH, ""),
            datasets=hydra.listed(either.get("data.train_data", "")),
            has_trials=any("trials_dir" in key or "terminal_bench" in key for key in either),
            trial_folders=[path for key, path in either.items() if key.endswith("trials_dir") and path.startswith("/")],
            pushed_repo=either.get("trainer.hf_hub_repo_id", ""),
        )

    def about_model(self, launch: LaunchFacts, files: Mapping[str, Path]) -> ModelFacts:
        library = "peft" if "adapter_config.json" in files else "transformers"
        algorithm = ALGORITHMS.get(launch.arguments.get(ESTIMATOR, ""), "")
        return ModelFacts(library, algorithm, main_settings(launch.arguments, SETTINGS))

    def launch_files(self, logs: Sequence[Path]) -> list[Path]:
        """In every root that has a log of this job."""
        roots = (self.path, self.path.parent, *(log.parent.parent for log in logs))
        own = (f"configs/{self.name}{CONFIG}", f"sbatch/{self.name}_rl.sbatch")
        inside = [place / name for place in (self.path / "configs", self.path / "sbatch") for name in names(place)]
        scripts = [self.path / name for name in names(self.path) if name.endswith(".sbatch")]
        found = [*(root / name for root in roots for name in own), *inside, *scripts]
        return [path for path in dict.fromkeys(found) if path.is_file()]

    def trial_folders(self) -> list[Path]:
        return [self.inner / contents.TRIALS, self.path / contents.TRIALS]

    def trial_image(self) -> Path | None:
        return next((place / IMAGE for place in (self.inner, self.path) if os.path.lexists(place / IMAGE)), None)

    @classmethod
    def is_another_runs(cls, log: Path, name: str, folder: Path) -> bool:
        return contents.is_another_runs(log, name, folder)

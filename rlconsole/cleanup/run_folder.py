"""Makes sure that a folder is one SkyRL run, and finds its parts. It looks one level deep, and never walks."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rlconsole.cleanup import contents
from rlconsole.cleanup.contents import TRIALS, is_named_for
from rlconsole.cleanup.contents import names as names
from rlconsole.cleanup.contents import real as real
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cluster.connection import Connection
from rlconsole.errors import Refused, UserError
from rlconsole.fleet import path_targets
from rlconsole.fleet.ingest.discovery import job_order
from rlconsole.fleet.skyrl_folder import CONFIG, EXPORT, Experiment, find_experiment

TRAINER_LOG, IMAGE = "trainer_log.jsonl", "artifact_store.img"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    experiment: Experiment
    logs: list[Path]
    """Those of the run's links, which its curve is read from."""
    other_logs: tuple[Path, ...] = ()
    also_holds: tuple[str, ...] = ()

    @property
    def job(self) -> str:
        return self.experiment.job

    @property
    def inner(self) -> Path:
        """Where the trainer itself writes."""
        return Path(self.experiment.exports).parent

    @property
    def trainer_logs(self) -> list[Path]:
        found = (one / TRAINER_LOG for one in dict.fromkeys((self.inner, self.path, self.path / "logs")))
        return [one for one in found if one.is_file() and one not in self.logs][:1]

    @property
    def every_log(self) -> list[Path]:
        return [*self.logs, *self.trainer_logs, *self.other_logs]

    @property
    def launch_files(self) -> list[Path]:
        """The launcher's configs and scripts for this job, in every root that has a log of it."""
        roots = (self.path, self.path.parent, *(log.parent.parent for log in self.logs))
        own = (f"configs/{self.job}{CONFIG}", f"sbatch/{self.job}_rl.sbatch")
        inside = [place / name for place in (self.path / "configs", self.path / "sbatch") for name in names(place)]
        scripts = [self.path / name for name in names(self.path) if name.endswith(".sbatch")]
        found = [*(root / name for root in roots for name in own), *inside, *scripts]
        return [one for one in dict.fromkeys(found) if one.is_file()]

    @property
    def image(self) -> Path | None:
        return next((one / IMAGE for one in (self.inner, self.path) if os.path.lexists(one / IMAGE)), None)

    @property
    def job_ids(self) -> list[str]:
        return job_ids_in(self.logs)


def _not_skyrl(folder: Path) -> UserError:
    places = [folder, *(folder / name for name in names(folder)[:50])]
    if any(re.fullmatch(r"checkpoint-\d+|trainer_state\.json", name) for place in places for name in names(place)):
        return Refused(str(folder), "an SFT run, not a SkyRL one", "Publish it by the SFT procedure.")
    return Refused(str(folder), "not a SkyRL run", "Name the folder that holds logs/ and JOB/exports/.")


def survey(connection: Connection, request: CleanupRequest) -> RunFolder:
    folder = real(request.folder)
    if not folder.is_dir():
        raise UserError(request.folder, "not a folder", "Name the experiment's folder.")
    try:
        experiment = find_experiment(connection, str(folder))
    except UserError as error:
        raise Refused(error.where, error.cause, error.fix) from None
    if experiment is None:
        raise _not_skyrl(folder)
    if not Path(experiment.exports).is_relative_to(folder):
        fix = "Name the folder that holds them."
        raise Refused(str(folder), f"this run's exports are elsewhere, in {experiment.exports}", fix)
    own = {real(one): one for one in experiment.logs}
    logs = {real(one): one for one in path_targets.expand(connection, request.logs)} | own
    run = RunFolder(folder, experiment, [Path(one) for one in sorted(logs.values(), key=job_order)])
    contents.check_unshared(folder, run.job, run.logs)
    run = replace(run, other_logs=tuple(contents.other_logs(folder, run.inner, run.every_log)))
    given = [real(one) for one in (request.trials, request.launch_config) if one]
    return replace(run, also_holds=tuple(contents.extras(folder, run.inner, [*run.every_log, *given])))


def job_ids_in(logs: Iterable[Path]) -> list[str]:
    matches = (re.search(r"[_-](\d{1,9})\.(?:out|err)$", log.name) for log in logs)
    return list(dict.fromkeys(match[1] for match in matches if match))


def is_another_runs(log: Path, job: str, folder: Path) -> bool:
    """Whether a log lies in a root whose exports go elsewhere. A relaunch in JOB_2 may carry on in JOB's, or not."""
    root = log.parent.parent if log.parent.name == "logs" else log.parent
    if root.is_relative_to(folder) or real(root / job) == folder:
        return False
    for exports in (root / job / "exports", *[root / "exports"] * is_named_for(root, job)):
        if any(re.fullmatch(EXPORT, name) for name in names(exports)):
            return not real(exports).is_relative_to(folder)
    if not (config := root / "configs" / f"{job}{CONFIG}").is_file():
        return False
    if named := re.findall(r"""export_path(?:": *"|=(?:'|\\")?)(/[^"'\\\s]+)""", config.read_text("utf-8", "replace")):
        return not any(real(one).is_relative_to(folder) for one in named)
    first = root.with_name(re.sub(r"_\d{1,3}$", "", root.name) or root.name)
    return folder not in (first, first / job)


def export_files(policy: Path) -> dict[str, Path]:
    """Hidden files stay behind: they are tools' leftovers, such as .env."""
    found: dict[str, Path] = {}
    for name in (one for one in names(policy) if not one.startswith(".")):
        if (policy / name).is_dir() and not (policy / name).is_symlink():
            found |= {f"{name}/{below}": path for below, path in export_files(policy / name).items()}
        elif (policy / name).is_file():
            found[name] = policy / name
        else:
            raise Refused(str(policy / name), "neither a file nor a link to one", "Mend it, or move it away.")
    return found


def trial_places(run: RunFolder, arguments: dict[str, str]) -> list[Path]:
    """Wherever the run itself has left trials."""
    named = (Path(value) for key, value in arguments.items() if key.endswith("trials_dir") and value.startswith("/"))
    places = dict.fromkeys(map(real, (run.inner / TRIALS, run.path / TRIALS, *named)))
    return [one for one in places if one.is_dir() and _holds_something(one)]


def trials_folder(run: RunFolder, request: CleanupRequest, arguments: dict[str, str]) -> Path | None:
    if request.trials and not real(request.trials).is_dir():
        raise UserError(request.trials, "not a folder", "Check the path given to --trials.")
    if run.image and not request.trials:
        fix = f"Mount it with 'fuse2fs -o ro {IMAGE} DIR', and pass --trials DIR/trace_jobs."
        raise Refused(str(run.image), "the trials are inside this image", fix)
    places = trial_places(run, arguments)
    chosen = real(request.trials) if request.trials else next(iter(places), None)
    if other := next((one for one in places if one != chosen and one.is_relative_to(run.path)), None):
        cause = f"it holds trials besides those in {chosen}, and they would be deleted unpublished"
        raise Refused(str(other), cause, "Put all the trials in one folder, or move these out.")
    return chosen


def _holds_something(folder: Path) -> bool:
    with os.scandir(folder) as entries:
        return any(entry.is_dir() for entry in entries)


def parameter_count(shards: list[Path]) -> int:
    count = 0
    for shard in shards:
        with shard.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        count += sum(math.prod(one.get("shape", [0])) for name, one in header.items() if name != "__metadata__")
    return count

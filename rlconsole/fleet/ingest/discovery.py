"""Finds the files that a trainer writes besides Slurm's logs."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts import log_paths, step_logs
from rlconsole.storage.metric_source import kind_of
from rlconsole.trainers.base import DriverLog
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.layouts.base import LOG_FILES
from rlconsole.verdicts.attempt import Attempt

RECORD_FILES = r"events\.out\.tfevents\..*|run-.*\.wandb"
WANDB_RUNS = r"(offline-)?run-\d+_\d+-[^.]*"
_BELOW = ("", "tensorboard", "tensorboard/all", "wandb", "wandb/wandb")
SLACK_SECONDS = 5
MAX_SCRIPT = 64 << 10
STEP_LOGS_A_JOB = 16


@dataclass
class FoundFiles:
    """What a search for many jobs' files came to."""

    paths: list[tuple[str, str]] = field(default_factory=list)
    """Each with its job's key."""
    cut: dict[str, str] = field(default_factory=dict)
    """By job key, a folder that was too large to list. That job's paths may not be all."""


def _record_places(roots: Iterable[str]) -> list[str]:
    return [posixpath.normpath(posixpath.join(root, below)) for root in roots for below in _BELOW]


def _is_wandb_run(path: str) -> bool:
    return bool(re.fullmatch(WANDB_RUNS, posixpath.basename(path)))


def _record_files_or_cut(connection: Connection, roots: Iterable[str]) -> tuple[dict[str, float], dict[str, str]]:
    """Also gives each folder that was too large, by the one of `_record_places` that it is, or lies in."""
    found, cut = folders.matching_or_cut(connection, _record_places(roots), f"{RECORD_FILES}|{WANDB_RUNS}")
    in_runs, cut_runs = folders.matching_or_cut(connection, filter(_is_wandb_run, found), RECORD_FILES)
    files = {path: time for path, time in found.items() if not _is_wandb_run(path)} | in_runs
    return files, {place: place for place in cut} | {posixpath.dirname(run): run for run in cut_runs}


def record_files(connection: Connection, roots: Iterable[str]) -> dict[str, float]:
    """TensorBoard and W&B files, in the places where trainers put them."""
    files, cut = _record_files_or_cut(connection, roots)
    if cut:
        raise folders.ListingCut(connection, next(iter(cut.values())))
    return files


def _roots(attempt: Attempt) -> list[str]:
    named = (attempt.run_folder, attempt.notes.log_folder, attempt.notes.wandb_folder)
    return [attempt.absolute(folder) for folder in named if folder]


def _written_by(attempt: Attempt, path: str, modified: float) -> bool:
    """Jobs of a run may share a folder, and one must not get credit for another's steps."""
    job, created = attempt.job, re.search(r"tfevents\.(\d+)", path)
    assert job
    begun = job.first_submitted if job.restarts else job.started or 0
    return modified >= begun - SLACK_SECONDS and not (created and job.ended and int(created[1]) > job.ended)


def _by_job_id(connection: Connection, attempts: Sequence[Attempt]) -> FoundFiles:
    """An older offline client names its folder only at exit, but its metadata holds the job's id."""
    unnamed = (attempt for attempt in attempts if attempt.notes.wandb_offline and not attempt.notes.wandb_folder)
    jobs = [attempt.job for attempt in unnamed if attempt.job]
    places = {job.key: f"{job.workdir}/wandb" for job in jobs}
    runs, cut = folders.matching_or_cut(connection, places.values(), WANDB_RUNS)
    earliest = min((job.first_submitted for job in jobs), default=0) - SLACK_SECONDS
    recent = [run for run, time in runs.items() if time >= earliest]
    metadata = folders.texts(connection, (f"{run}/files/wandb-metadata.json" for run in recent[-100:]), 1 << 16)
    by_id: dict[str, list[str]] = {}
    for path, text in metadata.items():
        for job_id in set(re.findall(r'"job_id": ?"(\d+)"', text)):
            by_id.setdefault(job_id, []).append(path.rpartition("/files/")[0])
    paths = [(job.key, run) for job in jobs for run in by_id.get(job.raw_id, [])]
    return FoundFiles(paths, {key: place for key, place in places.items() if place in cut})


def find_records(connection: Connection, attempts: Sequence[Attempt]) -> FoundFiles:
    """In a fixed number of requests, however many jobs there are."""
    by_key = {attempt.job.key: attempt for attempt in attempts if attempt.job}
    roots = {key: _roots(attempt) for key, attempt in by_key.items()}
    unnamed = _by_job_id(connection, attempts)
    for key, run in unnamed.paths:
        roots[key].append(run)
    files, cut = _record_files_or_cut(connection, [root for own in roots.values() for root in own])
    below: dict[str, list[str]] = {}
    for path in files:
        for slash in re.finditer("/", path):
            below.setdefault(path[: slash.start()], []).append(path)
    found = FoundFiles(cut=unnamed.cut)
    for key, own in roots.items():
        paths = dict.fromkeys(path for root in own for path in below.get(root, ()))
        found.paths += [(key, path) for path in paths if _written_by(by_key[key], path, files[path])]
        if cut and (too_large := [cut[place] for place in _record_places(own) if place in cut]):
            found.cut[key] = too_large[0]
    return found


def driver_logs(catalog: Catalog) -> list[DriverLog]:
    return [trainer.driver_log for trainer in catalog.values() if trainer.driver_log]


def find_driver_logs(connection: Connection, attempts: Sequence[Attempt], catalog: Catalog) -> FoundFiles:
    found = FoundFiles()
    for driver_log in driver_logs(catalog):
        owners = {
            attempt.absolute(folder): attempt.job.key
            for attempt in attempts
            if attempt.job
            for folder in driver_log.folders_of(attempt.job, attempt.notes.printed)
        }
        paths, cut = folders.matching_or_cut(connection, owners, re.escape(driver_log.file_name))
        found.paths += [(owners[posixpath.dirname(path)], path) for path in paths]
        found.cut |= {owners[folder]: folder for folder in cut}
    return found


class StepLogs:
    """Finds the logs that a job's `srun --output` writes. Each job's script is read once."""

    def __init__(self) -> None:
        self._places: dict[str, list[tuple[str, str]]] = {}

    def keep_only(self, job_keys: Iterable[str]) -> None:
        self._places = {key: self._places[key] for key in job_keys if key in self._places}

    def _read_scripts(self, connection: Connection, jobs: Sequence[Job]) -> None:
        paths = (path for job in jobs for path in log_paths.script_candidates(job))
        scripts = folders.texts(connection, paths, MAX_SCRIPT)
        patterns = {path: step_logs.patterns(text) for path, text in scripts.items() if text.startswith("#!")}
        for job in jobs:
            in_script = next((patterns[path] for path in log_paths.script_candidates(job) if path in patterns), [])
            wrapped = step_logs.patterns(job.submit_line.partition("--wrap")[2])
            places = (step_logs.place(pattern, job) for pattern in in_script + wrapped)
            self._places[job.key] = [place for place in places if place]

    def find(self, connection: Connection, jobs: Sequence[Job]) -> FoundFiles:
        """The lowest ranks first."""
        jobs = [job for job in jobs if not job.process]
        self._read_scripts(connection, [job for job in jobs if job.key not in self._places])
        listed = folders.matching_each(connection, (place for job in jobs for place in self._places[job.key]))
        found = FoundFiles()
        for job in jobs:
            times: dict[str, float] = {}
            for folder, names in self._places[job.key]:
                if (listing := listed[folder, names]) is None:
                    found.cut[job.key] = folder
                else:
                    times |= listing
            paths = [path for path in times if times[path] >= job.first_submitted and path not in job.logs]
            paths.sort(key=lambda path: ([int(number) for number in re.findall(r"\d{1,18}", path)], path))
            found.paths += [(job.key, path) for path in paths[:STEP_LOGS_A_JOB]]
        return found


def streams(attempt: Attempt) -> list[str]:
    """The logs that a person may read, with the trainer's own first where it has one apart from the job's."""
    jobs_own = list(attempt.job.logs) if attempt.job else []
    names = tuple(driver_log.file_name for driver_log in driver_logs(attempt.catalog))
    drivers = [log.path for log in reversed(attempt.logs) if log.path.endswith(names)]
    steps = [log for log in attempt.logs if log.path not in jobs_own + drivers]
    first = [log.path for log in steps if log.facts is attempt.facts and log.facts.trainer]
    if not any(log.size for log in attempt.logs if log.path in jobs_own):
        first += [log.path for log in steps if log.size]
    return list(dict.fromkeys([*drivers, *first, *jobs_own, *(log.path for log in steps)]))


def job_order(path: str) -> tuple[object, ...]:
    """By job id, which is the last number in a log's name, and never by the order of a glob."""
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    if kind_of(path) != "log":
        return 2, path
    ids = re.findall(r"\d+", stem.partition("_")[0] if re.fullmatch(r"slurm-\d+_\d+", stem) else stem)
    return suffix == ".jsonl", int(ids[-1]) if ids else -1, stem, suffix == ".err", path


def in_folder(connection: Connection, folder: str) -> list[str]:
    places = [folder, f"{folder}/logs", f"{folder}/files"]
    return [*folders.matching(connection, places, LOG_FILES), *record_files(connection, [folder])]

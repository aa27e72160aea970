"""Finds the logs that a job writes besides Slurm's, and puts logs in order."""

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
from rlconsole.verdicts.attempt import Attempt

MAX_SCRIPT = 64 << 10
STEP_LOGS_A_JOB = 16


@dataclass
class FoundFiles:
    """What a search for many jobs' files came to."""

    paths: list[tuple[str, str]] = field(default_factory=list)
    """Each with its job's key."""
    cut: dict[str, str] = field(default_factory=dict)
    """By job key, a folder that was too large to list. That job's paths may not be all."""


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

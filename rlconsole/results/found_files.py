"""The files of a run whose logs name no folder, and the folder that is its alone."""

import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rlconsole.cluster import folders
from rlconsole.cluster.connection import ProbeError
from rlconsole.fleet.ingest import run_search
from rlconsole.fleet.ingest.discovery.sightings import SLACK_SECONDS
from rlconsole.fleet.targets import Target
from rlconsole.storage.metric_source import TABLES
from rlconsole.trainers.layouts.base import Saves


@dataclass(frozen=True)
class FoundFiles:
    """What discovery and the search for checkpoints have shown to be one run's."""

    folder: str = ""
    """Empty if they lie among other things, as in the working folder."""
    outside: Sequence[str] = ()
    """The metric files and checkpoints that `folder` does not hold."""


def _holds(folder: str, path: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def _candidates(target: Target, metrics: Sequence[str], checkpoints: Sequence[str]) -> Iterator[str]:
    """The widest first."""
    above = map(str, PurePosixPath([*metrics, *checkpoints][-1]).parents)
    marks = folders.space(target.connection, [posixpath.join(folder, ".hydra") for folder in above])
    yield from map(posixpath.dirname, sorted(marks, key=len)[-1:])
    common = posixpath.commonpath([posixpath.dirname(path) for path in (*metrics, *checkpoints)])
    yield run_search.home_of(f"{common}/", "/")
    yield common
    yield posixpath.dirname([*checkpoints, *metrics][-1])


def _is_its_alone(target: Target, folder: str, files: Sequence[str]) -> bool:
    jobs = [attempt.job for attempt in target.attempts if attempt.job]
    if not jobs or any(_holds(folder, job.workdir) for job in jobs):
        return False
    keys = {job.key for job in jobs}
    others = (source for key, owned in target.store.by_owner().items() if key not in keys for source in owned)
    if any(_holds(folder, source.path) for source in others):
        return False
    first = min(job.submitted for job in jobs) - SLACK_SECONDS
    last = max(job.ended or math.inf for job in jobs) + SLACK_SECONDS
    places = [folder, *(posixpath.dirname(path) for path in files if _holds(folder, path))]
    try:
        for path, time in folders.matching(target.connection, places, ".*", strict=True).items():
            # What is older is the project's or an earlier run's. What is newer and numbered may be a later run's.
            if time < first or (time > last and path not in files and re.search(r"\d", posixpath.basename(path))):
                return False
        return len(run_search.runs_in(target.connection, folder)) <= 1
    except (folders.ListingCut, ProbeError):
        return False


def beside(named: Sequence[str], saves: Saves | None) -> FoundFiles:
    """The checkpoints that lie outside the folders that the logs name."""
    paths = [save.path for save in saves.by_step.values()] if saves else []
    return FoundFiles("", [path for path in paths if not any(_holds(folder, path) for folder in named)])


def of_run(target: Target, saves: Saves | None) -> FoundFiles:
    recorded = [source.path for source in target.sources if source.kind in ("tensorboard", *TABLES)]
    metrics = list(folders.sizes(target.connection, recorded))
    checkpoints = [save.path for save in saves.by_step.values()] if saves else []
    if not (metrics or checkpoints):
        return FoundFiles()
    for folder in dict.fromkeys(_candidates(target, metrics, checkpoints)):
        if _is_its_alone(target, folder, [*metrics, *checkpoints]):
            return FoundFiles(folder, [path for path in (*metrics, *checkpoints) if not _holds(folder, path)])
    return FoundFiles("", [*metrics, *checkpoints])

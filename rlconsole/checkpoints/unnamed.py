"""Finds the checkpoints of a run whose logs do not say where it saves, and never takes a neighbour's."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.fleet.ingest.discovery.in_folders import WANDB_RUNS
from rlconsole.fleet.ingest.discovery.sightings import LINGER_SECONDS, PLACE, SLACK_SECONDS, WORKDIR, Reach
from rlconsole.fleet.targets import Target
from rlconsole.probe.wire import Message
from rlconsole.storage.metric_source import ON_DISK, Source
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.layouts.base import Save, Saves
from rlconsole.trainers.layouts.named import HAS_A_DIGIT, Checkpoints
from rlconsole.trainers.layouts.plain import SAVE

Claim = tuple[bool, int, int]
FOR_EVER = 1e11


@dataclass(frozen=True)
class _Writer:
    """A job that may have saved checkpoints."""

    job: Job
    sources: Sequence[Source]

    @property
    def window(self) -> tuple[float, float]:
        ended = self.job.ended or self.job.lost_at
        return (self.job.started or self.job.submitted) - SLACK_SECONDS, ended + SLACK_SECONDS if ended else FOR_EVER

    def ran_at(self, time: float) -> bool:
        return self.window[0] <= time <= self.window[1]

    @property
    def metric_folders(self) -> list[str]:
        files = (source.path for source in self.sources if source.kind != "log" and source.kind in ON_DISK)
        named = filter(None, (source.facts.noted.log_folder for source in self.sources))
        paths = (posixpath.join(self.job.workdir, path) for path in (*map(posixpath.dirname, files), *named))
        return list(dict.fromkeys(map(posixpath.normpath, paths)))

    @property
    def surroundings(self) -> list[str]:
        """Two levels above its metric folders, but never above its working folder."""
        above = (posixpath.dirname(posixpath.dirname(place)) for place in self.metric_folders)
        return [folder for folder in above if not PurePosixPath(self.job.workdir).is_relative_to(folder)]

    def claim_to(self, folder: str) -> Claim:
        """It is stronger if the path has the job's id or name, and then the nearer that is to the job's metrics."""
        parts = folder.removeprefix(self.job.workdir).split("/")
        is_named = any(part == self.job.name or _has_id(part, self.job) for part in parts)
        nearness = []
        for place in self.metric_folders or [self.job.workdir]:
            shared = _depth(posixpath.commonpath([folder, place]))
            nearness.append((shared, shared - _depth(place)))
        return is_named, *max(nearness)


def _has_id(name: str, job: Job) -> bool:
    """A short id is as likely to be a seed."""
    return len(job.id) > 3 and f"_{job.id}_" in f"_{name.replace('-', '_').replace('.', '_')}_"


def _depth(folder: str) -> int:
    return folder.rstrip("/").count("/")


def _root(path: str, reach: Reach, writers: Sequence[_Writer]) -> Message:
    windows = [(first, last + LINGER_SECONDS) for first, last in (writer.window for writer in writers)]
    limits = {"depth": reach.depth, "listings": reach.listings, "spare": reach.spare}
    return {"path": path, "windows": windows, "since": min(windows)[0], **limits}


def _changed_folders(connection: Connection, writers: Sequence[_Writer]) -> list[str]:
    """Around the run's metric files, and below its working folder."""
    around = (folder for writer in writers for folder in writer.surroundings)
    reaches = dict.fromkeys(around, PLACE) | dict.fromkeys((writer.job.workdir for writer in writers), WORKDIR)
    roots = [_root(path, reach, writers) for path, reach in reaches.items()]
    replies = connection.call(
        "survey", roots=roots, known=[], pattern="", last_folders=WANDB_RUNS, limit=folders.MAX_ENTRIES
    )
    return [folder for reply in replies for folder in (reply or {}).get("changed", ())]


def _writers(target: Target, trainer: Trainer) -> tuple[list[_Writer], list[_Writer]]:
    """The run's own jobs, and the others whose trainers may give checkpoints the same names."""
    keys = {attempt.job.key for attempt in target.attempts if attempt.job}
    alike = {GENERIC, *(name for name, other in target.catalog.items() if other.checkpoints == trainer.checkpoints)}
    owned = target.store.by_owner()
    own = []
    rivals = []
    for key, job in target.store.jobs.items():
        if job.has_run and posixpath.isabs(job.workdir):
            sources = owned.get(key, [])
            if key in keys:
                own.append(_Writer(job, sources))
            elif any(source.facts.trainer in alike for source in sources):
                rivals.append(_Writer(job, sources))
    return own, rivals


def _best_claim(writers: Iterable[_Writer], folder: str, times: Sequence[float]) -> Claim:
    claims = (writer.claim_to(folder) for writer in writers if any(map(writer.ran_at, times)))
    return max(claims, default=(False, -1, 0))


def search(target: Target, names: Checkpoints | None = None) -> Saves | None:
    """None if there are none. If they could be another run's, or lie in several folders, those are its `offers`.

    With `names`, it finds other files that are numbered by step.
    """
    trainer = target.catalog.get(target.framework or "")
    own, rivals = _writers(target, trainer) if trainer else ([], [])
    if not (trainer and own):
        return None
    connection = target.connection
    names = names or trainer.checkpoints or Checkpoints((SAVE,))
    listed, _ = folders.matching_or_cut(connection, _changed_folders(connection, own), HAS_A_DIGIT)
    by_folder: dict[str, list[str]] = {}
    for path, time in listed.items():
        if any(writer.ran_at(time) for writer in own):
            by_folder.setdefault(posixpath.dirname(path), []).append(path)

    found: dict[str, dict[int, Save]] = {}
    claims: dict[str, Claim] = {}
    disputed = set()
    for folder, paths in by_folder.items():
        if by_step := names.by_step(connection, paths):
            times = [listed[save.path] for save in by_step.values()]
            claim = _best_claim(own, folder, times)
            rival_claim = _best_claim(rivals, folder, times)
            if claim >= rival_claim:
                found[folder] = by_step
                claims[folder] = claim
            if claim == rival_claim:
                disputed.add(folder)
    likeliest = sorted(folder for folder in claims if claims[folder] == max(claims.values()))
    if len(likeliest) == 1 and likeliest[0] not in disputed:
        return names.saves(found[likeliest[0]])
    return Saves(own[-1].job.workdir, offers=tuple(likeliest)) if likeliest else None

"""Reads cleanups from their journals, on this machine or over a link, and says how each stands."""

import json
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rlconsole.cleanup.request import STEPS
from rlconsole.cleanup.state.journal import CLEANUPS, JOURNAL, Status, fold
from rlconsole.cleanup.state.lease import DEAD_SECONDS, TURNS, Heartbeat, StepProgress, latest
from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.secrets import mask
from rlconsole.text import duration

LAUNCH = "launch.json"
LOG = "worker.log"
MAX_JOURNAL = 16 << 20
MAX_LOG = 1 << 16
SILENT_SECONDS = 15
BEHIND = "queued behind"
LIVE = ("queued", "publishing", "deleting", "asking")


@dataclass(frozen=True)
class Cleanup:
    """One cleanup as a console sees it: its journal and its worker."""

    path: str
    """The journal's folder."""
    status: Status
    beat: Heartbeat | None
    alive: bool
    lease: int = 0
    launch: str = ""
    starting: bool = False
    absent: bool = False
    """A worker was sent for, and will not come."""
    job: Job | None = None
    """The worker's, as last polled."""
    silent: float = 0
    last_words: str = ""

    @property
    def id(self) -> str:
        return posixpath.basename(self.path)

    @property
    def progress(self) -> StepProgress:
        if not (self.beat and self.alive):
            return StepProgress()
        is_fresh = self.silent < SILENT_SECONDS
        return self.beat.progress if is_fresh else StepProgress(f"no word from the worker for {duration(self.silent)}")

    @property
    def state(self) -> str:
        status = self.status
        running = [name for name, step in self.status.steps.items() if step.status == "running"]
        if self.starting or self.progress.doing.startswith(BEHIND):
            return "queued"
        if self.absent:
            return "not started"
        if status.cleaned:
            return "cleaned"
        if status.question and (self.alive or (self.beat and self.beat.left)):
            return "asking"
        if self.alive:
            return "deleting" if running == ["delete"] else "publishing"
        if status.failure:
            return "failed"
        if running or self.beat is None or not self.beat.left:
            return "dead"
        return "published" if status.complete else "stopped"

    @property
    def has_worker(self) -> bool:
        return self.alive or self.starting

    @property
    def stage(self) -> str:
        """How far its run has come: `not published`, `publishing`, `published` or `cleaned`."""
        if self.state == "cleaned":
            return "cleaned"
        if self.status.complete:
            return "published"
        return "publishing" if self.state in LIVE else "not published"

    @property
    def mark(self) -> str:
        """Its stage in words, for the table."""
        if self.stage == "not published":
            words = {"dead": "died", "not started": "did not start"}
            return f"not published: its cleanup {words.get(self.state, self.state)}"
        if self.stage == "publishing" and self.state == "asking":
            return "publishing, with a question"
        return self.stage


@dataclass(frozen=True)
class Queue:
    """A cluster's jobs, and when they were listed."""

    jobs: Sequence[Job]
    at: float


@dataclass(frozen=True)
class Dispatch:
    """How a console last sent for a worker."""

    lease: int = -1
    at: float = 0
    job: str = ""
    about: dict[str, Any] = field(default_factory=dict)
    """What the journal will say of the run, once the worker has begun it."""
    refusal: str = ""

    @classmethod
    def parse(cls, text: str) -> "Dispatch":
        try:
            return build(cls, json.loads(text)["launch"])
        except (ValueError, KeyError, TypeError, Invalid):
            return cls()

    def find(self, path: str, queue: Queue | None) -> Job | None:
        """By its name too, since the answer of sbatch can be lost."""
        named = (job for job in (queue.jobs if queue else ()) if job.name == worker_name(path))
        return next((job for job in named if (job.id == self.job if self.job else job.is_live)), None)

    def is_pending(self, job: Job | None, now: float, queue: Queue | None) -> bool:
        """Its job is waiting unless a poll since its submission says otherwise."""
        if job:
            return job.is_live
        if self.job:
            return queue is None or queue.at < self.at + DEAD_SECONDS / 6
        return not self.refusal and now - self.at < DEAD_SECONDS / 2


def worker_name(path: str) -> str:
    return f"rlconsole-cleanup-{path[-10:]}"


def _last_words(log: str) -> str:
    line = log.strip().rpartition("\n")[2] if len(log) < MAX_LOG else ""
    return "" if line.partition(":")[0] in STEPS else mask(line)[:300]


def read(connection: Connection, paths: Iterable[str], now: float, queue: Queue | None = None) -> list[Cleanup]:
    paths = list(paths)
    listed = folders.matching(connection, paths, TURNS, strict=True)
    turns = {path: latest(entry for entry in listed if posixpath.dirname(entry) == path) for path in paths}
    # The beat comes first. Read after the journal, a worker that has just left would seem to have left mid-step.
    small = folders.texts(
        connection, [file for path in paths for file in (turns[path][1], f"{path}/{LAUNCH}") if file], 1 << 16
    )
    beats = {path: Heartbeat.parse(small.get(file, ""), listed[file]) for path, (_, file) in turns.items() if file}
    stats = folders.texts(connection, [beat.stat_path for beat in beats.values() if not beat.left], 4096)
    journals = folders.texts(connection, [f"{path}/{JOURNAL}" for path in paths], MAX_JOURNAL, strict=True)
    found = []
    for path in paths:
        beat = beats.get(path)
        launch = small.get(f"{path}/{LAUNCH}", "")
        text = journals.get(f"{path}/{JOURNAL}")
        if text or launch or beat:
            alive = bool(beat and beat.is_alive(now, connection.place("host"), stats.get(beat.stat_path, "")))
            status = fold(text or "", f"{path}/{JOURNAL}")
            sent = Dispatch.parse(launch)
            lease = turns[path][0]
            awaited = sent.lease == lease and not alive
            job = sent.find(path, queue)
            status = Status() if awaited and status.cleaned else status  # another run has taken the folder's path
            status = status if status.job else replace(status, **sent.about)
            starting = awaited and sent.is_pending(job, now, queue)
            silent = now - beat.at if beat else 0
            absent = awaited and not starting
            found.append(Cleanup(path, status, beat, alive, lease, launch, starting, absent, job, silent))
    logs = folders.texts(
        connection, [f"{cleanup.path}/{LOG}" for cleanup in found if cleanup.state in ("dead", "not started")], MAX_LOG
    )
    return [replace(cleanup, last_words=_last_words(logs.get(f"{cleanup.path}/{LOG}", ""))) for cleanup in found]


def journal_folders(connection: Connection, state: str) -> dict[str, float]:
    return folders.matching(connection, [f"{state}/{CLEANUPS}"], r"[^.].*", strict=True)

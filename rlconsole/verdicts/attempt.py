"""What verdicts are made from: one job, and what its logs have shown."""

import posixpath
from dataclasses import dataclass, field
from functools import cached_property

from rlconsole.cluster.job import Job
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.catalog import BUILT_IN, Catalog
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.parsing.facts import Evidence, Facts, Usage
from rlconsole.trainers.parsing.notes import Notes

STREAM_LAG_SECONDS = 60
"""Between streams, only the files' times give an order."""
_NO_FACTS = Facts()
_NO_NOTES = Notes.of()
"""Shared, since a team may have thousands of jobs that wait."""


@dataclass(frozen=True, slots=True)
class Log:
    """One file of a job, and how far it could be read."""

    path: str
    facts: Facts
    size: int = 0
    modified: float | None = None
    error: str = ""
    missing: bool = False
    caught_up: bool = False


def _sureness(facts: Facts) -> int:
    if not facts.proof:
        return 0
    return 1 if facts.trainer == GENERIC else 2


def _telling(facts: Facts) -> tuple[int, ...]:
    return _sureness(facts), facts.last_step or 0, facts.has_metrics, bool(facts.trainer)


@dataclass(frozen=True)
class Attempt:
    """One job of a run, with what its logs and record files have shown."""

    job: Job | None
    """None for a log that was given by its path."""
    logs: tuple[Log, ...] = ()
    records: tuple[Log, ...] = ()
    """What TensorBoard and W&B hold of it."""
    shared_with: Job | None = None
    """Another job that writes to its log now, or has written to it since."""
    catalog: Catalog = field(default_factory=lambda: BUILT_IN, compare=False, repr=False)
    """The trainers that its logs were read with."""

    @cached_property
    def trainer(self) -> Trainer | None:
        names = [self.facts.trainer, *(log.facts.trainer for log in self.logs + self.records)]
        names.sort(key=lambda name: name == GENERIC)
        return next((self.catalog[name] for name in names if name and name in self.catalog), None)

    @cached_property
    def facts(self) -> Facts:
        """Of the stream that the trainer's steps are in."""
        printed = [log.facts for log in self.logs]
        recorded = [log.facts for log in self.records if log.facts.proof]
        # stdout may be buffered, or sent elsewhere. And a known trainer's file is surer than a guess at a log.
        if max(map(_sureness, recorded), default=0) > max(map(_sureness, printed), default=0):
            printed += recorded
        return max(printed or [_NO_FACTS], key=_telling)

    @property
    def step_at(self) -> float | None:
        """When a step was last seen, in any stream or file."""
        return max((log.facts.step_at for log in self.logs + self.records if log.facts.step_at), default=None)

    @property
    def usage(self) -> list[Usage]:
        return max(
            (log.facts.usage for log in self.records), key=lambda usage: usage[-1].at if usage else 0, default=[]
        )

    @cached_property
    def notes(self) -> Notes:
        printed = [log.facts.notes for log in self.logs]
        return Notes.of(*printed) if any(printed) else _NO_NOTES

    @cached_property
    def stages(self) -> dict[str, Evidence]:
        return {name: seen for log in self.logs for name, seen in log.facts.stages.items()}

    @property
    def stepped(self) -> bool:
        """Since it last started: a requeued job's log may still hold the steps of its earlier life."""
        job = self.job
        facts = self.facts
        if facts.proof and job and job.restarts and job.started and not job.has_ended:
            killed = any(problem.kind == "slurm" and not problem.steps_after for problem in facts.problems)
            return not killed and (facts.step_at or 0) >= job.started
        emptied_since = job and job.started and (facts.step_at or 0) > job.started and not self.shared_with
        return bool(facts.proof or emptied_since)

    @property
    def total(self) -> int | None:
        return self.facts.total or max((log.facts.total for log in self.logs if log.facts.total), default=None)

    @cached_property
    def said_done(self) -> bool:
        """The driver printed its last words, and no stream has shown a step since."""
        said = [log.facts.done for log in self.logs if log.facts.noted.finished]
        return any(done is None or (self.facts.step_at or 0) - done.at < STREAM_LAG_SECONDS for done in said)

    @cached_property
    def finished(self) -> bool:
        """The trainer itself reached its end, in this life of the job or before a requeue."""
        return self.said_done or self.facts.reached(self.total) or self.facts.noted.finished_earlier

    @property
    def is_short(self) -> bool:
        """It has made steps, and fewer than it set out to."""
        return self.facts.last_step is not None and bool(self.total) and not self.finished

    @property
    def last_output(self) -> float | None:
        return max((log.modified for log in self.logs if log.modified), default=None)

    @property
    def blind_spot(self) -> str:
        """Why the logs cannot be relied on, if they cannot."""
        if self.shared_with and (not self.logs or (self.job and self.job.is_live)):
            return f"its log is shared with job {self.shared_with.id}"
        if not self.logs:
            return "" if self.facts.proof else "no log is known"
        for log in self.logs:
            if log.error and not log.missing:
                return f"cannot read the log: {log.error}"
            if not log.caught_up:
                return "reading the log"
        return "the log does not exist" if all(log.missing for log in self.logs) else ""

    @property
    def candidates(self) -> tuple[str, ...]:
        """Folders and files that may hold its metrics, or may as well be another run's."""
        return self.job.file_search.candidates if self.job and self.job.file_search else ()

    @property
    def run_folder(self) -> str | None:
        folder = self.notes.run_folder
        if folder is None and self.trainer and self.trainer.run_folder:
            folder = self.trainer.run_folder(self.notes.printed)
        return folder and self.absolute(folder)

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.job.workdir if self.job else "", path))

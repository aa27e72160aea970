"""What live jobs need of runs' checkpoints. Not knowing is never taken for nothing."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rlconsole.cleanup.checks.folder_use import superseded_files, texts_of, variables_of
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.slurm.scripts.submissions import Submission, Submissions
from rlconsole.disk.holdings import Holdings, measure
from rlconsole.errors import Unreachable, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import listed

_NAMED_STEPS = re.compile(
    r"""(?i)(?<![a-z])(?:checkpoint|ckpt|step|iter|iteration|epoch|resume)s?[\s=:"'(\[]+(\d[\d ,"']*)"""
)
_WORD = re.compile(r"[\w.+-]+")


@dataclass(frozen=True)
class LiveJob:
    """A running or waiting job, with the checkpoints and their folders that it leads into."""

    cluster: str
    submission: Submission
    leads_into: frozenset[str]
    """As real paths."""
    words: frozenset[str]
    steps: frozenset[int]
    """The numbers that it gives as a step or a checkpoint."""

    def __str__(self) -> str:
        job = self.submission.jobs[0]
        return f"job {self.cluster}:{job.base_id} ({job.name}, {job.state})"


@dataclass(frozen=True)
class JobNeeds:
    """What live jobs need of one run."""

    named: dict[str, str] = field(default_factory=dict)
    """By a checkpoint's path, the job that names it."""
    user: str = ""
    """A job that may write to the run's folder, or resume from it."""
    unseen: tuple[str, ...] = ()
    """The jobs whose arguments Slurm does not tell."""
    unasked: tuple[str, ...] = ()
    """The other clusters that did not answer."""

    def joined(self, other: "JobNeeds") -> "JobNeeds":
        return JobNeeds(
            other.named | self.named, self.user or other.user, self.unseen + other.unseen, self.unasked + other.unasked
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        lines = []
        if self.unseen:
            lines.append(f"Slurm does not tell the arguments of {listed(self.unseen, 5)}, which may name a checkpoint.")
        for cluster in self.unasked:
            lines.append(f"{cluster} did not answer. If it shares this folder, its jobs may need a checkpoint.")
        return tuple(lines)


def clusters_for(fleet: Fleet, cluster: str) -> list[str]:
    """Whose jobs can reach a path: for one on this machine, the local clusters, or all if none is local."""
    local = [configured.name for configured in fleet.config.clusters if configured.is_local]
    return [cluster] if cluster else local or list(fleet.watchers)


def _submissions(fleet: Fleet, cluster: str, *, patient: bool) -> Iterator[tuple[str, Submission]]:
    if not (names := clusters_for(fleet, cluster)):
        fix = "Run this on the cluster's login node, or add this machine as a cluster with 'scheduler: none'."
        raise Unreachable(os.uname().nodename, "there is no scheduler to ask which jobs need the checkpoints", fix)
    for name in names:
        scheduler = fleet.watchers[name].scheduler
        live = [job for job in scheduler.queue() if job.is_live]
        yield from ((name, submission) for submission in Submissions(scheduler).of(live, patient=patient))


def _real_root(held: Holdings, path: str, real: str) -> str:
    below = path.removeprefix(held.root_of(path))
    return real.removesuffix(below) if real.endswith(below) else posixpath.dirname(real)


def _by_root(held: Holdings) -> dict[str, list[str]]:
    roots: dict[str, list[str]] = {}
    for checkpoint in held.checkpoints:
        real = checkpoint.contents.real
        roots.setdefault(_real_root(held, checkpoint.path, real), []).append(real)
    return roots


def read(
    fleet: Fleet, cluster: str, connection: Connection, runs: Sequence[Holdings], *, patient: bool
) -> list[LiveJob]:
    """Straight from the queue. With `patient`, it waits for accounting to hear of a job that was just submitted."""
    places: dict[str, list[str]] = {}
    for held in runs:
        for root, paths in _by_root(held).items():
            places.setdefault(root, []).extend(paths)
    submissions = list(_submissions(fleet, cluster, patient=patient)) if places else []
    every_path = Path(" ".join(path for paths in places.values() for path in paths)[:10_000])
    jobs = [
        {
            "workdir": submission.jobs[0].workdir,
            "logs": submission.jobs[0].logs,
            "variables": variables_of(submission, every_path),
            "texts": [text for _, text in texts_of(submission)],
            "read": superseded_files(submission),
        }
        for _, submission in submissions
    ]
    found = []
    replies = connection.call("needs", jobs=jobs, folders=places) if jobs else []
    for (name, submission), paths in zip(submissions, replies, strict=True):
        text = "\n".join(text for _, text in texts_of(submission))
        steps = frozenset(map(int, re.findall(r"\d{1,15}", " ".join(_NAMED_STEPS.findall(text)))))
        found.append(LiveJob(name, submission, frozenset(paths), frozenset(_WORD.findall(text)), steps))
    return found


def _is_related(job: LiveJob, names: set[str], roots: Sequence[str]) -> bool:
    """It may find the run's checkpoints without their paths, as with `--load_run NAME`."""
    if job.submission.jobs[0].name in names or not job.leads_into.isdisjoint(roots):
        return True
    return any(name in job.words for name in names if not name.isdecimal())


def needs_of(held: Holdings, names: set[str], jobs: Sequence[LiveJob]) -> JobNeeds:
    roots = list(_by_root(held))
    related = [job for job in jobs if _is_related(job, names, roots)]
    named: dict[str, str] = {}
    for job in related:
        for checkpoint in held.checkpoints:
            by_name = posixpath.basename(checkpoint.whole) in job.words or checkpoint.step in job.steps
            if by_name or checkpoint.contents.real in job.leads_into:
                named.setdefault(checkpoint.path, str(job))
    unseen = tuple(str(job) for job in jobs if not job.submission.has_arguments)
    return JobNeeds(named, str(related[0]) if related else "", unseen)


def _files_of(held: Holdings) -> set[tuple[str, int, int]]:
    return {(saved.path, saved.contents.bytes, int(saved.contents.written)) for saved in held.checkpoints}


def needs_elsewhere(fleet: Fleet, held: Holdings, names: set[str], *, patient: bool) -> JobNeeds:
    """Of the other clusters that see the same files. On any that does not, a job of the same name is another run."""
    needs = JobNeeds()
    asked = clusters_for(fleet, held.reference.cluster)
    for name in (name for name in fleet.watchers if name not in asked):
        connection = fleet.watchers[name].connection
        try:
            (there,) = measure(connection, [held])  # links may lead elsewhere there
            if _files_of(there) & _files_of(held):
                needs = needs.joined(needs_of(there, names, read(fleet, name, connection, [there], patient=patient)))
        except UserError:
            needs = needs.joined(JobNeeds(unasked=(name,)))
    return needs

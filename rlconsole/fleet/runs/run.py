"""A run: a chain of jobs with its verdicts and its curve. Immutable, so any thread may hold one."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rlconsole.cluster.job import Job
from rlconsole.config.settings import Settings
from rlconsole.storage.metric_source import Source
from rlconsole.text import with_variant
from rlconsole.trainers.catalog import Catalog
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.attention import Urgency, attention
from rlconsole.verdicts.concerns import in_short
from rlconsole.verdicts.findings import Findings
from rlconsole.verdicts.gate import Gate, deciding_attempt, judge, label
from rlconsole.verdicts.health import Health, assess
from rlconsole.verdicts.learning.trend import Trend

WORKER = "rlconsole-cleanup-"
"""How a cleanup's own jobs are named. They are no training, and their cleanup says how they went."""


@dataclass(frozen=True, slots=True)
class Run:
    """One training run: its jobs, its verdicts and its curve. It is a row of the table."""

    cluster: str
    name: str
    attempts: tuple[Attempt, ...]
    sources: tuple[Source, ...]
    jobs: tuple[Job, ...]
    lead: Job
    """The job whose state is the run's."""
    attempt: Attempt
    """The attempt that the verdicts are about."""
    gate: Gate
    health: Health
    urgency: Urgency
    note: str
    step: int | None
    total: int | None
    trend: Trend
    findings: Findings
    label: str | None
    once_acknowledged: "Run | None" = None
    """For a run that ended with a warning: how it looks once someone has acknowledged that."""
    key: str = field(init=False, compare=False)
    worst_first: tuple[int, float, int] = field(init=False, compare=False)
    has_ended: bool = field(init=False, compare=False)

    def __post_init__(self) -> None:
        # As cached properties, these three would cost each of a team's thousands of runs a dict of 0.8 kB.
        first = self.jobs[0]
        object.__setattr__(self, "key", f"{self.cluster}:{first.key}")
        object.__setattr__(self, "worst_first", (self.urgency, -first.first_submitted, -first.serial))
        object.__setattr__(self, "has_ended", all(job.has_ended for job in self.jobs))

    @property
    def long_name(self) -> str:
        """With the parameters that tell it from its namesakes."""
        return with_variant(self.name, self.findings.variant)

    @property
    def is_worker(self) -> bool:
        return self.lead.name.startswith(WORKER)

    @property
    def is_foreign(self) -> bool:
        return self.lead.is_foreign

    @property
    def restarts(self) -> int:
        ran = {job.base_id for job in self.jobs if job.has_run}
        return max(0, len(ran) - 1) + sum(job.restarts for job in self.jobs)

    @property
    def needs_attention(self) -> bool:
        return self.urgency <= Urgency.TROUBLED

    @property
    def is_acknowledged(self) -> bool:
        """It ended with a warning, which someone has seen."""
        return self.has_ended and bool(self.health.concerns) and self.once_acknowledged is None


def lead_job(jobs: Sequence[Job]) -> Job:
    unended = [job for job in jobs if not job.has_ended]
    active = sorted(
        (job for job in unended if job.is_live and not job.is_waiting), key=lambda job: job.state != "RUNNING"
    )
    leaders = [job for job in jobs if job.has_run and job.runs_script]
    waiting = [job for job in unended if job.is_waiting]
    return next(iter(active or waiting or unended or leaders[::-1] or jobs))


def current_step(attempts: Sequence[Attempt]) -> int | None:
    """A live job that is redoing steps is where it is. Otherwise the run is as far as it ever got."""
    stepped = [attempt for attempt in attempts if attempt.facts.last_step is not None]
    live = [attempt for attempt in stepped if attempt.job and attempt.job.is_live]
    if stepped and stepped[-1].notes.recounts:  # its total is what was left, so earlier steps do not compare
        return stepped[-1].facts.last_step
    return max((attempt.facts.last_step or 0 for attempt in live or stepped), default=None)


def job_label(job: Job) -> str:
    return f"{job.name}[{job.task_label}]" if job.task else job.name


def run_name(attempts: Sequence[Attempt], job: Job) -> str:
    folders = [attempt.run_folder for attempt in attempts if attempt.run_folder]
    return posixpath.basename(folders[-1]) if folders else job_label(job)


def _with_warning(run: Run) -> Run:
    """The scheduler's word on how a run ended says nothing of what its training came to."""

    def noting(words: str) -> str:
        return f"{run.note}; {words}" if run.note else words

    return replace(
        run,
        urgency=min(run.urgency, Urgency.TROUBLED),
        note=noting(in_short(run.health.concerns)),
        once_acknowledged=replace(run, note=noting("its warning was acknowledged")),
    )


@dataclass(frozen=True)
class RunMaker:
    """Makes a `Run` of a chain of jobs, under one cluster's settings."""

    cluster: str
    catalog: Catalog
    settings: Settings

    def make(
        self,
        attempts: Sequence[Attempt],
        sources: Sequence[Source],
        trend: Trend,
        findings: Findings,
        now: float,
        *,
        blind: bool,
    ) -> Run:
        jobs = tuple(attempt.job for attempt in attempts if attempt.job)
        scripted = [attempt for attempt in attempts if attempt.job and attempt.job.runs_script] or attempts
        attempt = deciding_attempt(scripted)
        gate = judge(scripted, self.catalog, now, findings)
        lead = lead_job(jobs)
        if lead.has_ended and gate.failure and attempt.job:
            lead = attempt.job
        health = assess(scripted, gate, trend, findings, self.settings.health, now)
        if blind and not all(job.has_ended for job in jobs):
            health = Health("unknown")
        urgency, note = attention(lead, attempt, gate, health, trend, now)
        if urgency in (Urgency.TRAINING, Urgency.STARTING) and findings.unreadable:
            note = findings.unreadable
        if lead.name.startswith(WORKER):
            gate = replace(gate, verdict=None, failure=None)
            health = Health("unknown")
            note = ""
            urgency = max(urgency, Urgency.STOPPED if lead.has_ended else Urgency.STARTING)
        run = Run(
            cluster=self.cluster,
            name=run_name(attempts, jobs[0]),
            attempts=tuple(attempts),
            sources=tuple(sources),
            jobs=jobs,
            lead=lead,
            attempt=attempt,
            gate=gate,
            health=health,
            urgency=min(urgency, Urgency.UNKNOWN) if blind and not lead.has_ended else urgency,
            note=note,
            step=current_step(attempts),
            total=next((attempt.facts.total for attempt in reversed(attempts) if attempt.facts.total), None),
            trend=trend,
            findings=findings,
            label=label(scripted, gate, self.settings.labels),
        )
        return _with_warning(run) if run.has_ended and health.concerns else run

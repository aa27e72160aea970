"""What happened since a given time. It is worked out from the jobs, the incidents and the command log."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.control.audit_log import command_log
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall.incidents import Incident, Incidents
from rlconsole.text import number, with_variant
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import WORDS, failure


@dataclass(frozen=True)
class Event:
    """One line of the timeline."""

    at: float
    cluster: str
    name: str
    kind: str
    text: str
    variant: str = ""
    """The parameters that tell its run from its namesakes."""
    summary: str = ""
    """Shown to a person in place of `text`."""

    @property
    def shown(self) -> str:
        return self.summary or self.text

    @property
    def long_name(self) -> str:
        return with_variant(self.name, self.variant)

    def as_json(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("at", "cluster", "name", "kind", "text")}


def _without_failure(run: Run, attempt: Attempt) -> str:
    if attempt.job and attempt.job.state == ENDED_UNSEEN:
        return "exit status unknown"
    return run.gate.doubt if run.gate.doubt and attempt.job == run.attempt.job else "completed"


def ending(run: Run, attempt: Attempt, job: Job) -> str:
    """How one job of a run ended."""
    failed = failure(attempt, job.ended or 0) if job.has_ended else None
    step = "" if attempt.facts.last_step is None else f" at step {attempt.facts.last_step}"
    average = f", EMA {number(run.trend.ema)}" if job is run.lead and run.trend.ema is not None else ""
    how = WORDS[failed.cause] if failed else _without_failure(run, attempt)
    return f"job {job.id} ended{step}{average}: {how}"


def _of_run(run: Run) -> Iterator[tuple[float | None, str, str]]:
    for attempt in run.attempts:
        job = attempt.job
        facts = attempt.facts
        if job is None or not job.runs_script:
            continue
        yield job.submitted if job.restarts else None, "requeued", f"job {job.id} was requeued"
        yield job.started, "started", f"job {job.id} started on {job.nodes}"
        if facts.proof and attempt.stepped and facts.proof.at < (attempt.step_at or 0):  # else its time is not known
            yield facts.proof.at, "verified", f"job {job.id} took its first step"
        if job.ended:
            yield job.ended, "ended", ending(run, attempt, job)
        yield job.lost_at, "lost", f"job {job.id} left the queue with no end in accounting"


def _of_incident(incident: Incident, runs_end: float | None) -> Iterable[tuple[float | None, str, str]]:
    """An alert that closed because its run ended, or left the table, did not get better."""
    recovered = incident.cleared and not incident.momentary and (runs_end is None or incident.cleared < runs_end)
    return (
        (incident.opened, "alert", f"#{incident.id} {incident.message}"),
        (incident.acknowledged, "acknowledged", f"#{incident.id} was acknowledged"),
        (
            incident.cleared if recovered else None,
            "cleared",
            f"#{incident.id} {incident.rule.replace('_', ' ')} is over",
        ),
    )


def _of_command(command: Mapping[str, Any]) -> Event:
    text = shlex.join(command["argv"])
    if command["policy"]:
        text += f" (policy '{command['policy']}')"
    summary = command["summary"] or text
    if command["outcome"] != "ok":
        summary += ": outcome unknown" if command["outcome"] == "sent" else f": {command['outcome']}"
    return Event(command["at"], command["cluster"], command["name"], "command", text, summary=summary)


def end_of(run: Run, view: ClusterView) -> float | None:
    """By this machine's clock."""
    return max(job.ended or 0 for job in run.jobs) - view.clock_offset if run.has_ended else None


def events(fleet: Fleet, incidents: Incidents, since: float) -> list[Event]:
    runs = [(run, view) for view in list(fleet.views.values()) for run in view.runs]
    found = [
        Event(at - view.clock_offset, view.name, run.name, kind, text, run.findings.variant)
        for run, view in runs
        for at, kind, text in _of_run(run)
        if at
    ]
    ends = {run.key: end_of(run, view) for run, view in runs}
    variants = {run.key: run.findings.variant for run, _ in runs}
    for incident in fleet.retrying(lambda: incidents.since(since)):
        happened = _of_incident(incident, ends.get(incident.run, 0) if incident.run else None)
        variant = variants.get(incident.run, "")
        found += [Event(at, incident.cluster, incident.name, kind, text, variant) for at, kind, text in happened if at]
    found += map(_of_command, command_log(fleet))
    return sorted((event for event in found if event.at >= since), key=lambda event: event.at)

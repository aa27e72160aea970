"""When a run held GPUs, and which of that time was lost. Like any verdict, it claims only what the logs show."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.hostlist import node_names
from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.gate import judge
from rlconsole.verdicts.stall import stall, usual_step

Kind = Literal["held", "failed_starts", "stalls", "redone_steps", "unjudged"]
_NO_FAULT = ("cancelled", "time_limit", "preempted")


@dataclass(frozen=True)
class Stretch:
    """A time for which GPUs were held. One of any other kind than `held` lies within one of that kind."""

    kind: Kind
    start: float
    end: float
    gpus: int

    def gpu_hours(self, since: float, until: float) -> float:
        return self.gpus * max(0, min(self.end, until) - max(self.start, since)) / 3600


def gpus_of(job: Job) -> int:
    """Slurm counts them once in all and once by type, if the site accounts for them. Else the request counts."""
    counted = re.findall(r"gres/gpu=(\d+)", job.resources) or re.findall(r"gres/gpu:[^=,]+=(\d+)", job.resources)
    if counted:
        return sum(map(int, counted))
    if job.process and job.process.gpu_uuids:
        return len(job.process.gpu_uuids)
    asked = re.match(r"\d+", job.gpus)
    nodes = len(node_names(job.nodes)) if job.gpus.endswith(" a node") else 1
    return int(asked[0]) * nodes if asked else 0


def _all_of_it(attempt: Attempt, now: float) -> Kind | None:
    """If the whole job was lost, or may have been. Stopping one that was never a training run loses nothing."""
    gate = judge([attempt], attempt.catalog, now)
    was_stopped = bool(gate.failure and gate.failure.cause in _NO_FAULT)
    if gate.verdict == "failed" and not attempt.stepped and (attempt.facts.trainer or not was_stopped):
        return "failed_starts"
    if attempt.blind_spot or (gate.verdict is None and gate.failure and not was_stopped):
        return "unjudged"
    return None


def _stalled_from(attempt: Attempt, job: Job, settings: HealthSettings, end: float) -> float:
    """`end`, unless it was stalled by then."""
    if attempt.finished or job.state == "COMPLETED" or not stall(attempt, settings, end):
        return end
    last_step = (attempt.step_at or 0) + (usual_step(attempt) or 0) if attempt.stepped else 0
    return min(end, max(last_step, job.started or 0))


def _steps_redone_later(attempt: Attempt, later: Sequence[Attempt]) -> int:
    first = attempt.facts.first_step
    last = attempt.facts.last_step
    starts = [other.facts.first_step for other in later if not other.notes.recounts]
    again = min((step for step in starts if step is not None), default=None)
    if first is None or last is None or again is None or again > last:
        return 0
    return last - max(first, again) + attempt.facts.stride


def _seconds_for(steps: int, of_steps: int, attempt: Attempt, seconds: float) -> float:
    """Their share of the job's time includes its startup, so the usual pace is taken where that is less."""
    share = seconds * min(1, steps / max(1, of_steps))
    usual = usual_step(attempt)
    return min(share, usual * steps / attempt.facts.stride) if usual else share


def _of_earlier_lives(attempt: Attempt, lives: Sequence[Job], steps: Sequence[int]) -> Iterator[Stretch]:
    """`steps` are those of all of the job's lives, in the order that they were logged."""
    held = [Stretch("held", life.started or 0, life.ended or 0, gpus_of(life)) for life in lives]
    yield from held
    if attempt.blind_spot:
        yield from (replace(life, kind="unjudged") for life in held)
        return
    falls = [before - after + attempt.facts.stride for before, after in pairwise(steps) if after < before]
    for life, redone in zip(reversed(held), reversed(falls), strict=False):
        seconds = _seconds_for(redone, max(steps), attempt, life.end - life.start)
        yield Stretch("redone_steps", life.end - seconds, life.end, life.gpus)


def stretches(
    attempts: Sequence[Attempt],
    requeued: Mapping[str, tuple[Sequence[Job], Sequence[int]]],
    settings: HealthSettings,
    now: float,
) -> Iterator[Stretch]:
    """`requeued` has, by a job's key, its earlier lives and the steps of all its lives."""
    for index, attempt in enumerate(attempts):
        job = attempt.job
        assert job
        if job.key in requeued:
            yield from _of_earlier_lives(attempt, *requeued[job.key])
        if job.started is None:
            continue
        start = job.started
        end = job.ended or (now if job.is_live else attempt.last_output or start)
        gpus = gpus_of(job)
        yield Stretch("held", start, end, gpus)
        if kind := _all_of_it(attempt, now):
            yield Stretch(kind, start, end, gpus)
        else:
            stalled = _stalled_from(attempt, job, settings, end)
            yield Stretch("stalls", stalled, end, gpus)
            steps = (attempt.facts.last_step or 0) - (attempt.facts.first_step or 0) + attempt.facts.stride
            redone = _seconds_for(_steps_redone_later(attempt, attempts[index + 1 :]), steps, attempt, stalled - start)
            yield Stretch("redone_steps", stalled - redone, stalled, gpus)

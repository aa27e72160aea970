"""Which jobs are one run.

A name alone is weak evidence: a sweep shares one, and so does every job of a common launcher. So is a dependency,
which also orders a pipeline or throttles a sweep. When in doubt jobs stay apart, because a wrong fold hides a failure.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.cluster.slurm import ids
from rlconsole.cluster.slurm.scripts.likeness import (
    Likeness,
    distance,
    has_other_seed,
    is_same_but_for_resuming,
    likeness,
)
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.concerns import KILL_WAIT_SECONDS

Chain = list[Attempt]
DEFAULT_NAMES = {"wrap", "sbatch", "bash", "sh", "interactive", "allocation"}
# A script that resubmits itself does so just before it ends.
HANDOVER_SECONDS = 600
CANDIDATES = 50


class _Start(Enum):
    """Where a job's log begins, against the steps of a chain."""

    UNKNOWN = auto()
    ANEW = auto()
    REACHED = auto()
    """After the chain's first step, and no later than the next that it would have logged."""
    BEYOND = auto()
    RECOUNTED = auto()
    """It has loaded a checkpoint, and its trainer then counts its steps from the first again."""


def _job(attempt: Attempt) -> Job:
    assert attempt.job
    return attempt.job


class _Growing(Chain):
    """A chain that keeps what is asked of all its jobs, so that a long one costs no more to extend."""

    over_at: float | None = 0
    """None while a job has not ended."""
    steps: tuple[int, int] | None = None
    stride = 1

    def add(self, attempt: Attempt) -> None:
        job = _job(attempt)
        facts = attempt.facts
        self.append(attempt)
        self.over_at = max(self.over_at, job.ended or 0) if job.has_ended and self.over_at is not None else None
        if facts.last_step is not None:
            self.steps = self.steps[0] if self.steps else facts.first_step or 0, facts.last_step
            self.stride = facts.stride


def _folder_name(attempt: Attempt) -> str | None:
    """A run folder's name without its time stamp, which a resumed run gets anew."""
    folder = attempt.run_folder
    return folder and re.sub(r"^\w*[\d-]+_\d\d-\d\d-\d\d", "", posixpath.basename(folder))


def _is_over_before(chain: _Growing, job: Job) -> bool:
    begins = job.started or (job.ended if job.has_ended else None) or float("inf")
    return chain.over_at is not None and chain.over_at <= begins + 1


def _start(chain: _Growing, attempt: Attempt) -> _Start:
    start = attempt.facts.first_step
    names = _folder_name(chain[-1]), _folder_name(attempt)
    if None not in names and names[0] != names[1]:
        return _Start.ANEW
    if has_other_seed(_job(chain[-1]), _job(attempt)):
        return _Start.ANEW
    if not chain.steps or start is None:
        return _Start.UNKNOWN
    if attempt.notes.recounts:
        return _Start.RECOUNTED
    first, last = chain.steps
    return _Start.ANEW if start <= first else _Start.REACHED if start <= last + chain.stride else _Start.BEYOND


def _likeness(chain: _Growing, attempt: Attempt) -> Likeness:
    return likeness(_job(chain[-1]), _job(attempt))


def _has_other_arguments(chain: _Growing, attempt: Attempt) -> bool:
    if _start(chain, attempt) == _Start.RECOUNTED:
        return not is_same_but_for_resuming(_job(chain[-1]), _job(attempt))
    return _likeness(chain, attempt) == Likeness.OTHER_ARGUMENTS


def _resumes(chain: _Growing, attempt: Attempt) -> bool:
    """Whether its log shows that it carries on. A kill can lose a log's last steps, so the same work may skip some."""
    start = _start(chain, attempt)
    if start == _Start.BEYOND:
        return _likeness(chain, attempt) in (Likeness.SAME, Likeness.UNKNOWN) and attempt.run_folder is None
    return start == _Start.REACHED


def _is_undecided(chain: _Growing, attempt: Attempt) -> bool:
    """It has no steps and no ending of its own, which could pass for the chain's."""
    job = _job(attempt)
    last = _job(chain[-1])
    if attempt.facts.last_step is not None:
        return False
    ended_alike = job.state == last.state and job.state != "COMPLETED"
    return not (job.has_ended and job.has_run) or ended_alike or attempt.notes.idle


def _may_continue(chain: _Growing, attempt: Attempt, *, any_script: bool = False) -> bool:
    """For a job that was queued behind the chain, or submitted at its end: nothing shows it to be other work."""
    start = _start(chain, attempt)
    alike = _likeness(chain, attempt)
    if start in (_Start.ANEW, _Start.REACHED):
        return start == _Start.REACHED
    if start == _Start.RECOUNTED:
        return is_same_but_for_resuming(_job(chain[-1]), _job(attempt))
    if alike == Likeness.UNKNOWN or (alike == Likeness.OTHER_SCRIPT and any_script):
        return _is_undecided(chain, attempt)
    return alike == Likeness.SAME


def _follows_bad_end(chain: _Growing, job: Job) -> bool:
    """It was submitted at the chain's bad end, or after it."""
    last = _job(chain[-1])
    if last.state in ("COMPLETED", ENDED_UNSEEN) or job.name in DEFAULT_NAMES or chain[-1].run_folder:
        return False
    ended = last.ended or 0
    return job.submitted >= ended - min(HANDOVER_SECONDS, (ended - (last.started or ended)) / 10)


def _is_retry(chain: _Growing, attempt: Attempt) -> bool:
    """With no dependency, and no steps to compare."""
    job = _job(attempt)
    last = _job(chain[-1])
    if not _follows_bad_end(chain, job) or _start(chain, attempt) not in (_Start.UNKNOWN, _Start.RECOUNTED):
        return False
    came_back = last.state == "CANCELLED" and job.submitted <= (last.ended or 0) + KILL_WAIT_SECONDS
    return _may_continue(chain, attempt, any_script=came_back)


def _awaited(by_id: dict[str, _Growing], job: Job) -> Iterator[tuple[str, _Growing]]:
    """The chains whose end it waits for, each with the kind of dependency."""
    for kind, job_id in ids.awaited(job.after):
        parent = ids.base(job_id)
        # Several jobs that wait for the same one are not jobs of one run.
        if kind != "after" and (chain := by_id.get(parent)) and _job(chain[-1]).base_id == parent:
            yield kind, chain


def _ran_in_turn(chains: list[_Growing]) -> bool:
    return len(chains) < 2 or _is_over_before(chains[-2], _job(chains[-1][0]))


def _closest(resumed: list[_Growing], job: Job) -> _Growing | None:
    """A sweep's members cover the same steps, so the one that was submitted most like this job is the one resumed."""
    distances = [distance(_job(chain[-1]), job) for chain in resumed]
    least = min(distances)
    closest = [chain for chain, far in zip(resumed, distances, strict=True) if far == least]
    rivals = any(distance(_job(chain[-1]), _job(closest[-1][-1])) for chain in closest)
    return closest[-1] if _ran_in_turn(closest) and not rivals else None


def _predecessor(chains: list[_Growing], by_id: dict[str, _Growing], attempt: Attempt) -> _Growing | None:
    job = _job(attempt)
    over = [chain for chain in chains if _is_over_before(chain, job)]
    resumed = [chain for chain in over if _resumes(chain, attempt)]
    for kind, chain in _awaited(by_id, job):
        if kind == "afternotok" and _likeness(chain, attempt) == Likeness.SAME:
            return chain  # no sweep is throttled so, and a retry with no checkpoint yet starts from the first step
        # A sweep's member may wait for another member, and yet resume its own earlier job.
        contested = len(resumed) > 1 and _likeness(chain, attempt) == Likeness.OTHER_ARGUMENTS
        if not contested and _may_continue(chain, attempt, any_script=kind in ids.RETRY_DEPENDENCIES):
            return chain
    if resumed:
        return _closest(resumed, job)
    is_singleton = ids.is_singleton(job.after)
    if not (is_singleton or any(_follows_bad_end(chain, job) for chain in over)):
        return None
    alike = [chain for chain in chains if not _has_other_arguments(chain, attempt)]
    if not alike:
        return None
    if is_singleton:
        return alike[-1] if _may_continue(alike[-1], attempt) else None
    # Such jobs that ran side by side show that the name is not a run's.
    one_at_a_time = all(_is_over_before(chain, job) for chain in alike) and _ran_in_turn(alike)
    return alike[-1] if one_at_a_time and _is_retry(alike[-1], attempt) else None


def _submission_order(attempt: Attempt) -> tuple[float, int, int]:
    job = _job(attempt)
    return job.first_submitted, job.base_serial, job.serial


def fold(attempts: Iterable[Attempt]) -> list[Chain]:
    """Each chain is in order of job id, or of submission where ids have wrapped round."""
    groups: defaultdict[tuple[str, ...], list[_Growing]] = defaultdict(list)
    owners: defaultdict[tuple[str, ...], dict[str, _Growing]] = defaultdict(dict)
    components: dict[str, _Growing] = {}
    for attempt in sorted(attempts, key=_submission_order):
        job = _job(attempt)
        group = (job.first_name or job.name, job.task, job.user if job.is_foreign else "")
        chain = components.get(job.base_id) if job.is_component else None
        if chain is None:
            nearby = [chain for chain in groups[group][-CANDIDATES:] if _job(chain[-1]).workdir == job.workdir]
            chain = _predecessor(nearby, owners[group], attempt)
        if chain is None:
            groups[group].append(chain := _Growing())
        chain.add(attempt)
        owners[group][job.base_id] = chain
        if job.is_component:
            components[job.base_id] = chain
    return [list(chain) for chains in groups.values() for chain in chains]

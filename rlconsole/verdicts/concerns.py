"""Warnings about a run. Each quotes the figure or line that it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.pending_reasons import can_never_start, why_waiting
from rlconsole.text import duration
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import failure
from rlconsole.verdicts.stall import usual_step

KILL_WAIT_SECONDS = 35
PROLOG_SECONDS = 180
NOTICE_SECONDS = 2 * 3600
IDLE_PERCENT = 5
IDLE_SECONDS = 900
WHOLLY_READ_BYTES = 4 << 20


@dataclass(frozen=True)
class Concern:
    """A warning: the rule that gave it, what it saw, and what to do."""

    rule: str
    message: str
    fix: str = ""
    step: int | None = None
    """Where the trouble began, if that is known."""


def in_short(concerns: Sequence[Concern]) -> str:
    first, *others = concerns
    return f"{first.message} (and {len(others)} more)" if others else first.message


def of_chain(attempts: Sequence[Attempt], now: float) -> Iterator[Concern]:
    jobs = [attempt.job for attempt in attempts if attempt.job]
    waiting = [job for job in jobs if job.is_waiting and (job.is_stuck or can_never_start(job))]
    if waiting:
        yield Concern("stuck", f"job {waiting[0].id} {why_waiting(waiting[0])}", "Cancel it, and submit it again.")
    for earlier, later in pairwise(jobs):
        gap = later.first_submitted - (earlier.ended or 0)
        if earlier.state == "CANCELLED" and later.is_live and -1 <= gap <= KILL_WAIT_SECONDS:
            message = f"job {earlier.id} was cancelled, and resubmitted itself as {later.id} {duration(gap)} later"
            yield Concern("came_back", message, "Cancel it while it waits. 'rlconsole lint script' shows the guard.")
    ended = [attempt for attempt in attempts if attempt.job and attempt.job.has_ended and attempt.job.has_run]
    last_two = [failure(attempt, now) for attempt in ended[-2:]]
    furthest = max((attempt.facts.last_step or 0 for attempt in ended), default=0)
    recovered = any(attempt.stepped and (attempt.facts.last_step or 0) > furthest for attempt in attempts)
    if len(last_two) == 2 and last_two[0] and last_two[1] and last_two[0].cause == last_two[1].cause:
        if last_two[1].cause not in ("time_limit", "preempted", "cancelled") and not recovered:
            ids = " and ".join(attempt.job.id for attempt in ended[-2:] if attempt.job)
            yield Concern(
                "crash_loop",
                f"crash loop: jobs {ids} ended in {last_two[1].headline}",
                "Cancel the retries, and mend it.",
            )
    elif jobs[-1].restarts >= 3 and attempts[-1].facts.trainer and attempts[-1].facts.last_step is None:
        yield Concern(
            "crash_loop", f"crash loop: requeued {jobs[-1].restarts} times with no step", "Cancel it, and read its log."
        )


def _time_limit(attempt: Attempt, job: Job, has_retry: bool, now: float) -> Iterator[Concern]:
    usual = usual_step(attempt)
    step = attempt.facts.last_step
    total = attempt.facts.total
    if not (usual and step is not None and job.started and job.time_limit) or attempt.finished:
        return
    left = job.started + job.time_limit - now
    spent = min(usual, now - (attempt.step_at or now))
    interval = attempt.notes.checkpoint_interval or 0
    to_end = (total - step) * usual - spent if total else None
    to_save = (interval - step % interval) * usual - spent if interval > 0 else 0
    if left <= 0 or (to_end is not None and to_end <= left):
        return
    if to_save > left:
        message = f"its time is up in {duration(left)}, {duration(max(1, to_save - left))} before the next save"
        yield Concern(
            "time_limit", message, f"Steps after {step - step % interval} will be lost, unless it is extended."
        )
    elif to_end and not has_retry and left < max(NOTICE_SECONDS, job.time_limit / 4):
        message = f"its time is up in {duration(left)}, {duration(max(1, to_end - left))} before the last step"
        yield Concern("time_limit", message, "Queue a retry that resumes it.")


def _idle_gpus(attempt: Attempt, now: float) -> Iterator[Concern]:
    samples = [sample for sample in attempt.usage if sample.gpu is not None]
    busy = [index for index, sample in enumerate(samples) if (sample.gpu or 0) >= IDLE_PERCENT]
    idle = samples[busy[-1] + 1 :] if busy else samples
    if len(idle) >= 3 and idle[-1].at - idle[0].at >= IDLE_SECONDS and now - idle[-1].at < 2 * IDLE_SECONDS:
        message = f"GPUs under {IDLE_PERCENT}% busy for {duration(idle[-1].at - idle[0].at)}"
        yield Concern("idle_gpus", message, "Open a shell in the allocation, and see what it waits for.")


def _wandb_is_absent(attempt: Attempt, expected: bool | None) -> bool:
    notes = attempt.notes
    if expected is None:
        wholly_read = all(log.size < WHOLLY_READ_BYTES for log in attempt.logs)
        expected = wholly_read and notes.wandb_wanted and not notes.wandb_offline
    return expected and notes.wandb_url is None


def of_running(attempt: Attempt, now: float, *, has_retry: bool, wandb: bool | None) -> Iterator[Concern]:
    job = attempt.job
    if (
        job
        and attempt.logs
        and all(log.missing for log in attempt.logs)
        and now - (job.started or now) > PROLOG_SECONDS
    ):
        message = f"running for {duration(now - (job.started or now))}, and {attempt.logs[0].path} does not exist"
        yield Concern("no_log", message, "Its prolog may be stuck, or its log is on a disk that only the node sees.")
    if not attempt.stepped:
        return
    if job:
        yield from _time_limit(attempt, job, has_retry, now)
    yield from _idle_gpus(attempt, now)
    if _wandb_is_absent(attempt, wandb):
        mode = "it is offline" if attempt.notes.wandb_offline else "the log has no run URL"
        yield Concern(
            "no_wandb", f"online W&B was expected, but {mode}", "Check WANDB_MODE, the key, and the node's proxy."
        )

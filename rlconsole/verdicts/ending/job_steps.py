"""Which of a job's `srun` steps, if any, was the work that failed. Most that end badly are only helpers."""

import re
from signal import SIGTERM

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.steps import JobStep
from rlconsole.verdicts.attempt import Attempt

LINGER_SECONDS = 60
FINISHED_LINGER_SECONDS = 5
_SERVICES = ("ray", "ray start")


def _order(step: JobStep) -> tuple[float, int, str]:
    return step.started, len(step.id), step.id


def _good_reruns(step: JobStep, steps: tuple[JobStep, ...]) -> list[JobStep]:
    later = (other for other in steps if _order(other) > _order(step) and other.started >= step.ended)
    return [other for other in later if other.state == "COMPLETED" and other.program == step.program]


def _is_retried(step: JobStep, steps: tuple[JobStep, ...], attempt: Attempt) -> bool:
    """With other arguments the same program may be an evaluation, so then the training must have reached its end."""
    return any(attempt.finished or other.command_hash == step.command_hash for other in _good_reruns(step, steps))


def _was_swept_up(step: JobStep, job: Job, attempt: Attempt) -> bool:
    """Slurm ends whatever still runs when the script has ended."""
    if step.ended > (job.ended or 0) + 1:
        return True
    if step.ended < (job.ended or 0) - 1 or step.cancelled_by_user:
        return False
    number = re.escape(step.id.partition(".")[2])
    headlines = (problem.headline for log in attempt.logs for problem in log.facts.problems)
    # A newer Slurm names the signal.
    swept = rf"\*\*\* STEP \S+\.{number} ON \S+ CANCELLED AT \S+ (DUE to SIGNAL Terminated )?\*\*\*"
    if any(re.match(swept, line) for line in headlines):
        return True
    return step.state == "CANCELLED" and step.signal == SIGTERM and not srun_complaint(attempt)


def _is_helper(step: JobStep, job: Job, attempt: Attempt) -> bool:
    # The script's own srun reports a failed task in the job's log. A visitor's reports it to a terminal.
    if step.program in _SERVICES or (step.may_be_visit and not attempt.notes.task_died):
        return True
    if _was_swept_up(step, job, attempt) or (step.cancelled_by_user and attempt.notes.srun_stopped):
        return True
    ended = job.ended or 0
    linger = FINISHED_LINGER_SECONDS if attempt.finished and step.seconds < FINISHED_LINGER_SECONDS else LINGER_SECONDS
    if ended - step.ended > max(linger, (ended - (job.started or ended)) / 2):
        return True  # most of the job went on without it
    beside = (other for other in job.steps or () if other.started < step.ended and step.started < other.ended)
    return any(other.state == "COMPLETED" and other.seconds >= step.seconds / 2 for other in beside)


def _counts(step: JobStep, steps: tuple[JobStep, ...], attempt: Attempt) -> bool:
    """The less the log leaves in doubt, the more plainly the step must have been the job's last work."""
    if attempt.is_short:
        return True
    stopped = step.cancelled_by_user or step.signal == SIGTERM or step.exit_code in (SIGTERM, 128 + SIGTERM)
    later = [other for other in steps if _order(other) > _order(step) and other.state == "COMPLETED"]
    if attempt.finished:
        return not (stopped or later or (step.may_be_visit and step.state != "OUT_OF_MEMORY"))
    if stopped and not srun_complaint(attempt, aborted=step.cancelled_by_user):
        return False
    return not any(other.seconds > step.seconds for other in later)


def srun_complaint(attempt: Attempt, *, aborted: bool = False) -> str | None:
    """srun's line about a task that died. Once Slurm has aborted a step, that line is only an echo."""
    return attempt.notes.task_died if aborted or not attempt.notes.step_aborted else None


def failed_step(job: Job, attempt: Attempt) -> JobStep | None:
    steps = job.steps or ()
    unmended = (step for step in steps if step.went_badly and not _is_retried(step, steps, attempt))
    failed = (step for step in unmended if not _is_helper(step, job, attempt) and _counts(step, steps, attempt))
    return max(failed, key=_order, default=None)


def had_a_good_retry(job: Job) -> bool:
    steps = job.steps or ()
    return any(step.went_badly and _good_reruns(step, steps) for step in steps)

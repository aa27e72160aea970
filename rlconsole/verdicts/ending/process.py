"""What a plain host's run must show besides its log, and what to say of an end that nobody saw."""

from rlconsole.cluster.job import Job
from rlconsole.verdicts.attempt import Attempt


def gpu_holds(attempt: Attempt) -> bool | None:
    """False only if its GPUs were found wanting after its first step: a trainer takes them some way into startup."""
    process = attempt.job and attempt.job.process
    proof = attempt.facts.proof
    if not process or process.gpu_held is not False:
        return process.gpu_held if process else None
    # A trainer that has finished gives its GPUs back before it exits.
    return False if proof and (process.gpu_lacked_at or 0) > proof.at and not attempt.finished else None


def awaits_gpu_check(attempt: Attempt) -> bool:
    """It has stepped since nvidia-smi was last asked, so the next poll decides."""
    job = attempt.job
    lacking = job is not None and job.state == "RUNNING" and job.process is not None and job.process.gpu_held is False
    return lacking and gpu_holds(attempt) is None and not attempt.finished


def gpu_doubt(job: Job) -> str:
    process = job.process
    return f"GPU unknown: {process.gpu_note}" if process and process.gpu_held is None and process.gpu_note else ""


def unseen_end(job: Job, attempt: Attempt) -> str:
    short = f"gone at step {attempt.facts.last_step} of {attempt.total}" if attempt.is_short else "gone"
    how = "its log reached the end" if attempt.finished else short
    return "; ".join(filter(None, (how, "exit status unknown", job.reason)))

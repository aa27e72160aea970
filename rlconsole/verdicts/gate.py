"""Did the launch really start? Only a finished training step proves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rlconsole.cluster.job import ENDED_UNSEEN, REVOKED, Job
from rlconsole.config.parts.oncall import LABELS
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.parsing.facts import WANDB
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.contract import breach
from rlconsole.verdicts.ending.early_end import ended_short
from rlconsole.verdicts.ending.failure import Failure, failure, last_trouble
from rlconsole.verdicts.ending.job_steps import srun_complaint
from rlconsole.verdicts.ending.process import awaits_gpu_check, gpu_holds
from rlconsole.verdicts.findings import NO_FINDINGS, Findings

Verdict = Literal["queued", "starting", "initialized", "verified", "failed"]
FIRST_STEP = "first step"
INSTANT_SECONDS = 60
UNKNOWN_END = "ENDED_UNKNOWN"
_STOPPED_BY_SLURM = ("time_limit", "preempted", "cancelled", "node_failure")
_INTERRUPTIONS = (*_STOPPED_BY_SLURM, "signal")


@dataclass(frozen=True, slots=True)
class Gate:
    """How far a launch is proved to have got, and its failure if it has one."""

    verdict: Verdict | None
    """None if the logs cannot tell, or the job ended well and was never a training run."""
    stage: str | None = None
    evidence: str | None = None
    failure: Failure | None = None
    doubt: str = ""
    """Why an exit code of 0 is not taken for success, though nothing proves a failure."""


def deciding_attempt(attempts: Sequence[Attempt]) -> Attempt:
    """The newest that ran, passing over a spare job that found nothing left to do."""
    ran = [attempt for attempt in attempts if attempt.job is None or attempt.job.has_run] or attempts[:1]
    useful: list[Attempt] = []
    for attempt in ran:
        if not _is_spare(attempt, useful[-1] if useful else None):
            useful.append(attempt)
    return useful[-1] if any(attempt.stepped for attempt in useful) else ran[-1]


def _is_spare(attempt: Attempt, previous: Attempt | None) -> bool:
    job = attempt.job
    if attempt.stepped or attempt.notes.idle:
        return not attempt.stepped
    if job is None or not job.has_ended:
        return False
    if previous and previous.finished:
        if attempt.total and previous.total:  # a higher total extends the run
            return attempt.total <= previous.total
        if job.state == "CANCELLED":
            return True
    return job.state == "COMPLETED" and failure(attempt, job.ended or 0) is None


def _found_it_complete(last: Attempt, attempt: Attempt, failed: Failure | None) -> bool:
    """A later job had nothing left to do, which makes up for how the deciding one was stopped."""
    if last.notes.idle:
        return True
    if last is attempt or last.job is None or last.job.state != "COMPLETED":
        return False
    return (last.said_done or attempt.finished) and (failed is None or failed.cause in _INTERRUPTIONS)


def _doubt(job: Job, attempt: Attempt) -> str:
    if attempt.finished or attempt.shared_with:
        return ""
    if ended_short(attempt):
        trouble = last_trouble(attempt)
        why = f"after {trouble}" if trouble else "and nothing says why"
        return f"exit code 0 at step {attempt.facts.last_step} of {attempt.total}, {why}"
    if job.restarts and attempt.facts.trainer and not attempt.stepped:
        return "exit code 0 with no step since it was requeued"
    complaint = srun_complaint(attempt) if job.steps is None else None
    return f"exit code 0, after {complaint}" if complaint else ""


def _may_have_trained(attempt: Attempt, failed: Failure) -> str:
    """Why a failure with no known trainer does not prove that the launch never started. Empty if it does."""
    if attempt.logs and all(log.missing for log in attempt.logs):
        return ""
    job = attempt.job
    ran_a_while = job and job.started and job.ended and job.ended - job.started >= INSTANT_SECONDS
    # Slurm's word that it stopped the job is no error of the program's, whose output may have been in a buffer.
    if failed.shown_by == "exit" or (failed.cause in _STOPPED_BY_SLURM and ran_a_while):
        return "its log shows neither a training step nor an error"
    if attempt.notes.advanced:
        return "something had advanced before the error, but its log shows no training step"
    return ""


def stage_order(attempt: Attempt, catalog: Catalog) -> list[str]:
    trainer = catalog.get(attempt.facts.trainer or "")
    names = list(dict.fromkeys(sign.name for sign in trainer.stages)) if trainer else []
    if WANDB not in names:  # it starts wherever the trainer has it start
        seen = list(attempt.stages)
        before = seen[: seen.index(WANDB)] if WANDB in seen else names
        names.insert(max((names.index(name) + 1 for name in before if name in names), default=0), WANDB)
    return names


def label(attempts: Sequence[Attempt], gate: Gate, own: Mapping[str, str]) -> str | None:
    """For a run that has ended, or has failed and only lingers."""
    jobs = [attempt.job for attempt in attempts if attempt.job]
    if gate.failure is None:
        ended = all(job.has_ended for job in jobs) if jobs else attempts[-1].said_done
        if ended and jobs and (gate.doubt or jobs[-1].state == ENDED_UNSEEN):
            return own.get("unknown_end", UNKNOWN_END)
        return {**LABELS, **own}["completed"] if ended else None
    too_soon = gate.failure.cause == "time_limit" and gate.verdict != "verified"
    if too_soon and attempts[-1].notes.advanced:
        return own.get("unknown_end", UNKNOWN_END)
    return {**LABELS, **own}["time_limit_before_step" if too_soon else gate.failure.cause]


def judge(attempts: Sequence[Attempt], catalog: Catalog, now: float, findings: Findings = NO_FINDINGS) -> Gate:
    gate = _by_the_log(attempts, catalog, now)
    gate = _with_gpus(gate, deciding_attempt(attempts)) if gate.verdict == "verified" else gate
    breached = breach(findings.terms, startup_is_over=gate.verdict == "verified")
    if breached and gate.verdict in ("starting", "initialized", "verified"):
        return Gate("failed", gate.stage, breached.headline, gate.failure or breached)
    if findings.contract and not findings.terms and findings.unreadable and gate.verdict == "verified":
        return Gate(None, gate.stage, findings.unreadable, gate.failure)
    return gate


def _with_gpus(gate: Gate, attempt: Attempt) -> Gate:
    """Nothing confines a plain host's run to its GPUs, and a trainer that finds none may step on the CPU."""
    if attempt.job and attempt.job.process and gpu_holds(attempt) is False:
        headline = f"GPU check: {attempt.job.process.gpu_note}"
        return Gate("failed", gate.stage, headline, gate.failure or Failure("no_gpu", headline, "gpu_check"))
    return replace(gate, verdict="initialized") if awaits_gpu_check(attempt) else gate


def _by_the_log(attempts: Sequence[Attempt], catalog: Catalog, now: float) -> Gate:
    jobs = [attempt.job for attempt in attempts if attempt.job]
    attempt = deciding_attempt(attempts)
    job = attempt.job
    facts = attempt.facts
    waiting = [job for job in jobs if job.is_waiting]
    only_waiting = bool(waiting) and all(job.is_waiting or job.has_ended for job in jobs)
    if only_waiting and waiting[0].is_stuck and job and job.has_ended:
        only_waiting = False  # a retry that can never start does not make up for a failure
    failed = None if only_waiting else failure(attempt, now)
    doubt = ""
    if _found_it_complete(attempts[-1], attempt, failed):
        failed = None
    elif job and job.state == "COMPLETED" and not failed and not waiting:
        doubt = _doubt(job, attempt)
    if job and job.state == REVOKED:
        return Gate(None, None, "a sibling cluster took it")
    if job and job.has_ended and not job.has_run and not only_waiting:
        return Gate(None, None, "it never started", failed)
    if attempt.stepped and not (attempt.shared_with and attempt.blind_spot):
        proof = facts.proof.line if facts.proof else "it stepped before its log was emptied"
        return Gate("verified", FIRST_STEP, proof, failed, doubt)
    if job and job.has_ended and facts.noted.finished_earlier and not failed:
        return Gate("verified", FIRST_STEP, "it finished before it was requeued")
    if only_waiting:
        return Gate("queued")

    trainer = None if facts.trainer == GENERIC else catalog.get(facts.trainer or "")
    reached = [name for name in stage_order(attempt, catalog) if name in attempt.stages]
    reached = [name for name in reached if not (job and job.restarts) or attempt.stages[name].at >= (job.started or 0)]
    stage = reached[-1] if reached else None
    if attempt.blind_spot and job and job.has_run:
        unwritten = bool(attempt.logs) and all(log.missing for log in attempt.logs)
        died_at_once = job.ended and job.started and job.ended - job.started < INSTANT_SECONDS
        if not (unwritten and (job.is_live or (died_at_once and not job.log_guessed))):
            return Gate(None, stage, attempt.blind_spot, failed)
    if failed and trainer is None and (why := _may_have_trained(attempt, failed)):
        return Gate(None, stage, why, failed)
    if failed:
        return Gate("failed", stage, failed.headline, failed)
    if job and job.has_ended:
        # A requeue empties the log, and may have found the work done.
        if trainer and not attempt.finished and not attempt.notes.idle and not job.restarts:
            return Gate("failed", stage, "it exited before its first training step")
        how = "it ended" if job.state == ENDED_UNSEEN else "it ended well"
        return Gate(None, stage, f"{how}, and its log shows no training step", doubt=doubt)
    ready = any(name == WANDB or (trainer and name in trainer.ready) for name in reached)
    return Gate("initialized" if ready else "starting", stage, attempt.stages[stage].line if stage else None)

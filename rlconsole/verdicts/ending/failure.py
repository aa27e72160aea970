"""Whether an attempt has failed, and the line that is the root of it."""

import math
from dataclasses import dataclass, replace
from signal import SIGTERM
from typing import Literal

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.cluster.slurm.steps import JobStep
from rlconsole.config.causes import CAUSES, Blame
from rlconsole.text import duration
from rlconsole.trainers.catalog import signatures_of
from rlconsole.trainers.failures.last_words import LAST_WORDS_BYTES
from rlconsole.trainers.failures.signatures import FailureSignature
from rlconsole.trainers.parsing.problems import Problem
from rlconsole.verdicts.attempt import STREAM_LAG_SECONDS, Attempt, Log
from rlconsole.verdicts.ending.early_end import ended_short
from rlconsole.verdicts.ending.job_steps import failed_step, had_a_good_retry, srun_complaint
from rlconsole.verdicts.ending.nodes import best_name, named_node, node_of_task, slurms_name
from rlconsole.verdicts.ending.root import NEAR_BYTES, RESOURCES, is_noise, is_root, root_of, stood

QUIET_SECONDS = 300
WARNING_SECONDS = 600
"""How long before its limit a job may have asked, with --signal, to be told."""
EXIT_HIDES_FAILURE = ("COMPLETED", ENDED_UNSEEN)
INCIDENT_BYTES = 1 << 20
WORDS = {name: cause.words for name, cause in CAUSES.items()}
_BY_STATE = {
    "CANCELLED": "cancelled",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "OUT_OF_MEMORY": "host_oom",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "PREEMPTED": "preempted",
}
_OF_ONE_NODE = ("gpu_fault", "node_failure", "network", "filesystem", "no_gpu")
_STARTUP_ONLY = ("reset_cache",)


@dataclass(frozen=True)
class Failure:
    """Why a job failed: a key of `WORDS`, and the line that shows it."""

    cause: str
    headline: str
    breach_of: Literal["contract", "gpu_check"] | None = None
    """The check that found it, if no line of the log did."""
    node: str | None = None
    """Where it happened, if the log or Slurm says. It may be a host name or an address that Slurm does not know."""
    shown_by: Literal["traceback", "line", "remark", "exit"] = "line"
    """What the log has of it. A `remark` only sounds like an error. With `exit`, only the scheduler says anything."""
    signature: FailureSignature | None = None

    @property
    def blame(self) -> Blame | None:
        given = self.signature.blame if self.signature else None
        if given == "unknown" or (self.cause == "exception" and self.shown_by in ("remark", "exit")):
            return None
        return given or CAUSES[self.cause].blame

    @property
    def is_fault_of_node(self) -> bool:
        return self.blame == "infrastructure" and self.cause in _OF_ONE_NODE

    def node_to_exclude(self, job: Job | None) -> str | None:
        """Slurm's name for the node of `job` that is at fault. None if the failure is no node's fault."""
        return slurms_name(self.node, job) if self.is_fault_of_node else None


def _last_step_is_undated(attempt: Attempt) -> bool:
    """Of a job that ended short. Its steps were all read at once, and its script wrote on, which hides their time."""
    job = attempt.job
    facts = attempt.facts
    if not (job and job.state in (*EXIT_HIDES_FAILURE, "FAILED") and facts.proof and ended_short(attempt)):
        return False
    wrote_on = any(log.facts is facts and log.size > facts.step_offset for log in attempt.logs)
    return wrote_on and facts.proof.at == facts.step_at


def _closes(log: Log, problem: Problem) -> bool:
    return problem.kind in ("exception", "wrapper") and not problem.aside and log.size - problem.offset < NEAR_BYTES


def _recent(attempt: Attempt) -> list[Problem]:
    """The problems that training has not plainly outlived."""
    step_at = attempt.facts.step_at or 0
    found = []
    undated = _last_step_is_undated(attempt)
    for log in attempt.logs:
        last = max((problem.offset for problem in log.facts.problems if not problem.aside), default=0)
        for problem in log.facts.problems:
            is_slight = problem.is_mere_report or problem.in_passing
            if is_slight and (problem.steps_after or log.size - problem.offset > LAST_WORDS_BYTES):
                continue
            later = 0 if log.facts is attempt.facts or (undated and _closes(log, problem)) else step_at - problem.at
            if later < STREAM_LAG_SECONDS and (problem.fatal or last - problem.offset < INCIDENT_BYTES):
                found.append(replace(problem, steps_after=1) if later > 2 else problem)
    return found


def _root(problems: list[Problem]) -> Failure | None:
    root = root_of(problems)
    return Failure(root.cause, root.headline) if root else None


def _follows_last_step(problem: Problem, attempt: Attempt) -> bool:
    """The driver printed it, in the stream of the steps."""
    return problem.voice != "worker" and not problem.steps_after and problem in attempt.facts.problems


def _spoils_the_end(problem: Problem, attempt: Attempt) -> bool:
    """Of a run that reached its end. Its last save comes after that, and so does the noise of shutting down."""
    if problem.kind == "slurm" or problem.cause == "disk_quota":
        return stood(problem) or (problem.kind != "slurm" and _follows_last_step(problem, attempt))
    if problem.kind == "message" or is_noise(problem) or not (stood(problem) and _follows_last_step(problem, attempt)):
        return False
    done = attempt.facts.done
    early = bool(attempt.total) and not attempt.facts.reached(attempt.total)
    return not attempt.said_done or (early and done is not None and problem.offset > done.offset)


def _cut_it_short(problem: Problem, attempt: Attempt) -> bool:
    """It might have been caught, but the run ended before its total, with no step since."""
    if problem.in_passing:
        return False
    telling = problem.cause in RESOURCES or (problem.voice == "actor" and problem.kind != "message")
    ended = attempt.job is not None and attempt.job.has_ended
    return ended and telling and attempt.is_short and problem.voice != "worker" and not problem.steps_after


def _by_log_alone(problems: list[Problem], attempt: Attempt) -> Failure | None:
    if attempt.finished:
        return _established([problem for problem in problems if _spoils_the_end(problem, attempt)], problems)
    return _established(
        [problem for problem in problems if stood(problem) or _cut_it_short(problem, attempt)], problems
    )


def _established(standing: list[Problem], problems: list[Problem]) -> Failure | None:
    """Only those `standing` establish a failure. Any of the `problems` may then explain it."""
    if not standing:
        return None
    if standing[0].kind == "slurm":  # what follows a kill is only the noise of dying
        return _root([problem for problem in standing if problem.kind == "slurm"])
    return _root(problems)


def _of_job_step(step: JobStep, job: Job, problems: list[Problem]) -> Failure:
    """As if the job had ended with that step."""
    state = "FAILED" if step.state == "CANCELLED" and not step.cancelled_by_user else step.state
    exit_code = 0 if step.signal else step.exit_code
    ending = replace(job, state=state, ended=step.ended, exit_code=exit_code, signal=step.signal)
    found = _of_bad_end(replace(ending, exit_code_is_exact=False), problems)
    if any(found.headline == problem.headline for problem in problems):
        return found
    return Failure(found.cause, f"job step {step.id} ({step.program}): {found.headline}")


def _of_exit_zero(job: Job, attempt: Attempt, problems: list[Problem]) -> Failure | None:
    """A script that goes on after its trainer has died still exits 0."""
    problems = [problem for problem in problems if problem.kind != "slurm" or problem.cause == "host_oom"]
    if step := failed_step(job, attempt):
        return _of_job_step(step, job, problems)
    if had_a_good_retry(job):  # what the failed try printed is still there
        problems = [problem for problem in problems if attempt.stepped and _follows_last_step(problem, attempt)]
    if found := _by_log_alone(problems, attempt):
        return found
    if job.steps is None and attempt.is_short and (line := srun_complaint(attempt)):  # accounting is off, or late
        known = [problem for problem in problems if not problem.is_mere_report]
        return _root(known) or Failure("exception" if "exit code" in line else "signal", line)
    return None


def _explains_a_kill(problem: Problem, signal: int) -> bool:
    """A signal can come in the middle of anything, so an error that may have been caught has to be a grave one."""
    is_grave = is_root(problem) or (problem.rank == "echo" and problem.cause != "nccl_timeout")
    return signal != SIGTERM and is_grave and problem.voice == "main" and not problem.steps_after


def _of_bad_end(job: Job, problems: list[Problem], *, lacks_log: bool = False) -> Failure:
    own = [problem for problem in problems if problem.kind != "slurm"]
    if cause := _BY_STATE.get(job.state):
        died = any(problem.fatal and not problem.steps_after and problem.at < (job.ended or 0) - 60 for problem in own)
        if cause == "time_limit" and died and (root := _root(own)):
            return root  # it died, and then hung until the limit
        lines = (problem.headline for problem in problems if problem.kind == "slurm" and problem.cause == cause)
        return Failure(cause, next(lines, f"{job.reporter} says {job.state}"))
    signal = job.fatal_signal
    early = (job.time_limit or math.inf) - ((job.ended or 0) - (job.started or 0))
    said = any(problem.kind == "slurm" for problem in problems)
    terminated = signal == SIGTERM
    if terminated and not said and early <= min(WARNING_SECONDS, (job.time_limit or 0) / 2):
        return Failure("time_limit", f"exit 143, {duration(early)} before its time limit")
    telling = [problem for problem in problems if not signal or stood(problem) or _explains_a_kill(problem, signal)]
    if telling and (found := _established(list(filter(stood, problems)), problems) or _root(telling)):
        return found
    if terminated:
        return Failure("signal", "exit 143: SIGTERM, from neither a cancel nor the time limit")
    if signal == 53 and not job.process:
        return Failure("missing_file", "Slurm could not open the log: its folder is missing, or the quota is full")
    if job.exit_code == 1 and lacks_log and not job.process:  # all that an older Slurm says of the same fault
        return Failure("exception", "exit code 1, and no log: its folder may be missing, or the quota full")
    if signal and signal == job.exit_code:
        return Failure("signal", f"ended by signal {signal}, or with exit code {signal}: accounting shows both alike")
    if signal:
        return Failure("signal", f"ended by signal {signal}")
    return Failure("exception", f"exit code {job.exit_code}" if job.exit_code else f"{job.reporter} says {job.state}")


def last_trouble(attempt: Attempt) -> str | None:
    """The line that may explain an end that nothing proves to be a failure."""
    root = _root([problem for problem in _recent(attempt) if problem.kind != "slurm"])
    return root.headline if root else None


def _cause_of_its_stage(attempt: Attempt) -> str | None:
    """What its trainer calls a crash in the furthest stage that it has reached."""
    trainer = attempt.trainer
    reached = [sign.name for sign in trainer.stages if sign.name in attempt.stages] if trainer else []
    cause = trainer.stage_causes.get(reached[-1]) if trainer and reached else None
    return cause if cause in WORDS else None


def _described(found: Failure, attempt: Attempt, problems: list[Problem]) -> Failure:
    """With all else that is known of the line that it quotes."""
    quoted = [problem for problem in problems if (problem.cause, problem.headline) == (found.cause, found.headline)]
    if not quoted:
        return replace(found, node=best_name(node_of_task(attempt.notes.task_died), attempt.job), shown_by="exit")
    root = min(quoted, key=lambda problem: (problem.steps_after > 0, problem.aside))
    return replace(
        found,
        node=best_name(named_node(root, problems), attempt.job),
        shown_by="traceback" if root.traced else "remark" if root.is_mere_report else "line",
        signature=signatures_of(attempt.catalog).get(root.signature),
    )


def failure(attempt: Attempt, now: float) -> Failure | None:
    problems = _recent(attempt)
    found = _failure(attempt, problems, now)
    if found is None:
        return None
    found = _described(found, attempt, problems)
    if found.cause == "node_failure" and attempt.job and attempt.job.failed_node:
        found = replace(found, node=attempt.job.failed_node)
    if attempt.stepped:
        return replace(found, cause="exception") if found.cause in _STARTUP_ONLY else found
    if found.cause == "exception" and (cause := _cause_of_its_stage(attempt)):
        return replace(found, cause=cause)
    return found


def _failure(attempt: Attempt, problems: list[Problem], now: float) -> Failure | None:
    job = attempt.job
    if job is None:
        return _by_log_alone(problems, attempt)
    if job.state in EXIT_HIDES_FAILURE:
        return _of_exit_zero(job, attempt, problems)
    if job.has_ended:
        return _of_bad_end(job, problems, lacks_log=bool(attempt.logs) and all(log.missing for log in attempt.logs))
    # A job can stay RUNNING after its trainer has died. Without a fatal line, only silence proves it.
    current = [
        problem
        for problem in problems
        if problem.kind != "slurm" and not problem.steps_after and problem.at >= (job.started or now)
    ]
    step = max([attempt.facts.slowest, *attempt.facts.step_seconds[-1:]])
    quiet = now - (attempt.last_output or now) > max(QUIET_SECONDS, 2 * step)
    return _by_log_alone(current, attempt) if quiet or any(problem.fatal for problem in current) else None

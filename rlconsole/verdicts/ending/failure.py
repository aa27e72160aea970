"""Whether an attempt has failed, and the line that is the root of it."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.cluster.slurm.steps import JobStep
from rlconsole.config.causes import CAUSES, Blame
from rlconsole.text import duration
from rlconsole.trainers.parsing.problems import Problem
from rlconsole.verdicts.attempt import STREAM_LAG_SECONDS, Attempt, Log
from rlconsole.verdicts.ending.early_end import ended_short
from rlconsole.verdicts.ending.job_steps import failed_step, had_a_good_retry, srun_complaint
from rlconsole.verdicts.ending.nodes import node_of, slurms_name

QUIET_SECONDS = 300
WARNING_SECONDS = 600
"""How long before its limit a job may have asked, with --signal, to be told."""
NEAR_BYTES = 64 << 10
FLUSHED_STEPS = 8
EXIT_HIDES_FAILURE = ("COMPLETED", ENDED_UNSEEN)
_ECHOES = re.compile(r"BrokenPipe|Connection ?(?:Reset|reset|closed)|Dist\w+Error|NCCL error|SignalException")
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
# These explain whatever follows them. A timeout is last: one rank's crash makes the others time out.
_RESOURCES = ("disk_quota", "gpu_oom", "host_oom", "no_gpu", "node_failure", "gpu_fault", "filesystem", "network")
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

    @property
    def blame(self) -> Blame | None:
        return CAUSES[self.cause].blame

    def node_to_exclude(self, job: Job | None) -> str | None:
        """Slurm's name for the node of `job` that is at fault. None if the failure is no node's fault."""
        if self.node and self.blame == "infrastructure" and self.cause in _OF_ONE_NODE:
            return slurms_name(self.node, job)
        return None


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
            later = 0 if log.facts is attempt.facts or (undated and _closes(log, problem)) else step_at - problem.at
            if later < STREAM_LAG_SECONDS and (problem.fatal or last - problem.offset < INCIDENT_BYTES):
                found.append(replace(problem, steps_after=1) if later > 2 else problem)
    return found


def _last_of_its_own(problems: list[Problem]) -> Problem | None:
    """The start of the driver's last chain of errors. One before that was caught, or the run would not have gone on."""
    own = [
        problem
        for problem in problems
        if problem.kind in ("exception", "message") and not problem.aside and not _is_echo(problem)
    ]
    own = [problem for problem in own if problem.fatal or not problem.steps_after] or own
    if not own:
        return None
    start = len(own) - 1
    while start and (own[start].chained or (own[start - 1].fatal and own[start].kind == "message")):
        start -= 1
    near = [
        problem for problem in own if problem.cause in _RESOURCES and abs(own[-1].offset - problem.offset) < NEAR_BYTES
    ]
    return next(iter(near or [problem for problem in own[start:] if problem.cause != "exception"]), own[start])


def _is_echo(problem: Problem) -> bool:
    """What the other ranks and threads say when one has died."""
    return problem.cause in ("nccl_timeout", "signal") or bool(_ECHOES.search(problem.headline))


def _rank(problem: Problem) -> tuple[int, ...]:
    """Where the driver has no error of its own."""
    tiers = (
        problem.cause in _RESOURCES,
        problem.cause == "nccl_timeout" and problem.fatal,
        problem.kind == "wrapper" and problem.cause != "exception",
        problem.kind in ("exception", "message"),
        problem.kind == "wrapper",
        True,
    )
    return problem.steps_after > 0 and not problem.fatal, tiers.index(True), problem.kind == "wrapper", problem.aside


def _root(problems: list[Problem]) -> Failure | None:
    if not problems:
        return None
    killed = (
        problem for problem in problems if problem.kind == "slurm" and problem.cause in ("host_oom", "node_failure")
    )
    timed_out = (
        problem
        for problem in problems
        if problem.kind == "exception" and problem.cause == "time_limit" and _stood(problem)
    )
    root = next(killed, None) or next(timed_out, None) or _last_of_its_own(problems) or min(problems, key=_rank)
    return Failure(root.cause, root.headline)


def _stood(problem: Problem) -> bool:
    """It ended the process, as far as the log alone can tell."""
    # Python flushes stdout as it exits, after the error. And a trainer without a GPU steps on.
    if problem.fatal and (problem.kind != "message" or problem.cause == "no_gpu"):
        return problem.steps_after < FLUSHED_STEPS
    return not (problem.aside or problem.steps_after)


def _follows_last_step(problem: Problem, attempt: Attempt) -> bool:
    """The driver printed it, in the stream of the steps."""
    return problem.voice != "worker" and not problem.steps_after and problem in attempt.facts.problems


def _spoils_the_end(problem: Problem, attempt: Attempt) -> bool:
    """Of a run that reached its end. Its last save comes after that, and so does the noise of shutting down."""
    if problem.kind == "slurm" or problem.cause == "disk_quota":
        return _stood(problem) or (problem.kind != "slurm" and _follows_last_step(problem, attempt))
    if problem.kind == "message" or _is_echo(problem) or not (_stood(problem) and _follows_last_step(problem, attempt)):
        return False
    done = attempt.facts.done
    early = bool(attempt.total) and not attempt.facts.reached(attempt.total)
    return not attempt.said_done or (early and done is not None and problem.offset > done.offset)


def _cut_it_short(problem: Problem, attempt: Attempt) -> bool:
    """It might have been caught, but the run ended before its total, with no step since."""
    telling = problem.cause in _RESOURCES or (problem.voice == "actor" and problem.kind != "message")
    ended = attempt.job is not None and attempt.job.has_ended
    return ended and telling and attempt.is_short and problem.voice != "worker" and not problem.steps_after


def _by_log_alone(problems: list[Problem], attempt: Attempt) -> Failure | None:
    if attempt.finished:
        return _root_of([problem for problem in problems if _spoils_the_end(problem, attempt)], problems)
    return _root_of([problem for problem in problems if _stood(problem) or _cut_it_short(problem, attempt)], problems)


def _root_of(stood: list[Problem], problems: list[Problem]) -> Failure | None:
    """Only those that `stood` establish a failure. Any of the `problems` may then explain it."""
    if not stood:
        return None
    if stood[0].kind == "slurm":  # what follows a kill is only the noise of dying
        return _root([problem for problem in stood if problem.kind == "slurm"])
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
        return _root(problems) or Failure("exception" if "exit code" in line else "signal", line)
    return None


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
    terminated = signal == 15
    if terminated and not said and early <= min(WARNING_SECONDS, (job.time_limit or 0) / 2):
        return Failure("time_limit", f"exit 143, {duration(early)} before its time limit")
    telling = [problem for problem in problems if _stood(problem)] if signal else problems
    if telling and (found := _root_of(list(filter(_stood, problems)), problems) or _root(telling)):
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


def failure(attempt: Attempt, now: float) -> Failure | None:
    found = _failure(attempt, now)
    if found is None:
        return None
    found = replace(found, node=node_of(found.headline, attempt))
    if attempt.stepped:
        return replace(found, cause="exception") if found.cause in _STARTUP_ONLY else found
    if found.cause == "exception" and (cause := _cause_of_its_stage(attempt)):
        return replace(found, cause=cause)
    return found


def _failure(attempt: Attempt, now: float) -> Failure | None:
    job = attempt.job
    problems = _recent(attempt)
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

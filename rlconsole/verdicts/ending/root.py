"""Which of a log's problems tells most about a failure."""

import re

from rlconsole.trainers.parsing.problems import Problem

NEAR_BYTES = 64 << 10
FLUSHED_STEPS = 8
RESOURCES = ("disk_quota", "gpu_oom", "host_oom", "no_gpu", "node_failure", "gpu_fault", "filesystem")
_ECHOES = re.compile(r"BrokenPipe|Connection ?(?:Reset|reset|closed)|Dist\w+Error|NCCL error|SignalException")
_OUTERMOST = re.compile(r"Error executing job|RayTaskError|ChildFailedError|ExceptionGroup")


def stood(problem: Problem) -> bool:
    """It ended the process, as far as the log alone can tell."""
    # Python flushes stdout as it exits, after the error. And a trainer without a GPU steps on.
    if problem.fatal and (problem.kind != "message" or problem.cause == "no_gpu"):
        return problem.steps_after < FLUSHED_STEPS
    return not (problem.aside or problem.steps_after)


def is_root(problem: Problem) -> bool:
    """It explains whatever follows it."""
    return problem.rank in ("decisive", "root") or (not problem.signature and problem.cause in RESOURCES)


def is_noise(problem: Problem) -> bool:
    """What the other ranks and threads say when one has died, or while they shut down."""
    if problem.rank in ("echo", "vague") or problem.cause in ("nccl_timeout", "signal"):
        return True
    return bool(_ECHOES.search(problem.headline))


def _is_echo(problem: Problem) -> bool:
    if problem.signature:
        return problem.rank in ("echo", "vague")
    return is_noise(problem)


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
    near = [problem for problem in own if is_root(problem) and abs(own[-1].offset - problem.offset) < NEAR_BYTES]
    known = [problem for problem in own[start:] if problem.signature or problem.cause != "exception"]
    if known and known[0].cause == "network":  # a socket's own error does not say what could not be reached
        known = [problem for problem in reversed(known) if problem.cause == "network"]
    chosen = next(iter(near or known), own[start])
    return next((problem for problem in problems if _accounts_for(problem, chosen)), chosen)


def _accounts_for(line: Problem, error: Problem) -> bool:
    """A line that proves nothing may still be the reason for the driver's error, unless the model may have said it."""
    if line.voice != "main" or line.steps_after or error.cause in ("cancelled", "time_limit"):
        return False
    if line.rank == "decisive":
        return error.rank != "decisive" and abs(error.offset - line.offset) < NEAR_BYTES
    if line.cause == "gpu_fault":
        return error.cause == "no_gpu"
    is_missing = error.cause == "import_error" or error.headline.endswith("command not found")
    return line.cause == "environment" and is_missing


def _tier(problem: Problem) -> int:
    is_line = problem.kind in ("exception", "message")
    # One rank's crash makes the others time out, so a timeout that may have been caught says little.
    is_crash = problem.rank == "echo" and (problem.fatal or problem.cause != "nccl_timeout")
    tiers = (
        is_root(problem),
        is_crash or (problem.cause == "nccl_timeout" and problem.fatal and not problem.signature),
        problem.kind == "wrapper" and problem.cause != "exception" and problem.rank != "vague",
        is_line and problem.rank != "vague",
        is_line and not problem.is_mere_report,
        problem.kind == "wrapper" and not _OUTERMOST.search(problem.headline),
        is_line,
        problem.kind == "wrapper",
        True,
    )
    return tiers.index(True)


def _order(problem: Problem) -> tuple[int, ...]:
    """Where the driver has no error of its own. Among equals the first is taken, and of mere reports the last."""
    tier = _tier(problem)
    is_outlived = problem.steps_after > 0 and not problem.fatal
    lateness = -problem.offset if problem.is_mere_report else 0
    return is_outlived, tier, problem.kind == "wrapper", problem.aside and problem.rank != "echo", lateness


def root_of(problems: list[Problem]) -> Problem | None:
    if not problems:
        return None
    killed = (
        problem for problem in problems if problem.kind == "slurm" and problem.cause in ("host_oom", "node_failure")
    )
    timed_out = (
        problem
        for problem in problems
        if problem.kind == "exception" and problem.cause == "time_limit" and stood(problem)
    )
    return next(killed, None) or next(timed_out, None) or _last_of_its_own(problems) or min(problems, key=_order)

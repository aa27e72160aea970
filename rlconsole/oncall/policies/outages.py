"""Tells one run's trouble from trouble that many runs share. These are pure functions of a cluster's runs."""

from collections.abc import Sequence
from typing import Literal

from rlconsole.fleet.runs.run import Run
from rlconsole.verdicts.stall import usual_step

STOPPAGES = ("stalled", "no_log", "idle_gpus", "filesystem", "network", "nccl_timeout", "disk_quota")
"""How an outage shows in a run. It reaches each run at that run's next read or write, so they trip one by one."""
Company = Literal["alone", "unclear", "many"]


def _stopped_between(run: Run) -> tuple[float, float]:
    """If it has stopped, it did so after its last sign of progress, and before the next was due."""
    attempt = run.attempt
    started = run.lead.started or 0
    if attempt.stepped and attempt.step_at:
        last = max(attempt.step_at, started)
        return last, max(last + (usual_step(attempt) or 0), run.lead.ended or 0)
    last = run.lead.ended or max(attempt.last_output or 0, started)
    return last, last


def _has_tripped(run: Run) -> bool:
    if run.gate.failure and run.gate.failure.cause in STOPPAGES:
        return True
    if run.lead.state != "RUNNING":
        return False
    is_unreadable = any(log.error and not log.missing for log in run.attempt.logs)
    return is_unreadable or any(concern.rule in STOPPAGES for concern in run.health.concerns)


def _may_trip(run: Run) -> bool:
    return run.lead.state == "RUNNING" and run.attempt.facts.trainer is not None and not run.attempt.said_done


def company_of(stopped: Run, runs: Sequence[Run], many: int, window: float) -> Company:
    """Whether `many` runs stopped within `window` of this one, whatever their names.

    It is `unclear` while too few of the others have either tripped or taken a step after the window.
    """
    earliest, latest = _stopped_between(stopped)
    tripped = 1
    silent = 0
    for run in runs:
        if run is stopped or not (_has_tripped(run) or _may_trip(run)):
            continue
        begins, ends = _stopped_between(run)
        if begins > latest + window or ends < earliest - window:
            continue
        if _has_tripped(run):
            tripped += 1
        else:
            silent += 1
    if tripped >= many:
        return "many"
    return "unclear" if tripped + silent >= many else "alone"

"""Is a run making progress, or did it end badly? Evidence that cannot be read gives `unknown`, never `ok`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.trainers.stalls import StallCheck, StalledJob
from rlconsole.verdicts import concerns
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.complaints import of_complaints
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.findings import Findings
from rlconsole.verdicts.gate import Gate, deciding_attempt
from rlconsole.verdicts.learning.training import of_training
from rlconsole.verdicts.learning.trend import Trend
from rlconsole.verdicts.stall import is_stepping, stall

Status = Literal["ok", "warning", "stalled", "unknown"]


@dataclass(frozen=True, slots=True)
class Health:
    """A run's status, with the warnings and the answered stall checks that it rests on."""

    status: Status
    concerns: tuple[Concern, ...] = ()
    checks: tuple[StallCheck, ...] = ()


def _stall_checks(attempt: Attempt, findings: Findings, now: float) -> tuple[StallCheck, ...]:
    if not (attempt.job and attempt.trainer and attempt.trainer.stall_checks):
        return ()
    events = [log.modified for log in attempt.records if log.modified and "tfevents" in log.path]
    stalled = StalledJob(
        now=now,
        stderr_modified=next((log.modified for log in attempt.logs if log.path == attempt.job.stderr), None),
        events_modified=max(events, default=None),
        waiting=attempt.notes.waiting,
        input_faults=findings.input_faults,
    )
    return attempt.trainer.stall_checks.answer(stalled)


def _stalled(attempt: Attempt, message: str, checks: Sequence[StallCheck]) -> Concern:
    fix = "Read the end of the log, or open a shell in the allocation. If it hangs, requeue it."
    if check := next((check for check in checks if check.explains), None):
        return Concern("stalled", f"{message}: {check.answer}", check.fix or fix)
    waiting = attempt.notes.waiting
    return Concern("stalled", f"{message}: {waiting}" if waiting else message, fix)


def assess(
    attempts: Sequence[Attempt], gate: Gate, trend: Trend, findings: Findings, settings: HealthSettings, now: float
) -> Health:
    jobs = [attempt.job for attempt in attempts if attempt.job]
    attempt = deciding_attempt(attempts)
    lasting = [*of_training(attempts, trend), *of_complaints(attempt, now)]
    lasting = [concern for concern in lasting if concern.rule not in settings.ignore]
    if not any(job.is_live for job in jobs):
        return Health("warning" if lasting else "unknown", tuple(lasting))
    found = [*concerns.of_chain(attempts, now), *lasting]
    checks: tuple[StallCheck, ...] = ()
    running = attempt.job is not None and attempt.job.state == "RUNNING" and gate.failure is None
    if running:
        has_retry = any(job.is_waiting and not job.is_stuck for job in jobs)
        found += [
            *concerns.of_running(attempt, now, has_retry=has_retry, wandb=findings.wandb),
            *findings.concerns,
        ]
        if not attempt.blind_spot and (message := stall(attempt, settings, now)):
            checks = _stall_checks(attempt, findings, now)
            found.insert(0, _stalled(attempt, message, checks))
    found = [concern for concern in found if concern.rule not in settings.ignore]
    if found or (gate.failure and gate.verdict):
        return Health("stalled" if found and found[0].rule == "stalled" else "warning", tuple(found), checks)
    is_seen = running and not (attempt.blind_spot or findings.unreadable)
    return Health("ok" if is_seen and is_stepping(attempt, settings, now) else "unknown")

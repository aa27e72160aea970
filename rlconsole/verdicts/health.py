"""Is a run making progress, or did it end badly? Evidence that cannot be read gives `unknown`, never `ok`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rlconsole.config.oncall import HealthSettings
from rlconsole.verdicts import concerns
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.findings import Findings
from rlconsole.verdicts.gate import Gate, deciding_attempt
from rlconsole.verdicts.learning.trend import Trend
from rlconsole.verdicts.rlinf_checks import StallCheck, four_checks
from rlconsole.verdicts.stall import stall, usual_step

Status = Literal["ok", "warning", "stalled", "unknown"]


@dataclass(frozen=True)
class Health:
    status: Status
    concerns: tuple[Concern, ...] = ()
    checks: tuple[StallCheck, ...] = ()


def _stalled(attempt: Attempt, message: str, findings: Findings, now: float) -> tuple[Concern, tuple[StallCheck, ...]]:
    checks = four_checks(attempt, findings.demo_buffer, now) if attempt.facts.trainer == "rlinf" else ()
    finding = next((check.answer for check in checks if check.explains), attempt.notes.get("waiting"))
    fix = "Read the end of the log, or open a shell in the allocation. If it hangs, requeue it."
    if finding and findings.demo_buffer and finding != attempt.notes.get("waiting"):
        fix = "Run 'rlconsole lint demo-buffer DIR --fix', and submit it again."
    return Concern("stalled", f"{message}: {finding}" if finding else message, fix), checks


def assess(
    attempts: Sequence[Attempt], gate: Gate, trend: Trend, findings: Findings, settings: HealthSettings, now: float
) -> Health:
    jobs, attempt = [one.job for one in attempts if one.job], deciding_attempt(attempts)
    lasting = [concern for concern in concerns.of_training(attempts, trend) if concern.rule not in settings.ignore]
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
            stalled, checks = _stalled(attempt, message, findings, now)
            found.insert(0, stalled)
    found = [concern for concern in found if concern.rule not in settings.ignore]
    if found or (gate.failure and gate.verdict):
        return Health("stalled" if found and found[0].rule == "stalled" else "warning", tuple(found), checks)
    fresh = now - (attempt.step_at or 0) < settings.stall_seconds or usual_step(attempt) is not None
    return Health(
        "ok" if running and attempt.stepped and fresh and not (attempt.blind_spot or findings.unreadable) else "unknown"
    )

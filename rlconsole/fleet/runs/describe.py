"""A run's gate and health in words, each verdict with what proves it. The panes and the commands share these."""

import time
from collections.abc import Sequence

from rlconsole.cluster.job import ENDED_UNSEEN
from rlconsole.fleet.runs.run import Run
from rlconsole.text import BARS, duration
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.parsing.facts import WANDB, Usage
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import WORDS
from rlconsole.verdicts.ending.fixes import known_fix
from rlconsole.verdicts.ending.process import gpu_holds, unseen_end
from rlconsole.verdicts.findings import Findings
from rlconsole.verdicts.gate import FIRST_STEP, Gate, stage_order
from rlconsole.verdicts.stall import step_length, usual_step

Line = tuple[str, str, str]
"""A label, outside text, and its role."""
VERDICT_ROLES = {"verified": "success", "failed": "error", "initialized": "primary", "starting": "primary"}
USAGE_WIDTH = 40
_MARKS = {True: ("✔", ""), False: ("✖", "error"), None: ("·", "muted")}


def wandb_run(attempt: Attempt) -> str | None:
    """The run's id: from its URL, or from its folder if it is offline."""
    notes = attempt.notes
    if notes.wandb_url:
        return notes.wandb_url.rstrip("/").rpartition("/")[2]
    if notes.wandb_folder:
        return notes.wandb_folder.rstrip("/").rpartition("run-")[2].partition("-")[2] or None
    return None


def _wandb(attempt: Attempt, gate: Gate) -> str:
    if url := attempt.notes.wandb_url:
        return url
    if name := wandb_run(attempt):
        return f"offline run {name}"
    if attempt.blind_spot:
        return "unknown"
    return (
        "offline"
        if attempt.notes.wandb_offline
        else "there is no W&B run" + (" yet" if gate.verdict in ("queued", "starting") else "")
    )


def _why_unseen(attempt: Attempt, gate: Gate) -> str:
    if gate.verdict == "failed":
        return "not reached"
    if gate.verdict == "queued" or not (attempt.job and attempt.job.has_ended):
        return "not yet"
    if not attempt.job.has_run:
        return "not reached"
    return "unknown" if attempt.blind_spot else "not in the log"


def _stages(attempt: Attempt, gate: Gate, catalog: Catalog) -> list[Line]:
    seen = attempt.stages | ({FIRST_STEP: attempt.facts.proof} if attempt.stepped and attempt.facts.proof else {})
    names = [name for name in (*stage_order(attempt, catalog), FIRST_STEP) if name in seen or name != WANDB]
    last = max((index for index, name in enumerate(names) if name in seen), default=-1)
    lines = []
    for index, name in enumerate(names):
        if name in seen:
            when = time.strftime("%H:%M:%S", time.localtime(seen[name].at))
            lines.append((f"✔ {name}", f"by {when}  {seen[name].line[:160]}", ""))
        elif index > last:  # one that was passed without its line is no news
            lines.append((f"· {name}", _why_unseen(attempt, gate), "muted"))
    return lines


def _process(attempt: Attempt) -> list[Line]:
    job = attempt.job
    if not (job and job.process):
        return []
    process = job.process
    (mark, role) = _MARKS[gpu_holds(attempt)]
    end = unseen_end(job, attempt) if job.state == ENDED_UNSEEN else f"has ended: {job.state}"
    life = (
        ("✔ process", f"pid {process.pid} lives", "")
        if job.is_live
        else ("· process", f"pid {process.pid}: {end}", "muted")
    )
    unasked = "none is expected" if job.state == "RUNNING" else "not seen while it ran"
    note = f"unknown: {process.gpu_note}" if process.gpu_held is None else process.gpu_note
    return [life, (f"{mark} GPU", note if process.gpu_note else unasked, role)]


def gate_lines(attempt: Attempt, gate: Gate, label: str | None, findings: Findings, catalog: Catalog) -> list[Line]:
    reached = gate.stage and gate.verdict in ("starting", "initialized")
    verdict = f"{gate.verdict}, at {gate.stage}" if reached else gate.verdict or "unknown"
    lines = [("Verdict", verdict, f"{VERDICT_ROLES.get(gate.verdict or '', 'muted')} bold")]
    if gate.verdict == "verified" and gate.failure:
        lines = [("Verdict", "verified at its start, but it did not finish", "warning bold")]
    if failure := gate.failure:
        phase = (
            "in training"
            if gate.verdict == "verified"
            else f"in startup, after its {gate.stage} stage"
            if gate.stage
            else "before any stage"
            if gate.verdict
            else "at an unknown stage"
        )
        lines += [
            ("Cause", f"{WORDS[failure.cause]} ({failure.cause}), {phase}", "error"),
            ("Headline", failure.headline, ""),
            ("Blame", failure.blame or "", ""),
            ("Node", (failure.node or "") if failure.blame != "user" else "", ""),
        ]
        lines.append(("Fix", known_fix(failure, attempt) or "", "primary"))
    elif gate.verdict in (None, "failed"):
        lines.append(("Because", gate.evidence or "", ""))
    if gate.doubt:
        lines.append(("End", gate.doubt, "warning"))
    lines += [("Label", label or "", ""), ("W&B", _wandb(attempt, gate), ""), *_process(attempt)]
    lines += _stages(attempt, gate, catalog)
    lines += [("Unchecked", findings.unreadable, "warning"), ("Contract", findings.contract, "bold")]
    for term in findings.terms:
        mark, role = _MARKS[term.holds]
        expected = f"expected {' or '.join(term.expected)}, " if term.expected else ""
        lines.append(
            (f"{mark} {term.name}", expected + ("not seen" if term.seen is None else f"seen {term.seen}"), role)
        )
    return lines


def _usage(samples: Sequence[Usage]) -> list[Line]:
    lines = []
    for label, name in (("GPU busy", "gpu"), ("GPU memory", "gpu_memory"), ("Host memory", "memory")):
        if values := [value for sample in samples if (value := getattr(sample, name)) is not None]:
            count = min(USAGE_WIDTH, len(values))
            shown = (values[index * (len(values) - 1) // max(1, count - 1)] for index in range(count))
            bars = "".join(BARS[min(7, int(value * 8 / 100))] for value in shown)
            lines.append(
                (label, f"{bars} {values[-1]:.0f}%, over {duration(samples[-1].at - samples[0].at)}", "primary")
            )
    return lines


def _health_in_words(run: Run) -> str:
    """Only a running job has a health, so the lack of one is no news before or after."""
    status = run.health.status
    if run.has_ended:
        return "it has ended" if status == "unknown" else f"{status}: it has ended"
    if status != "unknown":
        return status
    if not any(job.has_run for job in run.jobs):
        return "it has not started"
    return ": ".join(filter(None, (status, run.attempt.blind_spot)))


def health_lines(run: Run, now: float) -> list[Line]:
    health = run.health
    attempt = run.attempt
    role = {"ok": "success", "unknown": "muted"}.get(health.status, "warning")
    lines = [("Health", _health_in_words(run), f"{role} bold")]
    if run.findings.unreadable:
        lines.append(("Unchecked", run.findings.unreadable, "warning"))
    if not health.concerns:
        lines.append(("Note", run.note, ""))
    for concern in health.concerns:
        lines += [
            (f"▲ {concern.rule.partition(':')[0].replace('_', ' ')}", concern.message, "warning"),
            ("", concern.fix, "primary"),
        ]
    for number, check in enumerate(health.checks, 1):
        lines.append((f"Check {number}", f"{check.question} {check.answer}", "warning" if check.explains else ""))
    if attempt.step_at:
        usual = f"; a step usually takes {step_length(seconds)}" if (seconds := usual_step(attempt)) is not None else ""
        lines.append(("Last step", f"{attempt.facts.last_step}, {duration(now - attempt.step_at)} ago{usual}", ""))
    if attempt.last_output:
        lines.append(("Last output", f"{duration(now - attempt.last_output)} ago", ""))
    failed = next(
        (f"sampling failed: {log.error}" for log in attempt.records if log.error and log.path == "samples:"), None
    )
    none = failed or ""
    if not failed and run.lead.state == "RUNNING" and (run.lead.gpus or run.lead.process):
        none = "not known: it needs W&B's system metrics, or gpu_sample_seconds in the cluster's file"
    return lines + (_usage(attempt.usage) or [("GPU busy", none, "muted")])

"""An ended run's detailed record. Its name depends on the run alone, so it is never written twice."""

import re
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from rlconsole.fleet.params.values import Flat, shown
from rlconsole.fleet.runs.describe import wandb_run
from rlconsole.fleet.runs.run import Run
from rlconsole.ledger.markdown import row_text
from rlconsole.ledger.reconcile import Change
from rlconsole.secrets import mask
from rlconsole.text import inert, number


@dataclass(frozen=True)
class Details:
    """What is looked up for a record, besides what its run already holds."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    params: Flat = field(default_factory=dict)
    """Those that it was given, and those of its config in which it differs from the rest of its sweep."""
    variant: str = ""
    """Those that differ, in words."""
    command: str = ""
    commit: str = ""


def _utc(moment: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment)) if moment else "-"


def file_name(change: Change) -> str:
    """The checksum keeps apart two runs whose name and job id have both come round again."""
    assert change.row
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", mask(change.name)).strip("-.")[:100] or "run"
    identity = change.run.lead.key if change.run else "", change.row.cells
    return f"{name}_{change.job or 'no-job'}_{zlib.crc32(ascii(identity).encode()):08x}.md"


def _outcome(run: Run) -> dict[str, object]:
    attempt = run.attempt
    gate = run.gate
    unseen = "unknown: " + attempt.blind_spot if attempt.blind_spot and gate.verdict is None else "there was no W&B run"
    startup = f"startup, after {gate.stage}" if gate.stage else "startup"
    phase = "training" if gate.verdict == "verified" else startup
    return {
        "Cluster": run.cluster,
        "Trainer": attempt.facts.trainer,
        "Gate": gate.verdict or "unknown",
        "Cause": gate.failure and gate.failure.cause,
        "Phase": gate.failure and (phase if gate.verdict else "unknown"),
        "Headline": gate.failure and gate.failure.headline,
        "Warning": "; ".join(concern.message for concern in run.health.concerns) or None,
        "Note": run.note if gate.failure and gate.failure.cause == "time_limit" else gate.doubt or None,
        "W&B": attempt.notes.wandb_url or wandb_run(attempt) or unseen,
        "Run folder": attempt.run_folder,
        "Last step": "none seen" if run.step is None else run.step,
        "Last reward": None if run.trend.reward is None else f"{number(run.trend.reward)}, EMA {number(run.trend.ema)}",
    }


def _table(title: str, header: list[str], rows: list[list[str]]) -> list[str]:
    return ["", f"## {title}", "", row_text(header), "|---" * len(header) + "|", *map(row_text, rows)] if rows else []


def record(change: Change, details: Details) -> list[str]:
    run = change.run
    row = change.row
    assert row
    facts: dict[str, object] = {"Label": change.label, **(_outcome(run) if run else {"Evidence": change.evidence})}
    if run:
        facts |= {"Command": details.command or "unknown", "Commit": details.commit or "unknown"}
        facts["In its sweep"] = details.variant or None
    lines = [f"# {inert(change.name or change.job or 'A run')}", ""]
    lines += [
        f"- {name}: {value if value == 'there was no W&B run' else inert(value)}"
        for name, value in facts.items()
        if value is not None
    ]
    jobs = [
        [
            inert(job.id),
            inert(job.state),
            *map(_utc, (job.first_submitted, job.started, job.ended)),
            inert(job.nodes or "none"),
            inert(job.stdout or "unknown"),
        ]
        for job in (run.jobs if run else ())
    ]
    lines += _table("Jobs", ["Job", "State", "Submitted", "Started", "Ended", "Nodes", "Log"], jobs)
    params = [[inert(key), inert(shown(value, 12))] for key, value in details.params.items()]
    lines += _table("Parameters", ["Parameter", "Value"], params)
    metrics = [[inert(key), f"{value:g}"] for key, value in sorted(details.metrics.items())]
    lines += _table("Last metrics", ["Metric", "Value"], metrics)
    kept = [
        [title, mask(cell)]
        for index, (title, cell) in enumerate(row.titled)
        if cell and not (index == row.sheet.columns.get("state") and " " not in cell)
    ]
    return lines + _table("Its row in running.md", ["Column", "Cell"], kept)

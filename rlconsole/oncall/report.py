"""The runbook's one line a run, and a hand-over in Markdown."""

import re
import time
from collections.abc import Sequence
from typing import Any

from rlconsole.config.oncall import ReportSettings
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.describe import wandb_run
from rlconsole.fleet.run import Run
from rlconsole.oncall import conditions
from rlconsole.oncall.timeline import Event
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.text import number, visible

UNKNOWN = "NA"


def fields(run: Run, store: Store, settings: ReportSettings) -> dict[str, Any]:
    """`timeout`, `full` and `close` are the latest shares of episodes that ended so."""
    found: dict[str, Any] = {
        "cluster": run.cluster,
        "job": run.lead.id,
        "run_name": run.name,
        "task": run.attempt.notes.get("task"),
    }
    found |= {"wandb_run": wandb_run(run.attempt), "wandb_url": run.attempt.notes.get("wandb_url")}
    for name, pattern in vars(settings).items():
        key = next((key for key in curves.keys(run.sources) if re.search(pattern, key)), None)
        found[name] = next((value for _, value in curves.latest(store, run.sources, key)), None) if key else None
    return found


def line(found: dict[str, Any]) -> str:
    cells = {
        name: UNKNOWN if value is None else f"{value:g}" if isinstance(value, float) else value
        for name, value in found.items()
    }
    named = [f"{name}={cells[name]}" for name in ("wandb_run", "wandb_url", "timeout", "full", "close")]
    return " | ".join(cell.replace("|", "¦") for cell in (cells["job"], cells["run_name"], cells["task"], *named))


def literal(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", visible(str(text))).replace("@", "@\u200b")


def hand_over(views: Sequence[ClusterView], runs: Sequence[Run], events: Sequence[Event]) -> str:
    stale = {view.name: view.trouble for view in views if not view.ok}
    lines = [f"# Hand-over, {time.strftime('%Y-%m-%d %H:%M %Z')}", "", "## Needs you", ""]
    needs = [
        f"- **{literal(name)}** is unreachable, so its rows are old: {literal(why)}" for name, why in stale.items()
    ]
    for run in runs:
        settled = {concern.rule for concern in run.health.concerns if run.is_acknowledged}
        for one in (condition for condition in conditions.of_run(run) if condition.rule not in settled):
            where = literal(f"{run.cluster}:{one.job}")
            needs.append(f"- **{literal(run.name)}** ({where}): {literal(one.message)}. {literal(one.fix)}".rstrip())
    lines += [
        *(needs or ["Nothing."]),
        "",
        "## Runs",
        "",
        "| Run | Job | State | Gate | Step | EMA | Note |",
        "|---" * 7 + "|",
    ]
    for run in runs:
        state = run.lead.state + " (stale)" * (run.cluster in stale)
        step = "-" if run.step is None else run.step
        cells = (
            run.name,
            f"{run.cluster}:{run.lead.id}",
            state,
            run.gate.verdict or "-",
            step,
            number(run.trend.ema),
            run.note,
        )
        lines.append(f"| {' | '.join(map(literal, cells))} |")
    happened = [
        f"- {time.strftime('%a %H:%M', time.localtime(one.at))} {literal(one.name or one.cluster)}: {literal(one.text)}"
        for one in events
    ]
    return "\n".join([*lines, "", "## What happened", "", *(happened or ["Nothing."])])

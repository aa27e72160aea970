"""One line a run, and a hand-over in Markdown."""

import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rlconsole.config.formats import patterns
from rlconsole.config.parts.oncall import ReportSettings
from rlconsole.config.settings import Config
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.describe import wandb_run
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.runs.team_runs import teams_of
from rlconsole.oncall import conditions
from rlconsole.oncall.timeline import Event
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.text import number, visible

UNKNOWN = "NA"


@dataclass(frozen=True)
class RunReport:
    """What a run's line says."""

    cluster: str
    job: str
    run_name: str
    task: str | None
    wandb_run: str | None
    wandb_url: str | None
    figures: dict[str, float | None]
    """The latest values of what its team follows, and of what the user has asked for."""

    @property
    def line(self) -> str:
        named = {"wandb_run": self.wandb_run, "wandb_url": self.wandb_url, **self.figures}
        cells = [self.job, self.run_name, _cell(self.task), *(f"{name}={_cell(named[name])}" for name in named)]
        return " | ".join(cell.replace("|", "¦") for cell in cells)

    def as_json(self) -> dict[str, Any]:
        """Every run has every field that `report` in the configuration can name."""
        about = {name: value for name, value in asdict(self).items() if name != "figures"}
        return about | dict.fromkeys(asdict(ReportSettings())) | self.figures | {"line": self.line}


def _cell(value: str | float | None) -> str:
    if value is None:
        return UNKNOWN
    return value if isinstance(value, str) else f"{value:g}"


def _figures(run: Run, store: Store, config: Config) -> dict[str, float | None]:
    own_teams = teams_of(config, run.attempts, run.sources, run.findings.contract)
    of_teams = {name: pattern for team in own_teams for name, pattern in team.report.items()}
    own = {name: pattern for name, pattern in asdict(config.settings.report).items() if pattern}
    figures: dict[str, float | None] = dict.fromkeys(of_teams)
    for name, pattern in (of_teams | own).items():
        if key := next((key for key in curves.keys(run.sources) if patterns.search(pattern, key)), None):
            figures[name] = next((value for _, value in curves.latest(store, run.sources, key)), None)
    return figures


def of_run(run: Run, store: Store, config: Config) -> RunReport:
    return RunReport(
        cluster=run.cluster,
        job=run.lead.id,
        run_name=run.name,
        task=run.attempt.notes.task,
        wandb_run=wandb_run(run.attempt),
        wandb_url=run.attempt.notes.wandb_url,
        figures=_figures(run, store, config),
    )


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
        for condition in conditions.of_run(run):
            if condition.rule in settled:
                continue
            where = literal(f"{run.cluster}:{condition.job}")
            needs.append(
                f"- **{literal(run.name)}** ({where}): {literal(condition.message)}. {literal(condition.fix)}".rstrip()
            )
    lines += [
        *(needs or ["Nothing."]),
        "",
        "## Runs",
        "",
        "| Run | Job | State | Gate | Step | EMA | Note |",
        "|---" * 7 + "|",
    ]
    for run in runs:
        state = f"{run.lead.state} (stale)" if run.cluster in stale else run.lead.state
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
    happened = []
    for event in events:
        when = time.strftime("%a %H:%M", time.localtime(event.at))
        happened.append(f"- {when} {literal(event.name or event.cluster)}: {literal(event.shown)}")
    return "\n".join([*lines, "", "## What happened", "", *(happened or ["Nothing."])])

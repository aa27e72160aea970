"""What each column of the table shows, and how it sorts."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.pending_reasons import why_waiting
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.describe import VERDICT_ROLES
from rlconsole.fleet.run import Run
from rlconsole.text import duration, number, sparkline, visible
from rlconsole.ui.widgets.lines import Span
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.attention import Urgency

UNRECOGNISED_SECONDS = 900
LOOKS = {
    Urgency.FAILED: ("✖", "error"),
    Urgency.TROUBLED: ("▲", "warning"),
    Urgency.UNKNOWN: ("?", "warning"),
    Urgency.TRAINING: ("●", "success"),
    Urgency.STARTING: ("◌", "primary"),
    Urgency.QUEUED: ("·", "muted"),
    Urgency.STOPPED: ("■", "muted"),
    Urgency.DONE: ("✔", "success"),
}
CURVE_WIDTH = 9
NOTHING = ("-", "muted")
PUBLISHED = {"not published": "○", "publishing": "◐", "published": "◉", "cleaned": "⊘"}


@dataclass(frozen=True)
class TableRow:
    """A row: a run, or one job of a run that is unfolded."""

    view: ClusterView
    run: Run
    attempt: Attempt | None = None
    ledger: str = ""
    """What is wrong with its ledger row."""
    published: str = ""

    @property
    def job(self) -> Job:
        return self.attempt.job if self.attempt and self.attempt.job else self.run.lead

    @property
    def key(self) -> str:
        return f"{self.run.key}/{self.job.key}" if self.attempt else self.run.key

    @property
    def jobs(self) -> tuple[Job, ...]:
        return (self.job,) if self.attempt else self.run.jobs

    @property
    def now(self) -> float:
        return (time.time() if self.view.ok else self.view.polled_at or 0) + self.view.clock_offset


def staleness(view: ClusterView) -> str:
    age = f"stale {duration(time.time() - view.polled_at)}: " if view.polled_at else ""
    return age + visible(view.trouble)


def _name(entry: TableRow) -> Span:
    if entry.attempt:
        last = entry.attempt is entry.run.attempts[-1]
        return f"{'└' if last else '├'} {entry.job.id}" + f" ↻{entry.job.restarts}" * bool(entry.job.restarts), ""
    queued = sum(job.is_waiting and job.base_id != entry.job.base_id for job in entry.run.jobs)
    marks = f" ↻{entry.run.restarts}" * bool(entry.run.restarts) + f" +{queued}" * bool(queued)
    marks += "".join(f" {glyph}" for word, glyph in PUBLISHED.items() if entry.published.startswith(word))
    return visible(entry.run.name) + marks + " ±" * bool(entry.ledger), ""


def _state(entry: TableRow) -> Span:
    job = entry.job
    if not entry.view.ok and not job.has_ended:
        return f"{visible(job.state)}?", "muted"
    at_fault = job.has_ended and job is entry.run.lead and entry.run.needs_attention
    if at_fault:
        return visible(job.state), LOOKS[entry.run.urgency][1]
    return visible(job.state), "" if job.state == "RUNNING" else "muted"


def _gate(entry: TableRow) -> Span:
    run = entry.run
    if entry.attempt:
        return ("verified", "success") if entry.attempt.stepped else NOTHING
    age = entry.now - (run.lead.started or entry.now)
    not_training = run.gate.verdict == "starting" and not run.attempt.facts.trainer and age > UNRECOGNISED_SECONDS
    if run.gate.verdict is None or not_training:
        return NOTHING
    return run.gate.verdict, "muted" if run.urgency == Urgency.STOPPED else VERDICT_ROLES.get(run.gate.verdict, "muted")


def _step(entry: TableRow) -> Span:
    if entry.attempt:
        facts = entry.attempt.facts
        return NOTHING if facts.last_step is None else (f"{facts.first_step}-{facts.last_step}", "muted")
    run = entry.run
    return NOTHING if run.step is None else (f"{run.step}/{run.total}" if run.total else str(run.step), "")


def _ema(entry: TableRow) -> Span:
    trend = entry.run.trend
    if entry.attempt or trend.ema is None:
        return "", ""
    return f"{sparkline(trend.spark):<{CURVE_WIDTH}}{number(trend.ema)}", "primary"


def seconds_left(entry: TableRow) -> float | None:
    job = entry.job
    return (
        job.started + job.time_limit - entry.now if job.state == "RUNNING" and job.started and job.time_limit else None
    )


def _elapsed(entry: TableRow) -> float | None:
    job = entry.job
    return (job.ended or job.lost_at or entry.now) - job.started if job.started else None


def note(entry: TableRow) -> Span:
    run, job = entry.run, entry.job
    if not entry.view.ok and not run.has_ended:
        return staleness(entry.view), "warning"
    if entry.attempt:
        return visible(
            why_waiting(job)
        ) if job.is_waiting else f"ran {duration(_elapsed(entry))}" * job.has_run, "muted"
    return visible("; ".join(filter(None, (run.note, entry.published, entry.ledger)))), LOOKS[run.urgency][
        1
    ] if run.urgency <= Urgency.UNKNOWN else "muted"


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[TableRow], Span]
    order: Callable[[TableRow], Any]
    widest: int = 24


def _words(title: str, value: Callable[[TableRow], str], widest: int = 20) -> Column:
    return Column(title, lambda entry: (visible(value(entry)) or "-", "muted"), value, widest)


def _figure(
    title: str, value: Callable[[TableRow], float | None], show: Callable[[float | None], str], sign: int
) -> Column:
    return Column(title, lambda entry: (show(value(entry)), "muted"), lambda entry: _rank(value(entry), sign))


def _rank(value: float | None, sign: int) -> float:
    return math.inf if value is None or math.isnan(value) else sign * value


COLUMNS = {
    "run": Column("RUN", _name, lambda entry: entry.run.name.lower(), 60),
    "cluster": _words("CLUSTER", lambda entry: entry.run.cluster, 12),
    "job": Column("JOB", lambda entry: (entry.job.id, "muted"), lambda entry: entry.job.serial),
    "state": Column("STATE", _state, lambda entry: entry.job.state, 14),
    "gate": Column("GATE", _gate, lambda entry: entry.run.gate.verdict or "~"),
    "step": Column("STEP", _step, lambda entry: _rank(entry.run.step, -1)),
    "ema": Column("REWARD EMA", _ema, lambda entry: _rank(entry.run.trend.ema, -1)),
    "reward": _figure("LATEST", lambda entry: None if entry.attempt else entry.run.trend.reward, number, -1),
    "left": _figure("LEFT", seconds_left, duration, 1),
    "elapsed": _figure("ELAPSED", _elapsed, duration, -1),
    "age": _figure("AGE", lambda entry: entry.now - entry.jobs[0].first_submitted, duration, 1),
    "trainer": _words("TRAINER", lambda entry: entry.run.attempt.facts.trainer or ""),
    "partition": _words("PARTITION", lambda entry: entry.job.partition),
    "gpus": _words("GPUS", lambda entry: entry.job.gpus),
    "nodes": _words("NODES", lambda entry: entry.job.nodes),
    "note": Column("NOTE", note, lambda entry: entry.run.note or "~", 200),
}
DEFAULT_COLUMNS = ("run", "cluster", "state", "gate", "step", "ema", "reward", "left", "note")

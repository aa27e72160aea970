"""What each column of the table shows, and how it sorts."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlconsole.cluster.job import Job
from rlconsole.cluster.run_query import ME
from rlconsole.cluster.slurm.pending_reasons import expected_in, why_waiting
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.describe import VERDICT_ROLES
from rlconsole.fleet.runs.run import Run
from rlconsole.text import duration, number, sparkline, visible
from rlconsole.ui.table.names import label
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
class Publication:
    """How far a run's cleanup has come, as one of `PUBLISHED`, and its words for the row's note."""

    stage: str = ""
    note: str = ""


@dataclass(frozen=True, slots=True)
class TableRow:
    """A row: a run, or one job of a run that is unfolded."""

    view: ClusterView
    run: Run
    attempt: Attempt | None = None
    ledger: str = ""
    """What is wrong with its ledger row."""
    publication: Publication = Publication()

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
    def user(self) -> str:
        return self.job.user if self.job.is_foreign else ""

    @property
    def now(self) -> float:
        return (time.time() if self.view.ok else self.view.polled_at or 0) + self.view.clock_offset


def staleness(view: ClusterView) -> str:
    age = f"stale {duration(time.time() - view.polled_at)}: " if view.polled_at else ""
    return age + visible(view.trouble)


def badges(row: TableRow) -> str:
    """What follows a run's name, each after a space."""
    words = []
    if row.run.restarts:
        words.append(f"↻{row.run.restarts}")
    if queued := sum(job.is_waiting and job.base_id != row.job.base_id for job in row.run.jobs):
        words.append(f"+{queued}")
    if row.publication.stage:
        words.append(PUBLISHED[row.publication.stage])
    if row.ledger:
        words.append("±")
    return "".join(f" {word}" for word in words)


def _name(row: TableRow) -> Span:
    if row.attempt:
        last = row.attempt is row.run.attempts[-1]
        restarts = f" ↻{row.job.restarts}" if row.job.restarts else ""
        return f"{'└' if last else '├'} {row.job.id}{restarts}", ""
    return label(row.run) + badges(row), ""


def _state(row: TableRow) -> Span:
    job = row.job
    if not row.view.ok and not job.has_ended:
        return f"{visible(job.state)}?", "muted"
    at_fault = job.has_ended and job is row.run.lead and row.run.needs_attention
    if at_fault:
        return visible(job.state), LOOKS[row.run.urgency][1]
    return visible(job.state), "" if job.state == "RUNNING" else "muted"


def _gate(row: TableRow) -> Span:
    run = row.run
    if row.attempt:
        return ("verified", "success") if row.attempt.stepped else NOTHING
    age = row.now - (run.lead.started or row.now)
    not_training = run.gate.verdict == "starting" and not run.attempt.facts.trainer and age > UNRECOGNISED_SECONDS
    if run.gate.verdict is None or not_training:
        return NOTHING
    return run.gate.verdict, "muted" if run.urgency == Urgency.STOPPED else VERDICT_ROLES.get(run.gate.verdict, "muted")


def _step(row: TableRow) -> Span:
    if row.attempt:
        facts = row.attempt.facts
        return NOTHING if facts.last_step is None else (f"{facts.first_step}-{facts.last_step}", "muted")
    run = row.run
    return NOTHING if run.step is None else (f"{run.step}/{run.total}" if run.total else str(run.step), "")


def _ema(row: TableRow) -> Span:
    trend = row.run.trend
    if row.attempt or trend.ema is None:
        return "", ""
    return f"{sparkline(trend.spark):<{CURVE_WIDTH}}{number(trend.ema)}", "primary"


def seconds_left(row: TableRow) -> float | None:
    job = row.job
    return job.started + job.time_limit - row.now if job.state == "RUNNING" and job.started and job.time_limit else None


def _elapsed(row: TableRow) -> float | None:
    job = row.job
    return (job.ended or job.lost_at or row.now) - job.started if job.started else None


def note(row: TableRow) -> Span:
    run = row.run
    job = row.job
    if not row.view.ok and not run.has_ended:
        return staleness(row.view), "warning"
    start = expected_in(job, row.now)
    if row.attempt and job.is_waiting:
        return visible("; ".join(filter(None, (start, why_waiting(job))))), "muted"
    if row.attempt:
        return f"ran {duration(_elapsed(row))}" if job.has_run else "", "muted"
    notes = (run.note, start) if run.needs_attention else (start, run.note)
    text = "; ".join(filter(None, (*notes, row.publication.note, row.ledger)))
    return visible(text), LOOKS[run.urgency][1] if run.urgency <= Urgency.UNKNOWN else "muted"


@dataclass(frozen=True)
class Column:
    """A column's title, how it words a row, and what it sorts by."""

    title: str
    cell: Callable[[TableRow], Span]
    order: Callable[[TableRow], Any]
    widest: int = 24


def _words(title: str, value: Callable[[TableRow], str], widest: int = 20) -> Column:
    return Column(title, lambda row: (visible(value(row)) or "-", "muted"), value, widest)


def _figure(
    title: str, value: Callable[[TableRow], float | None], show: Callable[[float | None], str], sign: int
) -> Column:
    return Column(title, lambda row: (show(value(row)), "muted"), lambda row: _rank(value(row), sign))


def _rank(value: float | None, sign: int) -> float:
    return math.inf if value is None or math.isnan(value) else sign * value


COLUMNS = {
    "run": Column("RUN", _name, lambda row: label(row.run).lower(), 60),
    "user": _words("USER", lambda row: row.user or ME, 12),
    "cluster": _words("CLUSTER", lambda row: row.run.cluster, 12),
    "job": Column("JOB", lambda row: (row.job.id, "muted"), lambda row: row.job.serial),
    "state": Column("STATE", _state, lambda row: row.job.state, 14),
    "gate": Column("GATE", _gate, lambda row: row.run.gate.verdict or "~"),
    "step": Column("STEP", _step, lambda row: _rank(row.run.step, -1)),
    "ema": Column("REWARD EMA", _ema, lambda row: _rank(row.run.trend.ema, -1)),
    "reward": _figure("LATEST", lambda row: None if row.attempt else row.run.trend.reward, number, -1),
    "left": _figure("LEFT", seconds_left, duration, 1),
    "elapsed": _figure("ELAPSED", _elapsed, duration, -1),
    "age": _figure("AGE", lambda row: row.now - row.jobs[0].first_submitted, duration, 1),
    "trainer": _words("TRAINER", lambda row: row.run.attempt.facts.trainer or ""),
    "partition": _words("PARTITION", lambda row: row.job.partition),
    "gpus": _words("GPUS", lambda row: row.job.gpus),
    "nodes": _words("NODES", lambda row: row.job.nodes),
    "note": Column("NOTE", note, lambda row: row.run.note or "~", 200),
}
DEFAULT_COLUMNS = ("run", "cluster", "state", "gate", "step", "ema", "reward", "left", "note")

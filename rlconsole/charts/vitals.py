"""A run's vital signs: a small figure for each role that it reports, all over the same steps."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rlconsole.charts.figure import ROLES, Figure, restart_steps, smoothed
from rlconsole.charts.series import Point, Series
from rlconsole.fleet.targets import Target
from rlconsole.storage import curves, histories
from rlconsole.storage.curves import REWARD
from rlconsole.storage.histories import STEP_TIME
from rlconsole.trainers.roles import Role
from rlconsole.verdicts.learning.history import History

TITLES: dict[Role, str] = {
    "reward": "Reward",
    "eval": "Evaluation",
    "kl": "KL",
    "entropy": "Entropy",
    "length": "Length",
    "grad_norm": "Gradient norm",
    "seconds": "Step time",
}
GPU = "GPU use"
SKETCH_SAMPLES = 80
SKETCH_ABOVE = 5000
"""A run with more points is first drawn from samples, since reading all of them takes a noticeable time."""


@dataclass(frozen=True)
class Mark:
    """Something that happened at a step."""

    step: int
    symbol: str
    role: str
    words: str


@dataclass
class Vital:
    """One chart of the grid."""

    title: str
    key: str = ""
    """The first run's own name for it."""
    figure: Figure = field(default_factory=Figure)
    readings: list[tuple[Series, str]] = field(default_factory=list)
    """What the cursor reads, for each run that has it, with that run's colour."""


@dataclass(frozen=True)
class Vitals:
    """The grid before it is drawn. Its marks are the first run's."""

    charts: tuple[Vital, ...]
    unreported: tuple[str, ...]
    marks: tuple[Mark, ...]
    is_sketch: bool

    @property
    def extent(self) -> tuple[float, float] | None:
        extents = [extent for chart in self.charts if (extent := chart.figure.extent)]
        return (min(low for low, _ in extents), max(high for _, high in extents)) if extents else None


def nearest(series: Series, step: float) -> Point:
    after = min(bisect_left(series.xs, step), len(series.xs) - 1)
    index = min(max(0, after - 1), after, key=lambda index: abs(series.xs[index] - step))
    return series.xs[index], series.ys[index]


def is_long(targets: Sequence[Target]) -> bool:
    return sum(source.count for target in targets for source in target.sources) > SKETCH_ABOVE


def _whole(target: Target, key: str) -> Series:
    if key == STEP_TIME:
        curve = curves.durations(target.store, target.sources)
    else:
        curve = curves.columns(target.store, target.sources, key)
    if curve and target.last_step and curves.is_apart(target.sources, key):  # it counts frames, say
        scale = min(1, target.last_step / max(1, curve.steps[-1]))
        return Series((step * scale for step in curve.steps), curve.values)
    return Series(curve.steps, curve.values)


def _gpu_use(target: Target) -> Series:
    """Samples have times and no steps, so each job's steps are taken to fill the time up to its last one evenly."""
    points: dict[float, float] = {}
    for attempt in target.attempts:
        samples = [(sample.at, sample.gpu) for sample in attempt.usage if sample.gpu is not None]
        first = attempt.facts.first_step
        last = attempt.facts.last_step
        if samples and first is not None and last is not None:
            began = min(samples[0][0], (attempt.job and attempt.job.started) or math.inf)
            seconds = max(1, (attempt.step_at or samples[-1][0]) - began)
            points |= {first + (last - first) * min(1, (at - began) / seconds): busy for at, busy in samples}
    steps = sorted(points)
    return Series(steps, (points[step] for step in steps))


def _curves(target: Target, pinned: Sequence[str], sketch: bool) -> dict[str, tuple[str, Series]]:
    """Each chart's metric and points, by its title."""
    trainer = target.catalog.get(target.framework or "")
    reader = histories.HistoryReader(target.store, target.sources, SKETCH_SAMPLES)
    by_role = reader.by_role(trainer.roles if trainer else {}, tuple(TITLES))
    sampled: dict[str, History] = {TITLES[role]: history for role, history in by_role.items()}
    sampled |= {key: reader.history(key) for key in pinned if key not in sampled}
    found = {}
    for title, history in sampled.items():
        if sketch or not history.key:
            found[title] = history.key, Series(history.steps, history.values)
        else:
            found[title] = history.key, _whole(target, history.key)
    return found | {GPU: ("% busy", _gpu_use(target))}


def _add(chart: Vital, key: str, series: Series, role: str, alone: bool) -> None:
    if key != REWARD:
        chart.figure.lines.append((series, role))
    else:
        if alone:
            chart.figure.lines.append((series, "muted"))
        chart.figure.lines.append((Series(series.xs, smoothed(series.ys)), role))
    chart.readings.append((series, role))


def _marks(target: Target, saves: Iterable[int]) -> list[Mark]:
    marks = [Mark(step, "▴", "accent", f"saved step {step}") for step in saves]
    marks += [Mark(step, "┊", "muted", f"restarted at step {step}") for step in restart_steps(target)]
    for concern in target.run.health.concerns if target.run else ():
        step = target.last_step if concern.step is None else concern.step
        if step is not None:
            marks.append(Mark(step, "▲", "warning", concern.message))
    return marks


def load(
    targets: Sequence[Target], pinned: Sequence[str], saves: Iterable[int] = (), *, sketch: bool = False
) -> Vitals:
    """The first target is the subject, and any others are laid over it."""
    marks = _marks(targets[0], saves)
    restarts = [float(mark.step) for mark in marks if mark.symbol == "┊"]
    charts = {title: Vital(title, figure=Figure(restarts=restarts)) for title in (*TITLES.values(), GPU, *pinned)}
    for target, role in zip(targets, ROLES, strict=False):
        for title, (key, series) in _curves(target, pinned, sketch).items():
            if series.xs:
                chart = charts[title]
                own_names = {REWARD: target.reward_key or key, STEP_TIME: "in seconds"}
                chart.key = chart.key or own_names.get(key, key)
                _add(chart, key, series, role, alone=len(targets) == 1)
    unreported = tuple(title for title, chart in charts.items() if not chart.readings)
    return Vitals(tuple(chart for chart in charts.values() if chart.readings), unreported, tuple(marks), sketch)

"""What a chart shows: its lines, its marks, and the words above it."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rlconsole.charts.series import Series
from rlconsole.checkpoints.best_checkpoint import Choice
from rlconsole.errors import suggest
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.targets import Target, legend_names
from rlconsole.storage import curves
from rlconsole.storage.curves import AGE, REWARD, Columns
from rlconsole.storage.metric_source import TABLES
from rlconsole.text import number, visible
from rlconsole.trainers.catalog import ADD_YOUR_OWN, BUILT_IN, Catalog
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.verdicts.learning import age
from rlconsole.verdicts.learning.ema import ema
from rlconsole.verdicts.missing_curve import why_no_curve

Span = tuple[str, str]
PLACES_NAMED = 3
GUTTER = 7
"""How wide a small chart's scale is, so that all of them line up."""
ROLES = ("primary", "accent", "success", "warning", "error", "foreground")


@dataclass(frozen=True)
class Band:
    """The area between two lines that have the same steps."""

    low: Series
    high: Series
    role: str


@dataclass
class Figure:
    """A chart before it is drawn: its lines, marks, legend and remarks."""

    by_time: bool = False
    lines: list[tuple[Series, str]] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    restarts: list[float] = field(default_factory=list)
    saves: list[float] = field(default_factory=list)
    best: tuple[float, float] | None = None
    legend: list[Span] = field(default_factory=list)
    remarks: list[Span] = field(default_factory=list)

    @property
    def extent(self) -> tuple[float, float] | None:
        drawn = [series.xs for series, _ in self.lines if series.xs]
        return (min(xs[0] for xs in drawn), max(xs[-1] for xs in drawn)) if drawn else None


def ages(target: Target, catalog: Catalog) -> tuple[Columns, Columns]:
    trainer = catalog.get(target.framework or "")
    average, maximum = (
        curves.columns(target.store, target.sources, key) for key in (trainer.age_keys if trainer else ("", ""))
    )
    return average, maximum


def _missing_files(run: Run, now: float) -> str:
    if places := [path.removeprefix(f"{run.lead.workdir}/") for path in run.attempt.candidates]:
        others = f", or {len(places) - PLACES_NAMED} more" if len(places) > PLACES_NAMED else ""
        return f"Its metrics may be in {' or '.join(places[:PLACES_NAMED])}{others}."
    reason = why_no_curve(run.attempt, now)
    return reason and f"{reason[0].upper()}{reason[1:]}."


def why_empty(target: Target, key: str, catalog: Catalog) -> str:
    trainer = catalog.get(target.framework or "")
    failed = next((source for source in target.sources if source.error and not source.missing), None)
    if failed:
        return f"{failed.path}: {failed.error}"
    if target.run and key == REWARD and (doubt := _missing_files(target.run, target.now)):
        return doubt
    if not any(source.size or source.keys for source in target.sources):
        return "Nothing has been written yet."
    if all(source.kind in TABLES and not source.keys for source in target.sources):
        return "It has no row of named numbers. A CSV file needs a header, and a JSON file an object for each row."
    if all(source.kind in TABLES for source in target.sources) and trainer is None and key == REWARD:
        return "None of its columns is named like a reward or a step."
    if target.framework == GENERIC and key == REWARD:
        return f"No known trainer was recognised, and no metric is named like a reward. {ADD_YOUR_OWN}"
    if trainer is None and key == REWARD:
        return f"No known trainer was recognised. {ADD_YOUR_OWN}"
    if trainer and not trainer.prints_reward and key == REWARD:
        return f"{trainer.name} prints no reward, and neither a .wandb file nor W&B has given one yet."
    if trainer and key == REWARD and trainer.name not in BUILT_IN and len(known := curves.keys(target.sources)) > 1:
        return f"No step has reported {trainer.reward_keys[0]}. {suggest(trainer.reward_keys[0], known[1:])}"
    return f"No step has reported {key} yet."


def what_was_picked(target: Target) -> str:
    """Empty unless the reward was picked by its name, or by the user."""
    source = next(reversed(curves.having(target.sources)), None)
    if source and source.chosen_reward:
        return f"The reward is {source.chosen_reward}, as you chose."
    if source is None or source.facts.trainer != GENERIC or not source.reward_key:
        return ""
    picks = source.picks
    if picks.step:
        step = f", and the step is {picks.step}"
    elif picks.is_episode_list:
        step = ", and the step is the sum of the episodes' lengths"
    else:
        step = ", and the step is the row's number" if source.kind in TABLES else ""
    return f"Going by the names, the reward is {source.reward_key}{step}."


def restart_steps(target: Target) -> list[int]:
    firsts = [attempt.facts.first_step for attempt in target.attempts if attempt.facts.first_step is not None]
    return sorted({*firsts[1:], *(step for source in curves.having(target.sources) for step in source.restarts)})


def _axis(target: Target, by_time: bool) -> Callable[[int], float] | None:
    if not by_time:
        return float
    elapsed = curves.elapsed(target.store, target.sources)

    def seconds_until(step: int) -> float:
        count = bisect_right(elapsed.steps, step)
        return elapsed.values[count - 1] if count else 0

    return seconds_until if elapsed else None


def _add_ages(figure: Figure, target: Target, x: Callable[[int], float], catalog: Catalog) -> None:
    trainer = catalog.get(target.framework or "")
    average, maximum = map(list, ages(target, catalog))
    settings = age.age_settings(trainer, target.notes)
    steps = sorted({step for step, _ in (*average, *maximum)})
    limit = [(step, float(settings.limit)) for step in steps[:1] + steps[-1:]] if settings.limit is not None else []
    figure.legend.append(("trajectory age", "bold"))
    every_step = curves.columns(target.store, target.sources).steps
    for label, curve, role in (
        ("limit", limit, "muted"),
        ("maximum", maximum, "accent"),
        ("average", average, "primary"),
    ):
        if curve:
            gaps = {} if curve is limit else dict.fromkeys(every_step, math.nan)
            drawn = sorted((gaps | dict(curve)).items())
            figure.lines.append((Series((x(step) for step, _ in drawn), (value for _, value in drawn)), role))
            figure.legend.append((f"━ {label}", role))
    if trainer and average:
        figure.legend.append((f"from {curves.origin(target.sources, trainer.age_keys[0])}", "muted"))
    lines = age.describe(average, maximum, settings, target.last_step)
    figure.remarks += [(text, "error" if warning else "") for text, warning in lines]


def smoothed(rewards: Sequence[float]) -> "array[float]":
    """Their EMA, with a gap wherever they have one."""
    pairs = zip(ema(rewards), rewards, strict=True)
    return array("d", (average if math.isfinite(reward) else reward for average, reward in pairs))


def _add_curve(figure: Figure, target: Target, key: str, x: Callable[[int], float], role: str, name: str) -> bool:
    """It has a `name` only among other runs."""
    curve = curves.columns(target.store, target.sources, key)
    if not curve:
        return False
    xs = array("d", map(x, curve.steps))
    values = curve.values
    alone = not name
    name = visible(name or key)
    if key != REWARD or alone:
        figure.lines.append((Series(xs, values), "muted" if key == REWARD else role))
    if key == REWARD:
        averages = smoothed(values)
        figure.lines.append((Series(xs, averages), role))
        if alone:
            figure.legend.append((f"━ reward {number(values[-1])}", "muted"))
            name = "EMA"
        values = averages
    figure.legend += [(f"━ {name} {number(values[-1])}", role), (f"from {curves.origin(target.sources, key)}", "muted")]
    return True


def _add_marks(figure: Figure, target: Target, key: str, x: Callable[[int], float], choice: Choice | None) -> None:
    figure.restarts = [x(step) for step in restart_steps(target)]
    if figure.restarts:
        figure.legend.append(("┊ restart", "muted"))
    if choice is None:
        return
    figure.saves = [x(step) for step in choice.saves.by_step]
    if figure.saves:
        figure.legend.append(("▴ saved", "accent"))
    if key == REWARD and choice.best and choice.best.ema is not None:
        figure.best = x(choice.best.step), choice.best.ema
        figure.legend.append((f"★ best: step {choice.best.step}", "success"))
        if choice.other and choice.other.step != choice.best.step:
            figure.remarks.append(
                (f"Jobs overlap: by the values seen last, step {choice.other.step} is best.", "warning")
            )


def compose(
    targets: Sequence[Target], key: str, catalog: Catalog, *, by_time: bool = False, choice: Choice | None = None
) -> Figure:
    """The first target is the subject. Any others are laid over it."""
    figure = Figure(by_time)
    alone = len(targets) == 1 or key == AGE
    if not alone:
        figure.legend.append(("reward EMA" if key == REWARD else visible(key), "bold"))
    names = [""] if alone else legend_names(targets)
    for index, target in enumerate(targets[: 1 if alone else len(ROLES)]):
        x = _axis(target, by_time)
        whose = "" if alone else f"{visible(names[index])}: "
        is_apart = curves.is_apart(target.sources, key)
        if is_apart and by_time:
            figure.remarks.append((f"{whose}{visible(key)} has steps of its own, so there is no time axis.", "muted"))
        elif x is None:
            figure.remarks.append((f"{whose}No step reports how long it took, so there is no time axis.", "muted"))
        elif key == AGE:
            _add_ages(figure, target, x, catalog)
        elif not _add_curve(figure, target, key, x, ROLES[index], names[index]):
            figure.remarks.append((whose + why_empty(target, key, catalog), "muted"))
        elif is_apart:
            figure.remarks.append((f"{whose}Its steps are its own, and not the reward's.", "muted"))
        elif alone:
            _add_marks(figure, target, key, x, choice)
    if len(targets) > len(ROLES):
        figure.remarks.append((f"Only the first {len(ROLES)} runs are drawn.", "muted"))
    if alone and key == REWARD and (picked := what_was_picked(targets[0])):
        figure.remarks.append((picked, "muted"))
    for source in targets[0].sources:
        if source.error and source.keys:
            figure.remarks.append((f"Stale: {source.path}: {source.error}", "warning"))
    if skipped := sum(source.facts.skipped for source in targets[0].sources):
        figure.legend.append((f"{skipped} damaged skipped", "warning"))
    return figure

"""Runs that differ only in their seed, folded into one configuration with its mean and range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import mean as exact_mean

from rlconsole.charts.figure import ROLES, Band, Figure
from rlconsole.charts.series import Series
from rlconsole.fleet.params.differences import Params, differing, in_words
from rlconsole.fleet.params.keys import is_incidental, is_seed
from rlconsole.fleet.params.values import Flat
from rlconsole.fleet.targets import Target
from rlconsole.results.tables import Cell, ResultsTable
from rlconsole.storage import curves
from rlconsole.text import number, told_apart, visible
from rlconsole.verdicts.attention import Urgency
from rlconsole.verdicts.gate import judge

POINTS = 120
NAMED = 4
LABEL_KEYS = 4


@dataclass(frozen=True, eq=False)
class Member:
    """One run of a sweep."""

    name: str
    where: str
    params: Params
    ema: float | None
    """At its last reward."""
    step: int | None
    """That of its last reward."""
    target: Target

    @property
    def has_failed(self) -> bool:
        """A cancellation or a time limit is no failure."""
        target = self.target
        if target.run:
            return target.run.urgency == Urgency.FAILED
        failure = judge(target.attempts, target.catalog, target.now).failure if target.attempts else None
        return failure is not None and failure.cause not in ("cancelled", "time_limit")

    def ema_at(self, steps: Sequence[int]) -> curves.Curve:
        """Each with the step that it is from. It is NaN before the run's first reward and after its last."""
        reached = [step for step in steps if self.step is not None and step <= self.step]
        found = curves.averages_at(self.target.store, self.target.sources, reached)
        return found + [(0, math.nan)] * (len(steps) - len(reached))


@dataclass(frozen=True)
class Group:
    """One configuration, and its runs."""

    label: str
    params: Flat
    """Those that tell it from the other configurations."""
    members: list[Member]

    @property
    def scored(self) -> list[Member]:
        return [member for member in self.members if member.ema is not None and math.isfinite(member.ema)]

    @property
    def failed(self) -> list[Member]:
        return [member for member in self.members if member.has_failed]

    @property
    def unended(self) -> list[Member]:
        return [member for member in self.members if member.target.run and not member.target.run.has_ended]

    @property
    def _emas(self) -> list[float]:
        return [member.ema for member in self.scored if member.ema is not None]

    @property
    def mean(self) -> float | None:
        return exact_mean(self._emas) if self._emas else None

    @property
    def low(self) -> float | None:
        return min(self._emas, default=None)

    @property
    def high(self) -> float | None:
        return max(self._emas, default=None)

    @property
    def steps(self) -> list[int]:
        return sorted({member.step for member in self.scored if member.step is not None})

    def overlaps(self, other: "Group") -> bool:
        mine = self._emas
        theirs = other._emas
        return bool(mine and theirs) and min(mine) <= max(theirs) and min(theirs) <= max(mine)


@dataclass(frozen=True)
class Grouped:
    """A sweep by configuration, the highest mean first."""

    groups: list[Group]
    table: ResultsTable
    notes: list[str]


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more


def _span(steps: Sequence[int]) -> str | int | None:
    if not steps:
        return None
    return steps[0] if steps[0] == steps[-1] else f"{steps[0]}-{steps[-1]}"


def _is_blank(member: Member, any_has_config: bool) -> bool:
    """Too little is known of it to say that only its seed differs."""
    params = member.params
    return not (params.seed or params.config) and (any_has_config or not params.compared)


def _folded(members: Sequence[Member], keys: list[str]) -> list[list[Member]]:
    """A wrong fold would pass a real difference off as luck, so runs with no seed, or an unknown value, stay apart."""
    alike: dict[object, list[Member]] = {}
    any_has_config = any(member.params.config for member in members)
    for member in members:
        settings = tuple(member.params.text(key) for key in keys)
        is_apart = member.params.unknown or _is_blank(member, any_has_config)
        alike.setdefault(member.where if is_apart else settings, []).append(member)
    folded = []
    for runs in alike.values():
        folded += [runs] if any(run.params.seed for run in runs) else [[run] for run in runs]
    return folded


def _groups(members: Sequence[Member]) -> list[Group]:
    keys = [key for key in differing([member.params for member in members]) if not is_seed(key)]
    folded = _folded(members, keys)
    groups = []
    for runs in folded:
        first = runs[0].params
        own = keys or [key for key in first.given if not (is_seed(key) or is_incidental(key))]
        params = {key: first.compared[key] for key in own if key in first.compared}
        label = in_words(params, list(params)[:LABEL_KEYS]) if len(keys) <= LABEL_KEYS else ""
        is_told_apart = label and (len(runs) > 1 or (first.seed and not first.unknown))
        others = f" +{len(runs) - 1}" if len(runs) > 1 else ""
        groups.append(Group(label if is_told_apart else f"{runs[0].name}{others} {label}".strip(), params, runs))
    labels = told_apart([group.label for group in groups], [group.members[0].where for group in groups])
    groups = [replace(group, label=label) for group, label in zip(groups, labels, strict=True)]
    return sorted(groups, key=lambda group: math.inf if group.mean is None else -group.mean)


def _steps_of(groups: Sequence[Group]) -> list[int]:
    return sorted({step for group in groups for step in group.steps})


def _at_the_same_step(groups: Sequence[Group], step: int) -> str:
    scored = [group for group in groups if group.scored]
    means = {group.label: exact_mean(run.ema_at([step])[0][1] for run in group.scored) for group in scored}
    if len(means) < 2 or not all(map(math.isfinite, means.values())):
        return ""
    said = some([f"{number(mean)} for {label}" for label, mean in means.items()])
    return f" At step {step}, which all have reached, the means are {said}."


def _names(groups: Sequence[Group]) -> dict[Member, str]:
    members = [member for group in groups for member in group.members]
    apart = told_apart([member.name for member in members], [member.where for member in members])
    return dict(zip(members, apart, strict=True))


def _unfinished(groups: Sequence[Group]) -> list[str]:
    """A mean takes each run's last reward, whatever became of the run."""
    name_of = _names(groups)

    def named(run: Member, group: Group) -> str:
        return f"{name_of[run]} of {group.label}" if len(group.members) > 1 else name_of[run]

    notes = []
    if failed := [named(run, group) for group in groups for run in group.failed]:
        notes.append(f"Failed: {some(failed)}. A failed run's last reward counts in its mean.")
    if unended := [named(run, group) for group in groups for run in group.unended]:
        notes.append(f"Not ended, so the means may still change: {some(unended)}.")
    return notes


def _doubts(groups: Sequence[Group]) -> list[str]:
    notes = []
    name_of = _names(groups)
    if unscored := [name_of[run] for group in groups for run in group.members if run not in group.scored]:
        notes.append(f"No reward, so in no mean: {some(unscored)}.")
    if unknown := [member for member in name_of if member.params.unknown]:
        keys = list(dict.fromkeys(key for member in unknown for key in member.params.unknown))
        names = some([name_of[member] for member in unknown])
        notes.append(f"Not folded, since only the running script knew {some(keys)}: {names}.")
    folded = [group for group in groups if len(group.members) > 1]
    if unseen := [name_of[run] for group in folded for run in group.members if run.params.is_script_unseen]:
        notes.append(f"Folded by how they were submitted, since their scripts have changed or gone: {some(unseen)}.")
    repeats = (group for group in folded if len({run.params.seed for run in group.members}) < len(group.members))
    if labels := [group.label for group in repeats]:
        notes.append(f"A seed is there more than once in {some(labels)}.")
    return notes


def _remarks(groups: Sequence[Group]) -> list[str]:
    """What must be known before one mean is taken for better than another."""
    notes = _unfinished(groups)
    if len(steps := _steps_of(groups)) > 1:
        unequal = f"The runs are compared at unequal steps, from {steps[0]} to {steps[-1]}."
        notes.append(unequal + _at_the_same_step(groups, steps[0]))
    pairs = combinations([group for group in groups if group.scored], 2)
    if overlapping := [f"{first.label} with {second.label}" for first, second in pairs if first.overlaps(second)]:
        notes.append(f"The ranges overlap, so the order may be luck: {some(overlapping)}.")
    return notes + _doubts(groups)


def _table(groups: Sequence[Group]) -> ResultsTable:
    rows: list[dict[str, Cell]] = [
        {
            "configuration": group.label,
            "runs": len(group.members),
            "mean": group.mean,
            "low": group.low,
            "high": group.high,
            "step": _span(group.steps),
            "seeds": " ".join(
                sorted((run.params.seed for run in group.members), key=lambda seed: (len(seed), seed))
            ).strip(),
        }
        for group in groups
    ]
    return ResultsTable(("configuration", "runs", "mean", "low", "high", "step", "seeds"), rows)


def grouped(members: Sequence[Member]) -> Grouped:
    groups = _groups(members)
    return Grouped(groups, _table(groups), _remarks(groups))


def _emas_by_step(group: Group) -> dict[int, list[float]]:
    """At evenly spaced steps, each moved back to where a run last logged, so that sparse rewards make no stairs."""
    steps = sorted({group.steps[-1] * index // POINTS for index in range(POINTS + 1)})
    found: dict[int, list[float]] = {}
    for points in zip(*(member.ema_at(steps) for member in group.scored), strict=True):
        if known := [(step, ema) for step, ema in points if math.isfinite(ema)]:
            found.setdefault(max(step for step, _ in known), [ema for _, ema in known])
    return dict(sorted(found.items()))


def figure(groups: Sequence[Group]) -> Figure:
    """Each line is the mean of its runs' reward EMAs, and its band their range, of the runs that reached the step."""
    scored = [group for group in groups if group.scored]
    drawn = Figure(legend=[("reward EMA", "bold")])
    for group, role in zip(scored, ROLES, strict=False):
        known = _emas_by_step(group)
        drawn.lines.append((Series(known, map(exact_mean, known.values())), role))
        if len(group.scored) > 1:
            drawn.bands.append(
                Band(Series(known, map(min, known.values())), Series(known, map(max, known.values())), role)
            )
        drawn.legend.append((f"━ {visible(group.label)}", role))
    if drawn.bands:
        drawn.legend.append(("░ range over seeds", "muted"))
    if len(scored) > len(ROLES):
        drawn.remarks.append((f"Only the best {len(ROLES)} configurations are drawn.", "muted"))
    return drawn

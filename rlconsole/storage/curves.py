"""One curve over every job of a run, ordered by step."""

import heapq
import math
import sqlite3
import statistics
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice, pairwise
from operator import itemgetter
from typing import Literal

from rlconsole.storage import purges
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import ORIGINS, Source
from rlconsole.storage.point_codec import unpack, unpack_one
from rlconsole.storage.purges import standing_points
from rlconsole.trainers.generic.names import GENERIC, pick_reward
from rlconsole.verdicts.learning import rising
from rlconsole.verdicts.learning.ema import ema
from rlconsole.verdicts.learning.history import noise_with_jumps
from rlconsole.verdicts.learning.trend import Trend, ema_without_spikes

Overlap = Literal["first", "last"]
Curve = list[tuple[int, float]]
REWARD = "reward"
AGE = "age"
"""Keys that stand for whatever the trainer calls these."""
HIGHEST_STEP = 1 << 62
SPARKS = 8
# An EMA forgets: after this many steps, what came before weighs less than a float can hold.
EXACT_WINDOW = 200
CLOSE_WINDOW = 50
SPARK_WINDOW = 16
SETTLED_STEPS = 4


@dataclass(frozen=True)
class Columns:
    """A curve as two arrays, in which a million points take 16 MB. As a list of pairs they take 120."""

    steps: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[tuple[int, float]]:
        return zip(self.steps, self.values, strict=True)

    def between(self, first: float, last: float) -> "Columns":
        part = slice(bisect_left(self.steps, first), bisect_right(self.steps, last))
        return Columns(self.steps[part], self.values[part])

    def at(self, steps: Sequence[int]) -> Sequence[float | None]:
        """Its value at each of these steps, which are in order."""
        part = self.between(steps[0], steps[-1]) if steps else Columns()
        if part.steps == steps:
            return part.values
        return list(map(dict(part).get, steps))


def _with_best_rewards(sources: list[Source]) -> list[Source]:
    """A job's files may each have another reward. A known trainer's comes first, and then the best name."""
    known = {source.owner for source in sources if source.facts.trainer != GENERIC}
    names: dict[str, set[str]] = {}
    for source in sources:
        names.setdefault(source.owner, set()).add(source.reward_key)
    best = {owner: pick_reward(keys) for owner, keys in names.items() if len(keys) > 1}
    return [
        source
        for source in sources
        if source.facts.trainer != GENERIC
        or (source.owner not in known and best.get(source.owner) in (None, source.reward_key))
    ]


def having(sources: Sequence[Source], key: str = REWARD) -> list[Source]:
    """For each job, its sources of the most preferred kind that has the key. Kinds count steps differently."""
    sources = [source for source in purges.applied(sources) if not purges.is_wholly_void(source)]
    found = [source for source in sources if (source.has_reward if key == REWARD else key in source.keys)]
    if key == REWARD and len(found) > 1:
        found = _with_best_rewards(found)
    kinds = list(ORIGINS)
    best: dict[str, int] = {}
    for source in found:
        best[source.owner] = min(best.get(source.owner, len(kinds)), kinds.index(source.kind))
    return [source for source in found if kinds.index(source.kind) == best[source.owner]]


def with_reward(sources: Sequence[Source], key: str) -> Sequence[Source]:
    """With this metric as their reward, if any of them has it."""
    if not any(key in source.keys for source in sources):
        return sources
    return [replace(source, has_reward=key in source.keys, reward_key=key, chosen_reward=key) for source in sources]


def origin(sources: Sequence[Source], key: str = REWARD) -> str:
    return " and ".join(dict.fromkeys(ORIGINS[source.kind] for source in having(sources, key)))


def keys(sources: Sequence[Source]) -> list[str]:
    return [REWARD, *sorted({key for source in sources for key in source.keys} - {REWARD})]


def is_apart(sources: Sequence[Source], key: str) -> bool:
    """Whether the metric's steps count something else than the run's do, such as frames or seconds."""
    return any(source.axes.is_apart(key) for source in having(sources, key))


def _merged(curves: list[Iterable[tuple[int, float]]], overlap: Overlap) -> Columns:
    """Each is in the order of its steps, and they are in the order written."""
    merged = Columns()
    previous = None
    for step, value in heapq.merge(*curves, key=itemgetter(0)):
        if step != previous:
            merged.steps.append(step)
            merged.values.append(float(value))  # a reward that is NaN is stored as text
        elif overlap == "last":
            merged.values[-1] = float(value)
        previous = step
    return merged


def _values(rows: Iterable[tuple[int, bytes]], index: int) -> Iterator[tuple[int, float]]:
    return ((step, value) for step, packed in rows if (value := unpack_one(packed, index)) is not None)


def _points(db: sqlite3.Connection, source: Source, key: str) -> Iterable[tuple[int, float]]:
    if key == REWARD and source.chosen_reward:
        key = source.chosen_reward
    elif key == REWARD:
        return db.execute(
            f"SELECT step, reward FROM {standing_points(source)} AND reward IS NOT NULL ORDER BY step, seq"
        )
    rows = db.execute(f"SELECT step, metrics FROM {standing_points(source, key)} ORDER BY step, seq")
    return _values(rows, source.keys.index(key))


def columns(store: Store, sources: Sequence[Source], key: str = REWARD, overlap: Overlap = "first") -> Columns:
    """Where jobs redo steps, the `first` or the `last` value seen wins."""
    with store.reading() as db:
        return _merged([_points(db, source, key) for source in having(sources, key)], overlap)


def series(store: Store, sources: Sequence[Source], key: str = REWARD, overlap: Overlap = "first") -> Curve:
    """The same as a list, for a caller that needs an object for each point anyway."""
    return list(columns(store, sources, key, overlap))


def durations(store: Store, sources: Sequence[Source]) -> Columns:
    """How long each step took, of those that say."""
    query = "SELECT step, seconds FROM {} AND seconds BETWEEN 0 AND 1e9 ORDER BY step, seq"
    with store.reading() as db:
        return _merged(
            [db.execute(query.format(standing_points(source))) for source in purges.applied(sources)], "first"
        )


def elapsed(store: Store, sources: Sequence[Source]) -> Columns:
    """Training time up to each step, queueing and redone steps left out. Empty if no step has a duration."""
    each = durations(store, sources)
    return Columns(each.steps, array("d", accumulate(each.values)))


def _last_rewards(db: sqlite3.Connection, source: Source, highest: int, count: int) -> Iterable[tuple[int, float]]:
    newest_first = "AND step<=? ORDER BY step DESC, seq DESC"
    if key := source.chosen_reward:
        rows = db.execute(f"SELECT step, metrics FROM {standing_points(source, key)} {newest_first}", (highest,))
        return islice(_values(rows, source.keys.index(key)), count)
    query = f"SELECT step, reward FROM {standing_points(source)} AND reward IS NOT NULL {newest_first} LIMIT ?"
    return db.execute(query, (highest, count))


def _window(store: Store, sources: Sequence[Source], upto: int | None, count: int) -> Curve:
    """The last `count` rewards up to a step, first seen."""
    highest = HIGHEST_STEP if upto is None else upto
    merged: dict[int, float | str] = {}
    with store.reading() as db:
        for source in reversed(sources):
            merged.update(_last_rewards(db, source, highest, count))
    return [(step, float(merged[step])) for step in sorted(merged)[-count:]]


def _last_ema(points: list[tuple[int, float]]) -> float:
    return [math.nan, *ema(reward for _, reward in points)][-1]


def averages_at(store: Store, sources: Sequence[Source], steps: Iterable[int]) -> Curve:
    """For each of these steps, the last step up to it that has a reward, and the EMA there. Earlier, the EMA is NaN."""
    sources = having(sources)
    windows = (_window(store, sources, step, CLOSE_WINDOW) for step in steps)
    return [(window[-1][0] if window else 0, _last_ema(window)) for window in windows]


def _first_step(store: Store, sources: Sequence[Source]) -> int:
    with store.reading() as db:
        return min(step for source in sources for step, _ in islice(_points(db, source, REWARD), 1))


def _late_means(store: Store, sources: Sequence[Source], recent: Curve) -> list[float]:
    """Of the parts of the curve's later half. A short curve gives its last few rewards."""
    if len(recent) < EXACT_WINDOW:
        late = recent[-max(rising.PARTS, len(recent) // 2) :]
        edges = [len(late) * part // rising.PARTS for part in range(rising.PARTS + 1)]
        parts = [late[start:end] for start, end in pairwise(edges)]
    else:
        last = recent[-1][0]
        half = (last - _first_step(store, sources)) // 2
        edges = [last - half + half * part // rising.PARTS for part in range(rising.PARTS + 1)]
        windows = ((start, _window(store, sources, end, CLOSE_WINDOW)) for start, end in pairwise(edges))
        parts = [[point for point in window if point[0] > start] for start, window in windows]
    finite = ([reward for _, reward in part if math.isfinite(reward)] for part in parts)
    return [sum(rewards) / len(rewards) for rewards in finite if rewards]


def trend(store: Store, sources: Sequence[Source], upto: int | None, *, is_running: bool = False) -> Trend:
    """Costs the same for a million steps as for a thousand."""
    sources = having(sources)
    upto = upto if sources and sources[-1].kind == "log" else None  # another source may be ahead of the log
    recent = _window(store, sources, upto, EXACT_WINDOW) if sources else []
    if not recent:
        return Trend()
    rewards = [reward for _, reward in recent]
    averages = list(ema(rewards))
    steady = ema_without_spikes(rewards)[SETTLED_STEPS:]
    if len(recent) < EXACT_WINDOW // 2:
        shown = min(SPARKS, len(averages))
        spark = [averages[round(index * (len(averages) - 1) / max(1, shown - 1))] for index in range(shown)]
    else:
        first = _first_step(store, sources)
        steps = (first + index * (recent[-1][0] - first) // (SPARKS - 1) for index in range(SPARKS - 1))
        windows = [_window(store, sources, step, SPARK_WINDOW) for step in steps]
        spark = [*map(_last_ema, windows), averages[-1]]
        for window in windows[1:]:
            steady += ema_without_spikes(reward for _, reward in window)[-1:]
    shape = tuple(filter(math.isfinite, spark))
    finite = list(filter(math.isfinite, rewards))
    peak = max(steady, default=-math.inf)
    level = statistics.median(finite[-3:]) if finite else None
    means = [] if is_running else _late_means(store, sources, recent)
    is_rising = rising.is_rising(means, max(shape, default=0) - min(shape, default=0))
    step, reward = recent[-1]
    return Trend(
        reward,
        averages[-1],
        shape,
        len(recent),
        peak,
        noise_with_jumps(finite),
        level=level,
        step=step,
        is_rising=is_rising,
    )


def _ceiling(source: Source, key: str) -> int:
    """Where a metric's points end, if those of a longer axis may lie above them."""
    has_axes = any(map(source.axes.is_apart, source.keys))
    return source.axes.last_steps.get(key, HIGHEST_STEP) if has_axes else HIGHEST_STEP


def latest(store: Store, sources: Sequence[Source], key: str, count: int = 1) -> Curve:
    """A metric's last values, if it was reported within the last few hundred steps."""
    if key == REWARD:
        return _window(store, having(sources), None, count)
    found: dict[int, float] = {}
    with store.reading() as db:
        for source in having(sources, key)[-1:]:
            points = standing_points(source, key)
            query = f"SELECT step, metrics FROM {points} AND step<=? ORDER BY step DESC, seq DESC LIMIT ?"
            for step, packed in db.execute(query, (_ceiling(source, key), count + 500)):
                if (value := unpack_one(packed, source.keys.index(key))) is not None and len(found) < count:
                    found.setdefault(step, value)
                if len(found) == count:
                    break
    return sorted(found.items())


def _on_the_runs_axis(source: Source, packed: bytes) -> dict[str, float]:
    metrics = {source.keys[index]: value for index, value in unpack(packed)}
    return {key: value for key, value in metrics.items() if not source.axes.is_apart(key)}


def last_values(store: Store, sources: Sequence[Source]) -> dict[str, float]:
    """Every metric of the last step that has a reward, or of the last step if none has, and those of other axes."""
    values: dict[str, float] = {}
    for source in (having(sources) or [source for source in sources if source.keys])[-1:]:
        points = standing_points(source)
        rewarded = " AND reward IS NOT NULL" if source.has_reward and not source.chosen_reward else ""
        last = f"SELECT max(step) FROM {points}{rewarded}"
        with store.reading() as db:
            for (packed,) in db.execute(f"SELECT metrics FROM {points} AND step=({last}) ORDER BY seq"):
                values |= _on_the_runs_axis(source, packed)
        for key in filter(source.axes.is_apart, source.keys):
            values.update((key, value) for _, value in latest(store, [source], key))
    return values


def at_steps(store: Store, sources: Sequence[Source], steps: Sequence[int]) -> dict[int, dict[str, float]]:
    """Every metric of these steps. Where jobs redo a step, the last counts, as its weights are the ones on disk."""
    found: dict[int, dict[str, float]] = {step: {} for step in steps}
    with store.reading() as db:
        for source in purges.applied(sources):
            query = f"SELECT metrics FROM {standing_points(source)} AND step=? ORDER BY seq"
            for step in steps:
                for (packed,) in db.execute(query, (step,)):
                    found[step] |= _on_the_runs_axis(source, packed)
    return found


def as_logged(store: Store, source: Source) -> list[int]:
    """Its steps in the order that they came, redone ones too."""
    with store.reading() as db:
        return [step for (step,) in db.execute("SELECT step FROM points WHERE source=? ORDER BY seq", (source.id,))]


def every_step(store: Store, source: Source) -> list[tuple[int, dict[str, float]]]:
    """Every metric of one file, in the order written."""
    with store.reading() as db:
        rows = db.execute("SELECT step, metrics FROM points WHERE source=? ORDER BY seq", (source.id,)).fetchall()
    return [(step, {source.keys[index]: value for index, value in unpack(packed)}) for step, packed in rows]

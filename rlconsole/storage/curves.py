"""One curve over every job of a run, ordered by step."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal

from rlconsole.storage import purges
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import ORIGINS, Source
from rlconsole.storage.point_codec import unpack, unpack_one
from rlconsole.storage.purges import standing_points
from rlconsole.verdicts.learning.ema import ema
from rlconsole.verdicts.learning.trend import Trend

Overlap = Literal["first", "last"]
Curve = list[tuple[int, float]]
REWARD = "reward"
AGE = "age"
"""Keys that stand for whatever the trainer calls these."""
SPARKS = 8
# An EMA forgets: after this many steps, what came before weighs less than a float can hold.
EXACT_WINDOW = 200
SPARK_WINDOW = 16
SETTLED_STEPS = 4


def having(sources: Sequence[Source], key: str = REWARD) -> list[Source]:
    """For each job, its sources of the most preferred kind that has the key. Kinds count steps differently."""
    sources = [source for source in purges.applied(sources) if not purges.is_wholly_void(source)]
    found = [source for source in sources if (source.has_reward if key == REWARD else key in source.keys)]
    kinds = list(ORIGINS)
    best: dict[str, int] = {}
    for source in found:
        best[source.owner] = min(best.get(source.owner, len(kinds)), kinds.index(source.kind))
    return [source for source in found if kinds.index(source.kind) == best[source.owner]]


def origin(sources: Sequence[Source], key: str = REWARD) -> str:
    return " and ".join(dict.fromkeys(ORIGINS[source.kind] for source in having(sources, key)))


def keys(sources: Sequence[Source]) -> list[str]:
    return [REWARD, *sorted({key for source in sources for key in source.keys} - {REWARD})]


def series(store: Store, sources: Sequence[Source], key: str = REWARD, overlap: Overlap = "first") -> Curve:
    """Where jobs redo steps, the `first` or the `last` value seen wins."""
    merged: dict[int, float | str] = {}
    ordered, order = (having(sources, key)[::-1], "DESC") if overlap == "first" else (having(sources, key), "ASC")
    with store.reading() as db:
        for source in ordered:
            query = f"FROM {standing_points(source)} {{}} ORDER BY step {order}, seq {order}"
            if key == REWARD:
                merged.update(db.execute("SELECT step, reward " + query.format("AND reward IS NOT NULL")))
                continue
            index = source.keys.index(key)
            for step, packed in db.execute("SELECT step, metrics " + query.format("")):
                if (value := unpack_one(packed, index)) is not None:
                    merged[step] = value
    return [(step, float(merged[step])) for step in sorted(merged)]


def elapsed(store: Store, sources: Sequence[Source]) -> dict[int, float]:
    """Training time up to each step, queueing and redone steps left out. Empty if no step has a duration."""
    seconds: dict[int, float] = {}
    with store.reading() as db:
        for source in reversed(purges.applied(sources)):
            query = f"SELECT step, seconds FROM {standing_points(source)} AND seconds BETWEEN 0 AND 1e9"
            seconds.update(db.execute(f"{query} ORDER BY step DESC, seq DESC"))
    steps = sorted(seconds)
    return dict(zip(steps, accumulate(map(seconds.__getitem__, steps)), strict=True))


def _window(store: Store, sources: Sequence[Source], upto: int | None, count: int) -> Curve:
    """The last `count` rewards up to a step, first seen."""
    query = "SELECT step, reward FROM {} AND step<=? AND reward IS NOT NULL ORDER BY step DESC, seq DESC LIMIT ?"
    highest = 1 << 62 if upto is None else upto
    merged: dict[int, float | str] = {}
    with store.reading() as db:
        for source in reversed(sources):
            merged.update(db.execute(query.format(standing_points(source)), (highest, count)))
    return [(step, float(merged[step])) for step in sorted(merged)[-count:]]


def _last_ema(points: list[tuple[int, float]]) -> float:
    return [math.nan, *ema(reward for _, reward in points)][-1]


def trend(store: Store, sources: Sequence[Source], upto: int | None) -> Trend:
    """Costs the same for a million steps as for a thousand."""
    sources = having(sources)
    upto = upto if sources and sources[-1].kind == "log" else None  # another source may be ahead of the log
    recent = _window(store, sources, upto, EXACT_WINDOW) if sources else []
    if not recent:
        return Trend()
    averages = list(ema(reward for _, reward in recent))
    if len(recent) < EXACT_WINDOW // 2:
        shown = min(SPARKS, len(averages))
        spark = [averages[round(index * (len(averages) - 1) / max(1, shown - 1))] for index in range(shown)]
    else:
        with store.reading() as db:
            query = "SELECT step FROM {} AND reward IS NOT NULL ORDER BY step LIMIT 1"
            first = min(row[0] for source in sources for row in db.execute(query.format(standing_points(source))))
        steps = (first + index * (recent[-1][0] - first) // (SPARKS - 1) for index in range(SPARKS - 1))
        spark = [*(_last_ema(_window(store, sources, step, SPARK_WINDOW)) for step in steps), averages[-1]]
    shape = tuple(filter(math.isfinite, spark))
    finite = [reward for _, reward in recent if math.isfinite(reward)]
    noise = statistics.median([abs(after - before) for before, after in pairwise(finite)] or [0])
    peak = max((*shape[1:], *filter(math.isfinite, averages[SETTLED_STEPS:])), default=-math.inf)
    return Trend(recent[-1][1], averages[-1], shape, len(recent), peak, noise)


def latest(store: Store, sources: Sequence[Source], key: str, count: int = 1) -> Curve:
    """A metric's last values, if it was reported within the last few hundred steps."""
    if key == REWARD:
        return _window(store, having(sources), None, count)
    found: dict[int, float] = {}
    with store.reading() as db:
        for source in having(sources, key)[-1:]:
            query = f"SELECT step, metrics FROM {standing_points(source)} ORDER BY step DESC, seq DESC LIMIT ?"
            for step, packed in db.execute(query, (count + 500,)):
                if (value := unpack_one(packed, source.keys.index(key))) is not None and len(found) < count:
                    found.setdefault(step, value)
                if len(found) == count:
                    break
    return sorted(found.items())


def last_values(store: Store, sources: Sequence[Source]) -> dict[str, float]:
    """Every metric of the last step that has a reward, or of the last step if none has."""
    values: dict[str, float] = {}
    with store.reading() as db:
        for source in (having(sources) or [source for source in sources if source.keys])[-1:]:
            points = standing_points(source)
            last = f"SELECT max(step) FROM {points}{' AND reward IS NOT NULL' if source.has_reward else ''}"
            for (packed,) in db.execute(f"SELECT metrics FROM {points} AND step=({last}) ORDER BY seq"):
                found = ((key, unpack_one(packed, index)) for index, key in enumerate(source.keys))
                values |= {key: value for key, value in found if value is not None}
    return values


def at_steps(store: Store, sources: Sequence[Source], steps: Sequence[int]) -> dict[int, dict[str, float]]:
    """Every metric of these steps. Where jobs redo a step, the last counts, as its weights are the ones on disk."""
    found: dict[int, dict[str, float]] = {step: {} for step in steps}
    with store.reading() as db:
        for source in purges.applied(sources):
            query = f"SELECT metrics FROM {standing_points(source)} AND step=? ORDER BY seq"
            for step in steps:
                for (packed,) in db.execute(query, (step,)):
                    found[step] |= {source.keys[index]: value for index, value in unpack(packed)}
    return found


def every_step(store: Store, source: Source) -> list[tuple[int, dict[str, float]]]:
    """Every metric of one file, in the order written."""
    with store.reading() as db:
        rows = db.execute("SELECT step, metrics FROM points WHERE source=? ORDER BY seq", (source.id,)).fetchall()
    return [(step, {source.keys[index]: value for index, value in unpack(packed)}) for step, packed in rows]

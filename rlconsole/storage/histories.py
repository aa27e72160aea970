"""A run's metrics by role, from samples. This costs the same for a million steps as for a thousand."""

import math
from collections.abc import Sequence
from itertools import compress

from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.storage.point_codec import may_have_key, unpack_column
from rlconsole.storage.purges import standing_points
from rlconsole.trainers.generic.role_names import ranked_for_role
from rlconsole.trainers.roles import Role, Roles, keys_named
from rlconsole.verdicts.learning.history import Histories, History

RECENT_POINTS = 200
SEARCHED_ROWS = 10_000
SAMPLES = 6
SAMPLE_POINTS = 10
CANDIDATES = 3
STEP_TIME = "the step time"
Row = tuple[int, float | str | None, float | None, bytes]
"""A step, its reward, its seconds and its packed metrics."""


def _sample(store: Store, points: str, highest: int, wanted: str, places: int) -> list[Row]:
    """The last rows that meet an SQL condition, and a few from each of so many places before them."""
    rows_of = f"SELECT step, reward, seconds, metrics FROM {points}"
    latest = f"{rows_of} AND step<=? ORDER BY step DESC, seq DESC LIMIT {SEARCHED_ROWS}"
    earlier = f"{rows_of} AND step>=? AND step<? ORDER BY step, seq LIMIT {SEARCHED_ROWS // SAMPLE_POINTS}"
    with store.reading() as db:
        recent = db.execute(f"SELECT * FROM ({latest}) WHERE {wanted} LIMIT {RECENT_POINTS}", (highest,)).fetchall()
        if not recent:
            return []
        end = recent[-1][0]
        query = f"SELECT * FROM ({earlier}) WHERE {wanted} LIMIT {SAMPLE_POINTS}"
        rows = db.execute(query, (-1, end)).fetchall()
        if rows:
            first = rows[0][0]
            for index in range(1, places):
                rows += db.execute(query, (first + index * (end - first) // places, end))
    return rows + recent[::-1]


def _values_in(rows: Sequence[Row], source: Source, key: str) -> dict[int, float]:
    if key == curves.REWARD and not source.chosen_reward:
        return {step: float(reward) for step, reward, _, _ in rows if reward is not None}
    if key == STEP_TIME:
        return {step: seconds for step, _, seconds, _ in rows if seconds is not None}
    return unpack_column([row[0] for row in rows], [row[-1] for row in rows], source.keys.index(key))


class HistoryReader:
    """Reads each source's rows once for all the metrics that are logged together."""

    def __init__(self, store: Store, sources: Sequence[Source], places: int = SAMPLES) -> None:
        self._store = store
        self._places = places
        self._sources = sources
        self._samples: dict[tuple[str, int], list[list[Row]]] = {}

    def _sampled(self, source: Source, key: str, highest: int) -> dict[int, float]:
        """A progress bar or each episode may give a hundred rows for one with the metric. Those are then sought."""
        points = standing_points(source, key)
        if (points, highest) not in self._samples:
            self._samples[points, highest] = [_sample(self._store, points, highest, "1", self._places)]
        samples = self._samples[points, highest]
        for rows in samples:
            values = _values_in(rows, source, key)
            if key == STEP_TIME or len(samples[0]) < RECENT_POINTS or 2 * len(values) > len(rows):
                return values
        is_column = key == curves.REWARD and not source.chosen_reward
        wanted = "reward IS NOT NULL" if is_column else may_have_key(source.keys.index(key))
        samples.append(_sample(self._store, points, highest, wanted, self._places))
        return _values_in(samples[-1], source, key)

    def _values(self, source: Source, key: str) -> dict[int, float]:
        if key == curves.REWARD and source.chosen_reward:
            key = source.chosen_reward
        # After a restart, the steps beyond its last are ones that it has yet to redo.
        last_step = curves.HIGHEST_STEP if source.facts.last_step is None else source.facts.last_step
        highest = source.axes.last_steps.get(key, last_step) if source.axes.is_apart(key) else last_step
        found = self._sampled(source, key, highest)
        if highest > last_step:  # it counts frames, say, and the rules compare metrics by the run's steps
            return {step * last_step // highest: value for step, value in found.items()}
        return found

    def history(self, key: str) -> History:
        """Where a job redoes steps, its own values count, and what an earlier job did beyond them does not."""
        having = curves.having(self._sources, curves.REWARD if key == STEP_TIME else key)
        if key == STEP_TIME and not having:
            having = [source for source in self._sources if source.kind == "log" and source.count]
        merged: dict[int, float] = {}
        for source in having[-SAMPLES:]:
            if values := self._values(source, key):
                first = min(values)
                merged = {step: value for step, value in merged.items() if step < first} | values
        steps = sorted(compress(merged, map(math.isfinite, merged.values())))
        return History(key, tuple(steps), tuple(map(merged.__getitem__, steps)))

    def _most_telling(self, keys: Sequence[str]) -> History:
        """A trainer may log a term that is switched off, as zeros."""
        first = History()
        for key in keys[:CANDIDATES]:
            history = self.history(key)
            if any(history.values):
                return history
            first = first or history
        return first

    def by_role(self, declared: Roles, wanted: Sequence[Role]) -> Histories:
        """A role whose declared names the run lacks goes by the words in its names."""
        known = tuple(curves.keys(self._sources)[1:])
        found: dict[Role, History] = {}
        for role in wanted:
            named = keys_named(known, tuple(declared.get(role, ())))
            keys = (curves.REWARD,) if role == "reward" else named or ranked_for_role(known, role)
            found[role] = self._most_telling([*keys, STEP_TIME] if role == "seconds" else keys)
        return found

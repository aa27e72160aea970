"""Ranks checkpoints by one metric, such as an evaluation's score, where the EMA rule would rank them by reward."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rlconsole.errors import UserError, suggest
from rlconsole.text import visible
from rlconsole.trainers.layouts.base import Saves
from rlconsole.trainers.roles import Roles, keys_named
from rlconsole.verdicts.learning.best import Candidate, unsoundness

EMA = "ema"
EVAL = "eval"
"""Names for `--by`: the EMA rule, and the run's most telling evaluation."""
BY_EMA = "the reward's EMA"


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![a-z])({words})(?![a-z])")


# A name such as `eval/*` also fits what is logged beside a score.
_NOT_A_SCORE = _any_word(
    "steps?|epochs?|std|var|min|max|worst|len|length|tokens|turns|truncated|time|runtime|seconds?|samples|count"
)
_NOT_THE_MEAN = _any_word("best|maj")
_LOWER_WINS = _any_word("loss|losses|error|perplexity|ppl|mse|mae|rmse")


@dataclass(frozen=True)
class Measure:
    """A metric by which checkpoints are ranked."""

    key: str
    lower_wins: bool

    @classmethod
    def of(cls, key: str) -> "Measure":
        return cls(key, _LOWER_WINS.search(key.rpartition("/")[2]) is not None)

    @property
    def extreme(self) -> str:
        return "lowest" if self.lower_wins else "highest"


def evaluations(keys: Sequence[str], roles: Roles) -> list[str]:
    """The run's metrics that score an evaluation, the most telling first."""
    names = tuple(roles.get("eval", ()))
    found = [key for key in keys_named(tuple(keys), names) if key in names or not _NOT_A_SCORE.search(key)]
    return sorted(found, key=lambda key: _NOT_THE_MEAN.search(key) is not None)


def labels(eval_keys: Sequence[str], by: str) -> dict[str, str]:
    """What a wizard offers to rank by."""
    return {EMA: BY_EMA} | {key: visible(key) for key in (*eval_keys, by) if key}


def measure_named(by: str, keys: Sequence[str], eval_keys: Sequence[str]) -> Measure | None:
    """None for the EMA rule. `min:KEY` and `max:KEY` say which end wins."""
    if by in ("", EMA):
        return None
    end, _, rest = by.partition(":")
    has_end = end in ("min", "max") and by not in keys
    key = rest if has_end else by
    if key == EVAL and key not in keys:
        if not eval_keys:
            raise UserError(f"--by {by}", "this run logged no evaluation", "Name one of its metrics, or leave it out.")
        key = eval_keys[0]
    if key not in keys:
        fix = f"{suggest(key, keys)} 'rlconsole metrics TARGET --keys' lists them."
        raise UserError(f"--by {by}", "this run has no such metric", fix.strip())
    return Measure(key, end == "min") if has_end else Measure.of(key)


def _at_saves(
    curve: Iterable[tuple[int, float]], found: Sequence[Candidate], saves: Saves
) -> dict[int, tuple[int, float]]:
    """The point at each candidate's step or, where saves fall between logs, the last since the one before it."""
    steps = [candidate.step for candidate in found]
    points = {}
    for step, value in curve:
        place = bisect_left(steps, step)
        if place < len(steps) and (saves.between_logs or steps[place] == step):
            points[steps[place]] = step, value
    return points


def evaluated(found: Sequence[Candidate], curve: Iterable[tuple[int, float]], saves: Saves) -> list[Candidate]:
    points = _at_saves(curve, found, saves)
    result = []
    for candidate in found:
        step, value = points.get(candidate.step, (None, None))
        result.append(replace(candidate, eval=value, eval_step=step))
    return result


def scored(found: Sequence[Candidate], curve: Iterable[tuple[int, float]], saves: Saves) -> list[Candidate]:
    """A measured score needs no warming up, so the first save takes part, and so does one between the usual steps."""
    points = _at_saves(curve, found, saves)
    result = []
    for candidate in found:
        _, score = points.get(candidate.step, (None, None))
        objection = unsoundness(candidate.step, saves)
        if score is None:
            objection = objection or "it has no score at this step"
        elif not math.isfinite(score):
            objection = objection or "its score is not finite"
        result.append(replace(candidate, score=score, passed_over=objection))
    return result


def top_scorer(found: Sequence[Candidate], measure: Measure) -> Candidate | None:
    """The earlier step wins a tie."""
    eligible = [candidate for candidate in found if candidate.passed_over is None]
    pick = min if measure.lower_wins else max
    return pick(eligible, key=lambda candidate: candidate.score or 0, default=None)

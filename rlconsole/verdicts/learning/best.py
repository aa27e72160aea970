"""The EMA rule: of the saved checkpoints, the one where the reward's EMA is highest."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rlconsole.text import number
from rlconsole.trainers.layouts.base import Saves
from rlconsole.trainers.roles import Role, Roles, must_be_finite
from rlconsole.verdicts.learning.ema import ema

MAX_UNSAVED = 500
FIRST_SAVE = "the first save"
# A figure over episodes is NaN while none has ended, and that is no fault.
_OF_THE_UPDATE: tuple[Role, ...] = ("loss", "grad_norm")


@dataclass(frozen=True)
class Candidate:
    """A step that could be the best, or why it cannot."""

    step: int
    reward: float | None
    ema: float | None
    path: str | None
    passed_over: str | None
    warning: str | None = None
    """A reason to doubt its weights, which does not rule it out."""
    eval: float | None = None
    eval_step: int | None = None
    """When `eval` was measured, which is earlier where saves fall between logs."""
    score: float | None = None
    """Its value of the metric that ranks the candidates, if the EMA does not."""

    @property
    def evaluation(self) -> str:
        earlier = f" (step {self.eval_step})" if self.eval_step not in (None, self.step) else ""
        return number(self.eval) + earlier


def warning(metrics: Mapping[str, float], roles: Roles) -> str | None:
    """From the metrics of a checkpoint's step. A trainer may have skipped that update, so the weights may be sound."""
    not_finite = [key for key, value in metrics.items() if not math.isfinite(value)]
    broken = [key for key in not_finite if must_be_finite(key, _OF_THE_UPDATE, roles)]
    if not broken:
        return None
    return f"{' and '.join(broken[:2])} {'was' if len(broken) == 1 else 'were'} not finite"


def unsoundness(step: int, saves: Saves) -> str | None:
    """Why no measure can choose this step."""
    if saves.max_steps and step > saves.max_steps:
        return f"past max_steps, {saves.max_steps}"
    if step not in saves.by_step:
        return "its export is missing"
    if saves.by_step[step].problem:
        return saves.by_step[step].problem
    if saves.latest is not None and step > saves.latest:
        return f"past the latest save, {saves.latest}"
    return None


def _objection(step: int, reward: float | None, saves: Saves) -> str | None:
    if saves.interval and step % saves.interval:
        return f"not a multiple of the save interval, {saves.interval}"
    if step <= (saves.interval or saves.first_step):
        return FIRST_SAVE
    if problem := unsoundness(step, saves):
        return problem
    if reward is None:
        return "no reward was logged at this step"
    return None if math.isfinite(reward) else "its reward is not finite"


def _scores(
    curve: Iterable[tuple[int, float]], steps: Sequence[int], *, between_logs: bool
) -> dict[int, tuple[float, float]]:
    """The reward and its EMA at each of these steps, or if allowed, the last since the one before it."""
    found = {}
    for (step, reward), average in zip(curve, ema(reward for _, reward in curve), strict=True):
        place = bisect_left(steps, step)
        if place < len(steps) and (between_logs or steps[place] == step):
            found[steps[place]] = reward, average
    return found


def candidates(curve: Iterable[tuple[int, float]], saves: Saves) -> list[Candidate]:
    """The curve is gone through several times."""
    due = (step for step, _ in curve if saves.interval and step and step % saves.interval == 0)
    steps = {*saves.by_step, *deque(due, MAX_UNSAVED)}
    at = _scores(curve, sorted(steps), between_logs=saves.between_logs)
    found = []
    for step in sorted(steps):
        reward, average = at.get(step, (None, None))
        path = saves.by_step[step].path if step in saves.by_step else None
        found.append(Candidate(step, reward, average, path, _objection(step, reward, saves)))
    return found


def winner(found: Sequence[Candidate]) -> Candidate | None:
    """The earlier step wins a tie, and an EMA that differs only by rounding is a tie."""
    eligible = [
        (candidate.ema, candidate) for candidate in found if candidate.passed_over is None and candidate.ema is not None
    ]
    top = max((average for average, _ in eligible), default=0)
    return next((candidate for average, candidate in eligible if math.isclose(average, top, rel_tol=1e-12)), None)

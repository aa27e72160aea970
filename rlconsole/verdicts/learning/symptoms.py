"""Signs that a run is alive and not learning. Each rule judges metrics by role, against the run's own history."""

import re
from itertools import pairwise
from statistics import fmean, median

from rlconsole.text import duration, number
from rlconsole.trainers.roles import ROLES, Role
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.learning.history import SMOOTHED_POINTS, Histories, History, levels, noise

JUDGED_ROLES: tuple[Role, ...] = tuple(role for role in ROLES if role not in ("eval", "clip"))
LASTING_POINTS = 10
"""A level counts once it has held for this many values."""
ZERO = 1e-6
SOLVED_REWARD = 0.9
"""Of a reward that is a share of successes."""

NO_GRADIENT_POINTS = 25
NO_REWARD_POINTS = 30
NO_REWARD_SECONDS = 600

LEAST_ENTROPY = 0.05
SUDDEN_POINTS = 40
CONTINUOUS_FALL = 2
"""How far below zero, in nats, a continuous policy's entropy must have fallen."""

KL_RISE_POINTS = 20
KL_RISES = ((10, 0.5), (50, 0.15))
"""By what factor it must have risen, and to at least what. From near zero, every healthy run's rises a hundredfold."""

SLOW_FACTOR = 2
SLOW_SECONDS = 300
SLOW_POINTS = 30

# An episode that runs to its time limit is no fault: a robot that never falls does just that.
_OF_EPISODES = re.compile(r"(?i)time_?out|time_?limit|episod|ep_?len")
_SHARE = re.compile(r"(?i)(?<![a-z])(?:ratio|rate|frac|share)")
_SHARE_OF_ZEROS = re.compile(r"(?i)zero")


def _start(history: History) -> float:
    return median(history.values[:SMOOTHED_POINTS])


def _latest(history: History) -> float:
    return median(history.values[-LASTING_POINTS:])


def _has_learned(reward: History) -> bool:
    """The reward has risen by more than its noise, and keeps most of that gain."""
    if len(reward) < LASTING_POINTS:
        return False
    start = _start(reward)
    gain = fmean(reward.values[-LASTING_POINTS:]) - start
    best = max(levels(reward.values)[SMOOTHED_POINTS - 1 :])
    return gain > max(noise(reward.values), ZERO) and gain >= 0.6 * (best - start)


def _is_solved(reward: History) -> bool:
    """Every rollout of a solved task earns the same, so it has no spread either."""
    if len(reward) < LASTING_POINTS:
        return False
    is_resumed = reward.steps[0] > 2 * reward.stride
    return _has_learned(reward) or (is_resumed and _latest(reward) >= SOLVED_REWARD)


def _repeats(history: History, value: float) -> int:
    """How many of its last values are this one."""
    others = (count for count, other in enumerate(reversed(history.values)) if abs(other - value) > ZERO)
    return next(others, len(history))


def _is_long_without_reward(reward: History, count: int, seconds: History) -> bool:
    """A sparse reward starts at zero, and a quick trainer logs hundreds of zeros before its first success."""
    if count < NO_REWARD_POINTS or reward.values[-1] > 0:
        return False
    if not seconds:
        return reward.stride == 1
    return (reward.steps[-1] - reward.steps[-count]) / seconds.stride * _latest(seconds) >= NO_REWARD_SECONDS


def no_signal(histories: Histories) -> Concern | None:
    reward = histories["reward"]
    spread = histories["signal"]
    gradient = histories["grad_norm"]
    constant = _repeats(reward, reward.values[-1]) if reward else 0
    no_spread = _repeats(spread, 1 if _SHARE_OF_ZEROS.search(spread.key) else 0)
    if no_spread >= NO_GRADIENT_POINTS:
        figures = f"{spread.key} has been {spread.values[-1]:.0f} since step {spread.steps[-no_spread]}"
        if reward:
            figures += f", at a reward of {number(_latest(reward))}"
    elif min(constant, _repeats(gradient, 0)) >= NO_GRADIENT_POINTS:
        since = f"since step {reward.steps[-constant]}"
        figures = f"the reward has been {number(reward.values[-1])} {since}, and {gradient.key} is 0"
    elif _is_long_without_reward(reward, constant, histories["seconds"]):
        figures = f"the reward has been {number(reward.values[-1])} since step {reward.steps[-constant]}"
    else:
        return None
    if _is_solved(reward):
        return None
    fix = "All rollouts earn the same. Read some, and check the reward function and whether the task is within reach."
    return Concern("no_signal", f"no learning signal: {figures}", fix)


def _is_earned_fall(reward: History, began: int, *, is_sudden: bool, is_total: bool) -> bool:
    """A policy rightly grows sure of itself as it gets better, or slowly once it is good."""
    if not _has_learned(reward):
        return _is_solved(reward) or not (reward or is_sudden)
    now = _latest(reward)
    earlier = reward.values[-3 * LASTING_POINTS : -LASTING_POINTS]
    has_levelled = now - median(earlier or [now]) <= noise(reward.values)
    if is_total and has_levelled and 0 <= min(reward.values) <= max(reward.values) <= 1 and now < 0.7:
        return False  # it has stopped exploring, with a third of its task still unsolved
    before = median(reward.between(0, began)[-SMOOTHED_POINTS:] or [_start(reward)])
    return not is_sudden or now - before > abs(before) / 4 or SOLVED_REWARD <= now <= 1


def entropy_collapse(histories: Histories) -> Concern | None:
    history = histories["entropy"]
    if len(history) < 2 * LASTING_POINTS:
        return None
    sign = -1 if "loss" in history.key.lower() and _start(history) < 0 else 1  # as a loss, it may be negated
    start = sign * _start(history)
    now = sign * _latest(history)
    if start < LEAST_ENTROPY or now > start / 10:
        return None
    smooth = levels([sign * value for value in history.values])
    high = max(index for index, level in enumerate(smooth) if level >= start / 2)
    low = next((index for index in range(high, len(smooth)) if smooth[index] <= start / 10), None)
    if low is None:
        return None
    began = history.steps[high]
    is_sudden = history.steps[low] - began <= SUDDEN_POINTS * history.stride
    reward = histories["reward"]
    # A continuous policy's entropy has no floor, and passes zero like any other value.
    if smooth[-1] < 0 and not (
        is_sudden and now < -max(start, CONTINUOUS_FALL) and reward and not _has_learned(reward)
    ):
        return None
    if _is_earned_fall(reward, began, is_sudden=is_sudden, is_total=now < start / 20):
        return None
    return Concern(
        "entropy_collapse",
        f"entropy collapsed: {history.key} went from {number(sign * start)} to {number(sign * now)}",
        f"It has stopped exploring. Resume from before step {began} with a lower learning rate or an entropy bonus.",
        began,
    )


def kl_blowup(histories: Histories) -> Concern | None:
    history = histories["kl"]
    sizes = [abs(value) for value in history.values]  # some estimates of it can be negative
    if len(sizes) < LASTING_POINTS + SMOOTHED_POINTS or median(sizes[-SMOOTHED_POINTS:]) < KL_RISES[-1][1]:
        return None
    smooth = levels(sizes)
    steps = history.steps
    for index in range(LASTING_POINTS - 1, len(smooth) - SMOOTHED_POINTS):
        risen = min(index + KL_RISE_POINTS, len(smooth) - 3)
        # Early samples lie far apart, and over such a distance a healthy KL can grow by any factor.
        if steps[risen] - steps[index] > max(2 * KL_RISE_POINTS * history.stride, steps[index] - steps[0]):
            continue
        before = max(smooth[SMOOTHED_POINTS - 1 : index + 1])
        held = min(smooth[risen:])
        if any(held >= max(factor * before, least) for factor, least in KL_RISES):
            figures = f"{history.key} is {number(smooth[-1])}, and was at most {number(before)} to step {steps[index]}"
            fix = f"Resume from step {steps[index]} or before, with a lower learning rate or a larger KL penalty."
            return Concern("kl_blowup", f"KL blew up: {figures}", fix, steps[index])
    return None


def _is_share_of_responses(history: History, length: History) -> bool:
    """Some trainers give a count, which says nothing without the size of the batch."""
    if _OF_EPISODES.search(history.key) or _OF_EPISODES.search(length.key) or max(history.values) > 1:
        return False
    return bool(_SHARE.search(history.key)) or any(0 < value < 1 for value in history.values)


def truncation(histories: Histories) -> Concern | None:
    history = histories["truncated"]
    if len(history) < LASTING_POINTS or not _is_share_of_responses(history, histories["length"]):
        return None
    recent = history.values[-LASTING_POINTS:]
    start = _start(history)
    now = median(recent[-SMOOTHED_POINTS:])
    is_learning_brevity = now < start - max(0.05, noise(history.values))
    if sorted(recent)[1] <= 0.5 or is_learning_brevity:
        return None
    return Concern(
        "truncation",
        f"most responses are cut off: {history.key} is {now:.0%}, and began at {start:.0%}",
        "Check whether the rollouts repeat themselves or lack an end token. If not, raise the limit on their length.",
    )


def _longer_by(length: History, onset: int) -> float:
    """Longer responses or episodes take longer, which is no fault."""
    before = median(length.between(0, onset - 1) or [0])
    return max(1, _latest(length) / before) if before > 0 else 1


def slowdown(histories: Histories) -> Concern | None:
    history = histories["seconds"]
    # Steps that only fill a buffer, or warm a critic up, are quicker than training will ever be.
    updates = histories["grad_norm"] or histories["loss"]
    seconds = history.between(updates.steps[0] if updates else 0, history.steps[-1]) if history else []
    if len(seconds) < 2 * LASTING_POINTS:
        return None
    now = sorted(seconds[-LASTING_POINTS:])[1]  # evaluations and saves slow only some steps
    if now < SLOW_FACTOR * min(seconds):
        return None
    quick = [index for index, level in enumerate(levels(seconds)) if level < 0.6 * now]
    onset = quick[-1] - 1 if quick else 0  # a level follows its values two points late
    slow = len(seconds) - onset
    if onset < LASTING_POINTS:
        return None
    step = history.steps[-slow]
    before = median(seconds[:onset])
    gaps = [after - earlier for earlier, after in pairwise(history.steps[-len(seconds) : -slow])]
    if history.stride > 1.2 * median(gaps):  # it logs more rarely, as when it logs each episode and they grow
        return None
    rounding = 0.5 if all(value % 1 == 0 for value in seconds) and before < 5 else 0
    expected = (before + rounding) * _longer_by(histories["length"], step)
    is_lasting = slow * now >= SLOW_SECONDS or slow >= max(SLOW_POINTS, len(seconds) / 4)
    if not (is_lasting and before > 0 and now >= expected * SLOW_FACTOR):
        return None
    return Concern(
        "slowdown",
        f"slowed down since step {step}: a step takes {_span(_latest(history))}, and took {_span(before)}",
        "Look for a throttled GPU, swapping or a slow file system. 'rlconsole stacks' shows where the time goes.",
        step,
    )


def _span(seconds: float) -> str:
    return f"{seconds:.3g}s" if seconds < 600 else duration(seconds)


def symptoms(histories: Histories) -> tuple[Concern, ...]:
    found = (rule(histories) for rule in (no_signal, entropy_collapse, kl_blowup, truncation, slowdown))
    return tuple(concern for concern in found if concern)

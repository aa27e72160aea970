import math
import random

import pytest

from rlconsole.fleet.targets import read_files
from rlconsole.storage import curves
from rlconsole.verdicts.learning.trend import collapse
from tests.support.texts import logs


@pytest.mark.parametrize(
    "rewards",
    [
        [*[0.1] * 20, 5, *[0.1] * 20],
        [*[0.0] * 20, 1, 1, *[0.0] * 20],
        [9, *[0.1] * 20],
        [0.1 + 0.01 * math.sin(step * step) + 40 * (step == 43) for step in range(300)],
        [*[0.5] * 20, -9],
        [*[0.5] * 20, -9, 0.5],
    ],
)
def test_a_spike_of_reward_is_no_collapse_at_any_later_step(fleet, home, rewards):
    (home / "a.out").write_text(logs.skyrl(rewards))
    target = read_files(fleet, [str(home / "a.out")])
    trends = (curves.trend(target.store, target.sources, step) for step in range(1, len(rewards) + 1))
    assert [fall for fall in map(collapse, trends) if fall] == []


@pytest.mark.parametrize("share", [0.25, 0.5, 0.8])
def test_episodes_that_succeed_or_fail_collapse_only_when_the_successes_stop(fleet, home, share):
    draws = random.Random(1)
    rewards = [float(draws.random() < share) for _ in range(300)] + [0.0] * 190
    (home / "a.out").write_text(logs.skyrl(rewards))
    target = read_files(fleet, [str(home / "a.out")])
    falls = [step for step in range(40, 491, 5) if collapse(curves.trend(target.store, target.sources, step))]
    assert min(falls) > 300

"""`metrics` prints a curve in batches, and the seams do not show."""

import csv
import math

import pytest

from tests.support.texts import logs

STEPS = range(1, 12)


@pytest.fixture
def log(home, monkeypatch):
    monkeypatch.setattr("rlconsole.cli.commands.metrics._BATCH", 3)
    rewards = {4: math.nan, 8: math.inf}
    lines = [logs.mirror(step, rewards.get(step, step), **{"a": -step} if step % 2 == 0 else {}) for step in STEPS]
    (home / "a.out").write_text("".join(lines))
    return home / "a.out"


def test_json_and_csv_hold_every_step_and_nothing_that_is_not_finite(cli, log):
    points = cli("metrics", log, "--json").json["points"]
    assert [(point["step"], point["reward"]) for point in points] == [
        (step, None if step in (4, 8) else step) for step in STEPS
    ]
    assert points[3] == {"step": 4, "reward": None, "ema": points[2]["ema"], "avg_age": None, "max_age": None}
    rows = csv.DictReader(cli("metrics", log, "--csv").out.splitlines())
    assert [{name: float(cell) if cell else None for name, cell in row.items()} for row in rows] == points


def test_a_range_of_a_sparse_metric_keeps_the_reward_and_the_ema_of_the_whole_run(cli, log):
    whole = cli("metrics", log, "--json").json["points"]
    part = cli("metrics", log, "--key", "a", "--from", "3", "--to", "10", "--json").json["points"]
    assert part == [{"value": -step, **whole[step - 1]} for step in (4, 6, 8, 10)]
    assert cli("metrics", log, "--from", "99", "--json").json["points"] == []

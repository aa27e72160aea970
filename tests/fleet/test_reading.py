import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlconsole.fleet.targets import read_files
from rlconsole.storage import curves
from tests.support.texts import logs, trainer_logs

REWARDS = [0.25, -0.5, 0.75]
SHAPES = {
    "skyrl mirror": logs.skyrl(REWARDS),
    "skyrl block": logs.skyrl(REWARDS, shape=logs.block),
    "skyrl plain": logs.skyrl(REWARDS, shape=logs.plain),
    "skyrl, all three": logs.skyrl(
        REWARDS, shape=lambda step, value: logs.plain(step, 9) + logs.mirror(step, value) + logs.block(step, 9)
    ),
    "rsl_rl": logs.rsl_rl(0, None) + "".join(logs.rsl_rl(step, value) for step, value in enumerate(REWARDS, 1)),
    "rsl_rl 2.2": "".join(logs.rsl_rl(step, value, label="Mean total reward") for step, value in enumerate(REWARDS, 1)),
}
SHAPES |= {
    name: logs.skyrl(REWARDS, shape=shape).replace(logs.CHATTER, "" if "row" in name else logs.CHATTER)
    for name, shape in vars(trainer_logs).items()
    if name in ("verl", "verl_row", "skyrl_row", "rlinf", "nemo", "controller")
}
SHAPES["rlinf bar"] = trainer_logs.rlinf_bar(1, 9).split("\r")[1].replace(", reward_scores=9, step=3.5", "") + "".join(
    trainer_logs.rlinf_bar(step, reward) for step, reward in enumerate(REWARDS, 1)
)
SHAPES["nemo, dynamic sampling"] = logs.skyrl(
    REWARDS, shape=lambda *point: trainer_logs.nemo(*point, label="Avg Total Reward")
)
names = itertools.count()


def curve(fleet, path):
    target = read_files(fleet, [str(path)])
    return curves.series(target.store, target.sources)


def everything(fleet, path):
    target = read_files(fleet, [str(path)])
    return repr({key: curves.series(target.store, target.sources, key) for key in curves.keys(target.sources)})


@pytest.fixture
def path(home):
    return home / "job.out"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_each_step_once(fleet, path, shape, newline):
    path.write_bytes((b"\xef\xbb\xbf\xff\x00 noise\n" + SHAPES[shape].encode()).replace(b"\n", newline))
    assert curve(fleet, path) == list(enumerate(REWARDS, 1))


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=12)
@given(cuts=st.lists(st.floats(0, 1), max_size=6))
def test_any_chunks_give_the_same_points_as_the_whole(fleet, home, shape, cuts):
    data, path = SHAPES[shape].encode(), home / f"{next(names)}.out"
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(cut * len(data))])
        found = curve(fleet, path)  # a new Store each time, as after a restart
    assert found == list(enumerate(REWARDS, 1))
    path.with_suffix(".whole").write_bytes(data)
    assert everything(fleet, path) == everything(fleet, path.with_suffix(".whole"))


@given(st.sampled_from(sorted(SHAPES)), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=6)), max_size=9))
def test_damage_never_raises(fleet, home, shape, edits):
    data, path = bytearray(SHAPES[shape].encode()), home / f"{next(names)}.out"
    for place, junk in edits:
        data[int(place * len(data)) : int(place * len(data)) + 3] = junk
    path.write_bytes(data)
    assert len(curve(fleet, path)) <= 6


def test_a_half_written_line_waits_for_its_rest(fleet, path):
    path.write_text(logs.mirror(1, 0.5) + logs.mirror(2, 0.123456).partition("456")[0])
    assert curve(fleet, path) == [(1, 0.5)]


def test_a_plain_step_that_raised_does_not_count(fleet, path):
    unfinished = "".join(line for line in logs.plain(2, 0.9).splitlines(True) if "policy_loss" not in line)
    path.write_text(logs.plain(1, 0.5) + unfinished + logs.traceback("KeyError: 1"))
    assert curve(fleet, path) == [(1, 0.5)]


def test_plain_steps_are_counted_from_the_resume_point(fleet, path):
    path.write_text(logs.loguru("Resuming from global_step: 40") + logs.plain(41, 0.5))
    assert curve(fleet, path) == [(41, 0.5)]


def test_a_replaced_file_starts_over(fleet, path):
    path.write_text(logs.skyrl([0.1, 0.2]))
    curve(fleet, path)
    path.write_text(logs.skyrl([0.7, 0.8, 0.9], first=5))
    assert curve(fleet, path) == [(5, 0.7), (6, 0.8), (7, 0.9)]


def test_steps_deep_in_a_large_log_are_found_and_little_else_is_sent(fleet, path):
    filler = logs.CHATTER * 60_000
    path.write_text(filler + logs.mirror(1, 0.5) + filler + logs.mirror(2, 0.6) + filler)
    assert curve(fleet, path) == [(1, 0.5), (2, 0.6)]
    assert fleet.here.bytes_received < 5000


def test_a_step_after_zero_bytes_in_a_large_log_is_found(fleet, path):
    filler = logs.CHATTER * 60_000
    path.write_text(filler + logs.mirror(1, 0.5) + filler + "\0\0\n" + logs.mirror(2, 0.6) + filler)
    assert curve(fleet, path) == [(1, 0.5), (2, 0.6)]


def test_a_folders_logs_are_ordered_by_job_id(cli, home):
    (home / "logs").mkdir()
    (home / "logs" / "run_99.out").write_text(logs.skyrl([0.1, 0.2]))
    (home / "logs" / "run_100.out").write_text(logs.skyrl([0.9, 0.3], first=2))
    assert [point["reward"] for point in cli("metrics", home, "--json").json["points"]] == [0.1, 0.2, 0.3]


def test_a_reward_that_is_not_finite_is_null_and_leaves_the_ema(cli, path):
    path.write_text(logs.skyrl([0.3, math.nan, math.inf, 0.6]))
    points = cli("metrics", path, "--json").json["points"]
    assert [point["reward"] for point in points] == [0.3, None, None, 0.6]
    assert [point["ema"] for point in points] == pytest.approx([0.3, 0.3, 0.3, 0.4])


def test_the_tables_ema_equals_the_whole_curves(fleet, path):
    rewards = [math.sin(step) for step in range(900)]
    path.write_text(logs.skyrl(rewards))
    target = read_files(fleet, [str(path)])
    trend = curves.trend(target.store, target.sources, None)
    assert (trend.ema, len(trend.spark)) == (pytest.approx(logs.by_hand(rewards), abs=1e-12), 8)

"""Each tag of an event file keeps its own steps, and only the reward's axis is the run's."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from rlconsole.fleet.targets import read_files
from rlconsole.storage import curves
from tests.support.runs.saved_files import as_event

REWARD = "Train/mean_reward"
FRAMES = 4096
names = itertools.count()


def scalar(tag, step, value=1.0):
    summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
    return as_event(Event(wall_time=1e9, step=step, summary=summary).SerializeToString())


def three_axes(epochs, reward=REWARD, first_reward=3):
    """As rl_games writes: losses by frame, and then each episode figure by frame, epoch and second."""
    written = []
    for epoch in epochs:
        written.append(scalar("losses/a_loss", epoch * FRAMES, epoch))
        if epoch >= first_reward:
            written += [scalar(reward, epoch, epoch), scalar("lengths/step", epoch * FRAMES, epoch)]
            written += [scalar("lengths/iter", epoch, epoch), scalar("lengths/time", epoch * 2 // 5, epoch)]
    return written


def read(fleet, home, written, cuts=()):
    path = home / f"events.out.tfevents.{next(names)}"
    for cut in [*sorted(cuts), len(written)]:
        path.write_bytes(b"".join(written[:cut]))
        target = read_files(fleet, [str(path)])
    return target


def series(target, key="reward"):
    return curves.series(target.store, target.sources, key)


@pytest.mark.parametrize("reward", [REWARD, "charts/episodic_return"], ids=["known", "unknown"])
@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, 40), max_size=4))
def test_other_axes_neither_move_nor_restart_the_run_however_the_file_arrives(fleet, home, reward, cuts):
    target = read(fleet, home, three_axes(range(1, 11), reward), cuts)
    (source,) = target.sources
    assert (source.facts.first_step, target.last_step, source.facts.stride, source.restarts) == (3, 10, 1, ())
    assert series(target, reward) == series(target, "lengths/iter") == [(epoch, epoch) for epoch in range(3, 11)]
    assert series(target, "losses/a_loss") == [(epoch * FRAMES, epoch) for epoch in range(1, 11)]
    assert set(filter(source.axes.is_apart, source.keys)) == {"losses/a_loss", "lengths/step", "lengths/time"}


def test_at_no_moment_after_the_first_reward_is_the_step_another_axiss(fleet, home):
    written = three_axes(range(1, 4), first_reward=1)
    steps = [read(fleet, home, written[:cut]).last_step for cut in range(2, len(written) + 1)]
    assert steps == [1] * 5 + [2] * 5 + [3] * 4


def test_tags_on_the_rewards_axis_carry_the_step_on_between_rewards(fleet, home):
    written = [scalar(REWARD, 9), scalar("loss", 128), scalar(REWARD, 140), scalar("loss", 256), scalar("loss", 384)]
    target = read(fleet, home, [*written, scalar("eval/score", 130), scalar("late", 5)])
    assert (target.last_step, target.sources[0].restarts, series(target)) == (384, (), [(9, 1), (140, 1)])


@pytest.mark.parametrize("first_reward", [0, 99], ids=["reward", "none"])
def test_a_restart_within_a_file_is_one_restart(fleet, home, first_reward):
    written = three_axes([1, 2, 3, 4, 2, 3], first_reward=first_reward)
    scale = FRAMES if first_reward else 1
    target = read(fleet, home, [*written, scalar("seconds", 1)])
    assert (target.sources[0].restarts, target.last_step) == ((2 * scale,), 3 * scale)


def test_a_file_that_is_written_tag_by_tag_has_one_axis_and_no_restart(fleet, home):
    target = read(fleet, home, [scalar(tag, step) for tag in ("a", REWARD, "b") for step in range(5)])
    assert (target.last_step, target.sources[0].restarts) == (4, ())
    assert not any(curves.is_apart(target.sources, key) for key in "ab")


def test_a_purge_voids_only_what_is_on_the_runs_axis(fleet, home):
    purge = as_event(Event(step=6, session_log=SessionLog(status=SessionLog.START)).SerializeToString())
    target = read(fleet, home, [*three_axes(range(1, 9)), purge, *three_axes([6])])
    assert [step for step, _ in series(target)] == [step for step, _ in series(target, "lengths/iter")] == [3, 4, 5, 6]
    assert series(target, "losses/a_loss")[:5] == [(epoch * FRAMES, epoch) for epoch in range(1, 6)]


def test_the_latest_values_are_found_on_every_axis_and_a_step_has_only_its_own(fleet, home):
    target = read(fleet, home, three_axes(range(1, 601)))
    store, sources = target.store, target.sources
    assert curves.latest(store, sources, "lengths/iter") == [(600, 600)]
    assert curves.last_values(store, sources) == dict.fromkeys(sources[0].keys, 600)
    assert curves.at_steps(store, sources, [100]) == {100: {REWARD: 100, "lengths/iter": 100}}


def test_a_loss_on_another_axis_is_not_finite_until_it_is_written_again(fleet, home):
    written = [*three_axes(range(1, 6)), scalar("losses/a_loss", 6 * FRAMES, math.nan), scalar(REWARD, 6)]
    assert read(fleet, home, written).sources[0].facts.not_finite == ["losses/a_loss"]
    assert read(fleet, home, written + three_axes([7])).sources[0].facts.not_finite == []


def test_metrics_pairs_a_value_with_the_reward_only_on_the_same_axis(cli, home):
    path = home / "events.out.tfevents.1"
    path.write_bytes(b"".join([scalar(REWARD, 1, 5), scalar(f"{REWARD}/time", 1, 5), scalar("loss", 1, 7)]))
    for key, value, reward in (("loss", 7, 5), (f"{REWARD}/time", 5, None)):
        (point,) = cli("metrics", path, "--key", key, "--json").json["points"]
        assert (point["step"], point["value"], point["reward"]) == (1, value, reward)
    assert "steps are its own" in cli("metrics", path, "--key", f"{REWARD}/time").out

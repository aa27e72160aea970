"""A TensorBoard writer that resumes with `purge_step` voids what its folder held from that step on."""

import pytest
from tensorboardX import SummaryWriter

from rlconsole.fleet.targets import read_files
from rlconsole.storage import curves

REWARD = "Train/mean_reward"


def write(folder, number, steps, value, purge_step=None, tags=(REWARD, "Loss/value")):
    with SummaryWriter(str(folder), purge_step=purge_step, filename_suffix=f".{number}") as writer:
        for step in steps:
            for tag in tags:
                writer.add_scalar(tag, value, step)
    return next(folder.glob(f"events.*.{number}"))


def points(cli, folder, key="reward"):
    found = cli("metrics", folder, "--key", key, "--json").json["points"]
    return [(point["step"], point.get("value", point["reward"])) for point in found]


@pytest.mark.parametrize("one_file", [False, True])
@pytest.mark.parametrize("key", ["reward", "Loss/value"])
def test_purged_steps_go_although_they_were_read_before(cli, home, key, one_file):
    first = write(home / "run", 1, range(8), 1)
    assert len(points(cli, home / "run", key)) == 8
    second = write(home / "run", 2, (4, 5), 2, purge_step=4)
    if one_file:
        first.write_bytes(first.read_bytes() + second.read_bytes())
        second.unlink()
    assert points(cli, home / "run", key) == [(0, 1), (1, 1), (2, 1), (3, 1), (4, 2), (5, 2)]
    assert cli("metrics", home / "run", "--json").json["last_step"] == 5


def test_a_purge_counts_before_its_writer_has_logged_and_in_the_trend(fleet, home):
    write(home / "run", 1, range(4), 1)
    write(home / "run", 2, range(4, 8), 9)
    write(home / "run", 3, (), 0, purge_step=4)
    target = read_files(fleet, [str(home / "run")])
    assert curves.trend(target.store, target.sources, None).reward == 1
    assert curves.last_values(target.store, target.sources)[REWARD] == 1
    assert curves.latest(target.store, target.sources, "Loss/value") == [(3, 1)]


def test_a_purge_is_in_the_trainers_own_count(cli, home):
    rlinf = ("env/return", "env/success_once")
    write(home / "run", 1, range(4), 1, tags=rlinf)
    write(home / "run", 2, (2,), 2, purge_step=2, tags=rlinf)
    assert points(cli, home / "run") == [(1, 1), (2, 1), (3, 2)]


def test_a_purge_leaves_later_files_and_other_folders_alone(fleet, home):
    paths = [
        write(home / "a", 1, (7,), 1),
        write(home / "b", 2, (0,), 2, purge_step=0),
        write(home / "b", 3, (0, 1), 3),
    ]
    target = read_files(fleet, list(map(str, paths)))
    assert curves.series(target.store, target.sources) == [(0, 2), (1, 3), (7, 1)]

"""Which checkpoint of a recipe's folder a run is continued from."""

import os

import pytest

from rlconsole.checkpoints import resumable
from rlconsole.trainers.layouts.plain import PlainLayout


@pytest.mark.parametrize(
    ("oldest_first", "latest"),
    [
        (["run_update_000010.pkl", "run.pkl"], "run.pkl"),
        (["run.pkl", "run_update_000010.pkl"], "run_update_000010.pkl"),
        (["model_100.pt", "model_20.pt", "notes.txt"], "model_100.pt"),
    ],
)
def test_the_latest_is_the_highest_step_unless_a_file_without_one_is_newer(fleet, home, oldest_first, latest):
    for written, name in enumerate(oldest_first, 1):
        (home / name).write_text("weights")
        os.utime(home / name, (written, written))
    saves = PlainLayout(fleet.here, roots=[str(home)], takes_any_name=True).checkpoints({})
    assert resumable.latest(fleet.here, saves) == str(home / latest)
    assert not PlainLayout(fleet.here, roots=[str(home)]).checkpoints({}).unnumbered

"""A folder as a TARGET: the one run in it is found, and several are listed."""

import json

import pytest

from rlconsole.cluster import folders
from tests.support.runs.saved_files import as_scalars, saved
from tests.support.texts import logs

EVENTS = "events.out.tfevents.1700000000.host.1.0"


def content(name, steps):
    if "tfevents" in name:
        return as_scalars([(step, {"episode/score": step / 4}) for step in steps])
    if name.endswith(".csv"):
        return ("step,episode/score\n" + "".join(f"{step},{step / 4}\n" for step in steps)).encode()
    if name.endswith(".json"):
        return json.dumps({"history": [{"step": step, "episode/score": step / 4} for step in steps]}).encode()
    return b"starting\n"


def make(folder, *names, steps=(1, 2, 3)):
    for name in names:
        saved(folder / name, content(name, steps))
    return folder


def steps_of(answer):
    assert answer.status == 0, answer.err
    return [point["step"] for point in answer.json["points"]]


@pytest.mark.parametrize(
    "names",
    [
        [f"tb/PPO_1/{EVENTS}"],
        [f"outputs/2026-01-01/10-00-00/tb/PPO_1/{EVENTS}"],
        ["job.out", "progress.csv", f"PPO_1/{EVENTS}"],
        [f"a/summaries/{EVENTS}", "a/logs/train.log", "a/csv/metrics.csv"],
        ["exp/curve.csv"],
    ],
)
def test_the_one_run_below_a_folder_is_found(cli, home, names):
    assert steps_of(cli("metrics", make(home / "project", *names), "--json")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("names", "listed"),
    [
        ([f"tb/PPO_1/{EVENTS}", f"tb/PPO_2/{EVENTS}"], "tb/PPO_1, tb/PPO_2"),
        (["launch.log", "all.csv", "0/progress.csv", f"1/tb/{EVENTS}"], "0, 1"),
        (["seed0.csv", "seed1.csv"], "seed0.csv, seed1.csv"),
        (["a/train.log", "b/train.log"], "a, b"),
    ],
)
def test_several_runs_are_listed_and_not_merged(cli, home, names, listed):
    answer = cli("metrics", make(home / "project", *names))
    assert answer.status == 2
    assert f"holds 2 runs: {listed}." in answer.err


def test_a_resumed_runs_event_files_are_one_curve(cli, home):
    make(home / "run", f"tb/{EVENTS}")
    make(home / "run", "tb/events.out.tfevents.1700009000.other.7.0", steps=(4, 5))
    assert steps_of(cli("metrics", home / "run", "--json")) == [1, 2, 3, 4, 5]


def test_of_a_file_for_each_metric_the_trainings_reward_gives_the_curve(cli, home):
    for name, step in (("train/reward", 1), ("eval/reward", 2), ("train/loss", 3)):
        saved(home / "run" / "scalars" / f"{name}.csv", f"{step},0.5\n".encode())
    assert steps_of(cli("metrics", home / "run", "--json")) == [1]


@pytest.mark.parametrize("between", "_/")
def test_of_the_lines_of_a_chart_the_trainings_reward_gives_the_curve(cli, home, between):
    saved(home / "run" / EVENTS, as_scalars([(1, {"loss": 1})]))
    for chart, line, step in (("reward", "train", 1), ("reward", "eval", 2), ("loss", "actor", 3)):
        saved(home / "run" / f"{chart}{between}{line}" / EVENTS, as_scalars([(step, {chart: 1})]))
    assert steps_of(cli("metrics", home / "run", "--json")) == [1]


def test_the_last_checkpoint_gives_the_history(cli, home):
    make(home / "run", "checkpoint-9/trainer_state.json", steps=(9,))
    make(home / "run", "checkpoint-10/trainer_state.json", steps=(5, 10))
    assert steps_of(cli("metrics", home / "run", "--json")) == [5, 10]


def test_evaluations_rollouts_and_data_stay_out_of_the_curve(cli, home):
    run = make(home / "run", "train.csv")
    make(run, "eval.csv", f"eval/{EVENTS}", steps=(7, 8))
    saved(run / "dumps" / "1.jsonl", b'{"step": 9, "prompt": "2+2", "reward": 1}\n' * 3)
    saved(run / "data" / "prices.csv", b"day,price\n1,2\n")
    assert steps_of(cli("metrics", run, "--json")) == [1, 2, 3]


def test_a_known_trainers_jobs_stay_one_run_though_each_has_a_metric_folder(cli, home):
    run = make(home / "run", f"a/{EVENTS}", f"b/{EVENTS}")
    saved(run / "walk-11.out", logs.rsl_rl(1, 0.5).encode())
    saved(run / "walk-12.out", logs.rsl_rl(2, 0.5).encode())
    assert steps_of(cli("metrics", run, "--json")) == [1, 2]


def test_a_search_stops_at_a_level_of_too_many_folders(cli, home, monkeypatch):
    monkeypatch.setattr(folders, "MAX_SUBFOLDERS", 3)
    run = make(home / "run", *(f"trials/{number}/x/progress.csv" for number in range(4)))
    assert "too many to search" in cli("metrics", run).err
    assert steps_of(cli("metrics", make(run, "progress.csv", steps=(7, 8)), "--json")) == [7, 8]


def test_a_bare_name_means_a_folder_with_a_run_below_it_unless_a_run_has_that_name(
    cli, home, configure_alerts, monkeypatch
):
    run = next(run for run in cli("runs", "--json").json["runs"] if run["reward"] is not None)
    monkeypatch.chdir(make(home / "project", f"tb/PPO_1/{EVENTS}", f"{run['name']}/PPO_1/{EVENTS}"))
    assert steps_of(cli("metrics", "tb", "--json")) == [1, 2, 3]
    assert cli("metrics", run["name"], "--json").json["framework"] == run["framework"]


def test_a_sweep_takes_every_run_in_a_folder(cli, home):
    project = make(home / "project", "0/progress.csv", "1/progress.csv")
    assert cli("sweep", project, "--json").status == 0
    assert len(cli("sweep", project, "--json").json["runs"]) == 2

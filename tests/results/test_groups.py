"""A sweep's parameters, and its seeds folded into configurations."""

import json
import math
import os
import random
import subprocess
import time
from dataclasses import replace

import pytest

from rlconsole.charts.plot import draw
from rlconsole.fleet.params.differences import Params, differing
from rlconsole.fleet.targets import read_files
from rlconsole.results import groups, references, sweep
from rlconsole.results.compare import compare
from rlconsole.results.sources import RunInfo
from rlconsole.storage import curves
from tests.support.runs.metric_files import QuietSite
from tests.support.texts import logs

GRID = (
    "LRS=(0.0001 0.0001 0.9984 0.9984)\npython train.py --lr ${LRS[$SLURM_ARRAY_TASK_ID]} --seed $SLURM_ARRAY_TASK_ID"
)
OUTPUT = " --run-name try-$SLURM_JOB_ID --log-dir out/$SLURM_ARRAY_TASK_ID"


@pytest.fixture
def site(home, folder, monkeypatch):
    return QuietSite(home, folder, monkeypatch)


def array(site, rewards, script=GRID + OUTPUT):
    for task, own in enumerate(rewards):
        prints = "".join(logs.rsl_rl(step, reward) for step, reward in enumerate(own))
        site.job(f"70_{task}", ended=5, runs=script, prints=prints, name="hy")
    os.utime(site.work / "job70.sh", (site.now - 1000,) * 2)


def figures(answer):
    return [(group["params"], group["runs"], group["mean"], group["low"], group["high"]) for group in answer["groups"]]


def test_an_arrays_table_shows_what_differs_and_its_seeds_fold(site, cli):
    array(site, [[1] * 5, [3] * 5, [6] * 5, [10] * 5])
    site.job(99)
    params = {run["name"]: run["params"] for run in cli("runs", "--json").json["runs"]}
    assert params["hy[1]"] == {"lr": 0.0001, "seed": 1, "run-name": "try-71", "log-dir": "out/1"}
    assert "hy[2] lr=0.9984 seed=2" in cli("runs").out
    header, *rows = (line.split() for line in cli("sweep", "70", "--sort", "lr").out.splitlines())
    assert (header[:4], rows[0][:3], len(rows)) == (["RUN", "LR", "SEED", "STATE"], ["hy[2]", "0.9984", "2"], 4)
    assert cli("sweep", "70", "--csv").out.splitlines()[0].endswith(",job,lr,seed")
    answer = cli("sweep", "site:70", "--group", "--json").json
    assert figures(answer) == [
        ({"lr": 0.9984}, ["hy[2]", "hy[3]"], 8, 6, 10),
        ({"lr": 0.0001}, ["hy[0]", "hy[1]"], 2, 1, 3),
    ]
    assert answer["notes"] == []
    assert "names 4 runs" in cli("compare", "70", "99").err


def test_unequal_steps_overlapping_ranges_and_runs_without_a_reward_are_said(site, cli):
    array(site, [[1] * 3, [5] * 5, [2, 2, 2, 2, 8], []])
    said = cli("sweep", "70", "--group").out
    assert (
        "unequal steps, from 2 to 4. At step 2, which all have reached, the means are 2.000 for lr=0.9984, 3.000"
        in said
    )
    assert "The ranges overlap, so the order may be luck: lr=0.9984 with lr=0.0001." in said
    assert "No reward, so in no mean: hy[3]." in said


def test_a_run_that_failed_or_has_not_ended_is_named_with_its_configuration(site, cli):
    array(site, [[1] * 5, [3] * 5, [6] * 5, [10] * 5])
    queue = site.queues["site"]
    queue["70_1"] = replace(queue["70_1"], state="FAILED", exit_code=1)
    queue["70_2"] = replace(queue["70_2"], state="RUNNING", ended=None)
    queue["70_3"] = replace(queue["70_3"], state="TIMEOUT")
    answer = cli("sweep", "70", "--group", "--json").json
    assert [(group["failed"], group["unended"]) for group in answer["groups"]] == [
        ([], ["site:70_2"]),
        (["site:70_1"], []),
    ]
    said = cli("sweep", "70", "--group").out
    assert "Failed: hy[1] of lr=0.0001. A failed run's last reward counts in its mean." in said
    assert "Not ended, so the means may still change: hy[2] of lr=0.9984." in said


def test_a_folder_whose_log_ends_in_a_crash_is_said_to_have_failed(home, cli):
    for name, ending in (("sound", ""), ("broken", logs.traceback("ValueError: no luck"))):
        (home / name).mkdir()
        (home / name / "train.log").write_text(logs.rsl_rl(0, 1) + ending)
        os.utime(home / name / "train.log", (time.time() - 3600,) * 2)
    notes = cli("sweep", home / "sound", home / "broken", "--group", "--json").json["notes"]
    assert notes[0].startswith("Failed: broken.")


@pytest.mark.parametrize("script", [GRID.replace("[$SLURM_ARRAY_TASK_ID]", "[$((ID / 2))]"), "python train.py"])
def test_runs_that_may_differ_in_more_than_their_seed_stay_apart(site, cli, script):
    array(site, [[1], [2], [3], [4]], script)
    assert [group["runs"] for group in cli("sweep", "70", "--group", "--json").json["groups"]] == [
        [f"hy[{task}]"] for task in (3, 2, 1, 0)
    ]


def test_folders_fold_by_their_configs(home, cli):
    for rate, seed in ((0.1, 1), (0.1, 2), (0.2, 1)):
        run = home / "runs" / f"{rate}-{seed}"
        (run / ".hydra").mkdir(parents=True)
        (run / ".hydra/config.yaml").write_text(json.dumps({"lr": rate, "seed": seed, "tag": f"ppo_s{seed}"}))
        (run / "train.log").write_text(logs.rsl_rl(0, rate * 10 + seed))
    answer = cli("sweep", *(home / "runs").iterdir(), "--group", "--json").json
    assert [(group["params"], group["mean"]) for group in answer["groups"]] == [({"lr": 0.2}, 3), ({"lr": 0.1}, 2.5)]


def test_each_configuration_is_drawn_as_its_mean_within_its_range(site):
    array(site, [[1] * 5, [3] * 5, [6] * 5, [10] * 3])
    with site.fleet() as fleet:
        figure = groups.figure(groups.grouped(sweep.tabulate(fleet, references.find(fleet, "70")).members).groups)
    assert [list(series.ys) for series, _ in figure.lines] == [[8, 8, 8, 6, 6], [2] * 5]
    assert [(band.low.ys[0], band.high.ys[0]) for band in figure.bands] == [(6, 10), (1, 3)]
    shaded = [{role for text, role in row if "░" in text} for row in draw(figure, 60, 12)]
    assert (shaded[0], shaded[5], shaded[9]) == ({"primary"}, set(), {"accent"})


def test_one_setting_under_two_names_is_one_difference_and_an_unknown_config_is_none():
    runs = [Params({"lr": rate}, {"agent.algorithm.learning_rate": rate, "gamma": 0.9}) for rate in (0.1, 0.2)]
    assert differing([*runs, Params({"lr": "1e-1"})]) == ["lr"]
    assert differing([Params(program="ppo.py"), Params(program="sac.py")]) == ["program"]
    assert differing([Params({"net": f"vit-s{size}", "seed": size + 1}) for size in (8, 16)]) == ["net", "seed"]


def test_a_record_keeps_the_parameters_that_differ_the_command_and_the_commit(site, cli, folder, home):
    def git(*words, ago):
        when = {"GIT_COMMITTER_DATE": f"{site.now - ago:.0f} +0000"}
        argv = ["git", "-C", site.work, "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
        return subprocess.run(argv, env=os.environ | when, check=True, capture_output=True, text=True).stdout.strip()

    git("init", ago=900)
    git("commit", "--allow-empty", "-m", "before", ago=900)
    commit = git("rev-parse", "HEAD", ago=0)
    git("commit", "--allow-empty", "-m", "after", ago=1)
    array(site, [[1], [2], [3], [4]])
    ledger = home / "ledger"
    ledger.mkdir()
    (ledger / "running.md").write_text("| Job | State |\n|---|---|\n| 70_2 | RUNNING |\n")
    assert cli("ledger", "apply", "--ledger", ledger, "--yes").status == 0
    (record,) = (path.read_text() for path in (ledger / "archive").iterdir())
    for text in ("lr=0.9984 seed=2", "sbatch job70.sh", commit, "| lr | 0.9984 |"):
        assert text in record


def test_compare_lines_up_one_setting_from_two_sources_and_never_two_settings():
    a = RunInfo("a", "a")
    b = RunInfo("b", "b")
    a.fill("config", {"lr": "3e-4", "num-envs": 8, "actor": {"clip": 1}, "norm": "True", "eps": 1}, "its command")
    agent = {"algorithm": {"learning_rate": 0.001}, "critic": {"clip": 2, "eps": 1}, "actor": {"eps": 2}, "norm": True}
    b.fill("config", {"agent": agent, "env": {"scene": {"num_envs": 8}}}, "params/agent.yaml")
    found = {line.key: (line.status, line.key_in_b) for line in compare(a, b).lines}
    assert found["lr"] == ("differs", "agent.algorithm.learning_rate")
    assert (found["num-envs"], found["norm"]) == (("same", "env.scene.num_envs"), ("same", "agent.norm"))
    assert found["actor.clip"] == found["eps"] == ("only_a", None)


def drifting(luck, count):
    """A running mean over the last episodes, as many trainers log."""
    draws = [luck.gauss(0, 1) for _ in range(count + 5)]
    return [sum(draws[start : start + 5]) / 5 for start in range(count)]


def test_a_value_that_json_cannot_hold_spoils_no_answer(site, cli):
    array(site, [[1], [2]], "VALUES=(1e999 nan)\npython train.py --clip ${VALUES[$SLURM_ARRAY_TASK_ID]} --seed 1")
    for words in (["runs"], ["sweep", "70", "--sort", "clip"], ["sweep", "70", "--group"]):
        assert len(json.loads(cli(*words, "--json").out, parse_constant=pytest.fail)["runs"]) == 2


SHAPES = {
    "flat": (False, lambda luck, count: [luck.gauss(0, 1) for _ in range(count)]),
    "drifting": (False, drifting),
    "levelled": (
        False,
        lambda luck, count: [20 * min(1, 1.5 * step / count) + luck.gauss(0, 1) for step in range(count)],
    ),
    "saturating": (False, lambda luck, count: [1 - math.exp(-8 * step / count) for step in range(count)]),
    "rising": (True, lambda luck, count: [20 * step / count + luck.gauss(0, 1) for step in range(count)]),
}


@pytest.mark.parametrize("count", [160, 400])
@pytest.mark.parametrize("shape", SHAPES)
def test_still_rising_means_beyond_the_runs_own_noise(fleet, home, shape, count):
    expected, make = SHAPES[shape]
    for seed in range(4):
        (home / f"{seed}.out").write_text(logs.skyrl(make(random.Random(seed), count)))
        target = read_files(fleet, [str(home / f"{seed}.out")])
        assert curves.trend(target.store, target.sources, None).is_rising == expected


def folders(home, cli, *runs):
    """Each is a config, if it has one, and a reward. Gives the groups' means."""
    for index, (config, reward) in enumerate(runs):
        run = home / "runs" / str(index)
        (run / ".hydra").mkdir(parents=True)
        (run / "train.log").write_text(logs.rsl_rl(0, reward))
        if config:
            (run / ".hydra/config.yaml").write_text(json.dumps(config))
    return [group["mean"] for group in cli("sweep", *(home / "runs").iterdir(), "--group", "--json").json["groups"]]


@pytest.mark.parametrize("key", ["num_envs_per_device", "drop_out", "init_checkpoint_path", "num_seeds"])
def test_a_setting_that_is_named_like_a_place_or_a_seed_keeps_runs_apart(home, cli, key):
    configs = [{key: value, "seed": seed, "out": f"{value}/{seed}"} for value in (10, 20) for seed in (1, 3)]
    assert folders(home, cli, *((config, config[key] + config["seed"]) for config in configs)) == [22, 12]


def test_a_run_of_which_nothing_is_known_is_no_seed_of_the_others(home, cli):
    assert folders(home, cli, ({"lr": 1, "seed": 1}, 1), ({"lr": 1, "seed": 2}, 2), (None, 30)) == [30, 1.5]


def test_the_mean_of_rewards_that_have_blown_up_does_not_overflow(home, cli):
    assert folders(home, cli, ({"seed": 1}, 1e308), ({"seed": 2}, 1e308)) == [1e308]


def test_configurations_of_one_name_are_told_apart_by_their_jobs(site, cli):
    for job in (1, 2):
        site.job(job, ended=5, script="same.sh", prints=logs.rsl_rl(0, job), name="train")
    site.job(3, ended=5, script="same.sh", name="train")
    answer = cli("sweep", "--group", "--json").json
    assert [group["name"] for group in answer["groups"]] == [f"train (site:{job})" for job in (2, 1, 3)]
    assert answer["notes"] == ["No reward, so in no mean: train (site:3)."]

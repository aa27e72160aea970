import re
import sys

import pytest

from tests.support import ROOT
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made


def steps(found):
    return [point["step"] for point in found["points"]]


@pytest.mark.parametrize(
    ("text", "framework", "key", "value"),
    [
        (logs.mirror(1, 0.5, **{"policy/kl": 1e-5}), "skyrl", "policy/kl", 1e-5),
        (logs.block(1, 0.5), "skyrl", "async/staleness_max", 3),
        (logs.plain(1, 0.5), "skyrl", "policy/policy_entropy", 0.5),
        (made.verl(1, 0.5), "verl", "val-core/acc(mean)@1", 0.5),
        (logs.rsl_rl(1, 0.5), "rsl_rl", "Episode_Termination/time_out", 0.12),
        (made.rlinf(1, 0.5), "rlinf", "eval/success_once", 0.9),
        (made.nemo(1, 0.5), "nemo_rl", "validation/accuracy", 0.3),
        (made.controller(1, 0.5), "nemo_rl", "lag", 1),
        ("Steps/s: 41234.56\n", "terra", "performance/steps_per_second", 41234.56),
    ],
)
def test_the_trainer_is_recognised_and_its_other_metrics_are_kept(read, text, framework, key, value):
    found = read(text, "--key", key)
    assert (found["framework"], [point["value"] for point in found["points"]]) == (framework, [value])


def test_a_cell_that_rlinf_cut_is_discarded(read):
    assert "time/long/name" not in read(made.rlinf(1, 0.5))["keys"]


def test_nemos_banner_restarts_with_each_epoch_and_the_steps_do_not(read):
    epoch = "=" * 25 + " Epoch {}/2 " + "=" * 25 + "\n" + made.nemo(1, 0.1) + made.nemo(2, 0.2)
    assert steps(read(epoch.replace("{}", "1") + epoch.replace("{}", "2"))) == [1, 2, 3, 4]
    resumed = made.nemo(2, 0.1).replace("▶", "Logged data to logs/train_data_step32.jsonl\n▶") + made.nemo(3, 0.2)
    assert steps(read(resumed)) == [32, 33]


def test_terras_bar_in_stderr_counts_though_only_stdout_names_the_trainer(cli, home):
    (home / "slurm-7.out").write_text("Mixed Agent Training - Devices: 4, Updates: 9536\nSteps/s: 4.5\n")
    (home / "slurm-7.err").write_text(
        "Data Loader: 100%|█| 600/600 [00:01<00:00]" + "".join(map(made.terra_bar, (0, 1, 1, 7)))
    )
    found = cli("metrics", home, "--json").json
    assert (found["framework"], found["last_step"], found["points"]) == ("terra", 7, [])
    assert "prints no reward" in found["note"]


def test_a_verl_line_without_its_newline_counts_only_if_it_ends_like_the_last(read):
    assert steps(read(made.verl(1, 0.5) + made.verl(2, 0.5)[:-2])) == [1]
    assert steps(read(made.verl(1, 0.5) + made.verl(2, 0.5)[:-1])) == [1, 2]


@pytest.mark.parametrize("shape", [logs.mirror, made.verl, made.skyrl_row, made.controller])
def test_a_damaged_line_is_skipped_and_counted(read, shape):
    damaged = shape(2, 0.777).replace("0.777", "\0garbage").replace("}", "")
    found = read(shape(1, 0.1) + damaged + shape(3, 0.3))
    assert (steps(found), found["skipped"]) == ([1, 3], 1)


def test_nothing_in_a_log_is_evaluated(read, home):
    text = made.controller(1, 0.5).replace("'loss': nan", f"'loss': open('{home}/owned', 'w')")
    assert steps(read(text)) == [1]
    assert not (home / "owned").exists()


def test_ages_keep_their_sign_and_an_unreported_one_is_null(read, cli, home):
    config = "▶ Setting up data...\n'sampler': {'max_staleness_versions': 2,\n 'name': 'ready_first'},\n"
    text = config + made.controller(1, 0.1, avg_trajectory_age=-0.5, max_trajectory_age=3) + made.controller(2, 0.2)
    found = read(text)
    assert [(point["avg_age"], point["max_age"]) for point in found["points"]] == [(-0.5, 3), (None, None)]
    assert (found["sampler"], found["age_limit"]) == ("ready_first", 2)
    shown = cli("metrics", home / "job.out", "--key", "age").out
    for words in ("average not reported", "max_staleness_versions 2", "Negative age", "counters prove nothing"):
        assert words in shown


def test_the_older_async_path_has_an_average_and_no_maximum(read):
    text = made.nemo(1, 0.1, age=0.75) + "Max trajectory age: 4 steps\nAverage trajectory age: 0.75 steps\n"
    found = read(text)
    assert [(point["avg_age"], point["max_age"]) for point in found["points"]] == [(0.75, None)]


def example(kind, page="trainers.md"):
    return re.search(rf"```{kind}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_an_unknown_trainer_points_to_the_manual_whose_yaml_example_then_reads_it(read, folder):
    assert "trainers/NAME.yaml" in read("environment ready\n")["note"]
    assert read(example("text"))["framework"] == "generic"
    (folder / "trainers").mkdir()
    (folder / "trainers" / "mine.yaml").write_text(example("yaml"))
    from_the_same_cache = read(example("text"))
    assert from_the_same_cache["framework"] == "mine"
    assert [(point["step"], point["reward"]) for point in from_the_same_cache["points"]] == [(1, 12.5), (2, 14)]


def test_the_manuals_python_example_plugs_in(read, home, monkeypatch):
    (home / "my_trainer.py").write_text(example("python", "reference/trainer-files.md"))
    (home / "mine-1.dist-info").mkdir()
    (home / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (home / "mine-1.dist-info" / "entry_points.txt").write_text("[rlconsole.trainers]\nmine = my_trainer:TRAINER\n")
    monkeypatch.syspath_prepend(home)
    assert read("RESULT 3 0.25\n")["points"][0]["reward"] == 0.25
    del sys.modules["my_trainer"]
    (home / "my_trainer.py").write_text("TRAINER = 'oops'")
    assert "my_trainer:TRAINER" in read("")["error"]


@pytest.mark.parametrize(("step", "words"), [("'('", "not a regular expression"), ("step", "captures nothing")])
def test_a_wrong_trainer_file_names_its_key(read, folder, step, words):
    (folder / "trainers").mkdir()
    (folder / "trainers" / "mine.yaml").write_text(f"marker: x\nreward: r\nstep: {step}")
    assert f"mine.yaml: 'step' {'is ' * ('not' in words[:3])}{words}" in read("")["error"]


BAR = "\r 50%|█| 1/2 [00:01<00:01]"
MUDDLED = {
    "a glued banner": (made.nemo(1, 0.1) + BAR + made.nemo(2, 0.2).lstrip(), {1: 0.1, 2: 0.2}, 0),
    "a lost banner": (made.nemo(1, 0.1) + made.nemo(2, 0.2).replace("Step 2/", "St"), {1: 0.1}, 1),
    "a lost step line": (
        made.controller(1, 0.1).replace("train step", "") + made.controller(2, 0.2).replace("step_m", ""),
        {},
        1,
    ),
    "a lost header": (logs.rsl_rl(1, 1).partition("---")[0] + logs.rsl_rl(2, 2).replace("Learning", ""), {1: 1}, 1),
    "a print before the reward": (logs.rsl_rl(1, 1).replace("0.0210\n", "0.0210\nshape: (4)"), {1: 1}, 0),
    "a print that ends in a bracket": ("saved (ok)" + logs.mirror(1, 0.1), {1: 0.1}, 0),
    "srun's padded labels": ("".join(f" 0: {line}" for line in logs.rsl_rl(1, 1).splitlines(True)), {1: 1}, 0),
    "an echoed row": (
        '{"step": 7, "reward": 1.0}\n'.join([logs.loguru("Started: 'step'"), logs.mirror(1, 0.1)]),
        {1: 0.1},
        0,
    ),
    "an echoed marker": (logs.mirror(1, 0.1) + logs.mirror(9, 0.9).replace("WANDB", "it said - WANDB"), {1: 0.1}, 0),
    "a cut number": (made.verl(1, 0.1) + "step:2 - critic/score/mean:0." + made.verl(3, 0.3), {1: 0.1, 3: 0.3}, 1),
}


@pytest.mark.parametrize("case", MUDDLED)
def test_a_muddled_log_never_puts_a_reward_on_the_wrong_step(read, case):
    text, rewards, skipped = MUDDLED[case]
    found = read(text)
    assert ({point["step"]: point["reward"] for point in found["points"]}, found["skipped"]) == (rewards, skipped)


def test_a_log_that_is_given_as_a_file_leads_to_what_it_names(cli, home):
    (home / "slurm-77.out").write_text("All workers connected!\n")
    (home / "77-logs").mkdir()
    (home / "77-logs" / "ray-driver.log").write_text(made.nemo(1, 0.5))
    assert cli("metrics", home / "slurm-77.out", "--json").json["points"][0]["reward"] == 0.5

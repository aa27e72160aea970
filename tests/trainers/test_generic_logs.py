"""Logs of trainers that nobody has described."""

import random

import pytest

from rlconsole.fleet import path_targets
from rlconsole.storage import curves
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.gate import judge
from tests.support.attempts import attempt, job
from tests.support.runs.saved_files import as_scalars, saved
from tests.support.texts import field_logs as made

CURVE = [(1000, 1.5), (2000, -2.25), (3000, 3.5), (4000, 4.75), (5000, 6.5)]
SETTINGS = "{'seed': 1, 'gamma': 0.99, 'reward_scale': 0.1, 'total_steps': 9000, 'entropy': 0.01}\n"
DOWNLOAD = "".join(made.bar(done, 4, "Downloading shards") for done in range(5)) + "\n"
CRASH = 'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\nValueError: no such robot\n'
SHAPES = {
    made.tianshou: "rew",
    made.sample_factory: "Avg episode reward",
    made.dreamer_v2: "return",
    made.dreamer_v3: "episode/score",
    made.newer_dreamer: "episode/score",
    made.pufferlib: "episode_return",
    made.roll: "critic/score/mean",
    made.open_instruct: "scores",
    made.easy_r1: "critic/score/mean",
    made.torchtune: "rewards",
    made.torchrl: "reward",
    made.spinningup: "AverageEpRet",
    made.baselines: "eprewmean",
    made.rlkit: "exploration/Returns Mean",
    made.ml_agents: "Mean Reward",
    made.a2c_acktr: "mean/median reward",
    made.drq: "episode reward",
    made.mappo: "average episode rewards",
    made.pymarl: "return_mean",
    made.by_episode: "Average reward",
    made.in_columns: "mean_return",
    made.as_pairs: "episode_return",
    made.as_dict: "train/reward",
    made.as_nested_json: "train/episode_reward",
}


LINES = (
    "Total T: {step} Episode Num: {row} Episode T: 200 Reward: {reward}",
    "[2026-01-02T10:00:00] T = {step} / 500000 | Avg. reward: {reward} | Avg. Q: 0.3",
    "INFO:agent.train:outdir:results/a step:{step} episode:{row} R:{reward}",
    "Rank-0: policy_step={step}, reward_env_{row}={reward}",
    " train   \x1b[34mE:\x1b[0m {row}   \x1b[34mI:\x1b[0m {step:,}   \x1b[34mR:\x1b[0m {reward}",
    "\x1b[36mstep\x1b[0m=\x1b[35m{step}\x1b[0m \x1b[36mreward\x1b[0m=\x1b[35m{reward}\x1b[0m",
    "[iter {step:05d}] avg_return -> {reward} | loss -> 0.{row}",
    "Ep {step:4d} | R {reward:7.2f} | avg100 3.{row}",
    "iteration {step} avgR {reward} loss 0.{row}",
)


@pytest.mark.parametrize("line", LINES)
def test_letters_colours_and_arrows_hide_neither_reward_nor_step(read, line):
    rows = (line.format(step=step, reward=reward, row=row) + "\n" for row, (step, reward) in enumerate(CURVE, 1))
    assert curve(read("".join(rows))) == CURVE


def log_of(shape):
    return SETTINGS + DOWNLOAD + "".join(shape(step, reward) for step, reward in CURVE)


def curve(found, name="reward"):
    return [(point["step"], point[name]) for point in found["points"]]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_reward_is_found_with_its_step(read, shape):
    found = read(log_of(shape))
    assert (found["framework"], found["reward_key"], curve(found)) == ("generic", SHAPES[shape], CURVE)


def test_a_log_that_grows_by_any_pieces_gives_the_same_curve(fleet, home):
    chance = random.Random(1)
    store = path_targets.store_for(fleet, fleet.here)
    for shape in SHAPES:
        data = log_of(shape).encode()
        path = home / f"{shape.__name__}.out"
        start = 0
        for end in [*sorted(chance.sample(range(1, len(data)), 5)), len(data)]:
            with path.open("ab") as file:
                file.write(data[start:end])
            start = end
            sources = path_targets.read(fleet, fleet.here, store, [str(path)])
        assert curves.series(store, sources) == CURVE, shape.__name__


@pytest.mark.parametrize("shape", [made.as_pairs, made.spinningup, made.sample_factory, made.easy_r1])
def test_the_middle_of_a_large_log_is_read_too(read, shape):
    chatter = ("the simulator is still here" * 40 + "\n") * 1300
    assert curve(read("".join(shape(step, reward) + chatter for step, reward in CURVE))) == CURVE


def test_a_number_that_begins_the_line_is_the_step_unless_it_is_a_rank(read):
    points = [(0, 1.0), (655_360, 2.0), (1_310_720, 3.0)]
    assert curve(read("".join(made.playground(*point) for point in points))) == points
    ranks = "".join(f"[{rank}] {made.torchtune(*point)}" for point in CURVE for rank in range(3))
    assert curve(read(ranks)) == CURVE


def test_rows_with_no_step_are_counted_though_each_holds_a_coefficient(read):
    text = SETTINGS + "".join(f"{ {'kl_coef': 0.1, 'mean_return': reward} }\n" for _, reward in CURVE)
    assert curve(read(text)) == [(step // 1000, reward) for step, reward in CURVE]


def test_a_known_trainers_metric_file_is_believed_before_a_guess_at_the_log(cli, home):
    log = saved(home / "job.out", log_of(made.by_episode).encode())
    rows = [(step, {"rollout/ep_rew_mean": 0.5}) for step in (1, 2)]
    found = cli("metrics", log, saved(home / "events.out.tfevents.1.host", as_scalars(rows)), "--json").json
    assert (found["framework"], found["last_step"], curve(found)) == ("sb3", 2, [(1, 0.5), (2, 0.5)])


def test_it_says_what_it_picked(read, cli, home):
    read(log_of(made.as_pairs))
    assert "the reward is episode_return, and the step is step" in cli("metrics", home / "job.out").out


def test_each_metric_keeps_its_own_steps(read):
    text = "".join(f"env_steps={step} return={reward}\nupdate={step // 500} loss=0.5\n" for step, reward in CURVE)
    assert curve(read(text)) == CURVE
    assert curve(read(text, "--key", "loss"), "value") == [(step, 0.5) for step in (2, 4, 6, 8, 10)]


def test_steps_with_no_reward_are_verified_and_show_none(read, cli, home):
    found = read("".join(f"step {step} | loss 0.{step} | reward_loss 0.2 | reward_scale 2\n" for step in (1, 2, 3)))
    assert (found["framework"], found["last_step"], found["points"]) == ("generic", 3, [])
    assert cli("gate", home / "job.out", "--json").json["verdict"] == "verified"


@pytest.mark.parametrize(
    "text",
    [
        SETTINGS + DOWNLOAD,
        "num_steps: 128\nepochs: 4\nreward: 1.0\nloss_coef: 0.5\nseed: 3\n",
        "dump zone reward: 0.5\n" * 4,
        "Step 1/3 : FROM debian\nStep 2/3 : RUN make\nStep 3/3 : CMD train\n",
        "def f(step):\n    return 1\n    return 2\nprocess exited with return code 0\nreturncode=1\n",
        "".join(made.bar(done, 9, "model.safetensors") for done in range(9)),
    ],
)
def test_settings_chores_and_code_are_no_training(read, text):
    found = read(text)
    assert (found["framework"], found["last_step"], found["points"]) == (None, None, [])


@pytest.mark.parametrize(
    ("state", "text", "verdict", "cause"),
    [
        ("FAILED", SETTINGS + CRASH, "failed", "exception"),
        ("FAILED", DOWNLOAD + CRASH, "failed", "exception"),
        ("FAILED", log_of(made.as_pairs) + CRASH, "verified", "exception"),
        ("FAILED", "".join(made.bar(done, 9) for done in range(5)) + "\n" + CRASH, None, "exception"),
        ("FAILED", "epoch 1\nepoch 2\nepoch 3\n" + CRASH, None, "exception"),
        ("FAILED", "working\n", None, "exception"),
        (
            "TIMEOUT",
            "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***\n",
            None,
            "time_limit",
        ),
        ("NODE_FAIL", "working\n", None, "node_failure"),
    ],
)
def test_it_has_failed_only_if_its_log_shows_an_error_before_anything_advanced(state, text, verdict, cause):
    gate = judge([attempt(job(1, state, exit_code=1), text)], BUILT_IN, 9000)
    assert (gate.verdict, gate.failure.cause) == (verdict, cause)

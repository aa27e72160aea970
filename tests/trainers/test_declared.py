"""Trainers that are described in YAML: the shipped ones, and a user's own."""

import json

import pytest

from rlconsole.trainers.catalog import BUILT_IN, recognise_keys
from tests.support.attempts import log
from tests.support.runs.saved_files import as_scalars, saved
from tests.support.texts import field_logs as made
from tests.support.texts import trainer_logs

CURVE = [(1, 0.5), (2, 0.75), (3, 0.25), (4, 0.125)]
PEAKING = [(10, 0.0), (20, 0.25), (30, 1.0), (40, -1.0)]


def text_of(shape, points=CURVE):
    return "".join(shape(step, reward) for step, reward in points)


def curve(found, name="reward"):
    return [(point["step"], point[name]) for point in found["points"]]


@pytest.fixture
def declare(folder):
    def write(text):
        saved(folder / "trainers" / "mine.yaml", text.encode())

    return write


@pytest.mark.parametrize(
    ("shape", "name", "total", "has_kl"),
    [
        (made.trl, "trl", None, True),
        (made.swift, "trl", 560, True),
        (made.openrlhf, "openrlhf", None, True),
        (made.slime, "slime", None, True),
        (made.areal, "areal", 500, True),
        (made.prime_rl, "prime_rl", None, True),
        (made.older_prime_rl, "prime_rl", None, False),
        (made.sb3, "sb3", None, True),
        (made.cleanrl, "cleanrl", None, False),
        (made.rllib, "rllib", None, False),
        (made.older_rllib, "rllib", None, False),
    ],
)
def test_a_shipped_trainer_gives_its_curve_its_total_and_its_roles(read, shape, name, total, has_kl):
    found = read(text_of(shape))
    assert (found["framework"], found["last_step"], curve(found)) == (name, 4, CURVE)
    assert log(text_of(shape)).facts.total == total
    if has_kl:
        roles = BUILT_IN[name].roles
        key = next(key for key in found["keys"] if any(key.endswith(name.lstrip("*")) for name in roles["kl"]))
        assert {value for _, value in curve(read(text_of(shape), "--key", key), "value")} == {0.25}


@pytest.mark.parametrize(
    ("shape", "proof"),
    [(made.sb3, "| total_timesteps | 1 |"), (made.older_rllib, "training_iteration: 1"), (made.baselines, "eprewmean")],
)
def test_a_tables_proof_is_its_line_with_the_step_or_the_reward(shape, proof):
    assert proof in " ".join(log(text_of(shape)).facts.proof.line.split())


def test_a_block_is_timed_by_its_header_though_its_step_comes_later(declare, cli, home):
    declare("signature: '== report'\nmarker: '== report'\nstep: 'round=(\\d+)'\nlines: 1\nreward: gain\n")
    blocks = (f"2026-01-02 10:00:{10 * step} == report\nround={step} gain=0.5\n" for step in (1, 2, 3))
    (home / "job.out").write_text("".join(blocks))
    assert cli("gate", home / "job.out", "--json").json["evidence"] == "2026-01-02 10:00:10 == report round=1 gain=0.5"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (text_of(made.rl_games), "rl_games"),
        ("[skrl:INFO] Seed: 1\n" + "".join(made.bar(done, 9) for done in range(5)), "skrl"),
        ("{'actor_rollout_ref': {}}\n" + "".join(made.bar(done, 9, "Training Progress") for done in range(5)), "verl"),
    ],
)
def test_a_log_with_steps_and_no_reward_is_verified(read, cli, home, text, name):
    found = read(text)
    assert (found["framework"], found["last_step"], found["points"]) == (name, 4, [])
    assert cli("gate", home / "job.out", "--json").json["verdict"] == "verified"


def test_verls_lines_win_over_its_bar(read):
    text = "".join(f"{trainer_logs.verl(*point)}{made.bar(point[0], 9, 'Training Progress')}\n" for point in CURVE)
    assert curve(read(text)) == CURVE


@pytest.mark.parametrize("every", [1, 5])
def test_trls_rows_take_their_steps_from_the_bar_in_the_other_file(cli, home, every):
    points = [(step * every, reward) for step, reward in CURVE]
    (home / "slurm-7.out").write_text(text_of(made.trl, points))
    (home / "slurm-7.err").write_text(made.bar(3, 3, "Map") + "\n" + made.trl_bar(4 * every + 1, 25, every))
    found = cli("metrics", home / "slurm-7.out", home / "slurm-7.err", "--json").json
    assert (found["framework"], found["last_step"], curve(found)) == ("trl", 4 * every + 1, points)


def test_trls_rows_keep_their_steps_when_buffering_prints_them_after_the_bar(read):
    points = [(step * 5, reward) for step, reward in CURVE]
    closing = "{'train_runtime': 9.0, 'reward': 77.0, 'reward_std': 0.1, 'epoch': 1.0}\n"
    assert curve(read(made.trl_bar(20, 20, 5) + "\n" + text_of(made.trl, points) + closing)) == points


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ("train/reward train/loss train/global_step", None),
        ("reward step rollout/reward_mean train/actor_lr episode_reward_mean", None),
        ("train/reward train/frac_reward_zero_std", "trl"),
        ("train/reward train/ppo_clip_ratio", "openrlhf"),
        ("rollout/raw_reward", "slime"),
        ("ppo_actor/task_reward/avg", "areal"),
        ("reward/mean progress/total_problems", "prime_rl"),
        ("rollout/ep_rew_mean", "sb3"),
        ("charts/episodic_return", "cleanrl"),
        ("ray/tune/env_runners/episode_return_mean", "rllib"),
        ("train/update train/episode_return", None),
        ("train/update reward/episode_return", "terra"),
        ("critic/score/mean actor/ppo_kl", "verl"),
        ("critic/score/mean actor/approxkl system/step", None),
        ("rewards/iter", "rl_games"),
        ("Training/mean_reward", "rsl_rl"),
    ],
)
def test_a_metric_file_is_recognised_by_names_that_only_its_trainer_uses(keys, name):
    trainer = recognise_keys(keys.split(), BUILT_IN)
    assert (trainer and trainer.name) == name


def test_rsl_rl_6s_tags_give_its_curve(cli, home):
    rows = [(step, {"Training/mean_reward": reward, "Loss/surrogate": 0.5}) for step, reward in CURVE]
    path = saved(home / "events.out.tfevents.1.host", as_scalars(rows))
    assert curve(cli("metrics", path, "--json").json) == CURVE


@pytest.mark.parametrize(
    ("events", "tags", "checkpoint", "shift"),
    [
        ("runs/Jan02_03-04-05_host", ["train/reward", "train/frac_reward_zero_std"], "checkpoint-{}/config.json", 0),
        ("PPO_1", ["rollout/ep_rew_mean"], "rl_model_{}_steps.zip", 2),
        ("summaries", ["rewards/iter"], "nn/last_Ant_ep_{}_rew_-5.25.pth", 0),
        (".", ["Reward / Total reward (mean)"], "checkpoints/agent_{}.pt", 2),
        ("tensorboard", ["train/reward", "train/ppo_clip_ratio"], "ckpt/global_step{}_hf/config.json", 0),
        ("tensorboard", ["rollout/raw_reward"], "iter_{:07d}/common.pt", 0),
        ("logs", ["ppo_actor/task_reward/avg"], "default/epoch0epochstep3globalstep{}/config.json", 0),
        ("logs", ["reward/mean", "progress/total_problems"], "weights/step_{}/config.json", 0),
        (".", ["episode_return"], "checkpoints/policy_{}.pth", 2),
    ],
)
def test_best_finds_the_checkpoints_in_each_trainers_folder(cli, home, events, tags, checkpoint, shift):
    """A trainer that saves between two logged steps is judged by the one before."""
    rows = [(step, dict.fromkeys(tags, reward)) for step, reward in PEAKING]
    saved(home / "run" / events / "events.out.tfevents.1.host", as_scalars(rows))
    for step, _ in PEAKING:
        saved(home / "run" / checkpoint.format(step + shift), b"weights")
    found = cli("best", home / "run", "--json").json
    assert str(home / "run" / checkpoint.format(30 + shift)).startswith(found["path"])
    assert (found["reward"], len(found["candidates"])) == (1.0, 4)


def test_rllibs_checkpoints_are_numbered_apart_from_its_iterations(cli, home):
    rows = ["env_runners/episode_return_mean,checkpoint_dir_name,training_iteration"]
    for number, (step, reward) in enumerate(PEAKING):
        rows.append(f"{reward},checkpoint_{number:06d},{step}")
        saved(home / "trial" / f"checkpoint_{number:06d}" / "rllib_checkpoint.json", b"{}")
    (home / "trial" / "progress.csv").write_text("\n".join(rows) + "\n")
    events = [(3 * step, {"ray/tune/env_runners/episode_return_mean": reward}) for step, reward in PEAKING]
    saved(home / "trial" / "events.out.tfevents.1.host", as_scalars(events))
    found = cli("best", home / "trial", "--json").json
    assert (found["step"], found["path"]) == (30, str(home / "trial" / "checkpoint_000002"))


def test_best_reads_trls_history_from_its_last_checkpoint(cli, home):
    history = [{"step": step, "reward": reward, "frac_reward_zero_std": 0} for step, reward in PEAKING]
    for count, (step, _) in enumerate(PEAKING, 1):
        state = {"global_step": step, "max_steps": 40, "log_history": history[:count]}
        saved(home / "run" / f"checkpoint-{step}" / "trainer_state.json", json.dumps(state, indent=2).encode())
    assert cli("best", home / "run", "--json").json["path"] == str(home / "run" / "checkpoint-30")


@pytest.mark.parametrize(
    ("yaml", "shape"),
    [
        (
            "marker: '== report'\nlines: 2\nstep: 'tick (\\d+)'\nreward: gain\n",
            lambda step, reward: f"== report\ngain: {reward}\ntick {step}\n",
        ),
        (
            "marker: '== report'\nuntil: '== end'\nformat: any\nstep: 'tick +\\| (\\d+)'\nreward: gain\n",
            lambda step, reward: f"== report\n{made.table([('gain', reward), ('tick', step)])}== end\n",
        ),
        ("marker: 'gain='\ncount: true\nreward: gain\n", lambda step, reward: f"gain={reward}\n"),
        (
            "marker: 'gain='\ncount: true\nbar: Fitting\nreward: gain\n",
            lambda step, reward: f"{made.bar(step, 9, 'Fitting')}\ngain={reward}\n{made.bar(7, 7, 'Testing')}\n",
        ),
    ],
)
def test_a_users_step_may_be_anywhere_in_its_block_or_counted_or_in_a_bar(read, declare, yaml, shape):
    declare(yaml)
    found = read(text_of(shape))
    assert (found["framework"], curve(found)) == ("mine", CURVE)


def test_a_user_names_the_checkpoints(cli, home, declare):
    declare(
        "marker: tick\nstep: 'tick (\\d+)'\nreward: gain\ncheckpoints: {names: 'brain(\\d+)\\.npz', folders: out/*}\n"
    )
    saved(home / "run" / "job.out", text_of(lambda step, reward: f"tick {step} gain={reward}\n", PEAKING).encode())
    for step, _ in PEAKING:
        saved(home / "run" / "out" / "first" / f"brain{step}.npz", b"weights")
    assert cli("best", home / "run", "--json").json["path"].endswith("out/first/brain30.npz")


@pytest.mark.parametrize(
    ("more", "key"),
    [
        ("", "step"),
        ("count: true\nuntil: ''\n", "until"),
        ("count: true\nbar: '('\n", "bar"),
        ("count: true\nformat: table\n", "format"),
        ("count: true\nsignature: '\\d+'\n", "signature"),
        ("count: true\nnotes: {folder: 'in (.+)'}\n", "notes.folder"),
        ("count: true\ncheckpoints: {names: brain}\n", "checkpoints.names"),
        ("count: true\ncheckpoints: {names: 'b(\\d+)', folders: '*/*'}\n", "checkpoints.folders"),
    ],
)
def test_bad_yaml_names_the_file_and_the_key(cli, home, declare, more, key):
    declare(f"marker: tick\nreward: gain\n{more}")
    answer = cli("metrics", saved(home / "job.out", b"tick\n"))
    assert answer.status and "mine.yaml" in answer.err and f"'{key}'" in answer.err


@pytest.mark.parametrize(("step", "is_refused"), [(r"tick (?:\w+\s?)+= (\d+)", False), (r"tick (a|aa)+\1(?=b)", True)])
def test_a_pattern_that_would_run_away_is_quick_or_refused(cli, home, declare, step, is_refused):
    declare(f"marker: tick\nreward: gain\nstep: '{step}'\n")
    answer = cli("metrics", saved(home / "job.out", b"tick " + b"a" * 80 + b"!b\n"), "--json")
    assert ("takes too long" in answer.err) == is_refused

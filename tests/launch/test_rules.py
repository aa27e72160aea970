import json
import shlex
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.formats import phrases
from rlconsole.config.recipes import load_recipe, recipe_names
from rlconsole.launch.planning import match
from rlconsole.results.sources import RunInfo
from tests.support.servers.wandb_server import WandbServer
from tests.support.sites import checkouts

FEE = "moleworks task=fee_excavation"
PROFILES = f"{FEE} --sweep profile=rbf,trench"
# The rule, a launch that breaks it, and the nearest one that keeps it.
BLOCKING = [
    ("real-run-24h", "moleworks time=4h", "moleworks time=4h purpose=debug"),
    ("real-run-24h", "moleworks-shared-turn env.JOB_TIME=4h", "moleworks-shared-turn time=1-00:00:00"),
    ("real-run-24h", "terra-solo time=12h", "terra-solo time=30m purpose=probe"),
    ("one-time", "moleworks purpose=smoke env.JOB_TIME=9h", "moleworks purpose=smoke time=9h"),
    ("real-run-wandb", "moleworks env.WANDB_MODE=disabled", "moleworks env.WANDB_MODE=disabled purpose=startup"),
    ("real-run-wandb", "rlinf-rlpd env.WANDB_MODE=offline", "rlinf-rlpd"),
    ("own-flags", "moleworks 'args=--logger tensorboard'", "moleworks 'args=--max-iterations 9'"),
    ("own-flags", "terra-solo args=--backfill_terminal_reward", "terra-solo backfill=yes"),
    ("no-empirical-normalization", "moleworks-no-aoa normalization=yes", f"{FEE} normalization=yes"),
    ("no-empirical-normalization", "moleworks-smoke normalization=yes", "moleworks-smoke"),
    ("smoke-without-wandb", "moleworks-smoke env.WANDB_MODE=online", "moleworks-smoke env.OTHER=1"),
    ("fee-3090-worlds", f"{FEE} gpu=rtx_3090 worlds=40001", f"{FEE} gpu=rtx_3090 worlds=40,000"),
    ("fee-3090-worlds", f"{FEE} gpu=nvidia_geforce_rtx_3090 worlds=64000", f"{FEE} worlds=64000"),
    ("fee-code-sync", f"{FEE} env.MOLEWORKS_SKIP_CODE_SYNC=1", "moleworks env.MOLEWORKS_SKIP_CODE_SYNC=1"),
    ("fee-code-snapshot", f"{FEE} env.MOLEWORKS_SKIP_CODE_SNAPSHOT=1", f"{FEE} env.MOLEWORKS_SKIP_CODE_SNAPSHOT=0"),
    ("fee-sweep-worlds", f"{PROFILES} --sweep worlds=40000,30000", PROFILES),
    ("fee-sweep-control", f"{FEE} --sweep profile=slope,trench", PROFILES),
    ("one-seed", "moleworks --sweep seed=1,2", "moleworks --sweep seed=1,2 finalists=yes"),
    ("one-seed", "script script=a.sh --sweep seed=1,2", "script script=a.sh --sweep worlds=1,2"),
    ("worlds-given", "moleworks worlds=0", "moleworks worlds=1"),
    ("brev-by-name", "moleworks cluster=brev", "moleworks-brev cluster=brev"),
    ("plain-values", "moleworks 'task=a;b'", "moleworks 'env.NOTE=a;b' 'alias=a;b'"),
    ("four-gpus", "terra-solo gpus=2", "terra-solo gpus=8"),
    (
        "no-host-devices",
        "terra-solo env.XLA_FLAGS=--xla_force_host_platform_device_count=4",
        "terra-solo env.XLA_FLAGS=-",
    ),
    ("shared-workspace", "terra-solo shared=yes", "terra-solo shared=yes workspace=/team"),
    ("needs-gpu", "rlinf-rlpd gpus=0", "rlinf-rlpd gpus=2"),
    ("gpu-backend", "rlinf-rlpd args=env.sim_backend=cpu", "rlinf-rlpd args=env.sim_backend=gpu"),
    ("reads-checkpoint", "script script=deaf.sh checkpoint=/c", "script script=reads.sh checkpoint=/c"),
    ("script", "script script=comes-back.sh", "script script=deaf.sh"),
]
WARNING = [
    ("prefer-4090", "moleworks gpu=rtx_3090", "moleworks"),
    ("prefer-4090", "moleworks-shared-turn gpus=4", "moleworks-shared-turn"),
    ("fee-sweep-40000", f"{PROFILES} worlds=64000", PROFILES),
    ("other-tree", "moleworks env.LOCAL_MOLEWORKS_DIR=/other", "moleworks env.CLUSTER_ENV_FILE=/shared"),
    ("real-run-24h", "script script=a.sh time=1h", "script script=a.sh time=1h purpose=debug"),
    ("real-run-wandb", "script script=a.sh env.WANDB_MODE=disabled", "script script=a.sh"),
    ("short-run", "moleworks purpose=debug time=5h", "moleworks purpose=debug"),
    ("replay-only", "rlinf-demos", "rlinf-demos script=convert.py"),
    ("array", "script script=cluster:many.sh", "script script=cluster:many.sh array=2"),
    ("unused-key", "terra-solo worlds=8", "terra-solo"),
]


@pytest.fixture
def dry(cli, home, monkeypatch):
    monkeypatch.chdir(home)
    scripts = {
        "deaf.sh": "train",
        "many.sh": "#SBATCH --array=0-3\ntrain",
        "reads.sh": 'train "$CHECKPOINT"',
        "comes-back.sh": 'train\n[ $? = 143 ] && sbatch "$0"',
    }
    checkouts.write(home, {name: f"#!/bin/bash\n{text}\n" for name, text in scripts.items()})
    return lambda line, *words: cli("launch", *shlex.split(line), "--dry-run", *words, "--json")


def rules(answer, kind="violations"):
    return [one["rule"] for one in answer.json[kind]]


@pytest.mark.parametrize(("rule", "broken", "kept"), BLOCKING)
def test_a_broken_rule_blocks_until_it_is_kept_or_waived(dry, rule, broken, kept):
    assert ((answer := dry(broken)).status, rules(answer)) == (1, [rule])
    assert ((answer := dry(kept)).status, rules(answer)) == (0, [])
    assert ((answer := dry(broken, "--waive", rule)).status, rules(answer, "waived")) == (0, [rule])


@pytest.mark.parametrize(("rule", "broken", "kept"), WARNING)
def test_a_preference_only_warns(dry, rule, broken, kept):
    assert (answer := dry(broken)).status == 0
    assert rule in set(rules(answer, "warnings")) - set(rules(dry(kept), "warnings"))


def test_every_shipped_rule_has_a_test(folder):
    shipped = {rule for name in recipe_names(folder) for rule in load_recipe(folder, name).rules}
    assert shipped - {rule for rule, _, _ in BLOCKING + WARNING} == {"stray-tree", "slurm-options"}


def test_the_rules_see_what_the_launcher_inherits_from_the_shell(dry, monkeypatch):
    for name in ("MOLEWORKS_SKIP_CODE_SYNC", "LOCAL_MOLEWORKS_DIR"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert rules(dry(FEE)) == ["fee-code-sync", "stray-tree"]
    answer = dry(f"{FEE} env.MOLEWORKS_SKIP_CODE_SYNC= env.LOCAL_MOLEWORKS_DIR=")
    assert (rules(answer), "WANDB_MODE=online" in answer.json["command"]) == ([], True)


def test_the_defaults_are_the_teams_commands(dry, home):
    assert dry("moleworks-smoke").json["command"] == (
        f"cd {home} && WANDB_MODE=disabled uv run python scripts/rsl_rl/train.py --task {checkouts.TASK}"
        " --num-worlds 8 --max-iterations 3 --disable-empirical-normalization"
    )
    for recipe, launcher in {
        "shared-turn": "default",
        "partially-dug": "partially_dug",
        "no-aoa": "no_aoa_actor",
    }.items():
        answer = dry(f"moleworks-{recipe}").json
        start = f"cd {home}/cluster && WANDB_MODE=online JOB_TIME=24h ./submit_shared_turn_w_cabin_{launcher}.sh"
        assert (answer["command"].startswith(start), answer["job"], answer["gates"][0]["name"]) == (True, None, "smoke")
    terra = dry("terra-solo").json
    assert terra["command"].endswith(
        "train_mixed.py --config solo_excavator --num_devices 4 --num_envs_per_device 1024 --num_steps 32"
        " --update_epochs 2 --num_minibatches 16 --total_timesteps 50000000000 --log_train_interval 1"
        " --log_eval_interval 100 --checkpoint_interval 100 --eval_episodes 100"
    )
    order = ["gate ppo-mask", "cuda/12.1.1", "LD_LIBRARY_PATH", "Training JAX devices:", 'exec "$python"']
    assert sorted(order, key=terra["script"].index) == order


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("molework", "'moleworks'"),
        ("moleworks wrlds=3", "'worlds'"),
        ("moleworks purpose=smok", "'smoke'"),
        ("moleworks --waive real-run-24", "'real-run-24h'"),
        ("moleworks --waive ledger-row", "no such rule"),
        ("moleworks worlds=many", "whole number"),
        ("moleworks time=soon", "time limit"),
        ("moleworks seed", "KEY=VALUE"),
        ("moleworks seed=1 seed=2", "twice"),
        ("moleworks seed=1 --sweep seed=2,3", "swept"),
        ("moleworks --sweep seed=1,,2", "empty"),
        ("moleworks retries=6", "over 5"),
        ("moleworks 'env.A B=1'", "variable"),
        ("moleworks 'task=a\nb'", "control character"),
        ('moleworks "args=\'"', "never closed"),
        ("moleworks env.WANDB_API_KEY=hunter2", "secret"),
        ("rlinf-rlpd 'partition=a b'", "#SBATCH"),
        ("rlinf-rlpd name=one --sweep gpus=1,2", "would share"),
        ("terra-solo files=nothing.py", "no uncommitted file"),
        ("script", "script="),
        ("moleworks-brev worlds=", "it needs worlds="),
        ("terra-solo config=", "it needs config="),
    ],
)
def test_bad_input_says_what_is_wrong_and_exits_2(dry, line, said):
    answer = dry(line)
    assert (answer.status, said in answer.json["error"], "hunter2" in answer.out + answer.err) == (2, True, False)


@given(st.text(st.sampled_from("a ~/$`'\"\\;&|<>(){}*!#=é"), min_size=1).filter(lambda text: text[0] != "~"))
def test_a_value_reaches_a_script_and_a_command_as_one_word(value):
    script = phrases.script("x={{v}}\nprintf '%s|' \"$x\" {{v}}\n", lambda name: value)
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == f"{value}|{value}|"
    assert phrases.words(["--flag {{v}}"], lambda name: value) == ["--flag", value]


def test_what_a_dry_run_prints_can_be_pasted(cli, home):
    bin = checkouts.write(home / "bin", {"sbatch": '#!/bin/sh\nprintf "%s\\n" "$NOTE" "$@" >"$HOME/got"\n'})
    (home / "RLinf").mkdir()
    text = cli("launch", "rlinf-rlpd", "--dry-run", "env.NOTE=a; $b", "name=mine", "time=1h").out
    assert "# violation: real-run-24h: " in text
    subprocess.run(
        ["bash", "-e"], input=text, text=True, env={"HOME": home, "PATH": f"{bin}:/usr/bin:/bin"}, check=True
    )
    note, _, script, *_ = (home / "got").read_text().splitlines()
    with open(script) as file:
        assert (note, "#SBATCH --time=01:00:00\n" in file.read()) == ("a; $b", True)


def test_rlinfs_lints_come_first(dry, home):
    repo = checkouts.rlinf(home / "RLinf")
    assert rules(dry("rlinf-rlpd")) == []
    assert rules(dry("rlinf-rlpd gpus=2")) == ["demo-buffer"]
    assert rules(dry("rlinf-rlpd args=cluster.component_placement.actor=1")) == ["overrides"]
    checkouts.write(
        repo, {"demos/trajectory_index.json": "{}", "examples/embodiment/config/c.yaml": "sim_backend: cpu"}
    )
    assert set(rules(dry("rlinf-rlpd config=c"))) == {"demo-buffer", "config-backend"}


def test_a_match_takes_a_runs_config_and_not_its_name(dry, home):
    config = {"name": "skidsteer", "agent_types_override": [0], "num_envs_per_device": 512, "lr": 1e-4, "gamma": 0.99}
    files = {
        "config.yaml": yaml.safe_dump({key: {"value": value} for key, value in config.items()}),
        "wandb-summary.json": json.dumps({"agents/num_agents": 1}),
        "wandb-metadata.json": json.dumps({"gpu": "NVIDIA GeForce RTX 3090", "gpu_count": 4}),
    }
    run = checkouts.write(home / "run-20260101_000000-abc" / "files", files).parent
    answer = dry(f"terra-solo lr=3e-4 --match {run}").json
    assert all(
        words in answer["command"] for words in ("--num_envs_per_device 512", "--agent_types '(0,)'", "--lr 3e-4")
    )
    same = {one["key"]: one["same"] for one in answer["compared"]}
    assert {key for key in same if same[key] is False} == {"lr", "gamma", "metadata.gpu"}
    assert (same["summary.agents/num_agents"], same["metadata.gpu_count"], same["clip_eps"]) == (True, True, None)


def test_a_match_reads_a_run_through_the_real_client(dry, monkeypatch):
    with WandbServer() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        server.config = {"num_steps": 64, "agent_types": [0, 2], "agent_types_override": [0], "gamma": 0.9}
        server.metadata = {"gpu": "NVIDIA GeForce RTX 4090", "gpu_count": 4}
        answer = dry("terra-solo --match wandb:team/project/ab12").json
        server.shutdown()
    same = {one["key"]: one["same"] for one in answer["compared"]}
    assert "--num_steps 64" in answer["command"]
    assert (same["agent_types_override"], same["metadata.gpu"], same["gamma"]) == (True, True, False)


def test_an_effective_value_is_read_from_the_banner_under_its_other_name():
    info = RunInfo("a", "a", {"Agent types": "Tracked (0) + SkidSteer (2)", "Learning rate": "0.0003"})
    rows = match.effective({"types|Agent types": "(0,)", "lr|Learning rate": "3e-4", "gamma": "0.9"}, info)
    assert rows == (("types", "(0,)", "(0,2)", False), ("lr", "3e-4", "0.0003", True), ("gamma", "0.9", "", None))

"""What the demo launches from: made-up checkouts, with stand-ins for the teams' launchers."""

import contextlib
import json
import re
import shlex
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from rlconsole.config.parts.launch import LaunchSettings
from rlconsole.demo.cast import STORIES, Story
from rlconsole.demo.slurm import Job

CLUSTER = "aster"
CHECKOUTS = ("moleworks", "terra", "terra-baselines")
LAUNCHERS = ("job", *(f"shared_turn_w_cabin_{kind}" for kind in ("default", "partially_dug", "no_aoa_actor")))
_LAUNCHER = """#!/bin/sh
task={task} gpu=rtx_4090 gpus=1
for word; do
  case $before in --task) task=$word ;; --gpu-type) gpu=$word ;; --gpus) gpus=$word ;; esac
  before=$word
done
echo "Syncing the code"
snapshot=$(mktemp -d {scratch}/snapshot-XXXXXX) && cp -R ../scripts "$snapshot" && cp "$0" "$snapshot/job.sh"
cd "$snapshot" && exec {scratch}/bin/sbatch --job-name=training "--gpus=$gpu:$gpus" job.sh --task "$task" "$@"
"""
_PYTHON = """#!/bin/sh
case "$*" in
  *--case*) echo "PASS $3" ;;
  *rsl_rl/train.py*)
    echo "Creating PPO runner"
    for step in 0 1 2; do
      printf '  %s\\n' "Learning iteration $step/3" "Mean reward: -1.$step" "Iteration time: 0.20s" "ETA: 00:00:01"
      sleep 0.2
    done ;;
esac
"""


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755 if text.startswith("#!") else 0o644)


def furnish(folder: Path) -> LaunchSettings:
    code = folder / "code"
    scratch = folder / CLUSTER
    for name in LAUNCHERS:
        task = "m445_excavation_shared_turn_w_cabin" + ("_no_aoa_actor" if "aoa" in name else "")
        text = _LAUNCHER.format(task=task, scratch=shlex.quote(str(scratch)))
        _write(code / "moleworks" / "cluster" / f"submit_{name}.sh", text)
    for name in ("moleworks/scripts/rsl_rl/train.py", "terra/terra/env.py", "terra-baselines/train_mixed.py"):
        _write(code / name, "pass\n")
    venv = scratch / "venv"
    rlinf = scratch / "RLinf"
    _write(venv / "bin" / "python", _PYTHON)
    _write(
        rlinf / "examples/embodiment/config/maniskill_rlpd_cnn.yaml",
        "cluster:\n  component_placement:\n    actor,env: 0\n",
    )
    entry = {"num_samples": 50, "trajectory_id": 0, "max_episode_length": 50, "shape": [50, 1], "model_weights_id": "a"}
    metadata = {"trajectory_format": "pt", "size": 1, "total_samples": 50, "trajectory_counter": 1, "seed": 0}
    _write(rlinf / "demos/metadata.json", json.dumps(metadata))
    _write(
        rlinf / "demos/trajectory_index.json", json.dumps({"trajectory_index": {0: entry}, "trajectory_id_list": [0]})
    )
    _write(rlinf / "demos/trajectory_0_a.pt", "demo")
    _write(code / "job.sbatch", "#!/bin/bash\n#SBATCH --job-name=ppo_sweep\npython -m verl.trainer.main_ppo\n")
    own = {"based_on": "terra-solo", "keys": {"workspace": f"{scratch}/terra-runs/{{{{id}}}}"}}
    _write(folder / "recipes" / "terra-solo.yaml", json.dumps(own))
    python = shlex.quote(str(venv / "bin" / "python"))
    return LaunchSettings(
        {
            "*": {"cluster": CLUSTER, "python": python, "venv": str(venv), "worktree": str(code / "moleworks")},
            "terra-solo": {"baselines": str(code / "terra-baselines"), "dataset": str(scratch)},
            "rlinf-*": {"repo": str(rlinf)},
            "script": {"script": str(code / "job.sbatch"), "folder": str(scratch)},
        }
    )


def commit(folder: Path) -> None:
    """Apart from `furnish`, so that the demo opens without waiting for git."""
    env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_CONFIG_NOSYSTEM": "1"}
    who = ["-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
    with contextlib.suppress(OSError):
        for name in CHECKOUTS:
            for words in (["init", "-b", "main"], ["add", "."], [*who, "commit", "-m", "Start"]):
                subprocess.run(["git", *words], cwd=folder / "code" / name, env=env, capture_output=True)


def story_of(job: Job, cluster: Path) -> Story:
    """What a job that was just submitted will print."""
    line = job["SubmitLine"]
    folder = Path(job["WorkDir"])
    flags = dict(re.findall(r" --([\w-]+) (?!-)(\S+)", line))
    count = job["tres-per-job"].rpartition(":")[2]
    gpus = int(count) if count.isdecimal() else 1
    devices = f"CUDA_VISIBLE_DEVICES={','.join(map(str, range(min(gpus, 8))))}\n"
    story = Story(cluster.name, job["Name"], "verl", 400, 2, trouble="launched", banner=devices)
    with contextlib.suppress(OSError):
        Path(job["StdOut"]).parent.mkdir(exist_ok=True)
    if "task" in flags:
        said = {"Task": flags["task"], "Worlds": flags.get("num-worlds", 48000), "Seed": flags.get("seed", 42)}
        banner = "".join(f"{name}: {value}\n" for name, value in (said | {"Snapshot": folder}).items())
        name = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_dig_{job['JobID']}"
        return replace(story, name=name, trainer="rsl_rl", rewards=(-2, 40), banner=devices + banner)
    if "train_mixed.py" in line:
        each = int(flags.get("num_envs_per_device", 0))
        banner = (
            f"PASS ppo-mask\nwandb: View run at https://wandb.example/demo/mixed-agents/runs/t{job['JobID']}\n"
            f"Environments per device: {each}\nTotal environments: {each * gpus}\n"
            f"Training steps: {flags.get('num_steps')}\nTotal timesteps: {flags.get('total_timesteps')}\n"
        )
        return replace(story, trainer="terra", total=95367, rewards=(0, 9), banner=banner)
    if "--config-name" in line:
        banner = f"{devices}wandb: View run at https://wandb.example/demo/rlinf/runs/r{job['JobID']}\n"
        return replace(story, trainer="rlinf", banner=banner)
    earlier = next((other for other in STORIES if other.name == folder.name), story)
    return replace(story, name=earlier.name, trainer=earlier.trainer, rewards=earlier.rewards)

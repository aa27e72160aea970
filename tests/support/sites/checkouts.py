"""Small stand-ins for the teams' checkouts, launchers and trainers."""

import json
import subprocess

from tests.support.texts import logs

TASK = "m445_excavation_shared_turn_w_cabin"
LEDGER = "| Job | run_name | Cluster | State | wandb_run | wandb_url | Artifacts | Notes |\n" + "|---" * 8 + "|\n"
MOLEWORKS_TRAINER = f"""import os, sys, time
flags = dict(zip(sys.argv, sys.argv[1:]))
print("Task:", flags["--task"])
print("Worlds:", flags.get("--num-worlds", 48000), "| Seed:", flags.get("--seed", 1))
if os.environ["WANDB_MODE"] == "online":
    print("wandb: View run at https://wandb.example/team/moleworks_newton/runs/w1")
    print("Logging experiment in directory: logs/rsl_rl/dig")
    print("Exact experiment name requested from command line: 2026-01-01_00-00-00_s%d" % os.getpid())
print("Creating PPO runner")
if os.environ.get("CRASH") and "--max-iterations" not in flags:
    raise ImportError(os.environ["CRASH"])
print({"".join(logs.rsl_rl(step, step) for step in range(3))!r}, flush=True)
time.sleep(0 if "--max-iterations" in flags else 600)
"""
# As the real one does, it snapshots the worktree and submits the snapshot.
LAUNCHER = """#!/bin/bash
set -e
{setup}
task={task} gpu=rtx_4090 gpus=1 words=("$@")
while [[ $# -gt 0 && $1 != -- ]]; do
  case $1 in --task) task=$2 ;; --gpu-type) gpu=$2 ;; --gpus) gpus=$2 ;; --partition) partition=$2 ;; esac
  shift 2
done
snapshot=$(mktemp -d {scratch}/snapshot-XXXXXX)
cp -R ../scripts "$snapshot"
eval "$BEFORE"
cat >"$snapshot/job.sh" <<JOB
#!/bin/bash
echo "CUDA_VISIBLE_DEVICES=\\$CUDA_VISIBLE_DEVICES"
echo "Snapshot: $snapshot"
exec /usr/bin/python3 scripts/rsl_rl/train.py --task $task ${{words[*]}}
JOB
cd "$snapshot"
{submit}
"""
SBATCH = 'sbatch -J "$(basename "$snapshot")" --gpus=$gpu:$gpus -p "${partition:-gpu.24h}" job.sh'
NOHUP = """CUDA_VISIBLE_DEVICES=0 setsid bash job.sh >run.log 2>&1 </dev/null &
echo "GPU-a, $!" >>../holders
echo "Service pid: $!"; echo "Log: $snapshot/run.log"
"""
JAX = """import os
class Device:
    platform = "gpu"
    def __repr__(self): return "cuda(id=0)"
def devices():
    return [Device()] * int(os.environ.get("DEVICES") or len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
"""
TERRA_GATE = """import os, sys
assert os.environ["JAX_PLATFORMS"] == "cpu"
print("skipped" if sys.argv[2] == os.environ.get("SILENT") else "PASS", sys.argv[2])
"""
TERRA_TRAINER = """import os, sys, time, jax
flags = dict(zip(sys.argv, sys.argv[1:]))
each, count = int(flags["--num_envs_per_device"]), len(jax.devices())
assert "nvidia/cudnn/lib" in os.environ["LD_LIBRARY_PATH"] and "JAX_PLATFORMS" not in os.environ
os.makedirs("wandb/run-1-t1/files")
with open("wandb/run-1-t1/files/config.yaml", "w") as file:
    file.write("{lr: {value: 0.0003}, gamma: {value: 0.99}}")
print(f'''Devices: {jax.devices()}
Mixed Agent Training - Devices: {count}, Updates: 95367
wandb: Run data is saved locally in {os.getcwd()}/wandb/run-1-t1
wandb: View run at https://wandb.example/team/{os.environ["WANDB_PROJECT"]}/runs/t1
Loaded {os.environ["DATASET_SIZE"]} maps from {os.environ["DATASET_PATH"]}/foundations_real_ring.
Model: 472,457 parameters
   - Environments per device: {each:,}
   - Total environments: {each * count:,}
   - Training steps: {flags["--num_steps"]}
   - Total timesteps: {int(flags["--total_timesteps"]):,}
Steps/s: 41234.56''')
time.sleep(600)
"""
RLINF_TRAINER = """import os, sys, time
keys = dict(word.lstrip("+").split("=", 1) for word in sys.argv if "=" in word)
resumed = keys.get("runner.resume_dir", "none")
for step in (900, 1000):
    run = keys["runner.logger.log_path"] + "/" + keys["runner.logger.experiment_name"]
    os.makedirs(f"{run}/checkpoints/global_step_{step}", exist_ok=True)
if not os.environ.get("NO_WANDB"):
    print("wandb: View run at https://wandb.example/team/rlinf/runs/r1")
print("[INFO 01:02:03 RLinf] RLinf is running on a cluster with 1 node")
print("Resuming training from checkpoint directory", resumed)
print(f"│ Global Step: {1 if resumed == 'none' else 1001}/5000 │\\n├─ Environment ─┤\\n│return=0.5 │\\n╰─╯")
time.sleep(600)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    return folder


def checkout(folder, files):
    write(folder, files)
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-b", "main"], ["add", "."], [*who, "commit", "-m", "Start"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return folder


def moleworks(folder, scratch, setup=""):
    files = {"scripts/rsl_rl/train.py": MOLEWORKS_TRAINER}
    for name in (
        "job",
        "job_brev",
        *(f"shared_turn_w_cabin_{one}" for one in ("default", "partially_dug", "no_aoa_actor")),
    ):
        task, submit = TASK + "_no_aoa_actor" * ("aoa" in name), NOHUP if "brev" in name else SBATCH
        files[f"cluster/submit_{name}.sh"] = LAUNCHER.format(setup=setup, task=task, scratch=scratch, submit=submit)
    return checkout(folder, files)


def terra(folder):
    """Gives terra-baselines, beside which is terra."""
    checkout(folder / "terra", {"jax.py": JAX, "terra/env.py": "REWARD = 1\n", "terra/state.py": "SIZE = 1\n"})
    files = {"train_mixed.py": TERRA_TRAINER, "scripts/validation/validate_edge_mask_changes.py": TERRA_GATE}
    return checkout(folder / "terra-baselines", files | {".gitignore": "__pycache__\n"})


def venv(folder):
    files = {"bin/python": '#!/bin/sh\nexec /usr/bin/python3 "$@"\n', "bin/module": "#!/bin/sh\n"}
    return write(folder, files | {"lib/python3.12/site-packages/nvidia/cudnn/lib/libcudnn.so": ""})


def rlinf(folder):
    entry = {"num_samples": 5, "trajectory_id": 0, "max_episode_length": 5, "shape": [5, 1], "model_weights_id": "a"}
    metadata = {"trajectory_format": "pt", "size": 1, "total_samples": 5, "trajectory_counter": 1, "seed": 0}
    config = "cluster:\n  component_placement:\n    actor,env,rollout: 0\n"
    venv(folder / ".venv")
    files = {
        "examples/embodiment/train_embodied_agent.py": RLINF_TRAINER,
        "examples/embodiment/config/maniskill_rlpd_cnn.yaml": config,
        "demos/metadata.json": json.dumps(metadata),
        "demos/trajectory_index.json": json.dumps({"trajectory_index": {0: entry}, "trajectory_id_list": [0]}),
        "demos/trajectory_0_a.pt": "demo",
    }
    return write(folder, files)


def ledger(folder):
    return write(folder, {"running.md": LEDGER, "done.md": LEDGER})


def row_of(folder, word, name="running.md"):
    rows = [line for line in (folder / name).read_text().splitlines() if f" {word} " in line]
    assert len(rows) <= 1
    return "".join(rows)

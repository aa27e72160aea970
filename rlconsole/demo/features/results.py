"""What the demo needs to compare, sync and benchmark."""

import json
import random
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from rlconsole.config.parts.results import BenchmarkSettings, ResultsSettings
from rlconsole.demo import files
from rlconsole.demo.cast import Story

SAVE_INTERVAL = 100
BENCHMARK = """\
import json, sys, time
skill = float(open(sys.argv[1], "rb").readline())
for episode in range(1, 5):
    print(f"episodes {episode * 256}/1024")
    time.sleep(0.2)
ends = {"desired_full": skill * 0.7, "desired_close": skill * 0.3, "desired_partial": (1 - skill) * 0.4}
ends |= {"time_out": (1 - skill) * 0.45, "self_collision": (1 - skill) * 0.15}
torque = {"tau_applied_over_limit": 0.02 * (1 - skill), "tau_preclip_over_limit": 0.2 * (1 - skill)}
json.dump({"success_rate": skill, "terminations": ends, **torque}, open(sys.argv[2] + "/benchmark.json", "w"))
"""


def _write(path: Path, data: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data) if path.suffix == ".json" else yaml.safe_dump(data))


def _rsl_rl(root: Path, story: Story) -> None:
    folder = root / "logs" / "rsl_rl" / "excavation" / story.name
    seed = int(story.name.rpartition("_s")[2])
    algorithm = {"learning_rate": 0.001 if story.crash else 0.0005, "gamma": 0.99, "entropy_coef": 0.005}
    agent = {"seed": seed, "max_iterations": story.total, "save_interval": SAVE_INTERVAL, "algorithm": algorithm}
    _write(folder / "params" / "agent.yaml", agent)
    task = "fee_excavation" if "dig" in story.name else "m445_excavation_shared_turn_w_cabin"
    _write(folder / "params" / "env.yaml", {"task": task, "num_worlds": 65536 if story.crash else 40000})
    for step in range(0, story.done, SAVE_INTERVAL):
        skill = 0.92 * step / (step + 150)
        (folder / f"model_{step}.pt").write_bytes(b"%f\n" % skill + random.Random(step).randbytes(200_000))


def _terra(root: Path, story: Story) -> None:
    """One of them was meant to have two agents, and an override left it with one."""
    folder = files.wandb_file(root).parent / "files"
    mixed = "mixed" in story.name
    config = {"agent_types": [0, 2] if mixed else [0], "agent_types_override": [0], "lr": 3e-4, "gamma": 0.9984}
    config |= {"num_envs_per_device": 512 if mixed else 1024, "ent_coef": 0.02 if mixed else 0.06, "num_steps": 32}
    _write(folder / "config.yaml", {key: {"value": value} for key, value in config.items()})
    gpu = f"NVIDIA GeForce RTX {3090 if mixed else 4090}"
    _write(folder / "wandb-metadata.json", {"gpu": gpu, "gpu_count": 4, "cpu_count": 16, "program": "train_mixed.py"})
    files.name_run(root, "excavator-skidsteer" if mixed else "solo-excavator")


def furnish(folder: Path, stories: Sequence[Story]) -> ResultsSettings:
    for story in stories:
        if lay_out := {"rsl_rl": _rsl_rl, "terra": _terra}.get(story.trainer):
            lay_out(folder / story.cluster / story.name, story)
    project = folder / "project"
    project.mkdir()
    (project / "benchmark.py").write_text(BENCHMARK)
    command = (sys.executable, "-IS", "benchmark.py", "{checkpoint}", "{output}")
    return ResultsSettings(str(project), long_run_hours=0.25, benchmark=BenchmarkSettings(command))

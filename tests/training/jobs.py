"""The trainings, submitted as their users do: all from one folder, with Python's default buffering."""

import json
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.sites.lab import Cluster

SCRIPTS = {"sb3": "cartpole.py", "rsl_rl": "point_mass.py", "trl": "letters.py"}
RATES = (0.0003, 0.003)
SWEEP = (
    "cartpole_sweep.py",
    "--multirun",
    f"lr={RATES[0]},{RATES[1]}",
    "seed=1,2",
    "hydra.job.chdir=true",
    "hydra/launcher=submitit_slurm",
    "hydra.launcher.timeout_min=15",
)


@dataclass(frozen=True)
class Job:
    id: str
    trainer: str
    params: dict[str, float] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class OwnValues:
    """What `scripts/own_values.py` saved."""

    last_step: int
    rewards: dict[int, float]
    checkpoints: dict[int, str]
    rollouts: dict[int, list[list]]
    """Each with its prompt, its response and its reward."""


class Trainings:
    """Jobs of the lab's account. `Cluster.run` passes none of this process's environment on."""

    def __init__(self, lab, environment):
        self.cluster = Cluster(lab, "alpha", "openssh")
        self._python = environment / "bin" / "python"
        self._own_values = self.cluster.folder.with_suffix(".own")
        bytecode = environment / "bytecode"  # compiling what is imported takes far less than compiling all of PyTorch
        for folder in (self._own_values, bytecode):
            folder.mkdir(exist_ok=True)
            shutil.chown(folder, "rllab")
        for script in Path(__file__).with_name("scripts").glob("*.py"):
            shutil.copy(script, self.cluster.folder)
        self._env = (
            "env",
            f"HOME={self.cluster.folder}",
            f"OWN_VALUES={self._own_values}",
            f"PYTHONPYCACHEPREFIX={bytecode}",
            "OMP_NUM_THREADS=1",
            "HF_HUB_OFFLINE=1",
        )

    def submit(self, name):
        if name == "hydra":
            return self._sweep()
        script = self.cluster.folder / f"{name}.sbatch"
        script.write_text(f"#!/bin/bash\n#SBATCH -o %x-%j.out -e %x-%j.err -t 15\n{self._python} {SCRIPTS[name]}\n")
        return [Job(self.cluster.run(*self._env, "sbatch", "--parsable", "-J", name, script.name), name)]

    def _sweep(self):
        self.cluster.run(*self._env, self._python, *SWEEP)
        folders = self.cluster.folder.glob("multirun/*/*/.submitit/[0-9]*_*")
        grid = [{"lr": rate, "seed": seed} for rate in RATES for seed in (1, 2)]  # in the order that Hydra numbers them
        return [Job(folder.name, "sb3", params) for folder, params in zip(sorted(folders), grid, strict=True)]

    def are_running(self):
        return bool(self.cluster.run("squeue", "-h"))

    def own_values(self, job):
        path = self._own_values / self.cluster.run("sacct", "-nPX", "-j", job.id, "-o", "JobIDRaw")
        if not path.exists():
            subprocess.run(["tail", "-n", "30", *self.cluster.folder.rglob(f"*{job.id}*.err")], check=False)
            raise SystemExit(f"{job.trainer} did not finish training")
        own = json.loads(path.read_text())
        return OwnValues(own["last_step"], dict(own["rewards"]), dict(own["checkpoints"]), dict(own["rollouts"]))

"""Runs with checkpoints on disk, as their trainers lay them out, beside a made-up queue."""

import io
import os
import time
import zipfile

import yaml

from rlconsole.demo import slurm
from rlconsole.demo.simulator import Simulator
from tests.support.runs.weights import SOUND, safetensors
from tests.support.texts import logs, trainer_logs

STEPS = (10, 20, 30, 40, 50)
BEST = 30


def reward(step):
    return 0.9 if BEST - 5 < step <= BEST else 0.1


def archive(size=1000):
    """As torch.save writes one."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as written:
        written.writestr("archive/data/0", bytes(size))
    return buffer.getvalue()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def verl_checkpoint(folder, step, numbers=SOUND):
    path = folder / f"global_step_{step}"
    for rank in range(2):
        write(path / "actor" / f"model_world_size_2_rank_{rank}.pt", archive())
        write(path / "actor" / f"optim_world_size_2_rank_{rank}.pt", archive(2000))
    write(path / "actor" / "huggingface" / "model.safetensors", safetensors({"weight": ("F32", 4, numbers)}))
    write(path / "actor" / "huggingface" / "config.json", "{}")
    write(path / "data.pt", archive(10))
    return path


def verl_log(folder, last=STEPS[-1], total=STEPS[-1]):
    start = f"(TaskRunner pid=88) 'default_local_dir': '{folder}',\nTotal training steps: {total}\n"
    return start + "".join(trainer_logs.verl(step, reward(step)) for step in range(1, last + 1))


def verl_run(root, steps=STEPS):
    """Gives its checkpoints by step."""
    write(root / "train.log", verl_log(root / "checkpoints", max(steps), max(steps)))
    write(root / "checkpoints" / "latest_checkpointed_iteration.txt", str(max(steps)))
    return {step: verl_checkpoint(root / "checkpoints", step) for step in steps}


def rsl_rl_run(root, steps=STEPS):
    write(root / "train.log", "".join(logs.rsl_rl(step, reward(step)) for step in range(max(steps) + 1)))
    return {step: write(root / f"model_{step}.pt", archive()) for step in steps}


def age(folder, seconds=3600):
    then = time.time() - seconds
    for path in folder.rglob("*"):
        os.utime(path, (then, then), follow_symlinks=False)


def snapshot(folder):
    """Every file and link, with what it holds or where it leads."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {path: path.readlink() if path.is_symlink() else path.read_bytes() for path in paths}


class Queue:
    """A configured cluster on this machine, whose jobs a test writes."""

    def __init__(self, home, folder, name="site"):
        self.name = name
        self.folder = home / ("slurm" if name == "site" else f"slurm-{name}")
        self._file = folder / "cluster_configs" / f"{name}.yaml"
        Simulator(self.folder, [], 0, time.time())
        self.configure()

    def configure(self, **more):
        write(self._file, yaml.safe_dump({"transport": "local", "setup": f'PATH={self.folder}/bin:"$PATH"', **more}))

    def add(self, name, state="PENDING", script="true", log=None, workdir=None):
        now = int(time.time())
        with slurm.jobs_of(self.folder) as jobs:
            number = str(100 + len(jobs))
            path = write(self.folder / f"{number}.sbatch", f"#!/bin/bash\n{script}\n")
            job = jobs[number] = slurm.new_job(number, name, workdir or self.folder, str(path), now - 9000)
            job["SubmitLine"] = f"sbatch {path}"
            if state != "PENDING":
                job |= {"State": state, "StartTime": now - 8000, "NodeList": "g1"}
            if state not in slurm.LIVE:
                job |= {"EndTime": now - 600, "status": int(state == "FAILED")}
        if log is not None:
            write(self.folder / job["StdOut"], log)
        return f"{self.name}:{number}"

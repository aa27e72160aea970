"""The disk screen and `disk` on many runs that Slurm has forgotten, over SSH and from a cold cache."""

import json
import shutil
import statistics
import subprocess
import time

from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.tools.terminal import Program
from tests.support.runs import saved_runs
from tests.support.sites.lab import Cluster

FOLDERS = 200
STEPS = range(10, 501, 10)


def measure(work):
    cluster = Cluster(work / "lab", "beta", "auto")
    cluster.configure(work / "laptop", run_folders=[str(cluster.folder / "runs")], poll_seconds=30, log_seconds=10)
    for index in range(FOLDERS):
        saved_runs.verl_run(cluster.folder / "runs" / f"ppo-{index}", STEPS)
    saved_runs.age(cluster.folder / "runs")
    subprocess.run(["chown", "-R", "rllab", cluster.folder], check=True)
    argv = [*RLCONSOLE, "--config", str(work / "laptop")]
    drawn, filled, printed = [], [], []
    for _ in range(RUNS):
        shutil.rmtree(work / "state", ignore_errors=True)
        with Program(argv) as console:
            console.seconds_until("You have no jobs")
            pressed = time.monotonic()
            drawn.append(console.seconds_until("measuring", keys="Q"))
            console.seconds_until(" can go")
            filled.append(time.monotonic() - pressed)
        shutil.rmtree(work / "state")
        started = time.monotonic()
        runs = json.loads(subprocess.run([*argv, "disk", "--json"], capture_output=True, check=True).stdout)["runs"]
        printed.append(time.monotonic() - started)
        assert len(runs) == FOLDERS
        assert all(run["freeable_bytes"] > 0.8 * run["bytes"] and run["checkpoints"] == len(STEPS) for run in runs)
    first, whole, command = map(statistics.median, (drawn, filled, printed))
    what = f"{FOLDERS} runs of {len(STEPS)} checkpoints, over SSH"
    yield f"Opening the disk screen on {what}", f"{first:.2f} s", "0.3 s", first <= 0.3
    yield "Filling it in", f"{whole:.1f} s; `disk --json` takes {command:.1f} s", "10 s", whole <= 10

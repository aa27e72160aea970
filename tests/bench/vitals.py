"""The grid of vital signs on a long run, from outside."""

import random
import statistics

from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.tools.terminal import Program
from tests.support.sites.lab import Cluster

STEPS = 100_000
KEYS = 200
NAMES = ["critic/score/mean", "actor/kl_loss", "actor/entropy", "response_length/mean", "actor/grad_norm"]
NAMES += ["timing_s/step", *(f"perf/metric_{index}" for index in range(14))]


def write_steps(path):
    luck = random.Random(0)
    with path.open("a") as log:
        for step in range(1, STEPS + 1):
            pairs = [f"{name}:{step / STEPS + luck.random():.3f}" for name in NAMES]
            evaluation = [f"val-core/test/reward/mean@1:{luck.random():.3f}"] if step % 50 == 0 else []
            log.write(" - ".join([f"step:{step}", *pairs, *evaluation]) + "\n")


def measure(work):
    cluster = Cluster(work / "lab", "beta", "local")
    cluster.configure(work / "laptop")
    job = cluster.submit("long", "--open-mode=append")  # or a late start would empty the log
    cluster.wait_for(job, "RUNNING")
    write_steps(cluster.folder / f"slurm-{job}.out")
    opened = []
    whole = []
    waits = []
    for _ in range(RUNS):
        with Program([*RLCONSOLE, "--config", str(work / "laptop")]) as console:
            console.seconds_until(f" {STEPS} ")
            console.wait(1)
            opened.append(console.seconds_until("Gradient norm", keys="p"))
            began = console.seconds_until("Not reported", keys="h")
            whole.append(opened[-1] + began)
            for index in range(KEYS // RUNS):
                key, text = ("G", f"Step {STEPS}") if index % 2 else ("g", "Step 1 ")
                waits.append(1000 * console.seconds_until(text, keys=key))
                console.wait(0.08)
    cluster.clear()
    first = statistics.median(opened)
    figure = f"{first:.2f} s from samples, and {statistics.median(whole):.1f} s with every step"
    yield f"Opening the vital signs of {STEPS:,} steps", figure, "0.3 s", first <= 0.3
    slow = statistics.quantiles(waits, n=20)[-1]
    figure = f"{slow:.0f} ms at the 95th percentile; median {statistics.median(waits):.0f}"
    yield "Moving their cursor", figure, "50 ms", slow <= 50

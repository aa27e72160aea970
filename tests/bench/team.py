"""An idle console on another user's 5,000 runs."""

import os

from tests.bench.console import RLCONSOLE, idle_cost
from tests.bench.tools.terminal import count_slurm_calls
from tests.support import until
from tests.support.sites.lab import Cluster
from tests.support.texts import logs

ENDED = 3000
WAITING = 1950
RUNNING = 50
STEP_SECONDS = 30


def fill(cluster):
    """Array tasks, each of them a run. Slurm lists waiting ones apart once each has been changed."""
    history = logs.skyrl([index / 50 for index in range(50)])
    sweep = cluster.submit("sweep", f"--array=1-{ENDED}", "--mem=1", prints=history, then="")

    def is_over():
        reasons = cluster.run("squeue", "-h", "-o", "%r")
        if "launch failed" in reasons:  # the node drops some launches that come all at once
            Cluster(cluster.lab, cluster.name, "local").run("sh", "-c", f"scontrol release {sweep} || true")
        return not reasons

    until(is_over, seconds=3600)
    step = cluster.file(logs.mirror(0, 0.5, **{"timing/step": STEP_SECONDS}).replace("step=0", "step=%d"))
    training = f'for ((step = 51; ; )); do sleep {STEP_SECONDS}; printf "$(cat {step})\\n" $((step++)); done'
    spread = f"sleep $((SLURM_ARRAY_TASK_ID % {STEP_SECONDS})); {training}"
    cluster.submit("live", f"--array=1-{RUNNING}", "--mem=1", prints=history, then=spread)
    waiting = cluster.submit("next", f"--array=1-{WAITING + 1}", "--hold")
    cluster.run("scontrol", "update", f"JobId={waiting}_[1-{WAITING}]", "TimeLimit=60")
    cluster.run("scancel", f"{waiting}_{WAITING + 1}")


def measure(work):
    os.environ["SLURM_CONF"] = str(work / "lab" / "alpha" / "slurm.conf")
    teammate = Cluster(work / "lab", "alpha", "asyncssh")
    fill(teammate)
    path = os.environ["PATH"]
    calls = count_slurm_calls(work)
    alone = idle_cost(calls, RLCONSOLE, "You have no jobs")[2]
    cpu, memory, rate = idle_cost(calls, [*RLCONSOLE, "--user", "rllab"], "verified", settle=120)
    os.environ["PATH"] = path
    what = f"a teammate's {ENDED + WAITING + RUNNING:,} runs, {WAITING:,} waiting and {RUNNING} stepping"
    yield f"Idle CPU, {what}", f"{cpu:.1f}%", "5%", cpu <= 5
    yield "Idle memory, those runs", f"{memory:.0f} MB", "150 MB", memory <= 150
    yield "Slurm calls a minute, those runs", f"{rate:.1f}; one user's {alone:.1f}", "as one user's", rate <= alone + 1
    teammate.clear()

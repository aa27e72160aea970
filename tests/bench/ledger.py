"""A ledger of 10,000 rows, against the lab's accounting."""

import json
import os
import statistics
import subprocess
import time

from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.tools.terminal import count_slurm_calls
from tests.support.sites.lab import Cluster

ROWS = 10_000
LIVE = 40


def measure(work):
    os.environ["SLURM_CONF"], path = str(work / "lab" / "beta" / "slurm.conf"), os.environ["PATH"]
    cluster = Cluster(work / "lab", "beta", "local")
    jobs = [cluster.submit(f"run-{index}") for index in range(LIVE)] + [
        str(50_000 + index) for index in range(ROWS - LIVE)
    ]
    cluster.wait_for(jobs[LIVE - 1], "RUNNING")
    rows = "".join(f"| `{job}` | run-{index} | PENDING | NA | a note |\n" for index, job in enumerate(jobs))
    (cluster.folder / "running.md").write_text(
        f"| Job | run_name | State | wandb_url | Notes |\n|---|---|---|---|---|\n{rows}"
    )
    (work / "counted").mkdir()
    calls = count_slurm_calls(work / "counted")
    waits = []
    for _ in range(RUNS):
        calls.write_text("")
        started = time.monotonic()
        out = subprocess.run(
            [*RLCONSOLE, "ledger", "diff", "--json", "--ledger", cluster.folder], capture_output=True
        ).stdout
        waits.append(time.monotonic() - started)
        assert len(json.loads(out)["changes"]) == LIVE
    os.environ["PATH"], wait = path, statistics.median(waits)
    yield (
        f"`ledger diff` on {ROWS:,} rows",
        f"{wait:.2f} s, {len(calls.read_text().split())} Slurm calls",
        "1 s",
        wait <= 1,
    )
    cluster.clear()

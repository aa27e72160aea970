"""Real jobs that print nothing, all in one folder on one node, each get their own curve or none."""

import shutil
import sys

import pytest

from tests.support import until

TRAINER = """
import os, sys, time
from tensorboardX import SummaryWriter
folder, reward, release = sys.argv[1:4]
print("this waits in the buffer")
with SummaryWriter(folder) as writer:
    for step in range(1, 4):
        writer.add_scalar("Train/mean_reward", float(reward), step)
    time.sleep(0.1)
    writer.flush()
    open(f"ready-{reward}", "w").close()
    while not os.path.exists(release):
        time.sleep(0.1)
"""


@pytest.fixture
def transport():
    return "local"


def test_each_job_gets_its_own_curve_while_it_runs_and_afterwards(alpha, cli, home):
    trainer = f"{sys.executable} {alpha.file(TRAINER)}"

    def submit(name, line, *options):
        return alpha.submit(alpha.unique(name), "--mem=10", *options, then=line)

    def runs():
        listed = cli("runs", "--json").json["runs"]
        return {run["jobs"][0]: run for run in listed if alpha.unique("") in run["name"]}

    # Nothing but their processes tells the array's tasks from each other, and from the job that trains nothing.
    array = submit("twins", f"{trainer} runs/$(mktemp -u XXXXXX) $((SLURM_ARRAY_TASK_ID + 0)) go", "--array=1-2")
    named = submit("named", f"{trainer} out/job-$SLURM_JOB_ID 3 go")
    waits = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.1)"
    idle = submit("idle", f"{sys.executable} {alpha.file(waits)}")
    until(lambda: len(list(alpha.folder.glob("ready-*"))) == 3)
    expected = {f"{array}_1": 1, f"{array}_2": 2, named: 3, idle: None}
    running = runs()
    assert {job: run["reward"] for job, run in running.items()} == expected
    assert [run["gate"] for job, run in running.items() if job != idle] == ["verified"] * 3
    assert (alpha.folder / f"slurm-{named}.out").read_text() == ""

    (alpha.folder / "go").touch()
    until(lambda: [run["state"] for run in runs().values()] == ["COMPLETED"] * 4)
    assert {job: run["reward"] for job, run in runs().items()} == expected

    shutil.rmtree(next(home.rglob("cache.sqlite")).parent)
    until(lambda: [run["state"] for run in runs().values()] == ["COMPLETED"] * 4)
    assert {job: run["reward"] for job, run in runs().items()} == dict.fromkeys(expected) | {named: 3}
    candidates = cli("attach", f"alpha:{array}_1", "--json").json["candidates"]
    assert len(candidates) == 2
    assert cli("attach", f"alpha:{array}_1", candidates[0]).status == 0
    assert len(cli("metrics", f"alpha:{array}_1", "--json").json["points"]) == 3

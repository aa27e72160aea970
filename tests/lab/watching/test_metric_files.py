"""Real jobs that print nothing, all in one folder on one node, each get their own curve or none."""

import shutil
import sys

import pytest

from tests.support import until
from tests.support.texts import logs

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


def test_a_job_gets_its_table_and_its_steps_log_and_nothing_of_a_job_on_another_cluster(alpha, beta, cli):
    trainer = f"{sys.executable} {alpha.file(TRAINER)}"
    rows = alpha.file("step,episode_return\n1,4\n2,5\n")
    printed = alpha.file(logs.rsl_rl(0, 0.5) + logs.rsl_rl(1, 0.75))
    lines = {
        "table": f"OUT=out/$SLURM_JOB_ID; mkdir -p $OUT; cp {rows} $OUT/progress.csv; touch ready-table; sleep 600",
        "step": f"srun --output=step-%j.log cat {printed}; touch ready-step; sleep 600",
        "idle": f"{sys.executable} -c 'import time; time.sleep(600)'",
    }
    jobs = {alpha.submit(alpha.unique(name), "--mem=10", then=line): name for name, line in lines.items()}
    until(lambda: {*map(alpha.state, jobs)} == {"RUNNING"})
    stranger = beta.submit("stranger", f"--chdir={alpha.folder}", then=f"{trainer} runs/other 9 go")
    until(lambda: len(list(alpha.folder.glob("ready-*"))) == 3)
    runs = cli("runs", "--cluster", "alpha", "--json").json["runs"]
    rewards = {jobs[run["jobs"][0]]: run["reward"] for run in runs if run["jobs"][0] in jobs}
    assert (rewards, beta.state(stranger)) == ({"table": 5, "step": 0.75, "idle": None}, "RUNNING")

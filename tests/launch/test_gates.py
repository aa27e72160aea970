"""A gate that did not pass whole stops the launch, here and in the job."""

import os
import subprocess

import pytest

from rlconsole.launch import checks
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning.plan import LaunchRequest
from rlconsole.launch.planning.planner import LaunchPlanner
from tests.support.sites import checkouts

CAUGHT = "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n"
PASS = "print('PASS first', flush=True)\n"
GATES = {
    "passes": (PASS, True),
    "passes after a library's harmless traceback": (CAUGHT + PASS, True),
    "says nothing": ("", False),
    "raises after a PASS": (PASS + "raise ValueError('second')", False),
    "is killed after a PASS": (PASS + "import os; os.kill(os.getpid(), 9)", False),
    "exits 1 after a PASS": (PASS + "raise SystemExit(1)", False),
    "hides a crash after a PASS": (PASS + CAUGHT + PASS, False),
    "exits 0 with a FAIL": ("print('FAIL first')\n" + PASS, False),
}


@pytest.mark.parametrize("gate", GATES)
def test_terra_trains_only_after_gates_that_passed_whole(fleet, home, gate):
    text, passes = GATES[gate]
    baselines, venv = checkouts.terra(home), checkouts.venv(home / "venv")
    files = {"scripts/validation/validate_edge_mask_changes.py": text, "train.py": "print('training')"}
    checkouts.write(baselines, files)
    keys = {"baselines": str(baselines), "workspace": str(home), "venv": str(venv), "python": "/usr/bin/python3"}
    plans = LaunchPlanner(fleet).plans(LaunchRequest("terra-solo", keys))

    (checked,), _ = checks.run_gates(fleet, plans, ProgressCallbacks())
    assert [one.rule for one in checked.violations] == ([] if passes else ["ppo-mask"])

    environment = os.environ | {"PATH": f"{venv}/bin:/usr/bin:/bin", "DEVICES": "4"}
    argv = ["bash", "-c", checked.script, "job", "train.py"]
    job = subprocess.run(argv, cwd=baselines, env=environment, capture_output=True, text=True)
    assert (job.returncode == 0, "training" in job.stdout) == (passes, passes), job.stderr
    assert passes or "the gate ppo-mask did not pass" in job.stderr


@pytest.mark.parametrize(
    ("keys", "broken"),
    [
        ({}, []),
        ({"gpus": "0"}, ["needs-gpu"]),
        ({"args": "-b cpu"}, ["gpu-backend"]),
        ({"args": "--sim-backend=physx_cpu"}, ["gpu-backend"]),
    ],
)
def test_a_demo_conversion_is_a_gpu_job(fleet, keys, broken):
    (plan,) = LaunchPlanner(fleet).plans(LaunchRequest("rlinf-demos", keys))
    assert [one.rule for one in plan.violations] == broken
    assert "replay_trajectory" in plan.call.text and "--sim-backend gpu" in plan.call.text


def test_a_demo_conversions_script_does_not_run_outside_a_job(fleet, home):
    checkouts.rlinf(home / "RLinf")
    (plan,) = LaunchPlanner(fleet).plans(LaunchRequest("rlinf-demos"))
    argv = ["bash", "-c", plan.script, "job", "-c", "print('converted')"]
    for more, converts in (({}, False), ({"SLURM_JOB_ID": "1", "CUDA_VISIBLE_DEVICES": "0"}, True)):
        done = subprocess.run(argv, env={"HOME": str(home), "PATH": "/usr/bin:/bin", **more}, capture_output=True)
        assert (b"converted" in done.stdout) == converts

"""`stacks` on real jobs, with the real py-spy."""

import shutil
import sysconfig
from pathlib import Path

from tests.support import until
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs

SECRET = "open-sesame-0451"
# Rank 2 takes two locks in one order while its other thread takes them in the other. The rest wait for it.
TRAINER = """
import os, sys, threading

weights, optimizer, both_hold_one = threading.Lock(), threading.Lock(), threading.Barrier(2)

def arrive():
    open("arrived-" + os.environ["SLURM_PROCID"], "w").close()

def save_checkpoint():
    with optimizer:
        both_hold_one.wait()
        weights.acquire()

def update_weights(password):
    threading.Thread(target=save_checkpoint, name="saver").start()
    with weights:
        both_hold_one.wait()
        arrive()
        optimizer.acquire()

def all_reduce():
    arrive()
    os.read(os.pipe()[0], 1)

update_weights(sys.argv[2]) if os.environ["SLURM_PROCID"] == "2" else all_reduce()
"""


def start(cluster, cli, spy):
    """Four ranks on two nodes, whose own PATH has this py-spy."""
    folder = cluster.folder / "bin"
    folder.mkdir()
    folder.chmod(0o755)
    if spy:
        shutil.copy(spy, folder / "py-spy")
        (folder / "py-spy").chmod(0o755)
    command = f"PATH={folder}:$PATH srun -n4 python3 {cluster.file(TRAINER)} --api-key {SECRET}"
    job = cluster.submit(
        cluster.unique("stuck"),
        "-N2",
        "-n4",
        "--ntasks-per-node=2",
        "-p",
        "pair",
        prints=logs.rsl_rl(0, 1.0),
        then=command,
    )
    until(lambda: len(list(cluster.folder.glob("arrived-*"))) == 4 and find_run(cli, job))
    return job


def test_the_deadlocked_rank_stands_out_and_the_job_is_left_as_it_was(alpha, cli):
    job = start(alpha, cli, Path(sysconfig.get_path("scripts")) / "py-spy")
    bystander = alpha.submit(alpha.unique("other"), then="python3 -c 'import time; time.sleep(600)'")
    alpha.wait_for(bystander, "RUNNING")

    answer = cli("stacks", f"alpha:{job}", "--json")
    odd, rest = answer.json["stacks"]
    assert (answer.status, answer.json["notes"]) == (0, [])
    assert (odd["count"], odd["odd"], [process["rank"] for process in odd["processes"]]) == (1, True, [2])
    assert odd["frames"][0].startswith("update_weights (")
    assert any(frame.startswith("[saver] save_checkpoint (") for frame in odd["frames"])
    assert (rest["count"], rest["odd"], [process["rank"] for process in rest["processes"]]) == (3, False, [0, 1, 3])
    assert rest["frames"][0].startswith("all_reduce (")

    text = cli("stacks", f"alpha:{job}").out
    assert "▲ 1 process" in text
    assert "rank 2 (alpha-n2 pid " in text
    assert SECRET not in text + answer.out
    assert find_run(cli, job)["state"] == "RUNNING"

    alpha.run("scancel", job)
    until(lambda: find_run(cli, job, lambda run: run["state"] == "CANCELLED"))
    ended = cli("stacks", f"alpha:{job}")
    assert ended.status != 0
    assert "it is CANCELLED, so it has no processes" in ended.err


def test_without_py_spy_or_leave_to_use_it_proc_tells_what_it_can(alpha, cli):
    job = start(alpha, cli, None)
    missing = cli("stacks", f"alpha:{job}", "--json").json
    assert missing["notes"][0].startswith("On alpha-n1, alpha-n2, py-spy was not found")
    assert "pip install py-spy" in missing["notes"][0]
    assert sum(stack["count"] for stack in missing["stacks"]) == 4
    assert all(stack["frames"][0].startswith("sleeping") and not stack["python"] for stack in missing["stacks"])

    # The lab's kernel lets a user trace their own processes, so this says what py-spy says on one that does not.
    refusal = alpha.file("#!/bin/sh\necho 'Permission Denied: Try running again with elevated permissions' >&2; exit 1")
    refusal.chmod(0o755)
    refusal.rename(alpha.folder / "bin" / "py-spy")
    refused = cli("stacks", f"alpha:{job}", "--json").json
    assert "ptrace_scope" in refused["notes"][0]
    assert refused["stacks"] == missing["stacks"]

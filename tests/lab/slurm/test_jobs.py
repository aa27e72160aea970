import os
import shutil

import pytest

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.paths import state_folder
from tests.support import until
from tests.support.sites.lab_runs import every_transport, find_run
from tests.support.texts import logs


def jobs_by_id(cli):
    return {job["id"]: job for job in cli("jobs", "--json").json["jobs"]}


@every_transport
def test_a_restart_chain_is_one_run_with_one_ema(alpha, cli):
    name = alpha.unique("chain")
    first = alpha.submit(name, prints=logs.skyrl([0.1, 0.2, 0.3, 0.4]), then="exit 1")
    second = alpha.submit(name, f"--dependency=afterany:{first}", prints=logs.skyrl([0.9, 0.9, 0.5, 0.6], first=3))
    retry = alpha.submit(name, f"--dependency=afterany:{second}")
    other = alpha.submit(f"{name}2")

    run = until(lambda: find_run(cli, first, lambda run: run["step"] == 6))

    rewards = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert (run["name"], run["jobs"], run["state"], run["gate"]) == (
        name,
        [first, second, retry],
        "RUNNING",
        "verified",
    )
    assert (run["reward"], run["ema"]) == (0.6, pytest.approx(logs.by_hand(rewards)))
    assert [point["reward"] for point in cli("metrics", name, "--json").json["points"]] == rewards
    assert find_run(cli, other)["jobs"] == [other]


def test_a_requeue_that_empties_the_log_keeps_the_curve(alpha, cli):
    again = alpha.file(logs.skyrl([0.3, 0.4], first=3))
    once = alpha.file(logs.skyrl([0.1, 0.2]))
    job = alpha.submit(
        "requeued", then=f'if [ "$SLURM_RESTART_COUNT" ]; then cat {again}; else cat {once}; fi; sleep 600'
    )
    until(lambda: find_run(cli, job, lambda run: run["step"] == 2))

    alpha.run("scontrol", "requeue", job)
    alpha.wait_for(job, "PENDING")
    alpha.start_soon(job)

    run = until(lambda: find_run(cli, job, lambda run: run["step"] == 4))
    assert (run["jobs"], run["restarts"]) == ([job], 1)
    assert run["ema"] == pytest.approx(logs.by_hand([0.1, 0.2, 0.3, 0.4]))


@pytest.mark.parametrize("pattern", ["%x-%j.log", "%5j_%u_%N.out", "%%_%s_%t_%n_%J", "%A_%a.out", "kept\\%j", "%q.%j"])
def test_log_patterns_name_the_file_that_slurm_writes(alpha, cli, pattern):
    job = alpha.submit(
        "pattern", "-o", pattern, "-e", "%j.err", prints="to stdout\n", then="echo to stderr >&2; sleep 600"
    )
    until(lambda: cli("logs", f"alpha:{job}", "--stderr").out == "to stderr\n")
    assert cli("logs", f"alpha:{job}").out == "to stdout\n"


def test_array_tasks_are_runs_with_their_own_logs(alpha, cli):
    base = alpha.submit("sweep", "--array=1-90%2", then="echo task $SLURM_ARRAY_TASK_ID; sleep 600")
    until(lambda: cli("logs", f"alpha:{base}_2").out == "task 2\n")
    assert find_run(cli, f"{base}_2")["name"] == "sweep[2]"
    assert jobs_by_id(cli)[f"{base}_[3-90%2]"]["stdout"] is None

    assert cli("cancel", f"alpha:{base}", "--yes").status == 0
    until(lambda: set(alpha.state(base).split()) == {"CANCELLED"})


def test_a_heterogeneous_job_is_one_run_and_is_cancelled_whole(alpha, cli):
    base = alpha.submit("mixed", "--hold", "-n1", ":", "--hold", "-n1")
    assert find_run(cli, f"{base}+0")["jobs"] == [f"{base}+0", f"{base}+1"]
    assert [job["id"] for job in cli("cancel", f"alpha:{base}+1", "--yes", "--json").json["jobs"]] == [base]
    assert set(alpha.state(base).split()) == {"CANCELLED"}


def test_a_name_may_hold_any_character(alpha, cli):
    name = "a|b \x1f\x1e\n7[bold]\x1b[31m$(touch owned);é"
    job = alpha.submit(name + os.fsdecode(b"\xff"), then="true")
    alpha.wait_for(job, "COMPLETED")
    assert jobs_by_id(cli)[job]["name"] == name + "\ufffd"
    assert "␛[31m$(touch owned)" in cli("jobs").out
    assert not (alpha.folder / "owned").exists()


def test_the_users_own_squeue_filters_hide_nothing(alpha, folder, cli):
    alpha.configure(folder, setup="export SQUEUE_PARTITION=gpu.4h SQUEUE_STATES=F SLURM_TIME_FORMAT=relative")
    job = alpha.submit("held", "--hold")
    assert find_run(cli, job)["note"] == "held by you"


def test_a_retry_that_can_never_start_says_so(alpha, cli):
    first = alpha.submit("first", then="exit 1")
    second = alpha.submit("second", f"--dependency=afterok:{first}")
    until(lambda: find_run(cli, second, lambda run: "can never start" in run["note"]))


@pytest.mark.parametrize("cached", [True, False])
def test_an_ended_job_keeps_its_log_after_slurm_forgets_it(alpha, cli, monkeypatch, cached):
    script = alpha.file(f"#!/bin/sh\n#SBATCH --output=kept-%x.log\ncat {alpha.file(logs.skyrl([0.5]))}\n")
    name = "old" if cached or alpha.keeps_submit_lines else script.name  # else only its name leads to the script
    job = alpha.run("sbatch", "--parsable", "-J", name, script.name)
    until(lambda: find_run(cli, job, lambda run: run["state"] == "COMPLETED"))
    until(lambda: f"{job}|COMPLETED" in alpha.run("sacct", "-XP", "-S", "now-1hour", "-o", "JobID,State"))
    script.unlink() if cached else shutil.rmtree(state_folder())
    monkeypatch.setattr(Slurm, "queue", lambda self: [])  # Slurm would take five minutes to forget

    assert jobs_by_id(cli)[job]["stdout"] == str(alpha.folder / f"kept-{name}.log")
    assert find_run(cli, job)["reward"] == 0.5


@pytest.mark.parametrize("transport", ["local"])
def test_a_login_node_needs_no_configuration(alpha, folder, cli, monkeypatch):
    shutil.rmtree(folder)
    monkeypatch.setenv("SLURM_CONF", str(alpha.lab / "alpha" / "slurm.conf"))
    job = alpha.submit("here", "--hold")
    assert jobs_by_id(cli)[job]["cluster"] == "local"


def test_doctor_passes_a_working_cluster_and_names_the_fix_for_a_broken_one(alpha, folder, cli):
    assert cli("doctor").status == 0
    alpha.configure(folder, python="python-that-is-not-there")
    answer = cli("doctor")
    assert answer.status == 3
    assert "python-that-is-not-there" in answer.out
    assert "set 'python' or 'setup'" in answer.out


def test_the_script_and_submit_line_are_fetched(alpha, fleet):
    job = alpha.submit("scripted", "--time=10")
    slurm = Slurm(Connection(fleet.config.cluster("alpha")))
    found = next(one for one in slurm.queue() if one.id == job)
    if alpha.keeps_submit_lines:
        until(lambda: "--time=10" in slurm.submission(found)[0])
    assert slurm.submission(found)[1][0].endswith("sleep 600\n")
    slurm.connection.close()


def test_a_job_that_appends_to_an_older_log_gets_no_credit_for_its_steps(alpha, cli):
    first = alpha.submit("older", "-o", "shared.log", prints=logs.skyrl([0.5]), then="exit 1")
    until(lambda: find_run(cli, first, lambda run: (run["state"], run["step"]) == ("FAILED", 1)))
    second = alpha.submit("newer", "-o", "shared.log", "--open-mode=append", prints="loading\n")
    until(lambda: "loading" in cli("logs", f"alpha:{second}").out)
    assert (find_run(cli, second)["gate"], find_run(cli, first)["gate"]) == ("starting", "verified")
    assert f"job {second} has written to this file too" in cli("logs", f"alpha:{first}").err

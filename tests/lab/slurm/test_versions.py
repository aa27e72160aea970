"""What differs between versions of Slurm, on whichever one the lab runs."""

import re
import shutil

import pytest

from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.paths import state_folder
from tests.support import until
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs


def from_accounting_alone(cluster, job, monkeypatch):
    # A job that ended at once is found by its id some seconds before the history has it.
    history = ("sacct", "-XnP", "-S", "now-1hour", "-E", "now", "-o", "JobID,State")
    until(lambda: re.search(rf"(?m)^{job}(_\d+)?\|FAILED", cluster.run(*history)))
    shutil.rmtree(state_folder())
    monkeypatch.setattr(Slurm, "queue", lambda self: [])  # Slurm would take five minutes to forget


@pytest.mark.parametrize(
    ("last_line", "cause", "words"),
    [("exit 3", "exception", "exit code 3"), ("exit 137", "signal", "signal 9"), ("kill -SEGV $$", "signal", "11")],
)
def test_how_a_job_ended_is_read_from_the_queue_and_from_accounting(alpha, cli, monkeypatch, last_line, cause, words):
    job = alpha.submit(alpha.unique("ending"), then=f"ulimit -c 0; {last_line}")
    alpha.wait_for(job, "FAILED")
    from_queue = cli("gate", f"alpha:{job}", "--json").json
    from_accounting_alone(alpha, job, monkeypatch)
    for answer in (from_queue, cli("gate", f"alpha:{job}", "--json").json):
        assert answer.get("cause") == cause, answer
        assert words in answer["headline"]


def test_a_log_folder_that_does_not_exist_is_named_as_the_cause(alpha, cli):
    job = alpha.submit(alpha.unique("nowhere"), "-o", "/nonexistent/%j.out")
    until(lambda: find_run(cli, job, lambda run: run["state"] in ("FAILED", "CANCELLED")))
    answer = cli("gate", f"alpha:{job}", "--json").json
    is_old = " 20." in alpha.run("squeue", "--version")  # it reports a plain exit code 1
    assert (answer["verdict"], answer["cause"]) == ("failed", "exception" if is_old else "missing_file")
    assert "its folder" in answer["headline"]


@pytest.mark.parametrize("code", ["%N", "%b", "%r", "%S"])
def test_a_log_code_is_read_as_this_slurm_writes_it(alpha, cli, monkeypatch, code):
    pattern = f"--output=log-{code}-%j.out"
    script = alpha.file(f"#!/bin/sh\n#SBATCH {pattern}\ncat {alpha.file(logs.skyrl([0.5]))}\nexit 1\n")
    job = alpha.run("sbatch", "--parsable", "--array=13", script.name)
    alpha.wait_for(job, "FAILED")
    assert until(lambda: find_run(cli, f"{job}_13")["reward"]) == 0.5
    from_accounting_alone(alpha, job, monkeypatch)
    assert find_run(cli, f"{job}_13")["reward"] == 0.5


def test_an_obsolete_key_in_slurm_conf_does_no_harm(alpha, folder, cli):
    original = alpha.lab / "alpha" / "slurm.conf"
    conf = alpha.file(f"{original.read_text()}ControlMachine=old\n")
    assert "error" in alpha.run("sh", "-c", f"SLURM_CONF={conf} squeue 2>&1 >/dev/null")
    alpha.configure(folder, setup=f"export SLURM_CONF={conf}")
    job = alpha.submit("noisy", "--hold")
    assert find_run(cli, job)["state"] == "PENDING"
    assert cli("doctor").status == cli("capacity").status == cli("cancel", f"alpha:{job}", "--yes").status == 0


@pytest.mark.parametrize(("asked", "status"), [("*", 0), ("--me", 3)])
def test_an_error_line_counts_only_if_it_is_about_the_request(alpha, folder, cli, asked, status):
    wrapper = f'#!/bin/sh\ncase $1 in {asked}) echo "Lmod error: no such module" >&2; esac\nexec /usr/bin/squeue "$@"\n'
    (alpha.folder / "squeue").write_text(wrapper)
    (alpha.folder / "squeue").chmod(0o755)
    alpha.configure(folder, setup=f"export PATH={alpha.folder}:$PATH")
    assert cli("jobs").status == status


@pytest.mark.parametrize("option", ["--output=rank-%j-%t.log", '-o "$LOGS/${SLURM_JOB_ID}_%2t.out"', "-o %x.%J.%N.%t"])
def test_the_logs_of_srun_are_read_where_the_jobs_own_stays_empty(alpha, cli, option):
    line = f"LOGS={alpha.folder}\nsrun -n2 \\\n  {option} cat $1"
    script = alpha.file(f"#!/bin/bash\n{line}\nsleep 600\n")
    jobs = [alpha.run("sbatch", "--parsable", "-n2", script, alpha.file(logs.skyrl([reward]))) for reward in (0.5, 0.7)]
    try:
        runs = [until(lambda job=job: find_run(cli, job, lambda run: run["gate"] == "verified")) for job in jobs]
        assert [run["reward"] for run in runs] == [0.5, 0.7]
        assert "0.7" in cli("logs", f"alpha:{jobs[1]}").out
    finally:
        alpha.run("scancel", *jobs)

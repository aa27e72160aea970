"""Continuing and retrying a launch, and finding it again."""

import re
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from rlconsole.demo import slurm
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launches
from rlconsole.launch import retry
from tests.support.sites.checkouts import row_of

QUICK = ("moleworks", "--waive", "smoke")


@pytest.fixture
def site(launch_site):
    return launch_site


def test_a_run_is_continued_from_its_best_or_latest_checkpoint_and_its_old_row_is_closed(site, cli):
    job = site.launch(*QUICK, "seed=5").json["job"]
    assert "no checkpoint" in cli("launch", "--again", f"aster:{job}", "--from", "latest").err
    site.play(34)
    site.end("TIMEOUT")
    best = cli("launch", "--again", f"aster:{job}", "--from", "best", "--dry-run", "--json").json["values"]
    assert best["checkpoint"] == cli("best", f"aster:{job}", "--json").json["path"]
    again = site.launch("--again", f"aster:{job}", "--from", "latest", "gpu=rtx_3090", *QUICK[1:]).json
    assert all(words in again["command"] for words in ("--seed 5", "model_10.pt", "--gpu-type rtx_3090"))
    assert ("TIMEOUT_COMPLETE" in row_of(site.ledger, job, "done.md"), row_of(site.ledger, job)) == (True, "")


def test_a_job_that_was_submitted_by_hand_is_resubmitted_without_its_dependency(site):
    with slurm.jobs_of(site.folder / "aster") as jobs:
        job = next(iter(jobs.values()))
        job["SubmitLine"] = "sbatch -d afterany:5 --qos=high --hold job.sbatch fast"
    command = site.launch("--again", f"aster:{job['JobID']}").json["command"]
    assert command == f"cd {job['WorkDir']} && sbatch --parsable --qos=high job.sbatch fast"
    deaf = site.launch("--again", f"aster:{job['JobID']}", "checkpoint=/c").json
    assert (deaf["violations"][0]["rule"], len(site.jobs())) == ("reads-checkpoint", 1)


def retry_everywhere(site):
    """As three consoles would, all at once."""
    fleets = [Fleet(site.config) for _ in range(3)]
    for fleet in fleets:
        fleet.refresh()
    threads = [threading.Thread(target=retry.policies(fleet)) for fleet in fleets]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    for fleet in fleets:
        fleet.close()
    return len(site.jobs())


def test_a_retry_fires_once_and_within_its_bound_and_only_for_what_is_not_the_runs_fault(site, cli):
    site.configure(retry_after_seconds=1e-6)
    for words, state, jobs in (
        ((), "NODE_FAIL", 1),
        (("retries=1",), "CANCELLED", 2),
        (("retries=1",), "NODE_FAIL", 4),
    ):
        site.launch(*QUICK, *words)
        site.play()
        site.end(state)
        if jobs < 4:
            cli("watch", "--once")
        assert (retry_everywhere(site) if jobs == 4 else len(site.jobs())) == jobs
    assert "--checkpoint " in site.jobs()[-1]["SubmitLine"]
    assert row_of(site.ledger, site.jobs()[-1]["JobID"])
    site.play()
    site.end("NODE_FAIL")
    cli("watch", "--once")
    assert len(site.jobs()) == 4


def test_a_job_that_was_submitted_by_hand_can_be_allowed_to_retry(site, cli):
    site.configure(retry_after_seconds=1e-6)
    with slurm.jobs_of(site.folder / "aster") as jobs:
        job = next(iter(jobs.values()))
        job.update(State="NODE_FAIL", EndTime=int(time.time()) - 1)
        Path(job["StdOut"]).write_text("")
    with Fleet(site.config) as fleet:
        view = fleet.refresh()[0]
        retry.allow(fleet, view, view.runs[0], 1)
    cli("watch", "--once", "--read-only")
    assert site.jobs() == []
    cli("watch", "--once")
    assert [one["Command"] for one in site.jobs()] == [job["Command"]]


def test_a_lost_answer_with_two_new_jobs_is_not_guessed_at(site):
    site.break_launcher(f"{site.folder}/aster/bin/sbatch job.sh >/dev/null; exit 255")
    answer = site.launch(*QUICK)
    assert (answer.status, answer.json["job"], "may be any of" in answer.err) == (3, None, True)
    assert (site.launch(*QUICK).status, len(site.jobs())) == (3, 2)


def test_a_retry_does_not_submit_code_that_has_changed_since(site, cli):
    site.configure(retry_after_seconds=1e-6)
    site.launch(*QUICK, "retries=2")
    site.play()
    site.end("PREEMPTED")
    (site.tree / "scripts/rsl_rl/train.py").write_text("half_done(")
    cli("watch", "--once")
    assert (len(site.jobs()), "code has changed" in Launches(site.config).all()[0].retry_note) == (1, True)


@pytest.mark.parametrize("edit", ["setup", "slurm", "name"])
def test_a_launch_is_still_found_after_its_clusters_file_was_edited(site, cli, edit):
    job = site.launch(*QUICK, "seed=5").json["job"]
    site.play()
    cluster = site.config.clusters[0]
    changes = {
        "setup": {"setup": f"{cluster.setup}; umask 027"},
        "slurm": {"setup": f"{cluster.setup}; export SLURM_CONF=/etc/slurm/slurm.conf"},
        "name": {"name": "renamed"},
    }
    cluster = replace(cluster, **changes[edit])
    site.config = replace(site.config, clusters=(cluster,))
    terms = cli("gate", f"{cluster.name}:{job}", "--json").json["contract"]
    assert {one["name"]: one["holds"] for one in terms}["seed"] is True
    again = cli("launch", "--again", f"{cluster.name}:{job}", "--dry-run", "--json").json
    assert (again["cluster"], again["values"]["seed"]) == (cluster.name, "5")


def test_a_job_of_the_same_id_on_another_slurm_is_not_taken_for_the_launch(site, cli):
    job = site.launch(*QUICK).json["job"]
    with slurm.jobs_of(site.folder / "aster") as jobs:
        jobs[job]["SubmitTime"] -= 86400
    cluster = site.config.clusters[0]
    site.config = replace(site.config, clusters=(replace(cluster, setup=f"{cluster.setup}; export SLURM_CONF=/b"),))
    assert "submit_job.sh" not in cli("launch", "--again", f"aster:{job}", "--dry-run").out


def test_a_launch_that_was_cut_off_is_not_submitted_twice_after_the_setup_line_was_edited(site):
    down = site.folder / "aster" / "down"
    site.configure(reconnect_seconds=0.01)
    site.break_launcher(f"touch {down}; echo Connection closed by remote host; exit 255")
    assert site.launch(*QUICK).status == 3
    down.unlink()
    cluster = site.config.clusters[0]
    site.config = replace(site.config, clusters=(replace(cluster, setup=f"{cluster.setup}; umask 027"),))
    assert [site.launch(*QUICK).json["job"]] == [job["JobID"] for job in site.jobs()]


def test_each_task_of_an_array_that_fails_is_retried_once_and_alone(site, cli):
    site.configure(retry_after_seconds=1e-6)
    first = site.launch("script", "options=--array=0-2", "retries=1").json["job"]
    site.play()
    with slurm.jobs_of(site.folder / "aster") as jobs:
        whole = jobs.pop(first)
        for task, state in enumerate(("NODE_FAIL", "COMPLETED", "NODE_FAIL")):
            raw = str(int(first) + 2 - task)
            jobs[raw] = whole | {"JobID": raw, "JobArrayID": f"{first}_{task}", "StdOut": f"{whole['StdOut']}.{task}"}
            jobs[raw] |= {"State": state, "EndTime": int(time.time()) - 1}
            Path(jobs[raw]["StdOut"]).touch()
    for _ in range(2):
        cli("watch", "--once")
    arrays = [re.findall(r"--array=\S+", job["SubmitLine"]) for job in site.jobs()[3:]]
    assert sorted(arrays) == [["--array=0"], ["--array=2"]]

"""Scripts that end in `echo`, so that Slurm calls the job COMPLETED whatever happened in it."""

import os

import yaml

from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall import conditions
from rlconsole.verdicts.attention import Urgency
from tests.support import until
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs

OVERLAP = "export SLURM_OVERLAP=1"


def until_step(last):
    return logs.loguru("Total steps: 80") + logs.skyrl([0.5, 0.5], first=last - 1)


def submit(cluster, name, script, prints=""):
    return cluster.submit(cluster.unique(name), prints=prints, then=f"{OVERLAP}\n{script}\necho finished")


def program(cluster, text):
    path = cluster.file(f"#!/bin/bash\n{text}\n")
    os.chmod(path, 0o755)
    return path


def wait_until_accounted(cluster, jobs):
    def states():
        return set(cluster.run("sacct", "-nP", "-o", "State", "-j", ",".join(jobs)).splitlines())

    def names():
        return cluster.run("sacct", "-nXP", "-o", "JobName", "-j", ",".join(jobs)).split()

    for job in jobs:
        cluster.wait_for(job, "COMPLETED")
    # Accounting can hear of a short job late, and calls it "allocation" until it has heard of its start.
    until(lambda: len(names()) == len(jobs) and "allocation" not in names(), describe=names)
    until(lambda: states() and not states() & {"RUNNING", "PENDING"}, describe=states)


def shown(folder, jobs):
    """By each name: the table's urgency, the cause, the label, and the rules of the alerts."""
    with Fleet(load_config(folder)) as fleet:
        runs = {run.lead.id: run for run in fleet.refresh()[0].runs}
    found = {}
    for name, job in jobs.items():
        run = runs[job]
        cause = run.gate.failure and run.gate.failure.cause
        found[name] = run.urgency, cause, run.label, [alert.rule for alert in conditions.of_run(run)]
    return found


def test_a_failure_that_the_script_outlives_is_a_failure_everywhere(alpha, cli, folder):
    early, filler = alpha.file(until_step(12)), alpha.file(logs.CHATTER * 30_000)
    crash = alpha.file(logs.traceback("ImportError: no module named saver"))
    full = logs.traceback("OSError: [Errno 28] No space left on device")
    jobs = {
        "killed": submit(alpha, "killed", f"srun {program(alpha, f'cat {early}; kill -9 $$')} 2>/dev/null"),
        "terminated": submit(alpha, "terminated", f"srun {program(alpha, f'cat {early}; kill $$')}"),
        "exited": submit(alpha, "exited", f"srun sleep 600 &\nsrun {program(alpha, f'cat {early}; sleep 1; exit 1')}"),
        "no trainer": submit(alpha, "plain", "srun bash -c 'exit 1'"),
        "last save": submit(alpha, "save", "true", prints=until_step(79) + full),
        "buried": submit(alpha, "buried", f"cat {early} {filler} {crash} {filler}"),
        "short": submit(alpha, "short", f"srun sleep 600 &\nsrun cat {early}\nsleep 1"),
    }
    wait_until_accounted(alpha, list(jobs.values()))

    found = shown(folder, jobs)

    assert found == {
        "killed": (Urgency.FAILED, "signal", "FAILED_SIGNAL", ["failed"]),
        "terminated": (Urgency.FAILED, "signal", "FAILED_SIGNAL", ["failed"]),
        "exited": (Urgency.FAILED, "exception", "FAILED_INVALID", ["failed"]),
        "no trainer": (Urgency.FAILED, "exception", "FAILED_INVALID", ["failed"]),
        "last save": (Urgency.FAILED, "disk_quota", "FAILED_RESOURCE", ["failed"]),
        "buried": (Urgency.FAILED, "import_error", "FAILED_INVALID", ["failed"]),
        "short": (Urgency.UNKNOWN, None, "ENDED_UNKNOWN", ["ended_short"]),
    }
    listed = {run["jobs"][0]: run for run in cli("runs", "--json").json["runs"]}
    for name, job in jobs.items():
        gate = cli("gate", job, "--json").json
        assert (gate["cause"], gate["label"]) == (listed[job]["cause"], listed[job]["label"]) == found[name][1:3]
    assert listed[jobs["short"]]["note"] == "exit code 0 at step 12 of 80, and nothing says why"

    rows = "".join(f"| {job} | {listed[job]['name']} | RUNNING |\n" for job in jobs.values())
    (alpha.folder / "running.md").write_text("| Job ID | run_name | State |\n|---|---|---|\n" + rows)
    ledger = {"path": str(alpha.folder), "cluster": "alpha", "runs": ["none of the other tests'"]}
    (folder / "config.yaml").write_text(yaml.safe_dump({"ledger": ledger}))
    changes = cli("ledger", "diff", "--json").json["changes"]
    assert {change["job"]: change["label"] for change in changes} == {job: found[name][2] for name, job in jobs.items()}


def test_helpers_a_visitor_and_a_good_retry_raise_no_alarm(alpha, folder):
    whole, unbounded = alpha.file(until_step(80)), alpha.file(logs.skyrl([0.5, 0.6]))
    head = program(alpha, "trap 'exit 1' TERM; sleep 600 & wait")
    flaky = program(alpha, f"if [ -e tried ]; then cat {unbounded}; else touch tried; exit 1; fi")
    jobs = {
        "head": submit(alpha, "head", f"srun {head} &\nsleep 2; cat {whole}"),
        "monitor": submit(alpha, "monitor", f"srun sleep 600 &\nsleep 2; cat {unbounded}"),
        "stopped": submit(alpha, "stopped", f"srun sleep 600 &\nsleep 2; cat {unbounded}; kill $!; wait"),
        "retried": submit(alpha, "retried", f"srun {flaky} || srun {flaky}"),
        "visited": submit(alpha, "visited", f"cat {unbounded}; until [ -e left ]; do sleep 0.2; done"),
    }
    alpha.wait_for(jobs["visited"], "RUNNING")
    alpha.run("sh", "-c", f"! srun --overlap --jobid={jobs['visited']} bash -c 'exit 1' && touch left")
    wait_until_accounted(alpha, list(jobs.values()))

    assert shown(folder, jobs) == dict.fromkeys(jobs, (Urgency.DONE, None, "COMPLETED", []))


def test_a_console_learns_of_a_killed_step_without_waiting_for_the_next_history(alpha, fleet):
    def cause():
        runs = fleet.watchers["alpha"].refresh(force=False).runs
        return next((run.step, run.gate.failure) for run in runs if run.lead.id == job)

    trainer = program(alpha, f"cat {alpha.file(until_step(12))}; until [ -e die ]; do sleep 0.2; done; kill -9 $$")
    job = submit(alpha, "watched", f"srun {trainer} 2>/dev/null")
    fleet.refresh()
    until(lambda: cause()[0] == 12)
    alpha.run("touch", "die")

    assert until(lambda: cause()[1]).headline.startswith(f"job step {job}.0 ")


def test_a_finished_run_whose_requeue_has_nothing_left_to_do_is_complete(alpha, cli):
    whole, resumed = alpha.file(until_step(80)), alpha.file(logs.loguru("Resuming from global_step: 80"))
    job = submit(alpha, "spent", f'if [ "$SLURM_RESTART_COUNT" ]; then cat {resumed}; else cat {whole}; sleep 600; fi')
    until(lambda: find_run(cli, job, lambda run: run["step"] == 80))
    alpha.run("scontrol", "requeue", job)
    alpha.wait_for(job, "PENDING")
    alpha.start_soon(job)
    alpha.wait_for(job, "COMPLETED")

    run = find_run(cli, job)
    assert (run["gate"], run["cause"], run["label"], run["step"]) == ("verified", None, "COMPLETED", 80)

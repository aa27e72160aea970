import contextlib
import os

import pytest
import yaml

from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall.service import OnCall
from tests.support import RLCONSOLE, program, until
from tests.support.driving.tmux import Pane
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs

RISING = logs.skyrl([step / 20 for step in range(12)], shape=lambda *point: logs.mirror(*point, **{"timing/step": 0.1}))
STEP = '''"WANDB_MIRROR kind=train step=$step metrics={\\"reward/avg_raw_reward\\": $step}"'''
TRAIN = f"for ((step = 13; ; step++)); do echo {STEP}; sleep 0.5; done"


@pytest.fixture
def watching(alpha, folder, webhook):
    """Each turn is one poll, with everything that is due sent before it returns."""
    (folder / "config.yaml").write_text(
        yaml.safe_dump({"alerts": {"webhooks": [{"url": webhook.url}]}, "health": {"stall_seconds": 5}})
    )
    with Fleet(load_config(folder)) as fleet, contextlib.closing(OnCall(fleet, deliver=False)) as oncall:

        def poll(job, times=1):
            for _ in range(times):
                (view,) = fleet.refresh()
                oncall.step()
                oncall.send_due()
            return next(run for run in view.runs if job in [one.id for one in run.jobs])

        yield poll


def test_a_crash_at_startup(alpha, watching, webhook, cli):
    name, wandb = alpha.unique("crash"), "wandb: View run at https://wandb.ai/team/project/runs/ab12\n"
    job = alpha.submit(name, prints=wandb + logs.traceback("ModuleNotFoundError: No module named 'x'"), then="exit 1")
    answer = cli("gate", f"alpha:{job}", "--wait", "--json")
    assert (answer.status, answer.json["cause"], answer.json["label"], answer.json["wandb_run"]) == (
        1,
        "import_error",
        "FAILED_INVALID",
        "ab12",
    )
    watching(job, 2)
    assert webhook.about(name) == [("fired", "failed")]
    watching(job, 2)
    assert len(webhook.about(name)) == 1


def test_a_hang_and_its_end(alpha, watching, webhook):
    name = alpha.unique("hang")
    job = alpha.submit(name, prints=RISING, then=f"until [ -e go ]; do echo chatter; sleep 0.3; done; {TRAIN}")
    assert "though the log grows" in until(lambda: (run := watching(job)).health.status == "stalled" and run).note
    assert webhook.about(name) == [("fired", "stalled")]
    (alpha.folder / "go").touch()
    until(lambda: watching(job).health.status == "ok")
    assert webhook.about(name) == [("fired", "stalled"), ("cleared", "stalled")]


def test_a_time_limit(alpha, watching, webhook):
    name = alpha.unique("limit")
    job = alpha.submit(name, "--time=1", prints=RISING, then=TRAIN)
    until(lambda: watching(job).gate.verdict == "verified")
    until(lambda: alpha.state(job) == "TIMEOUT", seconds=150)
    run = watching(job, 2)
    assert (run.gate.failure.cause, run.label) == ("time_limit", "TIMEOUT_COMPLETE")
    assert "not saturated: continue" in run.note
    assert webhook.about(name) == [("fired", "timed_out")]


def test_a_cancel_is_no_alert_unless_the_run_comes_back(alpha, watching, webhook):
    plain, zombie = alpha.unique("plain"), alpha.unique("zombie")
    resubmit = f"trap 'sbatch --parsable --hold -J {zombie} --wrap true > again; exit 143' TERM; ({TRAIN}) & wait"
    jobs = [alpha.submit(plain, prints=RISING, then=TRAIN), alpha.submit(zombie, prints=RISING, then=resubmit)]
    until(lambda: all((watching(job).step or 0) > 12 for job in jobs))
    alpha.run("scancel", *jobs)
    for job in jobs:
        alpha.wait_for(job, "CANCELLED")
    assert watching(jobs[0], 2).label == "CANCELLED_PRUNED"
    alpha.run("scancel", (alpha.folder / "again").read_text().strip())
    assert (webhook.about(plain), webhook.about(zombie)) == ([], [("fired", "came_back")])


def test_a_requeue_is_no_alert(alpha, watching, webhook):
    name = alpha.unique("requeue")
    job = alpha.submit(name, prints=RISING, then=TRAIN)
    until(lambda: watching(job).gate.verdict == "verified")
    alpha.run("scontrol", "requeue", job)
    until(lambda: watching(job).lead.state == "PENDING")
    alpha.start_soon(job)
    run = until(lambda: (run := watching(job)).health.status == "ok" and run)
    assert (run.restarts, run.gate.verdict, run.gate.failure, webhook.about(name)) == (1, "verified", None, [])


def test_gate_waits_for_the_first_step_or_its_timeout(alpha, cli):
    job = alpha.submit(
        "slow",
        prints="PPO runner created\n",
        then=f"until [ -e go ]; do sleep 0.2; done; cat {alpha.file(logs.rsl_rl(0, 1))}; sleep 600",
    )
    assert cli("gate", f"alpha:{job}", "--wait", "--timeout", "1").status == 3
    (alpha.folder / "go").touch()
    assert cli("gate", f"alpha:{job}", "--wait").status == 0


def test_capacity_sampling_and_efficiency(beta, folder, cli):
    # The lab has no GPU to ask, so nvidia-smi is a stand-in. The job step that runs it is real.
    (beta.folder / "nvidia-smi").write_text("#!/bin/sh\necho '40, 6000, 24000'; echo '60, 6000, 24000'\n")
    os.chmod(beta.folder / "nvidia-smi", 0o755)
    beta.configure(folder, gpu_sample_seconds=0.5, setup=f"export PATH={beta.folder}:$PATH")
    # Accounting counts whole seconds of CPU.
    busy = "until [ -e go ] && read -ra stat </proc/$$/stat && ((stat[13] + stat[14] > 150)); do :; done"
    job = beta.submit("sampled", "--gpus=rtx_3090:3", "--mem=1G", then=busy)
    beta.wait_for(job, "RUNNING")
    free = {
        (one["partition"], one["gpu"]): (one["free"], one["total"]) for one in cli("capacity", "--json").json["gpus"]
    }
    assert (free["gpu.24h", "rtx_3090"], free["gpu.4h", "rtx_4090"]) == ((1, 4), (4, 4))
    with Fleet(load_config(folder)) as fleet:
        fleet.start()
        usage = until(lambda: next((run.attempt.usage for run in fleet.views["beta"].runs if run.lead.id == job), None))
    assert (usage[0].gpu, usage[0].gpu_memory) == (50, 25)
    (beta.folder / "go").touch()
    until(lambda: find_run(cli, job, lambda run: run["state"] == "COMPLETED", "beta"))
    assert until(lambda: cli("health", f"beta:{job}", "--json").json["efficiency"]["cpu_percent"]) > 0


@pytest.mark.parametrize("transport", ["local", "asyncssh"])
def test_one_key_opens_a_shell_in_the_allocation(alpha, cli):
    program("tmux")
    name = alpha.unique("shell")
    job = alpha.submit(name)
    alpha.wait_for(job, "RUNNING")
    with Pane(RLCONSOLE) as pane:
        pane.see("rlconsole")
        pane.press("/")
        pane.type(name)
        pane.see(f"alpha:{job}")
        pane.press("$")
        until(lambda: "SLURM_OVERLAP" in pane.text().replace("\n", ""), describe=pane.text)
        pane.type("echo in job $SLURM_JOB_ID.")
        pane.see(f"in job {job}.")
        pane.type("echo in folder $PWD.")
        pane.see(f"in folder {alpha.run('squeue', '-h', '-j', job, '-o', '%Z')}.")
        pane.type("exit")
        pane.see(f"alpha:{job}")
    # On screen, the other tests' jobs may have pushed it out of view.
    assert f"a shell was opened beside job {job}" in cli("timeline").out

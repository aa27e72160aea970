import contextlib
import json
import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from rlconsole.config.paths import state_folder
from tests.support import RLCONSOLE, program, until
from tests.support.driving.tmux import Pane
from tests.support.sites.lab_runs import find_run
from tests.support.texts import logs

STEPS = logs.skyrl([step / 20 for step in range(12)], shape=lambda *point: logs.mirror(*point, **{"timing/step": 0.1}))
STEP = '''"WANDB_MIRROR kind=train step=$step metrics={\\"reward/avg_raw_reward\\": $step}"'''
TRAIN = f"for ((step = 13; ; step++)); do [ -e frozen ] || echo {STEP}; sleep 0.5; done"
DEADLOCK = """
import threading
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def sync_weights(mine, theirs):
    with mine:
        both.wait()
        theirs.acquire()
threading.Thread(target=sync_weights, args=(second, first)).start()
sync_weights(first, second)
"""
ECC = logs.traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")


@pytest.fixture
def configure(folder, webhook):
    def write(policy, **more):
        settings = {"policies": [policy], "alerts": {"webhooks": [{"url": webhook.url}]}, **more}
        settings |= {"health": {"stall_seconds": 5}, "launch": {"retry_after_seconds": 1}}
        (folder / "config.yaml").write_text(yaml.safe_dump(settings))

    return write


@contextlib.contextmanager
def watching():
    with subprocess.Popen([*RLCONSOLE, "watch"], stdout=subprocess.DEVNULL) as watch:
        try:
            yield watch
        finally:
            watch.kill()


def sent_commands():
    path = state_folder() / "commands.jsonl"
    entries = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return [(" ".join(entry["argv"]), entry["policy"]) for entry in entries if entry["outcome"] == "sent"]


def told(webhook, rule):
    return [body["message"] for body in webhook.received if (body["rule"], body["event"]) == (rule, "fired")]


def test_a_deadlock_is_found_by_stacks_and_requeued_once_with_three_consoles_open(
    alpha, folder, configure, webhook, cli
):
    program("tmux")
    alpha.configure(folder, poll_seconds=1, log_seconds=1)
    name = alpha.unique("rl__deadlock")
    shutil.copy(Path(sysconfig.get_path("scripts")) / "py-spy", alpha.folder)
    job = alpha.submit(name, prints=STEPS, then=f"PATH={alpha.folder}:$PATH python3 {alpha.file(DEADLOCK)}")
    # Other tests hang their jobs on purpose, which is no outage.
    configure({"when": "stalled", "runs": name, "then": "requeue"}, pause_policies_at=1000)
    until(lambda: find_run(cli, job, lambda run: run["gate"] == "verified"))
    until(lambda: "sync_weights" in cli("stacks", f"alpha:{job}").out, seconds=60)
    with contextlib.ExitStack() as stack:
        panes = [stack.enter_context(Pane(RLCONSOLE, (200, 40))) for _ in range(3)]
        until(lambda: told(webhook, "policy"), seconds=90, describe=panes[0].text)
        os.kill(panes[0].pid, signal.SIGKILL)
        alpha.wait_for(job, "PENDING")
        alpha.start_soon(job)
        until(lambda: webhook.about(name).count(("fired", "stalled")) == 2, seconds=90, describe=panes[1].text)
        panes[1].press("/")
        panes[1].type(name)
        panes[1].see("policy 'stalled → requeue' requeued")
        cli("watch", "--once")
    assert alpha.run("squeue", "-h", "-j", job, "-O", "State,RestartCnt").split() == ["RUNNING", "1"]
    assert sent_commands() == [(f"scontrol requeue {job}", "stalled → requeue")]
    assert len(set(told(webhook, "policy"))) == 1


@pytest.mark.parametrize("how", ["a script", "--wrap"])
def test_a_hardware_fault_is_retried_off_its_node(alpha, configure, webhook, how):
    if not alpha.keeps_submit_lines and how == "a script":
        pytest.skip("this Slurm keeps no submit lines")
    name = alpha.unique("ecc")
    fault = f'[ "$SLURMD_NODENAME" = alpha-n1 ] && cat {alpha.file(ECC)} && exit 1; sleep 600'
    configure({"when": "gpu_fault", "runs": name, "then": "retry", "at_most": 3})
    with watching():
        if how == "a script":
            job = alpha.submit(name, "--partition=pair", prints=STEPS, then=fault)
        else:
            job = alpha.sbatch("-J", name, "--partition=pair", "--wrap", fault)
        (message,) = until(lambda: told(webhook, "policy"), seconds=60)
    retry = alpha.run("squeue", "-h", "-n", name, "-o", "%i")
    try:
        assert ("without alpha-n1 (1 of 3)" in message, retry == job) == (True, how == "--wrap"), message
        if retry == job:
            alpha.start_soon(job)
        alpha.wait_for(retry, "RUNNING")
        assert alpha.run("squeue", "-h", "-j", retry, "-o", "%N %x") == "alpha-n2 alpha-n1"
    finally:
        alpha.run("scancel", "--name", name)


def test_a_run_that_has_only_the_faulty_node_is_retried_there_within_its_bound(alpha, configure, webhook):
    if not alpha.keeps_submit_lines:
        pytest.skip("this Slurm keeps no submit lines")
    name = alpha.unique("only")
    configure({"when": "gpu_fault", "runs": name, "then": "retry"})
    with watching():
        alpha.submit(name, prints=STEPS + ECC, then="exit 1")
        until(lambda: webhook.about(name).count(("fired", "failed")) == 2, seconds=60)
        (message,) = until(lambda: told(webhook, "policy"))
    assert "Slurm has no node for it but alpha-n1 (1 of 1)" in message


def test_an_outage_triggers_nothing(beta, folder, configure, webhook, cli):
    beta.configure(folder, timeout_seconds=5)
    prefix = beta.unique("rl")
    jobs = [beta.submit(f"{prefix}-{number}", prints=STEPS, then=TRAIN) for number in range(4)]
    configure({"when": "stalled", "runs": f"{prefix}-*", "then": "requeue"})

    def held():
        return [action["state"] for action in cli("policies", "--json").json["actions"]]

    with watching():
        until(lambda: find_run(cli, jobs[-1], lambda run: (run["step"] or 0) > 15, "beta"))
        with beta.without("slurmctld"):
            (beta.folder / "frozen").touch()
            until(lambda: not cli("runs", "--json").json["clusters"][0]["ok"])
        until(lambda: told(webhook, "policies_paused") and held() == ["paused"] * 4, seconds=60, describe=held)
        (beta.folder / "frozen").unlink()
        until(lambda: ("cleared", "policies_paused") in webhook.about(""), seconds=60)
    assert (held(), sent_commands(), [beta.state(job) for job in jobs]) == ([], [], ["RUNNING"] * 4)


@pytest.mark.parametrize("transport", ["local"])
def test_a_retry_inherits_nothing_from_the_job_that_watch_runs_in(alpha, configure, cli, monkeypatch):
    if not alpha.keeps_submit_lines:
        pytest.skip("this Slurm keeps no submit lines")
    name = alpha.unique("cron")
    alpha.submit(name, prints=STEPS + ECC, then="env >> environments; exit 1")
    configure({"when": "gpu_fault", "runs": name, "then": "retry"})
    monkeypatch.setenv("SLURM_JOB_ID", "999999")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    seen = alpha.folder / "environments"
    until(lambda: cli("watch", "--once") and seen.exists() and seen.read_text().count("SLURM_JOB_ID=") == 2, seconds=60)
    assert "SLURM_MEM_PER_CPU" not in seen.read_text()

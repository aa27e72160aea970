"""Two real Unix users: the lab's account, over ssh, and whoever runs the tests."""

import getpass
import os
import time

import pytest

from rlconsole.config.settings import load_config
from tests.support import until
from tests.support.driving.screen import console
from tests.support.sites.lab import Cluster
from tests.support.texts import logs

ME = getpass.getuser()


@pytest.fixture
def other(alpha):
    """The same cluster, as the user that the console is not."""
    cluster = Cluster(alpha.lab, alpha.name, "asyncssh" if alpha.transport == "local" else "local")
    yield cluster
    cluster.clear()


def runs(cli, *words):
    return {run["name"]: run for run in cli("runs", "--json", *words).json["runs"]}


@pytest.mark.parametrize("transport", ["local"])
async def test_another_users_job_is_watched_and_even_root_cannot_cancel_it(alpha, other, cli, folder):
    name = other.unique("theirs")
    job = other.submit(name, prints=logs.skyrl([0.1, 0.2, 0.4]))
    run = until(lambda: (run := runs(cli, "--user", "rllab").get(name)) and run["step"] == 3 and run)
    assert (run["user"], run["gate"], run["reward"]) == ("rllab", "verified", 0.4)
    assert name not in runs(cli)
    assert len(cli("metrics", name, "--user", "rllab", "--json").json["points"]) == 3
    refused = cli("cancel", f"alpha:{job}", "--user", "rllab", "--yes")
    assert refused.status == 1 and "belongs to rllab" in refused.err
    assert "--user NAME" in cli("cancel", f"alpha:{job}", "--yes").err
    async with console(load_config(folder)) as screen:
        await screen.press("J", "enter", "ctrl+u", *"rllab", "enter")
        await screen.select(name)
        await screen.press("x", "y")
        await screen.press("x")
        await screen.see("belongs to rllab")
    assert other.state(job) == "RUNNING"


def test_an_account_lists_everyone_in_it_and_an_unreadable_log_says_so(alpha, other, cli):
    account = alpha.unique("proj").lower().replace("_", "x")
    other.run("sacctmgr", "-i", "add", "account", account)
    other.run("sacctmgr", "-i", "add", "user", ME, f"account={account}")
    secret = other.file(logs.skyrl([0.1]))
    secret.chmod(0o600)
    other.wait_for(other.submit("closed", "-A", account, "-o", secret, "--open-mode=append"), "RUNNING")
    other.submit("elsewhere", "--hold")
    alpha.submit("later", "-A", account, "--begin=now+2hours")
    alpha.submit("mine-elsewhere", "--hold")
    found = runs(cli, "--account", account)
    assert {name: run["user"] for name, run in found.items()} == {"closed": ME, "later": "rllab"}
    assert (found["closed"]["gate"], found["closed"]["note"]) == (None, "cannot read the log: Permission denied")
    assert found["closed"]["expected_start"] is None
    assert found["later"]["expected_start"] == pytest.approx(time.time() + 7200, abs=120)
    assert "expected in 1h59" in cli("runs", "--account", account).out
    assert set(runs(cli, "--account", account, "--user", ME)) == {"closed"}


@pytest.mark.parametrize("flag", ["--user", "--account"])
def test_an_unknown_user_or_account_is_named(alpha, cli, flag):
    answer = cli("runs", flag, "nosuch")
    assert answer.status == 2 and f"unknown {flag[2:]} nosuch" in answer.err


def test_a_site_that_hides_other_users_jobs_is_named(beta, cli):
    admin = Cluster(os.environ["RLCONSOLE_LAB"], "beta", "local")
    conf = admin.lab / "beta" / "slurm.conf"
    usual = conf.read_text()
    admin.submit("hidden", "--hold")
    try:
        with admin.without("slurmctld"):
            conf.write_text(f"{usual}PrivateData=jobs\n")
        answer = cli("runs", "--user", ME, "--json")
        assert "hidden" not in [run["name"] for run in answer.json["runs"]]
        assert answer.status == 3 and "the site hides other users' jobs" in answer.err
    finally:
        with admin.without("slurmctld"):
            conf.write_text(usual)
        admin.clear()


@pytest.mark.parametrize("transport", ["local"])
def test_usage_agrees_with_accounting_over_every_life_of_a_requeued_job(alpha, cli):
    name = alpha.unique("twice")
    first = f"cat {alpha.file(logs.skyrl([0.1] * 4))}; sleep 3; scontrol requeue $SLURM_JOB_ID; sleep 60"
    then = f'if [ -z "$SLURM_RESTART_COUNT" ]; then {first}; fi; cat {alpha.file(logs.skyrl([0.1] * 6))}; sleep 2'
    job = alpha.submit(name, "--gpus=2", "--open-mode=append", then=then)
    until(lambda: (alpha.folder / f"slurm-{job}.out").exists() and alpha.state(job) == "PENDING")
    alpha.start_soon(job)
    until(lambda: "COMPLETED" in alpha.run("sacct", "-nX", "-j", job, "-o", "State"))
    seconds = list(map(int, alpha.run("sacct", "-DnX", "-j", job, "-o", "ElapsedRaw").split()))
    (run,) = (run for run in cli("usage", "--since", "1h", "--json").json["runs"] if run["name"] == name)
    assert run["gpu_hours"] == pytest.approx(2 * sum(seconds) / 3600)
    assert 0 < run["lost_to"]["redone_steps"] <= 2 * seconds[0] / 3600 + 1e-9

"""A run whose training went wrong keeps its warning after its job has ended."""

import math
import time
from pathlib import Path

import pytest
import yaml

from rlconsole.config.settings import load_config
from rlconsole.demo import slurm as made_up
from rlconsole.demo.simulator import Simulator
from tests.support.driving.screen import console
from tests.support.texts import logs

RISING = [step / 30 for step in range(1, 25)]
REWARDS = {"collapse": RISING + [0.01] * 12, "not_finite": RISING + [math.nan] * 12}
WORDS = {"collapse": "reward collapsed", "not_finite": "is not finite at step 36"}
every_rule = pytest.mark.parametrize("rule", REWARDS)


class Site:
    """A made-up cluster whose jobs a test starts and ends by hand."""

    def __init__(self, home, folder, webhook):
        self.folder = home / "site"
        Simulator(self.folder, [], 1, time.time())
        (self.folder / "logs").mkdir(exist_ok=True)
        (folder / "cluster_configs").mkdir()
        cluster = {"transport": "local", "setup": f"PATH={self.folder}/bin:$PATH", "poll_seconds": 0.5}
        (folder / "cluster_configs" / "site.yaml").write_text(yaml.safe_dump(cluster))
        (folder / "config.yaml").write_text(yaml.safe_dump({"alerts": {"webhooks": [{"url": webhook.url}]}}))

    def submit(self, number, rewards=None, first=1, **fields):
        job = made_up.new_job(str(number), "run", self.folder, "job.sh", time.time() - 9000 + number)
        job |= {"SubmitLine": "sbatch job.sh", **fields}
        if rewards:
            job.update(State="RUNNING", StartTime=job["SubmitTime"], NodeList="n1", BatchHost="n1")
            Path(job["StdOut"]).write_text(logs.skyrl(rewards, first))
        with made_up.jobs_of(self.folder) as jobs:
            jobs[str(number)] = job

    def end(self, number, state="COMPLETED", ago=0):
        with made_up.jobs_of(self.folder) as jobs:
            made_up.end(jobs[str(number)], state)
            jobs[str(number)]["EndTime"] -= ago


@pytest.fixture
def site(home, folder, webhook):
    return Site(home, folder, webhook)


def the_run(cli):
    (run,) = cli("runs", "--json").json["runs"]
    return run


def needs(cli):
    return cli("report", "--markdown").out.partition("## Needs you")[2].partition("## What happened")[0]


@every_rule
def test_the_warning_outlasts_the_job_until_it_is_acknowledged(cli, site, webhook, rule):
    site.submit(1, REWARDS[rule])
    (alert,) = cli("watch", "--json").json["alerts"]
    site.end(1)

    assert cli("watch", "--json").json["alerts"] == [alert]
    run = the_run(cli)
    assert (run["state"], run["health"], run["acknowledged"]) == ("COMPLETED", "warning", False)
    assert [concern["rule"] for concern in run["concerns"]] == [rule]
    assert WORDS[rule] in run["note"]
    assert needs(cli).count(WORDS[rule]) == 2
    assert (cli("health", "run").status, cli("status", "--json").json["need_you"]) == (1, 1)

    cli("alerts", "--ack", alert["id"])
    assert the_run(cli) == run | {"acknowledged": True, "note": "its warning was acknowledged"}
    assert WORDS[rule] not in needs(cli)
    assert (cli("health", "run").status, cli("status", "--json").json["need_you"]) == (0, 0)
    assert "is over" not in cli("timeline").out
    assert webhook.about("run") == [("fired", rule)]


@pytest.mark.parametrize("state", ["COMPLETED", "TIMEOUT", "CANCELLED"])
def test_a_run_that_ended_before_the_first_look_warns_and_wakes_nobody(cli, site, webhook, state):
    site.submit(1, REWARDS["collapse"])
    site.end(1, state, ago=7200)
    (alert,) = cli("watch", "--json").json["alerts"]
    cli("alerts", "--snooze", alert["id"])
    assert (alert["rule"], webhook.received) == ("collapse", [])
    assert WORDS["collapse"] in the_run(cli)["note"]


@pytest.mark.parametrize("rewards", [RISING, REWARDS["collapse"] + [0.8] * 9, REWARDS["not_finite"] + [0.8]])
def test_a_run_that_was_well_at_its_end_has_no_warning(cli, site, rewards):
    site.submit(1, rewards)
    site.end(1)
    run = the_run(cli)
    assert (run["concerns"], run["note"], run["health"], run["acknowledged"]) == ([], None, "unknown", False)


def test_only_new_steps_of_a_retry_end_the_warning(cli, site):
    site.submit(1, REWARDS["not_finite"])
    site.submit(2, Dependency="afterany:1")
    site.end(1, "TIMEOUT", ago=8999)
    assert [concern["rule"] for concern in the_run(cli)["concerns"]] == ["not_finite"]
    site.submit(2, [0.8, 0.8], first=20)
    assert the_run(cli)["concerns"] == []


def test_a_stall_that_the_runs_end_closed_is_not_called_over(cli, site, folder):
    (folder / "config.yaml").write_text("health: {stall_seconds: 0.001, startup_seconds: 0.001}")
    site.submit(1, RISING)
    assert [alert["rule"] for alert in cli("alerts", "--json").json["alerts"]] == ["stalled"]
    site.end(1, "CANCELLED")
    assert cli("alerts", "--json").json["alerts"] == []
    assert "is over" not in cli("timeline").out


@every_rule
def test_the_ledger_records_the_warning(cli, site, home, rule):
    site.submit(1, REWARDS[rule])
    site.end(1)
    (home / "running.md").write_text("| Job | State | Notes |\n|---|---|---|\n| 1 | RUNNING | mine |\n")
    (change,) = cli("ledger", "apply", "--yes", "--json", "--ledger", home).json["changes"]
    (record,) = (home / "archive").iterdir()
    assert WORDS[rule] in change["evidence"]
    assert WORDS[rule] in record.read_text().partition("- Warning: ")[2]
    assert WORDS[rule] in (home / "done.md").read_text().partition("| 1 | COMPLETED | mine; ")[2]


async def test_acknowledging_in_one_console_shows_in_the_others(site, folder):
    site.submit(1, REWARDS["collapse"])
    site.end(1, ago=7200)
    async with console(load_config(folder)) as screen:
        await screen.see("▲ run", "reward collapsed", "1 needs you", "A ack")
        await screen.press("A")
        await screen.see("✔ run", "its warning was acknowledged")
    async with console(load_config(folder)) as screen:
        await screen.see("✔ run", "its warning was acknowledged")

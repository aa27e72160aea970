"""Other people's runs and older runs, on the demo's clusters."""

import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.run_query import RunQuery
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.config.parts.policies import Policy
from rlconsole.control import job_control
from rlconsole.demo import slurm
from rlconsole.demo.cast import STORIES, TEAMMATES_STORIES
from rlconsole.demo.world import World
from rlconsole.errors import Refused
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch import retry
from rlconsole.oncall.service import OnCall
from rlconsole.probe.commands import _rows_with
from tests.support.driving.screen import console
from tests.support.sites.small_site import Site
from tests.support.texts import logs

THEIRS = {story.name for story in TEAMMATES_STORIES}
OWN = "rl__web_8b"
TEAMMATE = RunQuery(users=("teammate",))


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr("rlconsole.demo.world.STORIES", [story for story in STORIES if story.name == OWN])
    monkeypatch.setattr("rlconsole.demo.features.results.furnish", lambda folder, stories: None)
    return World(tmp_path / "demo")


@pytest.fixture
def config(world):
    return replace(world.config, clusters=world.config.clusters[1:2])


def names(runs):
    return {run.name for run in runs}


@pytest.mark.parametrize(
    ("query", "listed"),
    [
        (TEAMMATE, THEIRS),
        (RunQuery(users=("me", "teammate")), {OWN, *THEIRS}),
        (RunQuery(accounts=("RL",)), {OWN, *THEIRS}),
        (RunQuery(users=("teammate",), accounts=("rl",)), THEIRS),
        (RunQuery(users=("me",)), {OWN}),
    ],
)
def test_what_is_asked_for_is_listed_and_ones_own_runs_are_still_looked_after(config, query, listed):
    with Fleet(config, query=query) as fleet:
        (view,) = fleet.refresh()
    assert (names(view.listed), names(view.runs)) == (listed, {OWN})
    with Fleet(config) as fleet:
        assert names(fleet.refresh()[0].listed) == {OWN}


@pytest.mark.parametrize("query", [TEAMMATE, RunQuery(accounts=("rl",))])
def test_a_team_costs_no_more_slurm_calls_than_one_user(config, monkeypatch, query):
    asked = []
    run = Scheduler.run
    monkeypatch.setattr(Scheduler, "run", lambda self, argv, **more: asked.append(argv[0]) or run(self, argv, **more))

    def calls(query):
        with Fleet(config, query=query) as fleet:
            fleet.refresh()
            asked.clear()
            fleet.refresh()
        return [name for name in asked if name.startswith("s")]

    assert calls(query) == calls(RunQuery()) != []


def test_no_plan_and_no_policy_touches_another_users_job(world, config):
    policy = Policy(when=("stalled",), runs=("*",), then="cancel", dry_run=True)
    for owner, folder in (("teammate", world.config.folder / "teammate"), ("me", world.config.folder)):
        with slurm.jobs_of(folder / "birch") as jobs:
            log = folder / f"{owner}.out"
            log.write_text(logs.skyrl([0.1, 0.2, 0.3]))
            os.utime(log, (world.opened - 40000,) * 2)
            job = slurm.new_job(str(len(owner)), f"hung-{owner}", folder, "job.sbatch", world.opened - 41000)
            job |= {"State": "RUNNING", "StartTime": job["SubmitTime"], "NodeList": "g1", "StdOut": str(log)}
            jobs[job["JobID"]] = job | ({"UserName": owner} if owner == "teammate" else {})
    config = replace(config, settings=replace(config.settings, policies=(policy,)))
    with Fleet(config, query=TEAMMATE) as fleet:
        (view,) = fleet.refresh()
        assert names(run for run in view.listed if run.health.status == "stalled") == {"hung-teammate"}
        for run in view.listed:
            with pytest.raises(Refused, match="belongs to teammate"):
                job_control.plan(fleet, "cancel", [("birch", run.lead)])
        oncall = OnCall(fleet, deliver=False)
        oncall.duty = retry.policies(fleet)
        oncall.do_duty()
        oncall.step()
        assert [action.name for action in oncall.actions] == ["hung-me"]


def test_other_peoples_runs_alert_only_on_request_and_only_once(config):
    def alerts(query):
        with Fleet(config, query=query) as fleet:
            fleet.refresh()
            oncall = OnCall(fleet, deliver=False)
            oncall.step()
            return {incident.id: incident.name for incident in oncall.open}

    own = alerts(TEAMMATE)
    assert OWN in own.values() and THEIRS.isdisjoint(own.values())
    everyones = alerts(replace(TEAMMATE, alerts=True))
    assert sorted(everyones.values()) == sorted([*own.values(), "ppo_math_kl"])
    assert alerts(RunQuery()) == own
    assert alerts(replace(TEAMMATE, alerts=True)) == everyones


def test_older_runs_are_found_on_request_and_stay_out_of_the_counts(tmp_path, cli, monkeypatch):
    site = Site(tmp_path)
    site.job(1, logs.skyrl([0.5]), ended_ago=20 * 86400)
    site.job(2, logs.skyrl([0.5]), ended_ago=7200)
    monkeypatch.setattr("rlconsole.cli.configured.load_config", lambda *_, **__: site.config)
    for words, listed in {(): {"job2"}, ("--since", "30d"): {"job1", "job2"}, ("--history", "1h"): set()}.items():
        assert {run["name"] for run in cli("runs", "--json", *words).json["runs"]} == listed
    assert "--history" in cli("metrics", "site:1").err
    assert cli("metrics", "site:1", "--history", "30d", "--json").json["last_step"] == 1
    with Fleet(site.config, query=RunQuery(seconds=30 * 86400)) as fleet:
        assert names(fleet.refresh()[0].runs) == {"job2"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("runs", "--user", "a;b"), "not a name"),
        (("runs", "--account=-x"), "not a name"),
        (("runs", "--user", ","), "1 to 200 names"),
        (("watch", "--once", "--alert-others"), "nobody else"),
        (("--user", "teammate", "sync", "run"), "only on your own"),
    ],
)
def test_a_bad_query_is_refused(cli, words, cause):
    answer = cli(*words)
    assert answer.status == 2 and cause in answer.err


@given(st.lists(st.tuples(st.sampled_from(["a", "B", "\nb"]), st.text("a\n|"))))
def test_the_probe_keeps_whole_rows(rows):
    text = "".join(f"7~{name}~{account}~\n" for account, name in rows)
    kept = _rows_with(text, "~", 3, [(2, "b")]).split("~")
    assert kept[1::3] == [name for account, name in rows if account == "B"]


async def test_the_key_lists_a_teammate_whose_rows_refuse_every_change(world, config):
    async with console(config) as screen:
        await screen.see(OWN)
        await screen.press("J", "enter", *"teammate", "enter")
        await screen.see("USER", "me, teammate", "verified", "expected in 4", "out of memory", *THEIRS)
        await screen.select("rl__math_14b")
        assert "x cancel" not in screen.text()
        for key in (*"xHURKt$@ucMyB", "ctrl+f"):
            await screen.press("escape", key)
            assert screen.app.screen is screen.app.main and "belongs to teammate" in screen.text(), key
        for words in ("Forward a port", "Prune the run", "Cancel, queued"):
            await screen.press("escape", ":", *words.lower())
            await screen.see(words)
            await screen.press("enter")
            await screen.see("belongs to teammate")
        await screen.press("J", "enter")
        await screen.lose("rl__math_14b")
        await screen.press("J", "enter", "ctrl+u", *"nosuch", "enter")
        await screen.see("No run is listed. Unknown user nosuch.")
    with slurm.jobs_of(world.config.folder / "teammate" / "birch") as jobs:
        assert "CANCELLED" not in {job["State"] for job in jobs.values()}

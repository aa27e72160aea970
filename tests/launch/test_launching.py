import json
import re
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from rlconsole.cli.workflows import launch as launch_command
from rlconsole.control import audit_log
from rlconsole.demo import slurm
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launches
from rlconsole.launch import follow
from rlconsole.launch.planning.plan import LaunchRequest
from rlconsole.launch.planning.planner import LaunchPlanner
from rlconsole.ui.launch.progress_screen import LaunchScreen
from tests.support.driving.screen import console
from tests.support.sites import checkouts
from tests.support.sites.checkouts import row_of

QUICK = ("moleworks", "--waive", "smoke")


@pytest.fixture
def site(launch_site):
    return launch_site


def test_nothing_is_submitted_unasked_in_read_only_mode_against_a_rule_or_without_a_ledger(site, cli):
    assert "not confirmed" in cli("launch", "moleworks").err
    assert "read-only" in site.launch("moleworks", "--read-only").err
    assert site.launch("moleworks", "time=1h").status == 1
    assert site.launch("moleworks", "cluster=astr").status == 2
    (site.ledger / "running.md").unlink()
    refused = site.launch("moleworks")
    assert (refused.status, refused.json["violations"][0]["rule"], site.jobs()) == (1, "ledger-row", [])
    assert site.launch("script").json["job"] == site.jobs()[0]["JobID"]


@pytest.mark.parametrize(
    ("python", "said"),
    [
        ("sh -c 'echo ImportError: no warp; exit 1'", "no warp"),
        ("true", "without a training step"),
        ("no-such-python", "cannot be run"),
    ],
)
def test_a_smoke_test_that_does_not_train_blocks_the_launch(site, python, said):
    answer = site.launch("moleworks", f"python={python}", "--waive", "plain-values")
    assert (answer.status, answer.json["violations"][0]["rule"], site.jobs()) == (1, "smoke", [])
    assert said in answer.json["violations"][0]["message"]


def test_a_sweeps_confirmation_shows_its_script_once_and_then_what_differs(site, cli):
    sweep = ("launch", "rlinf-rlpd", "--sweep", "cpus=4,6,8")
    asked = cli(*sweep).err
    assert (asked.count("set -euo pipefail"), asked.count("sbatch --parsable")) == (1, 3)
    assert asked.count("is the first run's script, except:") == asked.count("- #SBATCH --cpus-per-task=4") == 2
    assert "+ #SBATCH --cpus-per-task=6" in asked and "+ #SBATCH --cpus-per-task=8" in asked
    assert cli(*sweep, "--dry-run").out.count("set -euo pipefail") == 3


async def test_the_review_of_a_sweep_shows_how_each_later_script_differs(site):
    with Fleet(site.config) as fleet:
        plans = LaunchPlanner(fleet).plans(LaunchRequest("rlinf-rlpd", sweep={"cpus": ("4", "6")}))
        async with console(site.config, (160, 120), loaded=True) as screen:
            screen.app.push_screen(LaunchScreen(fleet, plans))
            await screen.see("except:", "- #SBATCH --cpus-per-task=4", "+ #SBATCH --cpus-per-task=6")
            assert screen.text().count("set -euo pipefail") == 1


def test_the_smoke_recipe_runs_here_and_closes_its_own_row(site):
    answer = site.launch("moleworks-smoke")
    assert (answer.status, answer.json["verdict"], answer.json["job"]) == (0, "verified", None)
    assert site.launch("moleworks-smoke", "python=false").status == 1
    done = (site.ledger / "done.md").read_text()
    assert ("| COMPLETED |" in done, "| FAILED_INVALID |" in done) == (True, True)
    assert "moleworks-smoke" not in (site.ledger / "running.md").read_text()


def test_terras_gates_must_print_pass_and_a_shared_checkouts_own_changes_are_kept(site, home):
    keys = ["terra-solo", f"baselines={checkouts.terra(home / 'here')}", "python=/usr/bin/python3"]
    checkouts.write(home / "here/terra", {"terra/env.py": "REWARD = (\n"})
    assert site.launch(*keys).json["violations"][0]["rule"] == "py-compile"
    checkouts.write(home / "here/terra", {"terra/env.py": "REWARD = 2\n"})
    silent = site.launch(*keys[:2], "python=env SILENT=model-policy /usr/bin/python3").json["violations"]
    assert [one["rule"] for one in silent] == ["model-policy"]

    there = checkouts.terra(home / "team").parent / "terra" / "terra"
    checkouts.write(there, {"env.py": "REWARD = 3\n", "state.py": "SIZE = 3\n"})
    keys = [*keys[:2], "shared=yes", f"workspace={home}/team"]
    assert "changes of its own in terra/env.py" in site.launch(*keys).json["error"]
    assert ((there / "env.py").read_text(), site.jobs()) == ("REWARD = 3\n", [])
    checkouts.write(there, {"env.py": "REWARD = 1\n"})
    assert site.launch(*keys).status == 0
    assert [(there / name).read_text() for name in ("env.py", "state.py")] == ["REWARD = 2\n", "SIZE = 3\n"]


def test_a_sweep_gives_each_run_its_row_and_contract_and_a_waiver_is_recorded(site, cli):
    answer = site.launch(*QUICK, "--sweep", "worlds=100,200", "time=8h", "--waive", "real-run-24h", "scalars=Diag/slip")
    jobs = [run["job"] for run in answer.json["runs"]]
    assert (answer.status, jobs) == (0, [job["JobID"] for job in site.jobs()])
    assert all("waived real-run-24h smoke" in row_of(site.ledger, job) for job in jobs)
    with Fleet(site.config) as fleet:
        assert ["waive", "real-run-24h"] in [entry["argv"][:2] for entry in audit_log.command_log(fleet)]
    site.play()
    gate = cli("gate", f"aster:{jobs[1]}", "--json").json
    terms = {one["name"]: (one["seen"], one["holds"]) for one in gate["contract"]}
    assert (gate["verdict"], terms["worlds"], terms["code"][1]) == ("verified", ("200", True), True)
    site.play(110)
    assert "expected Diag/slip logged" in cli("gate", f"aster:{jobs[1]}", "--json").json["headline"]


def test_a_sweep_that_is_launched_run_by_run_is_warned_of(site, cli):
    def warned(*words):
        answer = cli("launch", "moleworks", "task=fee_excavation", *words, "--dry-run", "--json")
        assert answer.status == 0
        return {one["rule"]: one["message"] for one in answer.json["warnings"]}

    job = site.launch(*QUICK, "task=fee_excavation", "profile=slope", "seed=1").json["job"]
    assert job in warned("profile=slope", "seed=2")["one-seed"]
    assert warned("profile=slope", "seed=2", "finalists=yes") == warned("profile=slope", "seed=2", "args=--lr 1") == {}
    assert list(warned("profile=trench", "seed=1")) == ["fee-sweep-control"]
    assert "not 30000,40000" in warned("profile=rbf", "seed=1", "worlds=30000")["fee-sweep-worlds"]
    assert warned("profile=rbf", "seed=1", "gpu=rtx_3090").keys() == {"prefer-4090"}


def test_the_first_launch_starts_a_ledger_that_has_no_file_yet(site, cli):
    shutil.rmtree(site.ledger)
    assert ("new-ledger" in cli("launch", *QUICK).err, site.ledger.exists()) == (True, False)
    answer = site.launch(*QUICK)
    assert (answer.status, "PENDING" in row_of(site.ledger, answer.json["job"])) == (0, True)


def test_a_failed_launcher_is_believed_only_about_a_job_that_is_new(site):
    launcher = site.tree / "cluster" / "submit_job.sh"
    launcher.write_text(launcher.read_text().replace("&& exec ", "&& ") + "exit 1\n")
    assert site.launch(*QUICK).json["job"] == site.jobs()[0]["JobID"]
    launcher.write_text("#!/bin/sh\necho Resuming job id: 7; echo rsync: no room; exit 1\n")
    answer = site.launch(*QUICK)
    assert (answer.status, answer.json["job"], row_of(site.ledger, "7")) == (1, None, "")


def test_a_3090_is_suggested_only_after_a_long_wait(site, cli):
    site.launch(*QUICK)
    assert "3090" not in cli("alerts").out
    site.configure(long_wait_seconds=1e-6)
    assert "resubmit it with gpu=rtx_3090" in cli("launch", *QUICK, "--yes", "--timeout", "1s").err


def test_a_launch_whose_answer_is_lost_is_never_submitted_twice(site):
    down = site.folder / "aster" / "down"
    site.configure(reconnect_seconds=0.01)
    site.break_launcher(f"touch {down}; echo Connection closed by remote host; exit 255")
    lost = site.launch(*QUICK)
    assert (lost.status, "not known whether" in lost.json["error"]) == (3, True)
    down.unlink()
    found = site.launch(*QUICK)
    assert (found.status, [found.json["job"]]) == (0, [job["JobID"] for job in site.jobs()])
    assert row_of(site.ledger, found.json["job"])


def test_a_launcher_that_loses_its_connection_before_sbatch_leaves_nothing(site):
    checkouts.write(site.tree, {"cluster/submit_job.sh": "#!/bin/sh\necho ssh: Connection timed out; exit 255\n"})
    before = (site.ledger / "running.md").read_text()
    answer = site.launch(*QUICK)
    assert (answer.status, "no job was submitted: ssh: Connection timed out" in answer.err) == (1, True)
    assert ((site.ledger / "running.md").read_text(), Launches(site.config).all()) == (before, [])


@pytest.mark.parametrize(
    ("words", "status", "kind"),
    [
        ((), 0, "warnings"),
        (("purpose=real",), 1, "violations"),
        (("purpose=debug",), 0, None),
        (("purpose=real", "--waive", "real-run-wandb"), 0, None),
    ],
)
def test_a_script_with_no_wandb_run_is_bad_only_if_it_was_called_real(site, cli, monkeypatch, words, status, kind):
    monkeypatch.setattr("rlconsole.launch.follow.WANDB_SECONDS", 0)
    look = follow.LaunchFollower.look
    monkeypatch.setattr(follow.LaunchFollower, "look", lambda follower: site.play() or look(follower))
    answer = cli("launch", "script", *words, "--yes", "--json")
    named = [name for name in ("warnings", "violations") for one in answer.json[name] if "wandb" in one["rule"]]
    assert (answer.status, answer.json["verdict"], named) == (status, "verified", [kind] if kind else [])


def test_a_script_called_real_is_bad_too_where_the_plan_only_warned_that_wandb_is_off(site, cli, monkeypatch):
    monkeypatch.setattr("rlconsole.launch.follow.WANDB_SECONDS", 0)
    look = follow.LaunchFollower.look
    monkeypatch.setattr(follow.LaunchFollower, "look", lambda follower: site.play() or look(follower))
    answer = cli("launch", "script", "purpose=real", "env.WANDB_MODE=offline", "--yes", "--json")
    assert (answer.status, [violation["rule"] for violation in answer.json["violations"]]) == (1, ["real-run-wandb"])


def test_a_damaged_or_newer_record_is_passed_over(site, cli):
    site.launch(*QUICK)
    path = next((site.config.state / "launches").iterdir())
    assert path.stat().st_mode & 0o077 == 0
    path.with_name("newer.json").write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    path.write_text("[")
    assert (Launches(site.config).all(), cli("runs").status) == ([], 0)


async def test_the_wizard_checks_as_you_type_and_follows_the_launch_into_the_gate_pane(site):
    site.configure(retry_after_seconds=1e-6)
    async with console(site.config, (110, 50)) as screen:
        await screen.press("b")
        await screen.see("Launch a run")
        await screen.press("enter")
        await screen.see("No rule is broken")
        await screen.press(*["down"] * 5, *"2h")
        await screen.see("✖ real-run-24h")
        await screen.press("enter", "ctrl+w", "space", "enter")
        await screen.see("real-run-24h, waived")
        await screen.press("enter")
        await screen.see("✔ smoke", "./submit_job.sh", "enter launch")
        await screen.press("enter", "enter")
        await screen.lose("Launch 1 run")
        assert site.jobs() == []
        await screen.press("enter", "y")
        await screen.see("queued")
        site.play()
        await screen.see("verified", "Gates passed", "wandb_url=")
        await screen.press("escape")
        job = site.jobs()[0]["JobID"]
        assert "RUNNING" in row_of(site.ledger, job)
        await screen.select(next(one.run.name for one in screen.rows.shown if one.run.lead.id == job))
        await screen.press("]", "]")
        await screen.see("moleworks, launch", "✔ code")

        await screen.press("u", *"retry up", "enter", "y")
        await screen.see("may retry 3 times")
        assert Launches(site.config).all()[0].retries == 3
        await screen.press("u", *"latest", "enter")
        await screen.see("Launch moleworks", "model_0.pt", "✖ real-run-24h")
        site.end("NODE_FAIL")
        await screen.wait(lambda: f"retried job {job} as job" in Launches(site.config).all()[0].retry_note)
        assert len(site.jobs()) == 2
        rule = f"retry:{Launches(site.config).all()[0].id}"  # as the first release called it
        await screen.wait(lambda: rule in [alert.rule for alert in screen.app.watched.oncall.incidents.since(0)])


@pytest.mark.parametrize("recipe", ["terra-solo", "rlinf-rlpd", "moleworks-no-aoa", "script"])
def test_the_demo_launches(site, cli, recipe):
    job = (answer := site.launch(recipe)).json["job"]
    assert job, answer.err
    site.play()
    assert cli("gate", f"aster:{job}").status == 0


async def test_the_wizard_opens_a_sweeps_review_with_its_runs_and_a_failed_runs_report_with_its_cause(site):
    own = "keys: {lr: {default: '1'}}\nscript: '#!/bin/bash'\ncommand: ['sbatch --parsable {{job_script}} {{lr}}']"
    checkouts.write(site.folder / "recipes", {"mine.yaml": own})
    async with console(site.config, (80, 24)) as screen:
        await screen.press("b", *"mine", "enter")
        await screen.see("No rule is broken")
        await screen.press("up", *"lr=1,2")
        await screen.see("by 2 runs")
        await screen.press("enter")
        await screen.see("Sweep       2 runs", "Run 1       lr=1", "Run 2       lr=2")
        await screen.press("enter", "y")
        await screen.see("2 queued")
        site.end("NODE_FAIL")
        await screen.see("1 failed", "Cause", "Fix")
        assert "Resources" not in screen.text().partition("Fix")[0]


def test_a_sweeps_report_opens_with_the_counts_and_the_run_that_failed(site, cli, monkeypatch):
    start = follow.start

    def start_and_fail_the_last(*arguments):
        start(*arguments)
        site.play(20)
        site.end("NODE_FAIL")

    monkeypatch.setattr(follow, "start", start_and_fail_the_last)
    lines = [
        " ".join(line.split()) for line in cli("launch", *QUICK, "--sweep", "worlds=1,2,3", "--yes").out.splitlines()
    ]
    assert lines[0] == "Sweep 3 runs: 1 failed, 2 verified"
    assert lines[1].startswith(f"Run 3 worlds=3, job {site.jobs()[2]['JobID']}, failed: ")
    assert lines[5] == "Run 3 worlds=3"


@pytest.mark.parametrize(
    ("place", "rule"), [("$SCRATCH/x", "no-shell"), ("${HOME}", "no-shell"), ("/no/such", "folder")]
)
def test_a_folder_that_a_submission_could_not_enter_fails_the_dry_run_too(site, cli, place, rule):
    (site.folder / "recipes").mkdir(exist_ok=True)
    (site.folder / "recipes" / "own.yaml").write_text(f"folder: {place}\ncommand: [sbatch job.sh $DATA]\n")
    dry = cli("launch", "own", "--dry-run", "--json")
    assert (dry.status, [found["rule"] for found in dry.json["violations"]]) == (1, [rule])
    assert "$DATA is passed on as it is written" in dry.json["warnings"][0]["message"]
    assert (site.launch("own").json["violations"], site.jobs()) == (dry.json["violations"], [])


@pytest.mark.parametrize(("recipe", "gives_up"), [("script", True), ("mine", False)])
def test_only_an_arbitrary_script_is_given_up_on_for_showing_no_trainer(site, cli, monkeypatch, recipe, gives_up):
    own = "script: \"#!/bin/bash\\npython train.py\"\ncommand: ['sbatch --parsable {{job_script}}']"
    checkouts.write(site.folder / "recipes", {"mine.yaml": own})
    started = threading.Event()
    judge = launch_command._is_no_trainer

    def sleep(_):
        if started.is_set():
            raise KeyboardInterrupt
        with slurm.jobs_of(site.folder / "aster") as jobs:
            job = list(jobs.values())[-1]
            job |= {"State": "RUNNING", "StartTime": int(time.time()) - 100, "NodeList": "g1"}
        Path(job["StdOut"]).parent.mkdir(parents=True, exist_ok=True)
        Path(job["StdOut"]).write_text("importing\n")
        time.sleep(0.05)

    def judged(outcome):
        if outcome.attempt and outcome.attempt.job.started:
            started.set()
        return judge(outcome)

    monkeypatch.setattr(launch_command, "_is_no_trainer", judged)
    monkeypatch.setattr(launch_command, "time", SimpleNamespace(time=time.time, monotonic=time.monotonic, sleep=sleep))
    answer = cli("launch", recipe, "--yes")
    assert (answer.status, "no trainer has shown" in answer.err) == (3, gives_up)
    assert not re.search(r"(?m)^ +\d+$", answer.err)

"""A folder that is too large to list is never taken for one that was listed whole."""

import json
import os
import shlex
import subprocess

import pytest

from rlconsole.cluster import folders
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch.planning import lints
from rlconsole.launch.planning.plan import PlannedLint
from tests.support.runs.finished_run import FLAGS, FinishedRun, configure, tree
from tests.support.sites import checkouts
from tests.support.sites.host import Box
from tests.support.sites.small_site import Site
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made

LIMIT = 40


@pytest.fixture
def crowd(monkeypatch):
    monkeypatch.setattr(folders, "MAX_ENTRIES", LIMIT)

    def fill(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(LIMIT + 1):
            (folder / f"other-{number}").touch()
        return f"the listing of {folder} was cut"

    return fill


def test_a_listing_is_whole_up_to_the_limit_and_refused_past_it(fleet, home):
    folder = home / "many"
    folder.mkdir()
    (folder / "0").touch()
    for number in range(1, folders.MAX_ENTRIES):
        os.link(folder / "0", folder / str(number))
    assert len(folders.matching(fleet.here, [str(folder)], r"\d{5}")) == folders.MAX_ENTRIES - 10_000
    (folder / "one more").touch()
    with pytest.raises(folders.ListingCut, match="over 50,000 entries"):
        folders.matching(fleet.here, [str(folder)], "0")
    assert folders.matching_each(fleet.here, [(str(folder), "0")]) == {(str(folder), "0"): None}


@pytest.mark.parametrize("place", ["logs", "job-a/exports", "job-a/exports/global_step_10/policy", ".."])
def test_no_checkpoint_is_chosen_and_nothing_is_deleted_from_a_cut_listing(cli, home, folder, crowd, place):
    run = FinishedRun(home / "experiments")
    configure(folder, hub={"kind": "folder", "path": str(home / "hub")})
    cluster = {"transport": "local", "setup": Site(folder).config.clusters[0].setup}
    checkouts.write(folder, {"cluster_configs/site.yaml": json.dumps(cluster)})
    assert cli("best", run.root).status == 0
    said = crowd((run.root / place).resolve())
    before = tree(run.root)
    for words in (["best", run.root], ["cleanup", "run", run.root, *FLAGS, "--yes", "--delete", run.job]):
        answer = cli(*words)
        assert (answer.status, said in " ".join((answer.out + answer.err).split())) == (1, True), answer
    assert (tree(run.root), (home / "hub" / "models").exists()) == (before, False)


def test_a_curve_is_not_made_from_some_of_a_folders_logs(cli, home, crowd):
    run = FinishedRun(home / "experiments")
    said = crowd(run.root.parent)  # a relaunch's folder may be among those that were not seen
    answer = cli("metrics", run.root)
    assert (answer.status, said in answer.err) == (1, True)
    assert cli("metrics", run.log).status == 0


def test_a_checkpoint_is_not_synced_from_a_cut_listing(cli, home, folder, crowd):
    checkouts.write(folder, {"cluster_configs/far.yaml": "transport: local", "config.yaml": "results: {folder: ~/to}"})
    run = checkouts.write(home / "run", {"train.log": logs.rsl_rl(0, 1), "checkpoints/model_0.pt": "weights"})
    said = crowd(run / "checkpoints")
    answer = cli("sync", f"far:{run}", "--checkpoint", "latest")
    assert (answer.status, said in answer.err, list(home.glob("to/**/*.pt"))) == (1, True, [])


def test_only_the_job_with_the_cut_folder_goes_without_its_files_and_the_cluster_says_so(home, folder, crowd):
    site = Site(folder)
    for number in (1, 2):
        checkouts.write(home / f"run{number}", {"events.out.tfevents.1.node": ""})
        site.job(number, f"Saving tensorboard log to {home}/run{number}\n")
    said = crowd(home / "run1")
    with Fleet(site.config) as fleet:
        (view,) = fleet.refresh()
        assert view.ok
        assert said in view.warning and "job 1 " in view.warning
        assert {run.name: len(run.sources) for run in view.runs} == {"job1": 1, "job2": 2}
        for other in home.glob("run1/other-*"):
            other.unlink()
        (view,) = fleet.refresh()
        assert (view.warning, [len(run.sources) for run in view.runs]) == ("", [2, 2])


def test_a_hosts_run_gets_no_log_from_a_cut_listing_and_the_host_says_so(cli, home, folder, crowd):
    box = Box(home / "box")
    cluster = {"transport": "local", **box.settings(log="own/{name}-*.txt")}
    checkouts.write(folder, {"cluster_configs/brev.yaml": json.dumps(cluster)})
    said = crowd(box.folder / "own")
    try:
        line = f"nohup {shlex.join(box.trainer('one'))} </dev/null >/dev/null 2>&1 &"
        subprocess.run(["sh", "-c", line], cwd=box.folder, check=True, start_new_session=True)
        box.pid("one")
        box.write("own/one-1.txt", "")
        answer = cli("jobs", "--json")
        assert ([job["stdout"] for job in answer.json["jobs"]], said in answer.err) == ([None], True)
    finally:
        box.clear()


def test_a_demo_buffer_that_cannot_be_listed_is_not_said_to_lack_its_files(fleet, home, crowd):
    demos = checkouts.rlinf(home / "RLinf") / "demos"
    said = crowd(demos)
    lint = PlannedLint("demo-buffer", "demo-buffer", str(demos), (), 1, 1, "", "")
    (violation,) = lints.run(fleet.here, [lint], "/", strict=True)
    assert said in violation.message


def test_too_many_subfolders_to_search_are_not_taken_for_having_no_checkpoint(cli, home, monkeypatch):
    monkeypatch.setattr(folders, "MAX_SUBFOLDERS", 2)
    files = {f"{number}.txt": "" for number in range(5)} | {"train.log": logs.rsl_rl(1, 1) + logs.rsl_rl(2, 2)}
    run = checkouts.write(home / "run", files | {f"z/checkpoints/global_step_{step}/actor": "" for step in (1, 2)})
    assert cli("best", run, "--json").json["step"] == 2
    checkouts.write(run, {"a/note": "", "b/note": ""})
    assert "too many to search" in cli("best", run).err


def health_of_job_1(cli, folder, site, **settings):
    cluster = {"transport": "local", "setup": site.config.clusters[0].setup}
    checkouts.write(folder, {"cluster_configs/site.yaml": json.dumps(cluster), "config.yaml": json.dumps(settings)})
    return " ".join(cli("health", "site:1").out.split())


def test_a_quiet_runs_health_says_that_its_demo_buffer_could_not_be_listed(cli, home, folder, crowd):
    site, said = Site(folder), crowd(home / "demos")
    config = json.dumps({"demo_buffer": {"load_path": str(home / "demos")}}, indent=2)
    site.job(1, f"[INFO 01:02:03 RLinf] RLinf is running on a cluster\n{config}\n")
    health = health_of_job_1(cli, folder, site, health={"stall_seconds": 1, "silent_startup_seconds": 1e-6})
    assert f"cannot check the demo buffer: {said}" in health
    assert "metadata.json" not in health


def test_a_run_whose_checkpoint_rule_meets_a_cut_listing_is_not_healthy_and_says_why(cli, home, folder, crowd):
    site, said = Site(folder), crowd(home / "saves")
    site.job(1, f"'default_local_dir': '{home}/saves'\n{made.verl(1, 0.5)}")
    health = health_of_job_1(cli, folder, site, alerts={"rules": [{"name": "saved", "checkpoint": True}]})
    assert health.startswith("Health unknown")
    assert said in health
    assert cli("runs", "--json").json["runs"][0]["note"].startswith(f"cannot check your rules: {said}")

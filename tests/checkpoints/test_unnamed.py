"""Checkpoints that no log names are found, and a neighbour's are left alone."""

import os
import time

import pytest

from rlconsole.checkpoints import best_checkpoint, pruned
from rlconsole.config.clusters import ClusterConfig
from rlconsole.errors import Refused
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import resolve
from rlconsole.launch import again
from rlconsole.results import references, sweep
from rlconsole.results.fetching import pins
from tests.support.sites.small_site import Site
from tests.support.texts import logs

LOG = "".join(logs.rsl_rl(step, step / 4) for step in range(11))


@pytest.fixture
def site(folder):
    return Site(folder)


def save(site, folder, steps=(0, 5, 10), seconds_ago=0):
    (site.folder / folder).mkdir(parents=True, exist_ok=True)
    for step in steps:
        path = site.folder / folder / f"model_{step}.pt"
        path.touch()
        os.utime(path, (time.time() - seconds_ago,) * 2)


def choice(site, job):
    with Fleet(site.config) as fleet:
        return best_checkpoint.of_target(fleet, resolve(fleet, [str(job)], in_depth=True), search=True)


def test_only_those_that_were_written_while_the_job_ran_count(site):
    site.job(1, LOG)
    save(site, "out/yesterday", seconds_ago=86_400)
    save(site, "out/today")
    save(site, "out/today", steps=[7], seconds_ago=86_400)
    found = choice(site, 1)
    assert (sorted(found.saves.by_step), found.best.path) == ([0, 5, 10], f"{site.folder}/out/today/model_10.pt")


def test_a_folder_that_could_be_a_neighbours_is_only_offered(site):
    site.job(1, LOG)
    site.job(2, LOG)
    save(site, "out/a")
    found = choice(site, 1)
    assert found.best is None
    assert f"{site.folder}/out/a may be another run's" in found.why_none


def test_a_jobs_name_or_id_in_the_path_tells_neighbours_apart(site):
    for job in (4711, 4712, 4713):
        site.job(job, LOG)
    save(site, "out/job4711")
    save(site, "out/run-4712")
    assert choice(site, 4711).saves.folder == f"{site.folder}/out/job4711"
    assert choice(site, 4712).saves.folder == f"{site.folder}/out/run-4712"
    assert not choice(site, 4713).saves.by_step


def test_each_job_gets_the_folder_that_is_nearest_to_its_metrics(site):
    for job in (1, 2):
        site.job(job, f"Saving tensorboard log to {site.folder}/sweep/seed{job}/tb/run\n{LOG}")
    save(site, "sweep/seed1/weights")
    assert choice(site, 1).saves.folder == f"{site.folder}/sweep/seed1/weights"
    assert not choice(site, 2).saves.by_step


def test_a_sync_and_a_sweep_find_what_best_finds(site):
    site.job(1, LOG)
    save(site, "out/today")
    with Fleet(site.config) as fleet:
        (pin,) = pins.named(fleet, "1", ["best"])
        (row,) = sweep.tabulate(fleet, references.find(fleet, "1")).table.rows
    assert (pin.path, row["saves"], row["last_save"]) == (f"{site.folder}/out/today/model_10.pt", 3, 10)


def test_a_sweep_too_large_to_search_does_not_say_that_there_are_no_saves(site, monkeypatch):
    monkeypatch.setattr(sweep, "MAX_SEARCHED", 0)
    site.job(1, LOG)
    save(site, "out/today")
    with Fleet(site.config) as fleet:
        (row,) = sweep.tabulate(fleet, references.find(fleet, "1")).table.rows
    assert row["saves"] is None


def test_a_run_continues_from_what_best_finds(site):
    site.job(1, LOG, ended_ago=1)
    save(site, "out/today", seconds_ago=10)
    with Fleet(site.config) as fleet:
        (view,) = fleet.refresh()
        assert again.checkpoint(fleet, view, view.runs[0], "best") == f"{site.folder}/out/today/model_10.pt"


def test_what_could_be_a_neighbours_is_neither_fetched_nor_continued_from(site):
    site.job(1, LOG)
    site.job(2, LOG)
    save(site, "out/a")
    with Fleet(site.config) as fleet:
        (view,) = fleet.refresh()
        with pytest.raises(Refused, match="may be another run's"):
            pins.named(fleet, "1", ["latest"])
        with pytest.raises(Refused, match="may be another run's"):
            again.checkpoint(fleet, view, view.runs[0], "latest")


def test_a_prune_that_only_the_cluster_knows_of_does_not_cost_the_best_its_place(site, folder, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "there"))
    site.job(1, LOG)
    save(site, "out/today", steps=[10])
    record = pruned.record_path(folder / "there" / "rlconsole", f"{site.folder}/out/today")
    record.parent.mkdir(parents=True)
    record.write_text('{"version": 1, "first": 5}')
    with Fleet(site.config) as fleet:
        fleet.refresh()
        monkeypatch.setattr(ClusterConfig, "is_local", False)
        assert [pin.step for pin in pins.named(fleet, "site:1", ["best"])] == [10]
        assert best_checkpoint.of_target(fleet, resolve(fleet, ["1"]), search=True).best.step == 10

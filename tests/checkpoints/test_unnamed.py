"""`best` finds checkpoints that no log names, and leaves a neighbour's alone."""

import os
import time

import pytest

from rlconsole.checkpoints import best_checkpoint
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import resolve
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

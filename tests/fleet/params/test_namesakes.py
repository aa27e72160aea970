"""Runs of one name, as a sweep's are."""

import os
import time

import pytest

from rlconsole.demo import slurm
from rlconsole.fleet.fleet import Fleet
from rlconsole.results import references
from tests.support.driving.screen import console
from tests.support.sites.small_site import Site
from tests.support.texts import logs

LOG = "".join(logs.rsl_rl(step, step / 4) for step in range(3))


@pytest.fixture
def sweep(folder):
    """Launched from another machine, so that no record of it is here."""
    site = Site(folder)
    for number, rate in ((4711, 0.1), (4712, 0.2)):
        site.job(number, LOG, ended_ago=10)
        script = f"{folder}/.local/state/rlconsole/scripts/0101-0900-abcd-{number}/job.sbatch"
        with slurm.jobs_of(site.folder) as jobs:
            jobs[str(number)] |= {"Name": "walk", "Command": script, "SubmitLine": f"sbatch {script} --lr {rate}"}
    return site


def test_a_sweep_from_another_machine_is_told_apart_by_its_parameters(sweep):
    with Fleet(sweep.config) as fleet:
        (view,) = fleet.refresh()
    assert sorted(run.findings.variant for run in view.runs) == ["lr=0.1", "lr=0.2"]


def test_their_name_means_them_all_only_where_that_is_asked_for(sweep):
    with Fleet(sweep.config) as fleet:
        assert len(references.find_all(fleet, ["walk"])) == 1
        assert len(references.find_all(fleet, ["walk"], namesakes=True)) == 2
        assert len(references.find_all(fleet, ["4711"], namesakes=True)) == 1


def test_health_and_sweep_take_a_name_for_runs_and_health_does_so_beside_a_folder(sweep, cli, folder, monkeypatch):
    monkeypatch.setattr("rlconsole.cli.configured.load_config", lambda *_, **__: sweep.config)
    monkeypatch.chdir(folder)
    assert sorted(row["lr"] for row in cli("sweep", "walk", "--json").json["runs"]) == [0.1, 0.2]
    (folder / "walk").mkdir()
    (folder / "walk" / "slurm-1.out").write_text(LOG)
    assert "it has ended" in cli("health", "walk").out


async def test_the_disk_and_the_choice_of_a_comparison_tell_them_apart(sweep):
    for number in (4711, 4712):
        saved = sweep.folder / f"run-{number}" / "model_2.pt"
        saved.parent.mkdir()
        saved.write_text("weights")
        os.utime(saved, (time.time() - 20,) * 2)
    async with console(sweep.config, (80, 24), loaded=True) as screen:
        await screen.press("d")
        await screen.see("walk lr=0.1  site:4711")
        await screen.press("escape", "Q")
        await screen.see("CAN GO", "walk lr=0.1", "walk lr=0.2")


async def test_the_digest_and_the_dialogs_about_one_of_them_say_which(sweep):
    async with console(sweep.config, (80, 24), loaded=True) as screen:
        name = screen.rows.selected.run.long_name
        assert "lr=" in name
        for key, title in (("@", "Stacks of"), ("u", "Resubmit"), ("y", "Sync"), ("d", "Compare"), ("M", "row of")):
            await screen.press(key)
            await screen.see(f"{title} {name}")
            await screen.press("escape")
        await screen.press("O")
        await screen.see("walk lr=0.1: job 4711 ended", "walk lr=0.2: job 4712 ended", "walk lr=0.2: job 4712 started")


async def test_the_questions_before_a_change_say_which_of_them_it_is_for(sweep):
    with slurm.jobs_of(sweep.folder) as jobs:
        for job in jobs.values():
            job |= {"State": "RUNNING", "EndTime": None}
    async with console(sweep.config, (80, 24), loaded=True) as screen:
        await screen.answer("/", "4711")
        for key, words in (("K", "Signal"), ("t", "Time limit of"), ("x", "scancel 4711  RUNNING ")):
            await screen.press(key)
            await screen.see(f"{words} walk lr=0.1")
            await screen.press("escape")

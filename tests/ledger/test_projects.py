"""Each git worktree's own ledger."""

import shutil
from dataclasses import replace

import pytest

from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.demo import slurm
from tests.support.driving.screen import console
from tests.support.sites.small_site import Site
from tests.support.texts import logs

EMPTY = "| Job | run_name | State |\n|---|---|---|\n"


def ledger_in(folder):
    folder.mkdir(parents=True)
    (folder / "running.md").write_text(EMPTY)
    return folder / "running.md"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Job 1 is of a repository, job 2 of a linked worktree, and job 3 of a copy that is no worktree."""
    site = Site(tmp_path)
    site.ledgers = [ledger_in(tmp_path / name / "docs" / "experiments") for name in ("one", "t w'o", "copy")]
    (tmp_path / "one" / ".git").mkdir()
    (tmp_path / "t w'o" / ".git").write_text("gitdir: elsewhere\n")
    for number, ledger in enumerate(site.ledgers, 1):
        site.job(number, logs.skyrl([0.5]))
        with slurm.jobs_of(site.folder) as jobs:
            jobs[str(number)]["WorkDir"] = str(ledger.parents[1])
    monkeypatch.setattr("rlconsole.cli.configured.load_config", lambda *_, **__: site.config)
    monkeypatch.chdir(tmp_path)
    return site


def configure(site, running):
    site.config = replace(
        site.config, settings=replace(site.config.settings, ledger=LedgerSettings(str(running.parent)))
    )


def rows(*ledgers):
    return [[name for name in ("job1", "job2", "job3") if name in ledger.read_text()] for ledger in ledgers]


def test_each_run_gets_a_row_in_its_own_projects_ledger_and_the_rest_in_the_configured_one(site, cli, tmp_path):
    configure(site, usual := ledger_in(tmp_path / "usual"))
    assert len({change["ledger"] for change in cli("ledger", "diff", "--json").json["changes"]}) == 3
    assert cli("ledger", "apply", "--yes").status == 0
    assert rows(*site.ledgers, usual) == [["job1"], ["job2"], [], ["job3"]]
    assert cli("ledger", "diff").status == 0


def test_in_a_worktree_only_its_ledger_is_changed(site, cli, monkeypatch):
    monkeypatch.chdir(site.ledgers[0].parent)
    cli("ledger", "apply", "--yes")
    assert rows(*site.ledgers) == [["job1", "job3"], [], []]


def test_a_configured_ledger_that_is_a_projects_too_is_one_ledger_and_keeps_its_rows(site, cli, tmp_path):
    (tmp_path / "link").symlink_to(site.ledgers[0].parent)
    configure(site, tmp_path / "link" / "running.md")
    site.ledgers[0].write_text(f"{EMPTY}| 2 | job2 | RUNNING |\n")
    assert [change["job"] for change in cli("ledger", "apply", "--yes", "--json").json["changes"]] == ["1", "3"]
    assert rows(*site.ledgers) == [["job1", "job2", "job3"], [], []]


async def test_the_console_marks_each_projects_runs_and_opens_the_selected_ones_ledger(site):
    async with console(site.config) as screen:
        await screen.see("job1 ±", "job2 ±")
        await screen.select("job2")
        await screen.press("D")
        await screen.see("y write")
        await screen.press("y")
        await screen.wait(lambda: rows(*site.ledgers) == [[], ["job2"], []])


def test_a_launch_goes_to_its_checkouts_ledger_and_stays_there(launch_site, cli):
    own = launch_site.tree / "docs" / "experiments"
    shutil.copytree(launch_site.ledger, own)
    (own / "running.md").write_text(EMPTY)
    usual = (launch_site.ledger / "running.md").read_text()
    job = launch_site.launch("moleworks-shared-turn", "seed=5").json["job"]
    assert job in (own / "running.md").read_text() and (launch_site.ledger / "running.md").read_text() == usual
    launch_site.play()
    cli("ledger", "apply", "--yes")
    assert "RUNNING" in (own / "running.md").read_text() and job not in (launch_site.ledger / "running.md").read_text()

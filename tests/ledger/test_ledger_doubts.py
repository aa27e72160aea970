"""A row is closed only on the evidence of its own job."""

import json
from dataclasses import replace

import pytest

from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.demo import slurm as made_up
from rlconsole.ledger import files
from rlconsole.ledger.reconcile import reconcile
from tests.support.attempts import attempt, job
from tests.support.ledgers import WANDB, run, view

HEADER = "| Cluster | Job | Run | W&B URL |\n|---|---|---|---|\n"


def local(state="COMPLETED"):
    return view(run(attempt(job(51, state, stdout="/out"), WANDB), cluster="local"), name="local")


@pytest.fixture
def drift(fleet, home):
    def of(row, views, **known):
        (home / "running.md").write_text(f"{HEADER}{row}\n")
        found = reconcile(files.read(files.Place(fleet.here, str(home), LedgerSettings())), views, **known)
        return [change.action for change in found.changes], [doubt.reason for doubt in found.unverified]

    return of


@pytest.mark.parametrize("row", ["| leonardo | 51 | | |", "| leonardo | 51 | run | |", "| | leonardo:51 | | |"])
def test_a_login_node_does_not_answer_for_another_cluster(drift, row):
    assert drift(row, [local()], local_names=["euler"]) == ([], ["cluster leonardo is not configured"])


@pytest.mark.parametrize("cluster", ["", "local", "Euler"])
def test_a_login_node_answers_for_its_own_names(drift, cluster):
    assert drift(f"| {cluster} | 51 | | |", [local()], local_names=["euler"]) == (["move"], [])


def test_a_live_run_gets_no_second_row_for_want_of_its_clusters_name(drift):
    assert drift("| leonardo | 51 | run | |", [local("RUNNING")])[0] == []
    assert drift("| leonardo | 51 | another | |", [local("RUNNING")])[0] == ["add"]


def test_an_id_that_has_come_round_again_needs_a_name(drift):
    reused = {("local", "51")}
    assert "more than one job" in drift("| | 51 | | |", [local()], reused=reused)[1][0]
    assert drift("| | 51 | run | |", [local()], reused=reused) == (["move"], [])


def test_accounting_shows_that_an_id_has_come_round_again(cli, world, folder, home):
    cluster = world.config.cluster("aster")
    (folder / "cluster_configs").mkdir()
    (folder / "cluster_configs" / "aster.yaml").write_text(json.dumps({"transport": "local", "setup": cluster.setup}))
    with made_up.jobs_of(world.config.folder / "aster") as jobs:
        ended = next(job for job in jobs.values() if job["State"] == "FAILED")
        jobs.clear()
        jobs |= {"old": ended | {"Name": "last year's", "SubmitTime": 1, "StartTime": 2, "EndTime": 3}, "new": ended}
    (home / "running.md").write_text(f"{HEADER}| aster | {ended['JobID']} | | |\n")
    answer = cli("ledger", "diff", "--json", "--ledger", home).json
    assert (answer["changes"], "more than one job" in answer["unverified"][0]["reason"]) == ([], True)


def test_a_row_that_links_to_another_wandb_run_is_another_jobs(drift):
    row = "| | 51 | | https://wandb.ai/team/p/runs/{} |"
    assert drift(row.format("zz99"), [local()]) == ([], ["the job with this id has another W&B run"])
    assert drift(row.format("ab12"), [local()]) == (["move"], [])


def test_a_bare_id_may_be_of_a_cluster_that_cannot_remember_it(drift):
    views = [local(), replace(view(name="b"), lacks_accounting=True)]
    assert "b has no accounting" in drift("| | 51 | | |", views)[1][0]
    assert drift("| local | 51 | | |", views) == drift("| | 51 | run | |", views) == (["move"], [])

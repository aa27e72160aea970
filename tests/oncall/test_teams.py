"""A team's figures show on that team's runs alone."""

from dataclasses import replace

import pytest

from rlconsole.config.parts.oncall import ReportSettings
from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.team_runs import teams_of
from rlconsole.oncall import report
from tests.support.attempts import attempt, job
from tests.support.texts import logs


@pytest.mark.parametrize(
    ("run", "contract", "expected"),
    [
        (attempt(job(1), logs.rsl_rl(1, 0.5)), "", []),
        (attempt(job(1), logs.rsl_rl(1, 0.5)), "terra", []),
        (attempt(job(1), ""), "moleworks", ["moleworks"]),
        (attempt(job(1), ""), "digging", ["moleworks"]),
        (attempt(job(1, "PENDING", workdir="/scratch/moleworks_newton")), "", ["moleworks"]),
        (attempt(job(1), "+ train.py --task m445_excavation --num-worlds 8\n"), "", ["moleworks"]),
        (attempt(job(1), "Building reset cache\n"), "", ["moleworks"]),
    ],
)
def test_a_run_is_known_for_a_teams_before_its_first_step(home, run, contract, expected):
    (home / "contracts").mkdir()
    (home / "contracts" / "digging.yaml").write_text("based_on: moleworks\n")
    assert [team.name for team in teams_of(load_config(home), [run], [], contract)] == expected


def test_another_teams_run_has_the_fields_in_json_alone_unless_the_user_names_their_metrics(world):
    with Fleet(world.config) as fleet:
        (run,) = (run for run in fleet.refresh(["birch"])[0].runs if run.name == "rl__tb_8b")
        store = fleet.watchers["birch"].store
        usual = report.of_run(run, store, world.config).as_json()
        settings = replace(world.config.settings, report=ReportSettings(full="policy_entropy", close="no_such_metric"))
        own = report.of_run(run, store, replace(world.config, settings=settings))
    assert usual["line"].endswith(" | wandb_url=NA")
    assert [usual[name] for name in ("timeout", "full", "close")] == [None, None, None]
    assert own.line.rpartition(" | ")[2].startswith("full=0.")


def test_a_sweep_gives_a_teams_columns_for_its_runs_alone(cli, home):
    for name in ("anymal", "m445_dig"):
        (home / name).mkdir()
        (home / name / "train.log").write_text(logs.rsl_rl(1, 0.5) + logs.rsl_rl(2, 0.6))
    rows = cli("sweep", home / "anymal", home / "m445_dig", "--json").json["runs"]
    assert [row["timeout"] for row in rows] == [None, 0.12]

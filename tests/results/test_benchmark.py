import csv
import io
import json
import os
import shlex
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.config.parts.results import BenchmarkSettings
from rlconsole.results import gpu, scores
from rlconsole.results.benchmark import printed_numbers
from rlconsole.results.fetching.transfer import Stopped
from tests.support import RLCONSOLE, until
from tests.support.runs.synced_files import NAME, contents
from tests.support.texts import logs

PRINTS = 'read skill < "$1"; echo "$1" >> calls; echo "success rate: $skill"; echo raw >&2; test "$skill" != crash'


def configure(site, script=PRINTS, ledger=None, **more):
    site.configure(ledger, benchmark={"command": ["sh", "-c", script, "sh", "{checkpoint}", "{output}"], **more})


def calls(site):
    return [os.path.basename(line) for line in (site.project / "calls").read_text().splitlines()]


def test_nothing_runs_unless_it_is_configured_and_confirmed(cli, site):
    target = f"far:{site.run()}"
    assert "no benchmark command" in cli("benchmark", target, "--yes").err
    configure(site)
    assert "model_2.pt" in cli("benchmark", target, "--dry-run").out
    refused = [(target,), (target, "--yes", "--read-only"), (target, "--yes", "--sort", "sucess")]
    assert [cli("benchmark", *words).status for words in refused] == [1, 1, 2]
    assert not contents(site.project)


@pytest.mark.parametrize(
    ("results", "said"),
    [
        ({"benchmark": {"command": "run {checkpoint}"}}, "where a shell could run it"),
        ({"benchmark": {"command": ["run", "{checkpiont}"]}}, "'{checkpoint}'"),
        ({"benchmark": {"rank_by": "sucess"}}, "'success'"),
        ({"benchmark": {"command": ["/no/such/program"]}}, "cannot be started"),
        ({"benchmark": {"command": ["run", "{task}"]}}, "--task"),
        ({"run_path": "logs/{experiment}"}, "every run in one folder"),
        ({"claims": [{"says": "s", "key": "seed"}]}, "captures nothing"),
    ],
)
def test_a_wrong_setting_is_named(cli, site, results, said):
    site.configure(**results)
    answer = cli("benchmark", f"far:{site.run()}", "--yes")
    assert (answer.status, said in answer.err) == (2, True)


def test_pinned_checkpoints_are_fetched_measured_once_and_promoted_only_past_the_holder(cli, site, home):
    configure(site, ledger={"path": str(home / "ledger")})
    (home / "ledger").mkdir()
    cli("ledger", "init")
    run = site.run(skills={1: 0.5, 2: 0.8, 3: 0.81, 4: 0.9})

    def benchmark(which, *more):
        return cli("benchmark", f"far:{run}@{which}", "--yes", "--json", "--condition", "rocky", *more).json

    first = benchmark("1,best")
    assert [(one["step"], one["success"], one["preliminary"]) for one in first["results"]] == [
        (1, 0.5, False),
        (2, 0.8, False),
    ]
    assert contents(site.local()).keys() == {"model_1.pt", "model_2.pt", "params/agent.yaml"}
    raw = contents(site.project / first["results"][0]["output"])
    assert (raw["stdout.log"], raw["stderr.log"]) == (b"success rate: 0.5\n", b"raw\n")
    assert cli("ledger", "promote", "--yes", *shlex.split(first["winner"]["promote"])[3:]).status == 0
    assert f"logs/rsl_rl/dig/{NAME}/model_2.pt" in (home / "ledger" / "latest.md").read_text()

    assert "within 0.02" in benchmark("1,3")["verdict"]
    assert "has the best checkpoint already" in benchmark("1")["verdict"]
    assert benchmark("latest")["winner"]["step"] == 4
    assert calls(site) == [f"model_{step}.pt" for step in (1, 2, 3, 4)]
    assert benchmark("4", "--again")["reused"] == 0
    cli("ledger", "promote", "--yes", "rocky", "elsewhere/model_9.pt", "--benchmark", "by eye")
    assert "Benchmark that one too" in benchmark("1,4")["verdict"]


def test_a_short_run_is_preliminary_and_wins_nothing(cli, site):
    configure(site)
    short, long = site.run("short", hours=3, skills={4: 0.9}), site.run("long", skills={4: 0.5})
    answer = cli("benchmark", short / "model_4.pt", f"{long}@latest", "--yes", "--json").json
    assert [one["evidence"] for one in answer["results"]] == ["preliminary: short (3h00)", "benchmarked"]
    assert (answer["winner"], "preliminary" in answer["verdict"]) == (None, True)

    rows = cli("sweep", short, long, site.run("other"), "--json").json["runs"]
    assert [row["evidence"] for row in rows] == [
        "benchmarked",
        "preliminary: not benchmarked",
        "preliminary: short (3h00)",
    ]


def test_a_failure_has_no_figures_and_does_not_stop_the_rest(cli, site):
    configure(site)
    run = site.run(skills={1: "crash", 2: "silent", 3: 0.7, 4: 0.9})
    site.local().mkdir(parents=True)
    (site.local() / "model_4.pt").write_text("1.0\n")
    answer = cli("benchmark", f"far:{run}@1,2,3,4", "--yes", "--json")
    results = answer.json["results"]
    assert (answer.status, answer.json["winner"]) == (1, None)
    assert [one["success"] for one in results] == [None, None, 0.7, None]
    assert [one["error"] for one in results[:3]] == ["exit 1", "no figure in its output", None]
    assert "differs" in results[3]["error"] and "model_4.pt" not in calls(site)


def test_the_teams_figures_come_from_the_report_that_this_command_wrote(cli, site):
    ends = {"desired_full": 0.6, "desired_close": 0.2, "desired_partial": 0.1, "time_out": 0.07, "=tip": 0.03, "x": 0}
    report = {"success_rate": 0.8, "success": 800, "rocky": {"success_rate": 0.1}, "terminations": ends}
    (site.project / "report").write_text(
        json.dumps(report | {"tau_applied_over_limit": 0, "tau_preclip_over_limit": 0.3})
    )
    configure(site, 'cp report "$RLCONSOLE_FOLDER/benchmark_results/benchmark_1.json"')
    (site.local() / "benchmark_results").mkdir(parents=True)
    (site.local() / "benchmark_results" / "benchmark_9.json").write_text('{"success_rate": 1}')
    (row,) = csv.DictReader(io.StringIO(cli("benchmark", f"far:{site.run()}", "--yes", "--csv").out))
    assert list(row.values())[1:] == [
        "2",
        "0.8",
        "0.2",
        "0.6",
        "0.1",
        "0.0",
        "0.3",
        "time_out 0.07, =tip 0.03",
        "benchmarked",
    ]


def test_a_figure_that_could_be_either_of_two_is_unknown():
    assert scores.figures({"rocky/success": 1, "flat/success": 0}, BenchmarkSettings())["success"] is None


def test_a_benchmark_keeps_its_turn_even_when_its_console_is_killed(site, home):
    configure(site, "echo $$ > pid; while test -e hold; do sleep 0.05; done")
    state = home / ".local" / "state" / "rlconsole"
    (site.project / "hold").touch()

    def must_wait():
        stop = threading.Event()
        try:
            with gpu.turn(state, stop, stop.set):
                return False
        except Stopped:
            return True

    with subprocess.Popen([*RLCONSOLE, "benchmark", site.run(), "--yes"], stderr=subprocess.DEVNULL) as other:
        try:
            until((site.project / "pid").exists)
            assert must_wait()
            other.kill()
            other.wait()
            assert must_wait()
        finally:
            (site.project / "hold").unlink()
    until(lambda: not must_wait())


def test_a_command_past_its_limit_is_ended(cli, site):
    site.configure(
        benchmark={"command": [sys.executable, "-c", "import time; time.sleep(600)"], "timeout_minutes": 0.001}
    )
    assert "failed: over the time limit" in cli("benchmark", site.run(), "--yes").out


@given(st.floats(0, 1), st.text(max_size=30))
def test_a_printed_figure_is_found_after_any_chatter(rate, chatter):
    found = printed_numbers(f'{chatter}\n\n\x1b[1mfull = 50%\x1b[0m\n{{"success": {rate}}}\n')
    assert (found["success"], found["full"]) == (rate, 0.5)


def test_a_sweep_has_the_teams_columns_and_sorts_the_unknown_last(cli, site):
    extras = "Curriculum/terrain_levels: {0}\nEpisode_Reward/success: 9\nMetrics/success_rate: 0.{0}\n"
    extras += "Episode_Termination/desired_full: 0.4\nMetrics/tau_applied_over_limit: 0.01\n---"
    for name, level in (("=a|b", 3), ("c", 7)):
        blocks = (logs.rsl_rl(step, step * level).replace("---", extras.format(level), 1) for step in range(20))
        (site.run(name) / "train.log").write_text("".join(blocks))
    runs = [*site.remote.iterdir(), site.run("bare") / "train.log"]

    def column(name, *more):
        return [row[name] for row in cli("sweep", *runs, "--json", *more).json["runs"]]

    assert column("level", "--sort", "level") == [7, 3, None]
    assert column("success", "--sort", "success", "--reverse") == [0.3, 0.7, None]
    assert column("saves") == [5, 5, None]
    assert ["still rising" in text for text in column("evidence")] == [True, True, False]
    assert column("Loss/value", "--metric", "Loss/value") == [0.021] * 3
    row = next(csv.DictReader(io.StringIO(cli("sweep", *runs, "--csv").out)))
    names = ("run", "iteration", "full", "close", "timeout", "torque", "last_save")
    assert [row[name] for name in names] == ["'=a|b", "19", "0.4", "", "0.12", "0.01", "4"]
    assert "\n| `=a\\|b` | 19 |" in cli("sweep", *runs, "--markdown").out
    assert "'success'" in cli("sweep", *runs, "--sort", "sucess").err

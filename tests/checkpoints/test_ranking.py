"""`best --by`, and what the EMA rule says of evaluations."""

import math
import re

import pytest

from rlconsole.trainers.layouts.base import Saves
from rlconsole.verdicts.learning import ranking
from rlconsole.verdicts.learning.best import Candidate
from tests.support.texts import trainer_logs

ACCURACY = "val-core/gsm8k/acc/mean@1"


@pytest.fixture
def run(home):
    """Makes a verl run whose reward rises to its last save, with these accuracies."""

    def make(accuracies, job=1):
        lines = []
        for step in range(1, 31):
            line = re.sub(r" - val-core/\S+", "", trainer_logs.verl(step, step / 40))
            if step in accuracies:
                value = accuracies[step]
                line = line.replace(" - timing", f" - {ACCURACY}:{value} - val-aux/loss:{1 - value} - timing", 1)
            lines.append(line)
        for step in (10, 20, 30):
            (home / "run" / f"global_step_{step}").mkdir(parents=True, exist_ok=True)
        (home / "run" / f"slurm-{job}.out").write_text("".join(lines))
        return home / "run"

    return make


def test_the_ema_stays_the_default_and_says_when_evaluation_disagrees(cli, run):
    folder = run({10: 0.4, 20: 0.7, 30: 0.5})
    found = cli("best", folder, "--json").json
    assert (found["step"], found["by"], found["eval"]) == (30, "ema", 0.5)
    assert [candidate["eval"] for candidate in found["candidates"]] == [0.4, 0.7, 0.5]
    assert "at step 20" in found["disagreement"]
    shown = cli("best", folder).out
    assert ACCURACY in shown.splitlines()[0] and "Evaluation disagrees" in shown


@pytest.mark.parametrize("accuracies", [{}, {10: 0.4, 20: 0.5, 30: 0.6}, {20: 0.5, 30: 0.5}, {25: 0.9, 30: 0.5}])
def test_nothing_is_said_unless_another_checkpoint_scores_better(cli, run, accuracies):
    assert cli("best", run(accuracies), "--json").json["disagreement"] is None


@pytest.mark.parametrize(
    ("by", "key", "step"),
    [
        ("eval", ACCURACY, 20),
        (ACCURACY, ACCURACY, 20),
        ("min:eval", ACCURACY, 10),
        ("val-aux/loss", "val-aux/loss", 20),
        ("max:val-aux/loss", "val-aux/loss", 10),
        ("ema", "ema", 30),
    ],
)
def test_by_ranks_by_a_metric(cli, run, by, key, step):
    found = cli("best", run({10: 0.4, 20: 0.7, 30: 0.5}), "--by", by, "--json").json
    assert (found["by"], found["step"]) == (key, step)


def test_the_first_save_can_win_and_one_without_a_finite_score_cannot(cli, run):
    found = cli("best", run({10: 0.4, 20: math.nan}), "--by", "eval", "--json").json
    assert found["step"] == 10
    assert [candidate["passed_over"] is None for candidate in found["candidates"]] == [True, False, False]


def test_where_jobs_redo_a_step_the_weights_on_disk_are_scored(cli, run):
    run({10: 0.1, 20: 0.9, 30: 0.5})
    assert cli("best", run({10: 0.1, 20: 0.2, 30: 0.5}, job=2), "--by", "eval", "--json").json["step"] == 30


def test_a_metric_that_cannot_rank_is_refused_with_the_reason(cli, run):
    assert "logged no evaluation" in cli("best", run({}), "--by", "eval").err
    folder = run({15: 0.5}, job=2)
    assert ACCURACY in cli("best", folder, "--by", ACCURACY[:-2]).err
    answer = cli("best", folder, "--by", "eval")
    assert (answer.status, "not logged at any checkpoint's step" in answer.err) == (1, True)


def test_what_is_logged_beside_a_score_is_no_score():
    keys = ["eval/a/best@4/mean", "eval/a/mean@4", "eval/a/std@4", "eval/response_len", "eval/step"]
    assert ranking.evaluations(keys, {"eval": ("eval/*",)}) == ["eval/a/mean@4", "eval/a/best@4/mean"]


def test_a_save_between_logs_shows_when_it_was_evaluated():
    found = [Candidate(step, None, None, "", None) for step in (100, 200, 300)]
    shown = ranking.evaluated(found, [(90, 1.0), (200, 2.0)], Saves("", {}, between_logs=True))
    assert [candidate.evaluation.partition(" ")[2] for candidate in shown] == ["(step 90)", "", ""]
    assert [candidate.eval for candidate in shown] == [1, 2, None]

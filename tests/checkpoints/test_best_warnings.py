"""`best` says where the loss or the gradient was not finite."""

import math

import pytest

from tests.support.runs.experiment import experiment
from tests.support.texts import logs, trainer_logs
from tests.support.texts.trainer_logs import write_events


def skyrl_block(step, reward, value):
    return logs.block(step, reward).replace("'async/staleness_max': 3", f"'policy/policy_loss': '{value}'")


def verl(step, reward, value):
    return trainer_logs.verl(step, reward).replace(" - timing", f" - actor/pg_loss:np.float64({value}) - timing")


def rlinf(step, reward, value):
    section = f"├──── Training/Actor ────┤\n│actor/grad_norm={value} │ │\n╰"
    return trainer_logs.rlinf(step, reward).replace("╰", section)


PRINTERS = {
    "policy/raw_grad_norm": lambda step, reward, value: logs.mirror(step, reward, **{"policy/raw_grad_norm": value}),
    "policy/policy_loss": skyrl_block,
    "policy/policy_loss, plain": lambda step, reward, value: logs.plain(step, reward).replace("0.25,", f"{value},"),
    "actor/pg_loss": verl,
    "Loss/value": lambda step, reward, value: logs.rsl_rl(step, reward).replace("0.0210", str(value)),
    "train/loss": lambda step, reward, value: trainer_logs.nemo(step, reward).replace("0.0150", str(value)),
    "train/loss, controller": lambda step, reward, value: trainer_logs.controller(step, reward, loss=value),
    "train/actor/grad_norm": rlinf,
}


@pytest.fixture
def run(home):
    for step in (2, 4, 6):
        (home / "run" / f"global_step_{step}").mkdir(parents=True)
    return home / "run"


def warned(found):
    return {candidate["step"]: candidate["warning"] for candidate in found["candidates"] if candidate["warning"]}


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("key", PRINTERS)
def test_each_trainers_loss_or_gradient_gives_a_warning_and_the_choice_stands(cli, run, key, value):
    steps = (PRINTERS[key](step, step / 10, value if step == 6 else 0.5) for step in range(1, 8))
    (run / "slurm-1.out").write_text("".join(steps))
    answer, said = cli("best", run, "--json"), f"{key.partition(',')[0]} was not finite"
    assert (answer.status, answer.json["step"], answer.json["warning"]) == (0, 6, said)
    assert warned(answer.json) == {6: said}
    assert f"at step 6, {said}" in answer.err


def test_a_record_files_loss_counts_and_a_figure_over_no_episodes_does_not(cli, run):
    rows = [
        {"reward/episode_return": step, "loss/total": math.nan if step == 4 else 1, "episode_loss_rate": math.nan}
        for step in range(1, 7)
    ]
    write_events(run, enumerate(rows, 1))
    assert warned(cli("best", run, "--json").json) == {4: "loss/total was not finite"}
    assert "▲ loss/total was not finite" in cli("best", run).out


@pytest.mark.parametrize(("first", "second"), [(math.nan, 1), (1, math.nan)])
def test_where_jobs_redo_a_step_the_one_that_wrote_the_weights_counts(cli, home, first, second):
    root = home / "job-a"
    experiment(root, [0.5] * 9, [5, 10])
    for job, loss in ((100, first), (101, second)):
        (root / "logs" / f"job-a_{job}.out").write_text(logs.mirror(10, 0.5, **{"policy/final_loss": loss}))
    assert bool(cli("best", root, "--json").json["warning"]) == math.isnan(second)

"""The rules for a run that is alive and not learning: each fires on its fault, and not on its healthy look-alikes."""

import csv
import math
import random
from dataclasses import replace

import pytest

from rlconsole.fleet.targets import read_files
from rlconsole.storage import histories
from rlconsole.storage.curves import every_step
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.learning.history import History
from rlconsole.verdicts.learning.symptoms import JUDGED_ROLES, symptoms
from tests.support import samples

KEYS = {
    "reward": "critic/score/mean",
    "signal": "critic/advantages/max",
    "grad_norm": "actor/grad_norm",
    "entropy": "actor/entropy",
    "kl": "actor/kl_loss",
    "truncated": "response_length/clip_ratio",
    "length": "response_length/mean",
    "seconds": "timing_s/step",
}
HEALTHY = {
    "reward": lambda step: 0.6 - 0.4 * 0.98**step,
    "signal": lambda step: 1.5,
    "grad_norm": lambda step: 0.3,
    "entropy": lambda step: 0.15 + 0.5 * 0.98**step,
    "kl": lambda step: 0.0001 * min(step, 90) ** 2,
    "truncated": lambda step: 0.05,
    "length": lambda step: 400,
    "seconds": lambda step: 400 if step % 3 == 0 else 40,
}


def always(value):
    return lambda step: value


def from_step(first, before, after):
    return lambda step: before if step < first else after


def curves_of(steps, **changes):
    """A healthy run's noisy curves, but for these. None leaves a metric out."""
    chance = random.Random(1)
    shapes = {role: shape for role, shape in (HEALTHY | changes).items() if shape}
    return {
        role: [shape(step) * (1 if shape(step) in (0, 1) else chance.gauss(1, 0.04)) for step in range(1, steps + 1)]
        for role, shape in shapes.items()
    }


def verl_log(curves):
    rows = enumerate(zip(*curves.values(), strict=True), 1)
    return "".join(
        f"step:{step} - "
        + " - ".join(f"{KEYS[role]}:{value:.4f}" for role, value in zip(curves, row, strict=True))
        + "\n"
        for step, row in rows
    )


def at_step(target, step):
    """What the rules say when the run has got this far."""
    sources = [replace(source, facts=replace(source.facts, last_step=step)) for source in target.sources]
    trainer = target.attempts[-1].trainer
    return symptoms(
        histories.HistoryReader(target.store, sources).by_role(trainer.roles if trainer else {}, JUDGED_ROLES)
    )


@pytest.fixture
def read(fleet, home):
    def read_text(text):
        (home / "a.out").write_text(text)
        return read_files(fleet, [str(home / "a.out")])

    return read_text


NO_GRADIENT = {"signal": always(0), "grad_norm": always(0)}
FLAT = {"reward": always(0.3)}
FAULTS = {
    "never rewarded": ("no_signal", 40, "has been 0 since step 1", {"reward": always(0), **NO_GRADIENT}),
    "only the format's reward": ("no_signal", 40, "a reward of 0.10", {"reward": always(0.1), **NO_GRADIENT}),
    "a broken verifier": (
        "no_signal",
        90,
        "since step 50",
        {"reward": from_step(50, 0.5, 0), "signal": from_step(50, 1.5, 0)},
    ),
    "no spread is logged": ("no_signal", 40, "been 0.000", {"reward": always(0), "signal": None, "grad_norm": None}),
    "a sudden fall": ("entropy_collapse", 60, "to 0.01", {"entropy": from_step(40, 0.6, 0.012)}),
    "a decay for nothing": ("entropy_collapse", 150, "from 0.5", {"entropy": lambda step: 0.6 * 0.97**step, **FLAT}),
    "a decay to a low plateau": ("entropy_collapse", 250, "from 0.5", {"entropy": lambda step: 0.6 * 0.97**step}),
    "a jump": ("kl_blowup", 50, "was at most 0.01", {"kl": from_step(40, 0.01, 3)}),
    "a runaway": ("kl_blowup", 60, "kl_loss is", {"kl": lambda step: 0.002 * 1.25 ** max(0, step - 30)}),
    "a jump long ago": ("kl_blowup", 1000, "was at most 0.01", {"kl": from_step(600, 0.01, 3)}),
    "a rise to the limit": ("truncation", 50, "began at 5%", {"truncated": from_step(35, 0.05, 0.85)}),
    "a limit that is too low": ("truncation", 20, "clip_ratio is", {"truncated": always(0.8)}),
    "a throttled GPU": ("slowdown", 50, "since step 30", {"seconds": from_step(30, 40, 130)}),
    "a leak": ("slowdown", 120, "a step takes", {"seconds": lambda step: 40 + 0.01 * step**2}),
}


@pytest.mark.parametrize(("rule", "steps", "figures", "changes"), FAULTS.values(), ids=FAULTS)
def test_each_rule_fires_on_its_fault_alone_and_quotes_its_figures(read, rule, steps, figures, changes):
    (concern,) = at_step(read(verl_log(curves_of(steps, **changes))), steps)
    assert concern.rule == rule
    assert figures in concern.message
    assert concern.fix


def spike(usual, size):
    return lambda step: size if step in (40, 41) else usual


LOOK_ALIKES = {
    "an ordinary run": {},
    "a sparse start": {
        "reward": from_step(20, 0, 0.2),
        "signal": from_step(20, 0, 1),
        "grad_norm": from_step(20, 0, 1),
    },
    "a quick and sparse start": {"reward": from_step(70, 0, 0.2), "seconds": always(1.2)},
    "a solved task": {
        "reward": lambda step: min(1, step / 30),
        "signal": from_step(30, 1, 0),
        "grad_norm": from_step(30, 1, 0),
        "entropy": lambda step: 0.6 * 0.9**step,
    },
    "a policy that grows sure once it is good": {
        "reward": lambda step: min(500, 20 * step),
        "entropy": lambda step: 0.7 * 0.975**step,
    },
    "a continuous policy's entropy below zero": {"reward": lambda step: step, "entropy": lambda step: 8 - step / 8},
    "spikes": {"kl": spike(0.01, 50), "entropy": spike(0.5, 0), "truncated": spike(0.1, 1), "seconds": spike(40, 900)},
    "a KL that warms up": {"kl": lambda step: min(3, 0.00002 * step**2.6)},
    "learning to be brief": {"truncated": lambda step: 0.8 * 0.97**step},
    "longer responses": {"length": lambda step: 400 + step**1.8, "seconds": lambda step: 40 + step**1.8 / 10},
    "a short slow spell": {"seconds": lambda step: 5 if 60 < step < 75 else 1.2},
}


@pytest.mark.parametrize("changes", LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_a_healthy_look_alike_raises_nothing_at_any_step(read, changes):
    target = read(verl_log(curves_of(120, **changes)))
    assert [concern for step in range(9, 121, 4) for concern in at_step(target, step)] == []


def test_a_long_run_is_judged_on_a_bounded_window_whose_gaps_are_no_jumps(read):
    target = read(verl_log(curves_of(1500, kl=lambda step: 2e-6 * step**2)))
    assert [concern for step in range(200, 1500, 100) for concern in at_step(target, step)] == []
    found = histories.HistoryReader(target.store, target.sources).by_role(BUILT_IN["verl"].roles, JUDGED_ROLES)
    assert (found["kl"].steps[0], found["kl"].steps[-1], len(found["kl"])) == (1, 1500, 260)


def test_steps_that_a_restart_has_yet_to_redo_are_not_held_against_it(read):
    blown = verl_log(curves_of(60, kl=from_step(40, 0.01, 3)))
    target = read(blown + "".join(verl_log(curves_of(35, kl=always(0.01))).splitlines(keepends=True)[30:]))
    assert at_step(target, target.last_step) == ()


def rules_of(first=1, **by_role):
    found = dict.fromkeys(JUDGED_ROLES, History())
    for role, (key, values) in by_role.items():
        found[role] = History(key, tuple(range(first, first + len(values))), tuple(values))
    return [concern.rule for concern in symptoms(found)]


LEVEL = ("reward", [20 + math.sin(step * step) for step in range(60)])


@pytest.mark.parametrize(
    ("by_role", "expected"),
    [
        ({"entropy": ("train/entropy_loss", [-0.69] * 40 + [-0.001] * 20), "reward": LEVEL}, ["entropy_collapse"]),
        ({"entropy": ("train/entropy_loss", [-0.69 + step / 200 for step in range(60)]), "reward": LEVEL}, []),
        ({"entropy": ("losses/entropy", [0.47 - step / 50 for step in range(60)]), "reward": LEVEL}, []),
        ({"entropy": ("losses/entropy", [0.47] * 30 + [-6] * 30), "reward": LEVEL}, ["entropy_collapse"]),
        ({"entropy": ("train/actor/entropy_loss", [0] * 60), "reward": LEVEL}, []),
        ({"truncated": ("Episode_Termination/time_out", [0.1] * 20 + [0.99] * 40)}, []),
        ({"truncated": ("truncation_rate", [0.99] * 60), "length": ("episode_length", [999] * 60)}, []),
        ({"truncated": ("generate/trajectories_truncated", [1] * 60)}, []),
        ({"truncated": ("generate/trajectories_truncated", [7] * 60)}, []),
        ({"signal": ("frac_reward_zero_std", [0] * 60), "reward": LEVEL}, []),
        ({"signal": ("frac_reward_zero_std", [1] * 60)}, ["no_signal"]),
        ({"signal": ("reward_std", [0] * 60), "reward": ("reward", [1] * 60), "first": 500}, []),
        ({"seconds": ("time/step", [1] * 20 + [2] * 200)}, []),
    ],
)
def test_what_a_metric_means_in_its_trainer_is_minded(by_role, expected):
    assert rules_of(**by_role) == expected


def test_a_warm_up_without_updates_is_no_measure_of_speed(read):
    warm_up = verl_log(curves_of(15, seconds=always(10), grad_norm=None))
    training = verl_log(curves_of(50, seconds=always(60))).splitlines(keepends=True)[15:]
    assert at_step(read(warm_up + "".join(training)), 50) == ()


def replayed(fleet, home, sample):
    """What the rules say as a run goes on. An event file's tags have steps of their own, so it is made to grow."""
    if "tfevents" in sample.name:
        whole = sample.read_bytes()
        for part in range(1, 21):
            (home / sample.name).write_bytes(whole[: len(whole) * part // 20])
            target = read_files(fleet, [str(home / sample.name)])
            yield at_step(target, target.last_step)
        return
    target = read_files(fleet, [str(sample)])
    assert not any(log.facts.complaints for attempt in target.attempts for log in attempt.logs), sample
    steps = sorted({step for source in target.sources for step, _ in every_step(target.store, source)})
    for step in steps[:: 1 + len(steps) // 60]:
        yield at_step(target, step)


def test_no_real_run_shows_a_symptom_at_any_step(fleet, home):
    judged = 0
    for answers in ("ANSWERS.tsv", "FIELD.tsv"):
        with open(samples() / answers) as file:
            rows = [row for row in csv.DictReader(file, delimiter="\t") if row["last_step"] or row["last_reward"]]
        for row in rows:
            for found in replayed(fleet, home, samples() / row["file"]):
                assert found == (), row["file"]
                judged += 1
    assert judged > 300


def trl_line(step, reward, entropy):
    metrics = {"loss": 0.1, "grad_norm": 0.3, "completions/mean_length": 90.0, "reward": reward, "reward_std": 0.4}
    return f"{metrics | {'frac_reward_zero_std': 0.1, 'entropy': entropy, 'epoch': step / 100}}\n"


UNKNOWN_AND_DECLARED = {
    "a.out": ("", lambda step, reward, entropy: f"step={step} mean_reward={reward} policy_entropy={entropy}\n"),
    "progress.csv": ("iteration,episode_return,train/Dist_Entropy\n", lambda *row: ",".join(map(str, row)) + "\n"),
    "trl.out": ("", trl_line),
}


@pytest.mark.parametrize("name", UNKNOWN_AND_DECLARED)
def test_the_rules_work_on_any_trainer(fleet, home, name):
    header, line = UNKNOWN_AND_DECLARED[name]
    curves = curves_of(60, entropy=from_step(40, 0.6, 0.012))
    rows = zip(range(1, 61), curves["reward"], curves["entropy"], strict=True)
    (home / name).write_text(header + "".join(line(*row) for row in rows))
    target = read_files(fleet, [str(home / name)])
    assert at_step(target, 35) == ()
    assert [concern.rule for concern in at_step(target, 60)] == ["entropy_collapse"]


def test_a_metric_that_is_logged_rarely_among_other_rows_has_its_whole_history(read):
    text = ""
    for step in range(1, 1201):
        text += f"\r {step // 20}%|##| {step}/2000 [00:10<00:10,  1.00it/s]"
        if step % 20 == 0:
            text += "\n" + trl_line(step / 20, 0.3 + step % 3 / 50, 0.6 if step < 800 else 0.01)
    target = read(text)
    found = histories.HistoryReader(target.store, target.sources).by_role(BUILT_IN["trl"].roles, JUDGED_ROLES)
    assert (len(found["reward"]), len(found["entropy"])) == (60, 60)
    assert [concern.rule for concern in at_step(target, 1200)] == ["entropy_collapse"]

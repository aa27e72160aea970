import json
import math
import os
import time
from dataclasses import replace
from pathlib import Path

import pytest

from rlconsole.cluster import quota
from rlconsole.cluster.scheduler import Capacity
from rlconsole.cluster.slurm import resources
from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.demo import slurm as made_up
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import read_files
from rlconsole.storage import curves
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.trainers.parsing.facts import Facts, Usage
from rlconsole.verdicts.attempt import Attempt, Log
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.gate import judge
from rlconsole.verdicts.health import assess
from rlconsole.verdicts.learning.trend import Trend, after_timeout, collapse
from tests.support.attempts import attempt, job, log
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made

NO_TREND = Trend()


def health(*attempts, after=10, trend=NO_TREND, findings=NO_FINDINGS):
    now = max(one.job.started or 0 for one in attempts) + after
    return assess(attempts, judge(attempts, BUILT_IN, now), trend, findings, HealthSettings(), now)


def rules(*attempts, **options):
    return [concern.rule for concern in health(*attempts, **options).concerns]


def steps(*seconds, **more):
    return "".join(logs.mirror(step, 0.5, **{"timing/step": one}, **more) for step, one in enumerate(seconds, 1))


@pytest.mark.parametrize(
    ("text", "still_fine", "stalled"),
    [
        (steps(5, 5, 5), 590, 700),
        (steps(900, 900, 900), 3500, 3700),
        (steps(9000, 5, 5, 5), 590, 700),
        (steps(60, 60, **{"timing/eval": 2000}), 4000, 4300),
        (steps(5, 5) + logs.loguru("Started: 'eval'"), 3500, 3700),
        ("Mixed Agent Training - Devices: 4, Updates: 9\nJAX is now compiling\n", 2600, 2800),
    ],
)
def test_a_stall_is_judged_by_the_runs_own_cadence(text, still_fine, stalled):
    run = attempt(job(1), text)
    assert health(run, after=still_fine).status != "stalled"
    assert health(run, after=stalled).status == "stalled"


@pytest.mark.parametrize(
    ("step", "took", "unknown_at", "stalled_at"),
    [(1, 20, None, 700), (1, 1000, 3900, 4100), (1, 20000, 21500, 21700), (0, 20, 2600, 2800)],
)
def test_a_run_with_no_cadence_yet_is_bounded_by_how_long_its_first_step_took(step, took, unknown_at, stalled_at):
    run = Attempt(job(1), (log(logs.mirror(step, 0.5), at=1000 + took),))
    assert health(run, after=took + 590).status == "ok"
    assert unknown_at is None or health(run, after=took + unknown_at).status == "unknown"
    assert health(run, after=took + stalled_at).status == "stalled"


def bar(step, elapsed):
    return f"\rTraining:   3%|▎         | {step}/1000 [{elapsed}<9:00:00,  3.00s/it]"


BARS = "Mixed Agent Training - Devices: 4, Updates: 1000\n" + "".join(bar(n, f"00:{3 * n:02}") for n in range(1, 9))
HEARTBEAT = "\n" + "a monitor says that all is well\n" * 20


@pytest.mark.parametrize(
    ("after_bars", "running_for", "expected"),
    [
        ("", 7200, "ok"),
        (HEARTBEAT, 120, "ok"),
        (HEARTBEAT, 7200, "unknown"),
        (bar(8, "00:25"), 7200, "ok"),
        (bar(8, "30:00") + bar(8, "1:50:00"), 7200, "stalled"),
        (bar(8, "1:50:00") + HEARTBEAT, 7200, "stalled"),
    ],
)
def test_a_log_of_bars_is_ok_on_first_sight_only_if_its_last_step_is_known_to_be_recent(
    fleet, home, after_bars, running_for, expected
):
    (home / "a.out").write_text(BARS + after_bars)
    (read,) = read_files(fleet, [str(home / "a.out")]).attempts
    running = Attempt(job(1, start=read.last_output - running_for), read.logs)
    assert health(running, after=running_for).status == expected


def test_a_bar_that_is_seen_to_move_is_ok_whatever_follows_it(fleet, home):
    path = home / "a.out"
    path.write_text(BARS + HEARTBEAT)
    os.utime(path, (time.time() - 10,) * 2)
    read_files(fleet, [str(path)])
    path.write_text(BARS + HEARTBEAT + bar(9, "00:27") + HEARTBEAT)
    (read,) = read_files(fleet, [str(path)]).attempts
    assert health(Attempt(job(1, start=read.last_output - 7200), read.logs), after=7200).status == "ok"


def test_a_log_that_chatters_with_no_step_is_stalled_even_when_first_read(fleet, home):
    (home / "a.out").write_text(steps(60, 60) + "INFO 06-01 12:15:02 [loggers.py:248] Engine 000: Running: 0 reqs\n")
    (read,) = read_files(fleet, [str(home / "a.out")]).attempts
    running = Attempt(job(1, start=read.last_output - 9000), read.logs)
    assert health(running, after=9000).concerns[0].message == "no step for 2h00 (usually 1m), though the log grows"


def test_what_cannot_be_read_is_unknown_and_never_ok():
    stepping = attempt(job(1), steps(5, 5))
    assert health(stepping).status == "ok"
    assert (
        health(Attempt(job(1), (replace(stepping.logs[0], error="Stale file handle"),)), after=9999).status == "unknown"
    )
    assert health(stepping, findings=replace(NO_FINDINGS, unreadable="no")).status == "unknown"
    assert health(attempt(job(1), "no trainer\n"), after=99999).status == "unknown"


CRASH = logs.traceback("KeyError: 'x'")
SAMPLER = "▶ Setting up data...\n'max_staleness_versions': 1, 'name': '{}'\n"
OLD = Trend(ages=(1, 3))


@pytest.mark.parametrize(
    ("attempts", "options", "expected"),
    [
        ([attempt(job(1), steps(5, **{"policy/policy_loss": math.nan}))], {}, ["not_finite"]),
        ([attempt(job(1), steps(5, **{"train/episode_success_rate": math.nan}))], {}, []),
        ([attempt(job(1, "FAILED"), CRASH), attempt(job(2, "FAILED"), CRASH), attempt(job(3), "")], {}, ["crash_loop"]),
        ([attempt(job(1, "FAILED"), CRASH), attempt(job(2, "FAILED"), CRASH), attempt(job(3), steps(5))], {}, []),
        ([attempt(job(1, "TIMEOUT"), ""), attempt(job(2, "TIMEOUT"), ""), attempt(job(3), "")], {}, []),
        ([attempt(job(1, "PENDING", reason="DependencyNeverSatisfied"))], {}, ["stuck"]),
        ([attempt(job(1, "CANCELLED"), ""), attempt(job(2, "PENDING", submitted=1902))], {}, ["came_back"]),
        ([attempt(job(1, "CANCELLED"), ""), attempt(job(2, "PENDING", submitted=1990))], {}, []),
        ([attempt(job(1, time_limit=3600), logs.rsl_rl(1, 1, total=9000))], {}, ["time_limit"]),
        ([attempt(job(1, time_limit=3600), logs.rsl_rl(1, 1, total=9000)), attempt(job(2, "PENDING"))], {}, []),
        ([attempt(job(1, time_limit=3600), logs.rsl_rl(1, 1, total=900))], {}, []),
        (
            [attempt(job(1, time_limit=3600), "trainer.ckpt_interval=10\n" + steps(600)), attempt(job(2, "PENDING"))],
            {},
            ["time_limit"],
        ),
        ([attempt(job(1), made.controller(1, 0.5, loss=0.1))], {"trend": Trend(ages=(-1, 0))}, ["negative_age"]),
        (
            [attempt(job(1), SAMPLER.format("windowed") + made.controller(1, 0.5, loss=0.1))],
            {"trend": OLD},
            ["old_trajectories"],
        ),
        ([attempt(job(1), SAMPLER.format("ready_first") + made.controller(1, 0.5, loss=0.1))], {"trend": OLD}, []),
        ([attempt(job(1), "+ main trainer.logger=wandb\n" + steps(5))], {}, ["no_wandb"]),
        ([attempt(job(1), "+ WANDB_MODE=offline main trainer.logger=wandb\n" + steps(5))], {}, []),
        (
            [Attempt(job(1), (Log("out", Facts(), error="No such file", missing=True, caught_up=True),))],
            {"after": 200},
            ["no_log"],
        ),
    ],
)
def test_warnings_fire_when_due_and_only_then(attempts, options, expected):
    assert rules(*attempts, **options) == expected


@pytest.mark.parametrize(("busy", "expected"), [(1, ["idle_gpus"]), (60, [])])
def test_idle_gpus(busy, expected):
    samples = Log("samples:", Facts(usage=[Usage(1000 + 300 * index, busy) for index in range(5)]))
    assert rules(replace(attempt(job(1), steps(900)), records=(samples,)), after=1300) == expected


@pytest.mark.parametrize(
    ("rewards", "collapsed", "saturation"),
    [
        ([step / 50 for step in range(40)], False, "not saturated: continue"),
        ([0.5 + 0.2 * math.sin(step * step) for step in range(40)], False, "no clear gain"),
        ([0.2, 0.4, *[0.6] * 20, *[0.05] * 6], True, "no clear gain"),
        ([-step / 4 for step in range(40)], False, "no clear gain"),
        ([0.9, 0.9, 0, 0], False, "too few"),
    ],
)
def test_a_collapse_and_a_rise_are_told_from_noise(fleet, home, rewards, collapsed, saturation):
    (home / "a.out").write_text(logs.skyrl(rewards))
    target = read_files(fleet, [str(home / "a.out")])
    trend = curves.trend(target.store, target.sources, None)
    assert bool(collapse(trend)) == collapsed
    assert saturation in after_timeout(trend)
    assert "converged" not in after_timeout(trend)


def test_a_stuck_rlinf_run_gets_its_four_checks_and_the_demo_buffers_fault(world, home):
    buffer = home / "demos"
    buffer.mkdir()
    (buffer / "trajectory_index.json").write_text("{}")
    with made_up.jobs_of(world.config.folder / "cedar") as jobs:
        stuck = next(one for one in jobs.values() if one["Name"] == "rlpd_peg")
    config = {
        "demo_buffer": {"load_path": str(buffer), "min_buffer_size": 1},
        "replay_buffer": {"min_buffer_size": 100},
    }
    Path(stuck["StdOut"]).write_text(
        f"[INFO 01:02:03 RLinf] RLinf is running on a cluster\n{json.dumps(config, indent=2)}\n"
    )
    settings = replace(world.config.settings, health=HealthSettings(silent_startup_seconds=1e-6))
    with Fleet(replace(world.config, settings=settings)) as fleet:
        (run,) = (run for run in fleet.refresh(["cedar"])[0].runs if run.name == "rlpd_peg")
    assert [check.question.split()[2] for check in run.health.checks] == ["growing?", "skipping", "demo", "TensorBoard"]
    assert [check.explains for check in run.health.checks] == [False, False, True, False]
    assert "trajectory_id_list" in run.health.checks[2].answer
    assert str(buffer) in run.note


def test_quota_reports_are_read_for_bytes_and_inodes():
    lustre = "  /lustre/scratch 2400000000 2500000000 2700000000   -  100 1000000 1500000   -\n"
    nfs = "Filesystem blocks quota limit grace files quota limit grace\nnfs:/home 10 0 0 990* 900 1000 6days\n"
    assert [str(space) for space in quota.quotas_in(lustre + nfs) if space.is_nearly_full(95)] == [
        "your quota on /lustre/scratch is 96% full, with 102 GB left",
        "your quota on nfs:/home is 100% full, with 0 inodes left",
    ]
    assert not any(space.is_nearly_full(97) for space in quota.quotas_in(lustre))


def test_a_disk_near_its_quota_warns_the_runs_on_it(world):
    clusters = (
        replace(
            world.config.clusters[0],
            quota_command=("echo", f"{world.config.folder}/aster/ppo_gsm8k 99 100 0 - 1 0 0 -"),
        ),
    )
    with Fleet(replace(world.config, clusters=clusters)) as fleet:
        notes = {run.name: run.note for run in fleet.refresh()[0].runs}
    assert ("99% full" in notes["ppo_gsm8k"], notes["terra-solo"]) == (True, "")


def test_free_gpus_leave_out_nodes_that_are_down():
    rows = ["a|gpu*|mix|gpu:a100:4(S:0-1)|gpu:a100:1(IDX:0)|", "b|gpu*|drain|gpu:a100:4|gpu:a100:0(IDX:N/A)|"]
    rows += ["c|gpu*|idle*|gpu:a100:4|gpu:0|", "d|old|mix|gpu:2|(null)|", "e|cpu|idle|(null)|(null)|"]
    assert resources.parse_capacity("\n".join(rows)) == [
        Capacity("gpu", "a100", 3, 12),
        Capacity("old", "gpu", None, 2),
    ]


def test_efficiency_is_as_seff_has_it_and_unknown_is_not_zero():
    found = resources.parse_efficiency("7|100|4|03:20.123|||cpu=4,mem=8G|8G\n7.batch|100|4|03:20.123|2097152K|1||\n")
    assert (found.cpu_percent, found.memory_percent) == (50, 25)
    assert resources.parse_efficiency("7|100|4|00:00:00|||cpu=4|\n").cpu_percent is None

"""A run that exits 0 with a log that ends before its total."""

import json
from dataclasses import replace

import pytest

from rlconsole.fleet.fleet import Fleet
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.verdicts.attempt import Attempt, Log
from tests.support.attempts import job, log
from tests.support.sites import checkouts
from tests.support.sites.small_site import Site
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made
from tests.support.texts.endings import CRASH, SUCCESS, TOTAL, UNKNOWN, ending, exits_zero, until_step

CRASHED = ("exception", "FAILED_INVALID")
WORKER = "(RolloutWorker pid=9) "


def logged(*steps):
    return TOTAL + "".join(logs.mirror(step, 0.5) for step in steps)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (logged(25, 50, 75), SUCCESS),
        (logged(25, 50, 75) + WORKER + "ValueError: wrong answer\n", SUCCESS),
        (logged(25, 50, 75) + CRASH, CRASHED),
        (logged(50, 60, 70), UNKNOWN),
        (logged(75, 76, 79), UNKNOWN),
        ("".join(made.rlinf(step, 0.5) for step in (930, 960, 990)), SUCCESS),
        ("".join(logs.rsl_rl(step, 1, total=20) for step in (11, 14, 17)), SUCCESS),
        ("".join(logs.rsl_rl(step, 1, total=20) for step in (10, 13, 16)), UNKNOWN),
        (until_step(12) + "Early stopping: the target reward is reached\n", SUCCESS),
        (until_step(12) + logs.loguru("Early stopping triggered"), SUCCESS),
        (until_step(12) + "Early stopping triggered\n" + CRASH, CRASHED),
        (until_step(12) + WORKER + "Early stopping triggered\n", UNKNOWN),
        (until_step(12) + "Early stopping at step 3 due to reaching max kl: 0.02\n", UNKNOWN),
        (until_step(12) + "Early stopping: no gain, patience 2 of 5\n", UNKNOWN),
        ("Early stopping is on\n" + until_step(12), UNKNOWN),
        ("trainer.max_steps=12\n" + until_step(12), SUCCESS),
        ("trainer.max_steps=13\n" + until_step(12), UNKNOWN),
        ("trainer.max_steps=0\n" + until_step(12), UNKNOWN),
    ],
)
def test_a_run_that_meant_to_stop_there_is_complete(text, expected):
    assert ending(exits_zero(text)) == expected


@pytest.mark.parametrize(
    ("first", "last", "at", "expected"),
    [(11, 80, 1890, SUCCESS), (11, 70, 1890, UNKNOWN), (60, 80, 1890, UNKNOWN), (11, 80, 5000, UNKNOWN)],
    ids=["to the end", "short too", "another count", "a later job's"],
)
def test_a_metric_file_makes_up_for_the_lost_end_of_stdout(first, last, at, expected):
    events = Log("events", Facts(first_step=first, last_step=last, step_at=at, counts_from=1))
    assert ending(replace(exits_zero(until_step(12)), records=(events,))) == expected


def test_the_metric_file_of_a_run_that_seems_short_is_found_and_read(home, folder):
    site = Site(folder)
    made.write_events(home / "run", [(step, {"Train/mean_reward": 1, "Perf/total_fps": 9}) for step in range(5)])
    steps = "".join(logs.rsl_rl(step, 1, total=5) for step in range(3))
    site.job(1, f"Storing git diff for 'robot' in: {home}/run/git/robot.diff\n{steps}", ended_ago=-1)
    with Fleet(site.config) as fleet:
        (run,) = fleet.refresh()[0].runs
    assert (run.label, run.gate.doubt) == ("COMPLETED", "")


def test_a_traceback_that_closes_stderr_counts_though_the_script_wrote_to_stdout_later():
    def ends_as(stdout, stderr):
        steps = log(stdout, at=1900)
        steps.facts.step_offset = 0  # as when a line follows the last step
        return ending(Attempt(job(1, "COMPLETED"), (steps, log(stderr, at=1500))))

    assert ends_as(until_step(12) + "results copied\n", CRASH) == CRASHED
    assert ends_as(until_step(80) + "results copied\n", CRASH) == SUCCESS
    assert ends_as(until_step(12) + "results copied\n", CRASH + logs.CHATTER * 1000) == UNKNOWN


def test_the_timeline_does_not_call_a_doubtful_end_completed(cli, folder):
    site = Site(folder)
    cluster = {"transport": "local", "setup": site.config.clusters[0].setup}
    checkouts.write(folder, {"cluster_configs/site.yaml": json.dumps(cluster)})
    site.job(1, until_step(12), ended_ago=10)
    site.job(2, until_step(80), ended_ago=10)
    events = cli("timeline", "--json").json["events"]
    endings = {event["name"]: event["text"].rpartition(": ")[2] for event in events if event["kind"] == "ended"}
    assert endings == {"job1": "exit code 0 at step 12 of 80, and nothing says why", "job2": "completed"}

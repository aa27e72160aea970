"""Warnings from what a job keeps printing."""

import pytest

from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.gate import judge
from rlconsole.verdicts.health import assess
from rlconsole.verdicts.learning.trend import Trend
from tests.support.attempts import attempt, job, log
from tests.support.texts import logs
from tests.support.texts import trainer_logs as made

STEPS = made.verl(1, 0.5) + made.verl(2, 0.5)


def concerns_of(run, after=10, **settings):
    now = run.job.started + after
    return assess([run], judge([run], BUILT_IN, now), Trend(), NO_FINDINGS, HealthSettings(**settings), now).concerns


RAY = "+ python3 -m verl.trainer.main_ppo\n"
WAITING = "waiting_for_resources"
INFEASIBLE = "(raylet) There are tasks with infeasible resource requests that cannot be scheduled. See the docs.\n"


def autoscaler(*times, said="Error: No available node types can fulfill resource request {'GPU': 8.0}. Add suitable"):
    return "".join(f"\x1b[33m(autoscaler +{time})\x1b[0m {said} node types.\n" for time in times)


def vllm(seconds, logger="INFO 03-02 10:00:00 [ray_utils.py:232] "):
    return f"(EngineCore pid=7) {logger}Waiting for creating a placement group of specs for {seconds} seconds.\n"


@pytest.mark.parametrize(
    ("text", "after", "expected"),
    [
        (autoscaler("34s", "1m9s", "2m19s"), 10, [WAITING]),
        (
            autoscaler("5s", "3m", said="Warning: The following resource request cannot be scheduled right now"),
            9,
            [WAITING],
        ),
        (vllm(150), 10, [WAITING]),
        (INFEASIBLE, 400, [WAITING]),
        (INFEASIBLE, 100, []),
        (vllm(10), 10, []),
        (vllm(150, logger="The model says: "), 10, []),
        (autoscaler("34s", "1m9s"), 10, []),
        (autoscaler("34s", "2m19s") + "Loading a shard of the weights\n" * 100, 400, []),
        (autoscaler("34s", "2m19s") + "Size of train dataloader: 58\n", 400, []),
        (autoscaler("34s", "2m19s") + STEPS, 400, []),
        (STEPS + autoscaler("34s", "2m19s"), 10, []),
        (STEPS + autoscaler("34s", "2m19s"), 400, [WAITING]),
    ],
)
def test_ray_is_waiting_only_if_it_has_long_lacked_resources_and_nothing_has_happened_since(text, after, expected):
    assert [concern.rule for concern in concerns_of(attempt(job(1), RAY + text), after)] == expected


def test_a_concern_can_be_switched_off_and_outlasts_its_job():
    text = RAY + autoscaler("34s", "2m19s")
    (concern,) = concerns_of(attempt(job(1, "CANCELLED"), text), 5000)
    assert concern.message.endswith("for resources: No available node types can fulfill resource request {'GPU': 8.0}")
    assert concerns_of(attempt(job(1), text), ignore=(WAITING,)) == ()


PATCHES = (
    "2026-03-02 10:18:43 [759,700ms] [Error] [omni.physx.plugin] PhysX error: Patch buffer overflow detected, "
    "please increase its size to at least 178420 in the scene desc!\n"
)
OVERFLOWS = (
    PATCHES,
    "[Error] [omni.physx.plugin] PhysX error: The application needs to increase "
    "PxGpuDynamicsMemoryConfig::foundLostPairsCapacity to 9, otherwise, the simulation will miss interactions\n",
    "(EnvWorker pid=9) [SAPIEN] [critical] Contact buffer overflow detected, please increase its size to at least 8\n",
    "nefc overflow - please increase njmax to 93\n",
    "Warning: Contact buffer overflowed 87 > 64.\n",
    "WARNING: Pre-allocated contact buffer is full. Increase nconmax above 100. Time = 0.2000.\n",
)


def iterations(first, last, between=""):
    return "".join(logs.rsl_rl(step, 1.0) + between for step in range(first, last))


@pytest.mark.parametrize("line", OVERFLOWS)
def test_a_simulator_that_drops_contacts_in_training_is_quoted(line):
    (concern,) = concerns_of(attempt(job(1), iterations(0, 4, line)))
    assert (concern.rule, "(4 messages)" in concern.message) == ("simulator_errors", True)
    assert concern.message.endswith(line[-30:-1])


@pytest.mark.parametrize(
    "text",
    [
        PATCHES * 9 + iterations(0, 4),
        iterations(0, 4) + PATCHES,
        iterations(0, 4, PATCHES) + logs.rsl_rl(5, 1.0) + logs.rsl_rl(6, 1.0) + logs.rsl_rl(900, 1.0, total=999),
        iterations(0, 4, "(RolloutWorker pid=9) nefc overflow - please increase njmax to 93\n"),
    ],
    ids=["at the first reset", "once", "long ago", "in a model's words"],
)
def test_an_overflow_that_does_not_last_is_no_concern(text):
    assert concerns_of(attempt(job(1), text)) == ()


@pytest.mark.parametrize(("written", "expected"), [(1100, 1), (1010, 0)])
def test_an_overflow_in_the_other_stream_counts_if_it_came_with_the_steps(written, expected):
    streams = log(iterations(0, 4), at=1100), log(PATCHES * 3, at=written, path="/work/err")
    assert len(concerns_of(Attempt(job(1), streams), 110)) == expected

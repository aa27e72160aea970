"""Logs that end well or badly, and the verdict on each."""

from rlconsole.trainers.catalog import BUILT_IN
from rlconsole.verdicts.gate import judge, label
from tests.support.attempts import attempt, job
from tests.support.texts import logs

CRASH = logs.traceback("ValueError: bad shape")
TOTAL = logs.loguru("Total steps: 80")
SUCCESS, UNKNOWN = (None, "COMPLETED"), (None, "ENDED_UNKNOWN")


def until_step(last):
    return TOTAL + logs.skyrl([0.5, 0.5], first=last - 1)


def ending(*attempts):
    gate = judge(attempts, BUILT_IN, 9000)
    return gate.failure and gate.failure.cause, label(attempts, gate, {})


def exits_zero(*texts, steps=()):
    return attempt(job(1, "COMPLETED", steps=steps and tuple(steps)), *texts)

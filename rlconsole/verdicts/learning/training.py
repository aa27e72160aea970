"""Warnings about the training itself, as opposed to the job that runs it."""

from collections.abc import Iterator, Sequence

from rlconsole.trainers.roles import Role, must_be_finite
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.learning.age import age_settings
from rlconsole.verdicts.learning.trend import Trend, collapse

_VITAL: tuple[Role, ...] = ("reward", "loss", "grad_norm", "entropy", "kl")


def _ages(attempt: Attempt, trend: Trend) -> Iterator[Concern]:
    ages = [age for age in trend.ages if age is not None]
    settings = age_settings(attempt.trainer, attempt.notes)
    if ages and min(ages) < 0:
        yield Concern(
            "negative_age", f"trajectory age is {min(ages):g}", "An age cannot be negative: check the weight versions."
        )
    if ages and settings.limit is not None and not settings.unenforced and max(ages) > settings.limit:
        message = f"trajectory age {max(ages):g} is above {settings.limit_name} {settings.limit}"
        yield Concern("old_trajectories", message, "Check that the sampler evicts stale rollouts.")


def of_training(attempts: Sequence[Attempt], trend: Trend) -> Iterator[Concern]:
    """What the latest steps show. Only later steps can mend it, so it outlasts the job that took them."""
    attempt = next((attempt for attempt in reversed(attempts) if attempt.facts.last_step is not None), None)
    if attempt is None:
        return
    roles = attempt.trainer.metric_roles if attempt.trainer else {}
    not_finite = [key for log in attempt.logs + attempt.records for key in log.facts.not_finite]
    if vital := [key for key in not_finite if must_be_finite(key, _VITAL, roles)]:
        yield Concern(
            "not_finite",
            f"{vital[0]} is not finite at step {attempt.facts.last_step}",
            "Resume from an earlier checkpoint.",
        )
    if fall := collapse(trend):
        yield Concern("collapse", fall, "Compare entropy and gradient norm round the fall.")
    yield from trend.symptoms
    yield from _ages(attempt, trend)

"""Trajectory age: how many weight versions old the rollouts were that a step trained on."""

from collections.abc import Sequence

from rlconsole.trainers.ages import AgeSettings, printed_limit
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.parsing.notes import Notes

Curve = Sequence[tuple[int, float]]


def age_settings(trainer: Trainer | None, notes: Notes) -> AgeSettings:
    if trainer and trainer.age_settings:
        return trainer.age_settings(notes.printed)
    return printed_limit(notes.age_limit or "")


def latest(curve: Curve, last_step: int | None) -> float | None:
    """An age from an earlier step is not this step's."""
    return curve[-1][1] if curve and (last_step is None or curve[-1][0] >= last_step) else None


def describe(average: Curve, maximum: Curve, settings: AgeSettings, last_step: int | None) -> list[tuple[str, bool]]:
    """Lines of text, each with whether it is a warning."""
    ages = (latest(curve, last_step) for curve in (average, maximum))
    mean, most = ("not reported" if age is None else f"{age:g}" for age in ages)
    limit = "not in the log" if settings.limit is None else settings.limit
    sampler = f"sampler {settings.sampler or 'not in the log'}"
    lines = [(f"average {mean} · maximum {most} · {settings.limit_name} {limit} · {sampler}", False)]
    if negative := sorted({step for step, age in (*average, *maximum) if age < 0}):
        lines.append((f"Negative age, which is a fault, at step {', '.join(map(str, negative[-8:]))}.", True))
    if settings.unenforced:
        lines.append((settings.unenforced, False))
    return lines

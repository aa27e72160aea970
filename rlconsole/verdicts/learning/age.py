"""Trajectory age: how many weight versions old the rollouts were that a step trained on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

NEVER_EVICTS = "ready_first"
Curve = Sequence[tuple[int, float]]


@dataclass(frozen=True)
class AgeSettings:
    sampler: str | None
    limit_name: str
    limit: int | None


def age_settings(notes: Mapping[str, str]) -> AgeSettings:
    """A configuration dump holds the settings of samplers that are not in use, too."""
    sampler = notes.get("sampler")
    names = ["lookahead_limit"] if sampler == "in_order" else ["age_limit"] + ["older_age_limit"] * (sampler is None)
    found = next(filter(None, (re.match(r"([\w ]+)\W+(\d+)", notes.get(name, "")) for name in names)), None)
    return AgeSettings(sampler, found[1] if found else "max_staleness_versions", int(found[2]) if found else None)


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
    if settings.sampler == NEVER_EVICTS:
        text = "ready_first never drops a straggler: the eviction counters prove nothing, and age may pass the limit."
        lines.append((text, False))
    return lines

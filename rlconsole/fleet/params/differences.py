"""A run's parameters, and those in which several runs differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rlconsole.fleet.params.keys import is_incidental, is_seed, may_be_one, path_of, short_names
from rlconsole.fleet.params.values import Flat, as_number, shown

PROGRAM = "program"
_STAMP = re.compile(r"\d{4}-?\d\d-?\d\d[_T/ -]\d\d[-:_]?\d\d(?:[-:_]?\d\d)?")


@dataclass(frozen=True)
class Params:
    """What one run was set to do. Secrets are masked."""

    given: Flat = field(default_factory=dict)
    """By its launch record, its submit line, its script or Hydra's overrides."""
    config: Flat = field(default_factory=dict)
    """What the trainer or W&B recorded, which includes the defaults."""
    program: str = ""
    unknown: tuple[str, ...] = ()
    """Options whose values its script works out as it runs."""
    is_script_unseen: bool = False
    """Its script has changed since it was submitted, or cannot be read."""

    @cached_property
    def values(self) -> Flat:
        return self.given | {key: value for key, value in self.config.items() if key not in self.given}

    @cached_property
    def compared(self) -> Flat:
        return {PROGRAM: self.program} | self.values if self.program else self.values

    @cached_property
    def seed(self) -> str:
        return ",".join(dict.fromkeys(shown(value) for key, value in self.values.items() if is_seed(key)))

    def text(self, key: str) -> str | None:
        """The same for two spellings of a value, and for two paths that differ only in a seed or a time."""
        if key not in self.compared:
            return None
        value = as_number(self.compared[key])
        if not isinstance(value, str):
            return shown(value, 12)
        own_seed = rf"(?i)(?<![a-z])(s|seed)[-_=]?{re.escape(self.seed)}(?![\d.a-z])"
        return shown(_STAMP.sub("TIME", re.sub(own_seed, "SEED", value) if self.seed else value))


def _is_repeat(column: list[str | None], earlier: list[str | None]) -> bool:
    """Of one setting under two names, as a flag and in the config that it set."""
    return all(text in (None, other) for text, other in zip(column, earlier, strict=True))


def differing(runs: Sequence[Params]) -> list[str]:
    """What was given comes first, and seeds last. A run whose config is unknown differs in none of its keys."""
    given = dict.fromkeys(key for run in runs for key in run.given)
    found: dict[str, list[str | None]] = {}
    by_name: dict[str, list[str]] = {}
    for key in given | dict.fromkeys(key for run in runs for key in run.compared):
        if is_incidental(key):
            continue
        column = [run.text(key) for run in runs]
        known = {text for text, run in zip(column, runs, strict=True) if text or run.config or key in given}
        namesakes = by_name.setdefault(path_of(key)[-1], [])
        if len(known) > 1 and not any(may_be_one(key, old) and _is_repeat(column, found[old]) for old in namesakes):
            found[key] = column
            namesakes.append(key)
    return sorted(found, key=is_seed)


def in_words(values: dict[str, Any], keys: list[str]) -> str:
    """As in `lr=0.001 seed=2`."""
    return " ".join(f"{name}={shown(values[key])}" for key, name in short_names(keys).items() if key in values)

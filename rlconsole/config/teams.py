"""`presets/teams/NAME.yaml`: the figures that one team follows, and how its runs are told from others."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

from rlconsole.config.formats.files import load
from rlconsole.config.formats.schema import check_pattern
from rlconsole.config.paths import yaml_files

PRESETS = Path(__file__).parent.parent / "presets" / "teams"


@dataclass(frozen=True)
class NameClaim:
    """What a name or tag `says` about the value of `key`: that it matches `value`, or else equals the capture."""

    says: str
    """A pattern for what a run's name or tag claims."""
    key: str
    """A pattern for the key of its config that must agree."""
    value: str = ""
    """A pattern for that key's value. Without it, the value must equal the group in `says`."""

    def __post_init__(self) -> None:
        check_pattern("says", self.says, groups=0 if self.value else 1)
        check_pattern("key", self.key)
        check_pattern("value", self.value)


@dataclass(frozen=True)
class TeamMarks:
    """Any one of these makes a run the team's."""

    contracts: tuple[str, ...] = ()
    words: str = ""
    """A pattern for its name, task, command, folders or W&B address."""
    stages: tuple[str, ...] = ()
    metrics: str = ""


@dataclass(frozen=True)
class Team:
    """Each of its mappings gives a figure's name, and a pattern for the metric that holds it."""

    name: str
    known_by: TeamMarks
    report: dict[str, str] = field(default_factory=dict)
    """Fields of a run's report line, which are columns of a sweep too."""
    columns: dict[str, str] = field(default_factory=dict)
    """More columns of a sweep."""
    figures: dict[str, str] = field(default_factory=dict)
    """Columns of a benchmark whose report has them."""
    claims: tuple[NameClaim, ...] = ()
    """More checks of names, for any run that has their keys."""


@functools.cache
def teams() -> tuple[Team, ...]:
    return tuple(load(Team, path, name=name) for name, path in yaml_files(PRESETS).items())

"""A user's own trainer, from a few lines of YAML."""

import re
import zlib
from dataclasses import dataclass, field
from typing import ClassVar

from rlconsole.config.schema import Invalid, check_choice, check_pattern
from rlconsole.trainers.base import NUMBER, STEP, Marker, Parser, Record, Sign, Trainer
from rlconsole.trainers.roles import ROLES

MAX_LINES = 1000
MAX_KEYS = 5000
_OWN_KEYS = ("reward", "seconds")
_KEY = r"""(?<![\w/.@-])([A-Za-z_][\w/.@-]{0,120})['"]? ?[=:] *['"]?"""
_PAIR = re.compile(rf"{_KEY}((?>\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|{NUMBER}))(?![:.-]\d)")


@dataclass(frozen=True)
class TrainerConfig:
    """`trainers/NAME.yaml`."""

    name: str
    marker: str
    step: str
    reward: str
    banner: str = ""
    total: str = ""
    metrics: dict[str, str] = field(default_factory=dict)
    lines: int = 0
    seconds: str = ""
    stages: dict[str, str] = field(default_factory=dict)
    ready: str = ""
    finished: str = ""
    driver: tuple[str, ...] = ()
    # Logs are read again when the repr changes, and these have no part in reading.
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    fixes: dict[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not self.marker.strip():
            raise Invalid("marker", "is empty", "Give text that the first line of every step holds.")
        if not 0 <= self.lines <= MAX_LINES:
            raise Invalid("lines", f"cannot be {self.lines}", f"Give a number from 0 to {MAX_LINES}.")
        patterns = {"step": self.step} | {f"metrics.{key}": pattern for key, pattern in self.metrics.items()}
        for key, pattern in (patterns | ({"total": self.total} if self.total else {})).items():
            check_pattern(key, pattern, groups=1)
        if not all(name.strip() for name in self.driver):
            raise Invalid("driver", "is empty", "Give the actor's name, as in the prefix '(NAME pid=1)'.")
        if self.ready:
            check_choice("ready", self.ready, self.stages)
        for role in self.roles:
            if role in _OWN_KEYS:
                raise Invalid(f"roles.{role}", "has a key of its own", f"Write '{role}: METRIC' at the top level.")
            check_choice(f"roles.{role}", role, [name for name in ROLES if name not in _OWN_KEYS])
        for pattern in self.fixes:
            check_pattern(f"fixes.{pattern}", pattern)


def _captured(pattern: str, line: str, kind: str) -> str | None:
    match = re.search(pattern, line) if pattern else None
    return match[1] if match and re.fullmatch(kind, match[1] or "") else None


@dataclass
class CustomParser(Parser):
    """Reads the steps that a `TrainerConfig` describes."""

    config: ClassVar[TrainerConfig]
    step: int | None = None
    header: str = ""
    actor: str = ""
    owed: int = 0
    metrics: dict[str, float] = field(default_factory=dict)

    def markers(self) -> tuple[Marker, ...]:
        # With room for blank lines and other ranks' lines, which do not count.
        return (Marker(self.config.marker, lines=3 * self.config.lines),)

    def feed(self, actor: str, line: str) -> Record | None:
        config = self.config
        unclosed = None
        if config.marker in line and (step := _captured(config.step, line, STEP)):
            unclosed = self._close()
            self.step = int(step)
            self.header = line
            self.actor = actor
            self.owed = config.lines + 1
            self.total = int(total) if (total := _captured(config.total, line, STEP)) else self.total
        if self.step is None or actor != self.actor:
            return None
        pairs = _PAIR.findall(line)[:MAX_LINES] if len(self.metrics) < MAX_KEYS else []
        self.metrics |= {key: float(value.replace(",", "")) for key, value in pairs}
        for key, pattern in config.metrics.items():
            if value := _captured(pattern, line, NUMBER):
                self.metrics[key] = float(value)
        self.owed -= 1
        return unclosed if self.owed else self._close()

    def _close(self) -> Record | None:
        step = self.step
        metrics = self.metrics
        self.step = None
        self.metrics = {}
        return None if step is None else Record(step, metrics, self.header, metrics.get(self.config.seconds))


def from_config(config: TrainerConfig) -> Trainer:
    names = list(config.stages)
    signatures = [Sign("step", config.marker, config.step)]
    if config.banner:
        signatures.append(Sign("banner", config.banner))
    roles = {role: config.roles[role] for role in ROLES if role in config.roles}
    if config.seconds:
        roles["seconds"] = (config.seconds,)
    return Trainer(
        name=config.name,
        parser=type("Parser", (CustomParser,), {"config": config}),
        reward_keys=(config.reward,),
        signatures=tuple(signatures),
        stages=tuple(Sign(name, text, from_workers=True) for name, text in config.stages.items()),
        ready=tuple(names[names.index(config.ready) :]) if config.ready else (),
        notes=(Sign("finished", config.finished),) if config.finished else (),
        drivers=config.driver or None,
        version=str(zlib.crc32(ascii(config).encode())),
        roles=roles,
        fixes=config.fixes,
    )

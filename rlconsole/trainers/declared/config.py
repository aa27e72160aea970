"""What a trainer's YAML can say."""

from dataclasses import dataclass, field
from typing import Literal

from rlconsole.config.formats.schema import Invalid, check_choice, check_pattern
from rlconsole.trainers.failures.literals import ignores_case, required_texts
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.layouts.named import Checkpoints
from rlconsole.trainers.publishing.rules import PublishRules
from rlconsole.trainers.roles import ROLES

MAX_LINES = 1000
NOTES = ("total", "run_folder", "log_folder", "checkpoint_folder", "checkpoint_interval", "rollout_folder")
_OWN_KEYS = ("reward", "seconds")


def _check_findable(key: str, pattern: str, *, groups: int = 0) -> None:
    check_pattern(key, pattern, groups=groups)
    if ignores_case(pattern) or not required_texts(pattern):
        raise Invalid(key, "has no plain text to find its line by", "Include three fixed characters, without (?i).")


@dataclass(frozen=True)
class TrainerConfig:
    """`trainers/NAME.yaml`."""

    name: str
    reward: tuple[str, ...]
    marker: tuple[str, ...] = ()
    step: str = ""
    banner: tuple[str, ...] = ()
    signature: tuple[str, ...] = ()
    total: str = ""
    format: Literal["pairs", "any"] = "pairs"
    metrics: dict[str, str] = field(default_factory=dict)
    lines: int = 0
    until: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    proof: str = ""
    bar: str | None = None
    count: bool = False
    progress: str = ""
    counts_from: int | None = None
    seconds: str = ""
    elapsed: str = ""
    stages: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ready: str = ""
    finished: tuple[str, ...] = ()
    notes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    driver: tuple[str, ...] = ()
    prints_reward: bool = True
    tags: tuple[str, ...] = ()
    foreign_tags: tuple[str, ...] = ()
    step_key: str = ""
    step_offset: int = 0
    # Logs are read again when the repr changes, and these have no part in reading.
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    fixes: dict[str, str] = field(default_factory=dict, repr=False)
    checkpoints: Checkpoints | None = field(default=None, repr=False)
    rollouts: tuple[Dumps, ...] = field(default=(), repr=False)
    publish: PublishRules | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_steps()
        self._check_patterns()
        if not all(name.strip() for name in self.driver):
            raise Invalid("driver", "is empty", "Give the actor's name, as in the prefix '(NAME pid=1)'.")
        if self.ready:
            check_choice("ready", self.ready, self.stages)
        for role in self.roles:
            if role in _OWN_KEYS:
                raise Invalid(f"roles.{role}", "has a key of its own", f"Write '{role}: METRIC' at the top level.")
            check_choice(f"roles.{role}", role, [name for name in ROLES if name not in _OWN_KEYS])

    def _check_steps(self) -> None:
        if not self.reward:
            raise Invalid("reward", "is empty", "Name the metric that is the reward.")
        if not all(text.strip() for text in self.marker):
            raise Invalid("marker", "is empty", "Give text that the first line of every step holds.")
        for key, texts in {"until": self.until, "ignore": self.ignore}.items():
            if not all(texts):
                raise Invalid(key, "is empty", "Give text that the line holds, or leave the key out.")
        if not (self.marker or self.bar is not None or self.tags):
            raise Invalid("marker", "is missing", "Add it, or 'bar' or 'tags' if the log has no line for each step.")
        if self.marker and not (self.step or self.count):
            raise Invalid("step", "is missing", "Add it, or 'count: true' if the log states no step.")
        if not 0 <= self.lines <= MAX_LINES:
            raise Invalid("lines", f"cannot be {self.lines}", f"Give a number from 0 to {MAX_LINES}.")
        if self.counts_from is not None and not 0 <= self.counts_from <= 1:
            raise Invalid("counts_from", f"cannot be {self.counts_from}", "Give 0 or 1.")
        if abs(self.step_offset) > 1:
            raise Invalid("step_offset", f"cannot be {self.step_offset}", "Give -1, 0 or 1.")

    def _check_patterns(self) -> None:
        captures = {"step": self.step, "total": self.total}
        for key, pattern in captures.items():
            if pattern:
                check_pattern(key, pattern, groups=1)
        for key, pattern in self.metrics.items():
            check_pattern(f"metrics.{key}", pattern, groups=1)
        check_pattern("bar", self.bar or "")
        for pattern in self.fixes:
            check_pattern(f"fixes.{pattern}", pattern)
        for key, patterns in {"signature": self.signature, "extra": self.extra}.items():
            for pattern in patterns:
                _check_findable(key, pattern)
        if self.proof:
            _check_findable("proof", self.proof, groups=1)
        for name, patterns in self.notes.items():
            check_choice(f"notes.{name}", name, NOTES)
            for pattern in patterns:
                _check_findable(f"notes.{name}", pattern, groups=1)

"""Which of a log's numbers are its reward and its step, by their names and by how they behave."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from rlconsole.trainers.base import Parser
from rlconsole.trainers.generic.names import pick_reward, pick_step

BAR = "the progress bar"
FIRST_NUMBER = "the line's first number"
"""Counters that have no name. Any with a name is preferred."""
MAX_NAMES = 100
_SETTING = re.compile(
    r"(?i)(?<![a-z])(?:seed|gamma|coeff?\w*|decay|num_(?:envs|workers|gpus)|(?:max|warmup|save|logging)_\w*(?:steps|iters?))$"
)
_FIGURE = re.compile(r"(?i:loss|entropy|accuracy|perplexity|success|grad.?norm)|(?i:(?<![a-z])(?:kl|acc|ppl)(?![a-z]))")
_KNOB = re.compile(
    r"(?i)coef|scale|weight|target|thresh|max|clip|beta|type|(?<![a-z])(?:use|lr|num)(?![a-z])|steps|freq"
)


@lru_cache(maxsize=20_000)
def is_counter(key: str) -> bool:
    return key in (BAR, FIRST_NUMBER) or pick_step([key]) is not None


@lru_cache(maxsize=20_000)
def is_reward(key: str) -> bool:
    return pick_reward([key]) is not None


@lru_cache(maxsize=20_000)
def is_measure(key: str) -> bool:
    """Whether only training or an evaluation would report it."""
    return is_reward(key) or bool(_FIGURE.search(key) and not _KNOB.search(key))


def are_settings(keys: Iterable[str]) -> bool:
    return any(_SETTING.search(key) for key in keys)


def _best_counter(names: list[str]) -> str | None:
    return pick_step(names) or next((name for name in (BAR, FIRST_NUMBER) if name in names), None)


@dataclass
class NameSurvey(Parser):
    """What has been learnt of a log's names. It only grows, so the choices settle however often the log is read."""

    reward_key: str = ""
    step_key: str = ""
    rewards: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    """Rewards that came again, changed or at a later step, as a setting or a closing summary does not."""
    context: list[str] = field(default_factory=list)
    """Names of lengths, which tell whether a language model is trained."""
    trusted: list[str] = field(default_factory=list)
    """Counters that were printed as the step of some measure."""
    risen: list[str] = field(default_factory=list)
    fallen: list[str] = field(default_factory=list)
    """Counters that went back while another went on: an episode's length, or a step within an epoch."""
    beside: list[str] = field(default_factory=list)
    """A counter and a reward that shared a line, with a newline between them."""
    boxed: list[str] = field(default_factory=list)
    """The same, of those that shared a table."""
    coarse: list[str] = field(default_factory=list)
    """Counters that stood while the line's first number rose, as a rounded one does."""


@dataclass
class SurveyingParser(NameSurvey):
    """Adds to the survey as it reads, and chooses again when that has grown."""

    counts: dict[str, float] = field(default_factory=dict)
    overtaken: list[str] = field(default_factory=list)
    """Counters since whose last value another has risen."""
    first_rewards: dict[str, float] = field(default_factory=dict)
    has_grown: bool = False

    @property
    def reward_has_its_step(self) -> bool:
        return f"{self.step_key}\n{self.reward_key}" in self.beside

    def _learn(self, names: list[str], name: str) -> None:
        if name not in names and len(names) < MAX_NAMES:
            names.append(name)
            self.has_grown = True

    def see_counters(self, counters: Mapping[str, float]) -> None:
        rising = [key for key, value in counters.items() if value > self.counts.get(key, value)]
        for key, value in counters.items():
            went_back = value < self.counts.get(key, value) and (rising or key in self.overtaken)
            if went_back or not value.is_integer():
                self._learn(self.fallen, key)
            if FIRST_NUMBER in rising and value == self.counts.get(key):
                self._learn(self.coarse, key)
            if key in self.counts or len(self.counts) < MAX_NAMES:
                self.counts[key] = value
        for key in rising:
            self._learn(self.risen, key)
        self.overtaken = [key for key in (self.counts if rising else self.overtaken) if key not in counters]

    def see_names(self, numbers: Mapping[str, float], counters: Iterable[str]) -> None:
        """Of one line."""
        for key, value in numbers.items():
            if is_reward(key):
                if key in self.first_rewards and (self.risen or value != self.first_rewards[key]):
                    self._learn(self.repeated, key)
                elif len(self.first_rewards) < MAX_NAMES:
                    self.first_rewards.setdefault(key, value)
                    self._learn(self.rewards, key)
                for counter in counters:
                    self._learn(self.beside, f"{counter}\n{key}")
            elif "len" in key:
                self._learn(self.context, key)

    def see_table(self, keys: Collection[str]) -> None:
        for reward in filter(is_reward, keys):
            for counter in filter(is_counter, keys):
                self._learn(self.boxed, f"{counter}\n{reward}")

    def trust(self, counters: Iterable[str]) -> None:
        for key in counters:
            if key != FIRST_NUMBER:  # it may be a rank
                self._learn(self.trusted, key)

    def choose(self) -> bool:
        """True if a choice has changed."""
        if not self.has_grown:
            return False
        self.has_grown = False
        before = self.reward_key, self.step_key
        self.reward_key = pick_reward([*(self.repeated or self.rewards), *self.context]) or ""
        steady = [key for key in self.risen if key not in self.fallen]
        if FIRST_NUMBER in steady:
            steady = [key for key in steady if key not in self.coarse]
        unproved = [key for key in self.trusted if key not in self.fallen]
        together = self.beside + self.boxed
        choices = []
        for counters in (steady, unproved):
            choices += [[key for key in counters if f"{key}\n{self.reward_key}" in together], counters]
        self.step_key = next(filter(None, map(_best_counter, choices)), "")
        if not (self.step_key or self.repeated):  # one figure with no step may be a setting
            self.reward_key = ""
        return before != (self.reward_key, self.step_key)

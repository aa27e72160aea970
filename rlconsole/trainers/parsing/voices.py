"""Tells the driver's lines from a worker's. A worker prints what the model wrote, so its lines prove nothing."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from rlconsole.trainers.parsing.lines import Speaker

Voice = Literal["main", "actor", "worker"]
"""`main` has no prefix. `actor` is a driver that runs inside Ray."""
Role = Literal["driver", "worker", "stranger"]
_DRIVER = re.compile(r"(?i)(?:trainer|driver)$")
_ROLLOUTS = re.compile(
    r"(?i)rollout(?!manager)|engine|agent_?loop|(?<![a-z])env|sandbox|reward|generat|inference|server|vllm|sglang|tool"
)
_ANY_WORKER = re.compile(r"(?i)(?<!train)worker|\(rank=")


@functools.lru_cache(maxsize=1024)
def _role_by_name(name: str, drivers: tuple[str, ...] | None) -> Role:
    if any(driver in name for driver in drivers or ()) or _DRIVER.search(name):
        return "driver"
    # A trainer that names no driver may well print its steps from an actor called Worker.
    return "worker" if _ROLLOUTS.search(name) or (drivers is not None and _ANY_WORKER.search(name)) else "stranger"


def role_of(speaker: Speaker, drivers: tuple[str, ...] | None) -> Role:
    """By the line alone. A prefix inside another actor's line may be text that the actor printed."""
    if not speaker.pid:
        return "driver"
    return _role_by_name(speaker.name, drivers) if speaker.place == "first" else "worker"


@dataclass(slots=True)
class Voices:
    """Who drives the training in one log. Forks rename their actors, so strangers are believed until that is known."""

    driver: str | None = None
    """The name of the actor that prints the steps, or empty if they have no prefix."""
    pid: str = ""
    guessed: bool = False
    """A stranger has been believed, so the log is read again if a known driver prints a step."""

    def hear(self, speaker: Speaker, drivers: tuple[str, ...] | None) -> Voice:
        if not speaker.pid:
            return "main"
        if speaker.place != "first":
            return "actor" if speaker.place == "glued" and speaker.pid == self.pid else "worker"
        role = role_of(speaker, drivers)
        if role == "worker" or (role == "stranger" and self.driver not in (None, name_of(speaker))):
            return "worker"
        self.pid = speaker.pid
        if role == "stranger":
            self.guessed = True
        elif self.driver is None and any(driver in speaker.name for driver in drivers or ()):
            self.driver = speaker.name
        return "actor"

    def see_step(self, speaker: Speaker) -> None:
        if self.driver is None:
            self.driver = name_of(speaker)


def name_of(speaker: Speaker) -> str:
    """An old Ray gives its actors none, and a pid changes with each restart."""
    return speaker.name or ("unnamed" if speaker.pid else "")

"""Which of an event file's tags count their steps as the reward does.

Each tag has steps of its own, and one file may count iterations, frames and seconds. Nothing in the file says which.
But a tag on the reward's axis that is written between two rewards also has a step between theirs.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

MAX_TAGS = 5000
BY_SECONDS = "/time"
"""The end of a name whose steps are seconds, which may happen to keep pace with the iterations."""
LAG = 0.1
"""By what share of the run a tag may trail the reward, as an evaluation does that runs beside the training."""


@dataclass(slots=True)
class StepAxes:
    """What the order of one event file has shown of its tags' steps. Its fields are stored between reads."""

    reward: str | None = None
    """The tag whose axis is the run's."""
    last_steps: dict[str, int] = field(default_factory=dict)
    since_reward: dict[str, int] = field(default_factory=dict)
    """The last steps of the tags that were written after the last reward."""
    strayed: dict[str, int] = field(default_factory=dict)
    """The tags that were last seen off the reward's axis, each with the step that showed it."""
    leader: str | None = None
    """Until there is a reward, the tag that last moved the run's step."""

    def copy(self) -> "StepAxes":
        return StepAxes(self.reward, dict(self.last_steps), dict(self.since_reward), dict(self.strayed), self.leader)

    @property
    def reward_step(self) -> int | None:
        return None if self.reward is None else self.last_steps.get(self.reward)

    def is_apart(self, tag: str) -> bool:
        """Whether its steps are not the run's. In a file that is written tag by tag, it ends where the reward does."""
        if tag == self.reward or tag not in self.last_steps:
            return False
        if tag.endswith(BY_SECONDS) and self._has_twin(tag):
            return True
        return tag in self.strayed and self.last_steps[tag] != self.reward_step

    def _has_twin(self, tag: str) -> bool:
        stem = tag.removesuffix(BY_SECONDS)
        return any(twin in self.last_steps for twin in (stem, f"{stem}/iter"))

    def see(self, step: int, tags: Collection[str]) -> None:
        if self.reward in tags:
            self._judge(self.reward_step, step)
        if len(self.last_steps) + len(tags) > MAX_TAGS:
            tags = [tag for tag in tags if tag in self.last_steps or tag == self.reward]
        steps = dict.fromkeys(tags, step)
        self.last_steps.update(steps)
        if self.reward not in steps:
            self.since_reward.update(steps)

    def _judge(self, before: int | None, now: int) -> None:
        """By two rewards in a row. Across a restart they show nothing."""
        if self.since_reward and (before is None or before <= now):
            gap = 0 if before is None else now - before
            lowest = (before or 0) * (1 - LAG) - gap
            for tag, step in self.since_reward.items():
                if lowest <= step <= now + gap:
                    self.strayed.pop(tag, None)
                else:
                    self.strayed[tag] = step
        self.since_reward.clear()

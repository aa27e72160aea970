"""Terra prints a progress bar on stderr and `Steps/s:` on stdout, and never a reward. That comes from W&B."""

import re
from dataclasses import dataclass

from rlconsole.trainers.base import NUMBER, STEP, TQDM, Marker, Parser, Record, Sign, Trainer, clock_seconds

_BAR = re.compile(rf"^Training: +\d+%\|[^|]*{TQDM}")
_SPEED = re.compile(rf"Steps/s: ({NUMBER})$")


@dataclass
class TerraParser(Parser):
    """The two streams count the same updates, and either may be ahead. Only the leader proves a new one."""

    bar: int = 0
    elapsed: float = 0
    printed: int = 0
    closed_line = r"(?:s/it|it/s)\]"

    def markers(self) -> tuple[Marker, ...]:
        return Marker("Training: ", width=400), Marker("Steps/s: ", width=400)

    def feed(self, actor: str, line: str) -> Record | None:
        if match := _SPEED.search(line):
            self.printed += 1
            return Record(
                self.printed,
                {"performance/steps_per_second": float(match[1])},
                match[0],
                trained=self.printed > self.bar,
            )
        if not (match := _BAR.match(line)):
            return None
        count, self.total, elapsed = int(match[1]), int(match[2]), clock_seconds(match[3])
        if count < self.bar:  # a resumed run's bar starts again
            self.bar, self.elapsed, self.printed = 0, 0, 0
        if count == self.bar:
            return None
        seconds = max(0, elapsed - self.elapsed) / (count - self.bar)
        self.bar, self.elapsed = count, elapsed
        return Record(count, {}, line, seconds, trained=count >= self.printed)


TRAINER = Trainer(
    name="terra",
    parser=TerraParser,
    reward_keys=("reward/episode_return", "eval/rewards"),
    tags=("train/update", "performance/iterations_per_second", "progress/episode_completion_rate"),
    step_key="train/update",
    prints_reward=False,
    drivers=(),
    counts_from=1,
    signatures=(
        Sign("step", "Steps/s: ", r"^Steps/s: [\d.]+$"),
        Sign("banner", "Mixed Agent Training"),
        Sign("banner", "Training Configuration: Mixed Agents"),
        Sign("preflight", "Training JAX devices:"),
        Sign("maps", " maps from ", r"^Loaded \d+ maps from "),
    ),
    stages=(
        Sign("devices", "evices: ", r"^(?:Devices|(?:Training )?JAX devices): \[|Training - Devices: "),
        Sign("dataset", " maps from ", r"Loaded \d+ maps from "),
        Sign("model", "Model: ", r"^Model: [\d,]+ parameters"),
        Sign("W&B", "View run at "),
        Sign("compile", "JAX is now compiling"),
        Sign("compile", "Starting Mixed Agent Training"),
        Sign("compile", "Training: ", r"^Training: +0%"),
    ),
    ready=("compile",),
    notes=(
        Sign("total", ", Updates: ", rf"Training - Devices: \d+, Updates: ({STEP})"),
        Sign("finished", "Mixed agent training completed"),
    ),
)

"""Terra prints a progress bar on stderr and `Steps/s:` on stdout, and never a reward. That comes from W&B."""

import re
from dataclasses import dataclass

from rlconsole.trainers.base import NUMBER, TQDM, Marker, Parser, Record, clock_seconds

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
        count = int(match[1])
        self.total = int(match[2])
        elapsed = clock_seconds(match[3])
        if count < self.bar:  # a resumed run's bar starts again
            self.bar = 0
            self.elapsed = 0
            self.printed = 0
        if count == self.bar:
            return None
        seconds = max(0, elapsed - self.elapsed) / (count - self.bar)
        self.bar = count
        self.elapsed = elapsed
        return Record(count, {}, line, seconds, trained=count >= self.printed)

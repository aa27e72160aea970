"""RLinf prints a box of `key=value` cells a step. Its older and reasoning runners use a progress bar's postfix."""

import re
from dataclasses import dataclass, field

from rlconsole.trainers.base import NUMBER, STEP, TQDM, Marker, Parser, Record, clock_seconds

MAX_BOX_LINES = 600
_HEADER = re.compile(rf"│ *Global Step: *({STEP})/({STEP})")
_BAR = re.compile(rf"Global Step: +\d+%\|[^|]*{TQDM}(.*)\]")
_CELL = re.compile(rf"([^\s=]{{1,200}})=({NUMBER})")
_SECTIONS = {
    "Time": "time/",
    "Environment": "env/",
    "Rollout": "rollout/",
    "Evaluation": "eval/",
    "Replay Buffer": "train/replay_buffer/",
}


def _cells(cells: list[str], prefix: str) -> dict[str, float]:
    """A cell that was cut to fit ends in an ellipsis, often inside its number, and does not match."""
    matches = (_CELL.fullmatch(cell.strip()) for cell in cells)
    return {prefix + match[1]: float(match[2]) for match in matches if match}


@dataclass
class RlinfParser(Parser):
    """Reads the metric table, or the progress bar's postfix."""

    step: int | None = None
    header: str = ""
    actor: str = ""
    section: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    bar: int | None = None
    elapsed: float = 0
    closed_line = r"╯$|\]$"

    def markers(self) -> tuple[Marker, ...]:
        box = Marker("Global Step:", r"Global Step: *\d+/", lines=MAX_BOX_LINES, until="╰")
        return box, Marker("Global Step:", r"%\|")

    def feed(self, actor: str, line: str) -> Record | None:
        if match := _HEADER.search(line):
            self.skipped += self.step is not None
            self.step = int(match[1])
            self.total = int(match[2])
            self.header = " ".join(match[0][1:].split())
            self.actor = actor
            self.section = ""
            self.metrics = {}
        elif match := _BAR.search(line):
            return self._bar(match)
        elif self.step is not None and actor == self.actor:
            if line.startswith("╰"):
                step = self.step
                self.step = None
                return Record(step, self.metrics, self.header, self.metrics.get("time/step"))
            if line.startswith("├"):
                self.section = _SECTIONS.get(line.strip("├┤─ "), "train/")
            elif line.startswith("│") and self.section and len(self.metrics) < 3 * MAX_BOX_LINES:
                self.metrics |= _cells(line.split("│"), self.section)
        return None

    def _bar(self, match: re.Match[str]) -> Record | None:
        """A redraw repeats the count with the next step's values, so only the first of each count is read."""
        count = int(match[1])
        self.total = int(match[2])
        elapsed = clock_seconds(match[3])
        metrics = _cells(match[4].split(", "), "")
        repeated = count == self.bar
        seconds = max(0, elapsed - self.elapsed)
        if not repeated:
            self.bar = count
            self.elapsed = elapsed
        if "reward_scores" in metrics:
            metrics["rollout/reward_scores"] = metrics.pop("reward_scores")
        return Record(count, metrics, match[0], seconds) if metrics and not repeated else None

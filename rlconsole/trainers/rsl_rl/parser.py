"""rsl_rl prints one block of `label: value` lines an iteration, under Isaac Lab, legged_gym and Moleworks."""

import re
from dataclasses import dataclass, field

from rlconsole.trainers.base import NUMBER, STEP, Marker, Parser, Record

REWARD = "Train/mean_reward"
MAX_BLOCK_LINES = 1000
HEADER = re.compile(rf"Learning iteration ({STEP})/({STEP})")
_VALUE = re.compile(rf" *({NUMBER})(?:s| steps/s.*)?")
_TIMES = re.compile(rf"(collection|learning):? ({NUMBER})s")
# The console's labels, under the names that the same values have in TensorBoard and W&B.
_KEYS = {
    "Mean reward": REWARD,
    "Mean total reward": REWARD,
    "Mean episode length": "Train/mean_episode_length",
    "Mean action noise std": "Policy/mean_noise_std",
    "Mean action std": "Policy/mean_std",
    "Value function loss": "Loss/value_function",
    "Surrogate loss": "Loss/surrogate",
    **{name: f"Loss/{name}" for name in ("value_function", "surrogate", "entropy")},
    "Computation": "Perf/total_fps",
    "Steps per second": "Perf/total_fps",
    "Collection time": "Perf/collection_time",
    "Learning time": "Perf/learning_time",
    "Iteration time": "Perf/iteration_time",
}


def _key(label: str) -> str:
    if label in _KEYS:
        return _KEYS[label]
    if label.startswith("Mean episode "):
        return f"Episode/{label.removeprefix('Mean episode ')}"
    if label.endswith(" loss"):
        return f"Loss/{label.removeprefix('Mean ').removesuffix(' loss').lower()}"
    return label


@dataclass
class RslRlParser(Parser):
    """Reads one block of labelled values an iteration."""

    step: int | None = None
    header: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    has_footers: bool = False
    closed_line = r"ETA: "

    def markers(self) -> tuple[Marker, ...]:
        return (Marker("Learning iteration ", lines=MAX_BLOCK_LINES, until="ETA: "),)

    def feed(self, actor: str, line: str) -> Record | None:
        # A print without a newline may be glued in front of the reward.
        label, _, value = line[max(0, line.find("  Mean reward:")) :].strip().partition(":")
        if "Learning iteration " in line and (match := HEADER.search(line)):
            unclosed = self._close()
            self.step = int(match[1])
            self.total = int(match[2])
            self.header = match[0]
            return unclosed
        if label == "ETA":
            self.has_footers = True
            return self._close()
        if self.step is None or len(self.metrics) >= MAX_BLOCK_LINES:
            return None
        key = _key(label[:200])
        match = _VALUE.fullmatch(value)
        if key == REWARD and (match is None or (label.endswith("Mean reward") and REWARD in self.metrics)):
            self.skipped += 1
            return self._close() if match else None  # a second reward is the next block's, whose header was lost
        if match:
            self.metrics[key] = float(match[1])
        if key == "Perf/total_fps":
            self.metrics |= {f"Perf/{name}_time": float(seconds) for name, seconds in _TIMES.findall(value)}
        return None

    def peek(self) -> Record | None:
        # Where a fork drops the footer, only the next header would close the block.
        return self._record() if REWARD in self.metrics and not self.has_footers else None

    def _record(self) -> Record | None:
        if self.step is None:
            return None
        return Record(self.step, self.metrics, self.header, self.metrics.get("Perf/iteration_time"))

    def _close(self) -> Record | None:
        record = self._record()
        self.step = None
        self.metrics = {}
        return record

"""NeMo RL prints a banner when a step starts and bullets when it ends. Its Single Controller prints a dict."""

import re
from dataclasses import dataclass, field

from rlconsole.trainers.base import NUMBER, STEP, Marker, Parser, Record, repr_numbers

REWARD = "train/reward"
AVERAGE_AGE = "train/avg_trajectory_age"
STEP_TIME = "timing/train/total_step_time"
MAX_RESULT_LINES = 120
_BANNER = re.compile(rf"^(?!│).*={{5}} (Step|Epoch) ({STEP})/({STEP}) ={{5}}")
_LOGGED = re.compile(rf"^Logged data to .*train_data_step({STEP})\.jsonl")
_SECTION = re.compile(r"^\W{0,6}(Training Results|Validation Results|Timing|Performance Metrics):$")
_BULLET = re.compile(rf"^ *[•-] (.{{1,120}}?):(?: ({NUMBER})(?:s| steps)?(?: .*)?|(.*))$")
CONTROLLER_STEP = re.compile(rf"^train step ({STEP})/({STEP})(.*)")
_PREFIXES = {"Training Results": "train/", "Validation Results": "validation/", "Timing": "timing/train/"}
_KEYS = {"train/avg_total_reward": REWARD, "train/avg_reward": REWARD, f"{AVERAGE_AGE}_gen_version": AVERAGE_AGE}
_BANNER_MARKERS = (
    Marker("===== ", r"= (Step|Epoch) \d"),
    Marker("train_data_step"),
    Marker(" Results:", lines=MAX_RESULT_LINES, until=r"===== (Step|Epoch) \d"),
)
_CONTROLLER_MARKERS = (Marker("step_metrics={"), Marker("train step "), Marker("Total step time"))


@dataclass
class NemoParser(Parser):
    """Reads the banners and bullets of GRPO, or the Single Controller's lines, whichever comes first."""

    mode: str = ""
    step: int | None = None
    banner: int = 0
    offset: int = 0
    """A synchronous run's banner restarts with each epoch. Adding this gives the global step."""
    many_epochs: bool = False
    """More are to come, so the banner's total is not the run's."""
    section: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    proof: str = ""

    def markers(self) -> tuple[Marker, ...]:
        return {"banners": _BANNER_MARKERS, "controller": _CONTROLLER_MARKERS}.get(
            self.mode, _BANNER_MARKERS + _CONTROLLER_MARKERS
        )

    def feed(self, actor: str, line: str) -> Record | None:
        if self.mode != "controller" and (match := "=====" in line and _BANNER.search(line)):
            return self._banner(match)
        if self.mode != "banners":
            return self._controller(line)
        if self.step is not None and (match := _LOGGED.match(line)):
            self.step = int(match[1])
            self.offset = int(match[1]) - self.banner
        elif not actor and (match := _SECTION.match(line)):
            if match[1] == "Training Results" and self.proof:  # this step's banner was lost
                record = self._record()
                self.step = None
                self.section = ""
                self.skipped += 1
                self.proof = ""
                return record
            # The timings of a validation come before the step's results, and are not the step's.
            self.section = _PREFIXES.get(match[1], "performance/") if self.proof or "Results" in match[1] else ""
        elif not actor and self.section and (match := _BULLET.match(line[max(0, line.find("  • ")) :])):
            self._bullet(match)
        return None

    def _banner(self, match: re.Match[str]) -> Record | None:
        record = self._record()
        number = int(match[2])
        self.mode = "banners"
        self.section = ""
        self.metrics = {}
        self.proof = ""
        if match[1] == "Epoch":
            self.many_epochs = int(match[3]) > number
            self.offset = self.offset + self.banner if number > 1 else 0
            self.step = None
        else:
            self.banner = number
            self.step = number + self.offset
            self.total = None if self.many_epochs else self.offset + int(match[3])
        return record

    def _bullet(self, match: re.Match[str]) -> None:
        key = self.section + "_".join(re.findall(r"[\w/]+", match[1].lower()))
        key = _KEYS.get(key, key)
        if match[2] is None:
            self.skipped += key == REWARD
        elif len(self.metrics) < 2 * MAX_RESULT_LINES:
            self.metrics[key] = float(match[2])
            if self.section == "train/" and (key == REWARD or not self.proof):
                self.proof = f"Step {self.step}: {match[0].strip(' •')}"

    def _controller(self, line: str) -> Record | None:
        if line.startswith("step_metrics="):
            found = repr_numbers(line) if line.endswith("}") else {}
            self.skipped += not found
            timing = {key: value for key, value in self.metrics.items() if key == STEP_TIME}
            self.metrics = timing | {f"train/{key}": value for key, value in found.items()}
        elif (match := _BULLET.match(line)) and match[1] == "Total step time" and match[2]:
            self.skipped += REWARD in self.metrics  # the last step's number never came
            self.metrics = {STEP_TIME: float(match[2])}
        elif match := CONTROLLER_STEP.match(line):
            metrics = self.metrics
            self.metrics = {}
            self.mode = "controller"
            self.total = int(match[2])
            metrics |= {key: float(value) for key, value in re.findall(rf"(\w+)=({NUMBER})", match[3])}
            return Record(int(match[1]), metrics, line, metrics.get(STEP_TIME))
        return None

    def _record(self) -> Record | None:
        if self.step is None or not self.proof:
            return None
        return Record(self.step, self.metrics, self.proof, self.metrics.get(STEP_TIME))

    def peek(self) -> Record | None:
        # Nothing closes the bullets but the next step's banner.
        return self._record() if REWARD in self.metrics else None

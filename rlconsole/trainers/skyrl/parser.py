"""SkyRL prints a step in up to three shapes. The best shape that a log has is the only one read."""

import re
from dataclasses import dataclass, field

from rlconsole.trainers.base import (
    NUMBER,
    STEP,
    Marker,
    Parser,
    Record,
    json_numbers,
    repr_numbers,
    whole,
)

REWARD = "reward/avg_raw_reward"
UNKNOWN, PLAIN, BLOCK, MIRROR, JSON_LINES = range(5)
REWARD_KEYS = (REWARD, "avg_raw_reward", "reward")
STEP_KEYS = ("trainer/global_step", "global_step", "step", "current_steps")
MAX_BLOCK_KEYS = 1000

# Model output is echoed into the log, so the marker counts only where the logger's message begins.
_MIRROR = re.compile(
    rf"^(?:(?:(?! - ).)*(?:INFO|:\d\d)(?:(?! - ).)* - )?WANDB_MIRROR kind=(\w+) step=({STEP}) metrics=(.*)"
)
_HEADER = re.compile(rf"- Step ({STEP}):(?: (\{{.*))?$")
_RESUME = re.compile(rf"Resum(?:ing from global_step:|ed training from global_step) ({STEP})|No checkpoint found")
TRAINING_DONE = r"(?:^|(?:INFO|:\d+)[ |\]]*(?:- )?)Training done!$"
_PLAIN_PAIR = re.compile(rf"(reward/\w{{1,200}}): ({NUMBER})")
# Keys are sorted, so another actor's dict seldom ends as the block does.
_LAST_KEY = r"'(eval|[t-z]\w*)/[^'\n]+': [^,\n]*\}"
_MARKERS = {
    MIRROR: (Marker("WANDB_MIRROR kind="),),
    BLOCK: (Marker("Step ", r"Step \d+: ?(\{|\x1b|\s*$)", MAX_BLOCK_KEYS, until=_LAST_KEY),),
    JSON_LINES: (Marker('{"', r'^(\xef\xbb\xbf)?\{"|WANDB_MIRROR'),),
    PLAIN: (
        Marker(f"{REWARD}: "),
        Marker("ed: 'step'"),
        Marker("policy_loss'"),
        Marker("from global_step"),
        Marker("No checkpoint found"),
        Marker("Training done!"),
    ),
}


@dataclass
class SkyRlParser(Parser):
    """Reads steps in the best shape that the log has shown."""

    shape: int = UNKNOWN
    block_step: int | None = None
    block_actor: str = ""
    block_line: str = ""
    block: dict[str, float] = field(default_factory=dict)
    is_console: bool = False
    counted: int = 0
    had_plain_step: bool = False
    plain: dict[str, float] = field(default_factory=dict)
    plain_line: str = ""
    plain_done: bool = False
    plain_seconds: float | None = None
    closed_line = r"\}$|time cost: [\d.]+s$"

    def markers(self) -> tuple[Marker, ...]:
        return _MARKERS.get(self.shape) or tuple(marker for markers in _MARKERS.values() for marker in markers)

    def feed(self, actor: str, line: str) -> Record | None:
        if (
            self.shape in (UNKNOWN, MIRROR, JSON_LINES)
            and "WANDB_MIRROR kind=" in line
            and (match := _MIRROR.search(line))
        ):
            return self._mirror(match, line)
        if self.shape in (UNKNOWN, JSON_LINES) and not (actor or self.is_console) and line.startswith('{"'):
            return self._json_line(line)
        self.is_console |= self.shape == UNKNOWN
        if self.shape in (UNKNOWN, BLOCK) and "Step " in line and (match := _HEADER.search(line)):
            self.skipped += bool(self.block)
            self.block_step = int(match[1])
            self.block_actor = actor
            self.block_line = line
            self.block = {}
            return self._block_line(match[2]) if match[2] else None
        if self.block_step is not None and actor == self.block_actor and line.lstrip().startswith(("{'", "'")):
            return self._block_line(line)
        return self._plain_line(line) if self.shape in (UNKNOWN, PLAIN) else None

    def _mirror(self, match: re.Match[str], line: str) -> Record | None:
        if (metrics := json_numbers(match[3])) is None:
            self.skipped += 1
            return None
        self.shape = MIRROR
        if match[1] not in ("train", "eval"):
            return None
        return Record(int(match[2]), metrics, line, metrics.get("timing/step"), trained=match[1] == "train")

    def _json_line(self, line: str) -> Record | None:
        """A row of trainer_log.jsonl."""
        if (found := json_numbers(line)) is None:
            self.skipped += self.shape == JSON_LINES
            return None
        metrics = {key.removeprefix("data/").removeprefix("metrics/"): value for key, value in found.items()}
        step = next((whole(metrics[key]) for key in STEP_KEYS if key in metrics), None)
        if step is None or not (self.shape == JSON_LINES or metrics.keys() & {*REWARD_KEYS, STEP_KEYS[0]}):
            return None
        self.shape = JSON_LINES
        self.total = whole(metrics.get("total_steps"))
        return Record(step, metrics, line, metrics.get("timing/step"))

    def _block_line(self, line: str) -> Record | None:
        if len(self.block) < MAX_BLOCK_KEYS:
            self.block |= repr_numbers(line)
        if not line.endswith("}") or self.block_step is None:
            return None
        step = self.block_step
        metrics = self.block
        self.shape = BLOCK
        self.block_step = None
        self.block = {}
        trained = any(not key.startswith("eval/") for key in metrics)
        return Record(step, metrics, self.block_line, metrics.get("timing/step"), trained)

    def _plain_line(self, line: str) -> Record | None:
        """Steps have no number here, so they are counted. `Finished` is also printed by a step that raises."""
        if match := _RESUME.search(line):
            record = self._plain_record() if "policy/policy_loss" in self.plain else None
            self.counted = int(match[1] or 0)
            self.plain = {}
            return record
        if "Started: 'step'" in line or ("Training done!" in line and re.search(TRAINING_DONE, line)):
            record = self._plain_record()
            self.counted += 1
            if record and self.had_plain_step:  # one step may have lost its better line, but not two
                self.shape = PLAIN
            self.had_plain_step |= record is not None
            self.plain = {}
            self.plain_done = False
            self.plain_seconds = None
            return record
        if f"{REWARD}: " in line and self.counted:
            self._keep({key: float(value) for key, value in _PLAIN_PAIR.findall(line)})
            self.plain_line = line
        elif "'policy_loss'" in line and self.plain:
            self._keep({f"policy/{key}": value for key, value in repr_numbers(line).items()})
        elif match := re.search(rf"Finished: 'step', time cost: ({NUMBER})s", line):
            self.plain_done = True
            self.plain_seconds = float(match[1])
        elif line.startswith(("Traceback (most", "Error executing job")):
            self.plain_done = False
        return None

    def _keep(self, metrics: dict[str, float]) -> None:
        if len(self.plain) < MAX_BLOCK_KEYS:
            self.plain |= metrics

    def _plain_record(self) -> Record | None:
        return Record(self.counted, dict(self.plain), self.plain_line, self.plain_seconds) if self.plain else None

    def peek(self) -> Record | None:
        finished = self.plain_done or "policy/policy_loss" in self.plain
        return self._plain_record() if self.shape in (UNKNOWN, PLAIN) and finished else None

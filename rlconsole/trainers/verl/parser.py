"""verl prints one line a step: `step:12 - key:value - key:value`. Its file logger writes JSON rows."""

import re
from dataclasses import dataclass

from rlconsole.trainers.base import NUMBER, STEP, Marker, Parser, Record, json_numbers, whole

REWARD_KEYS = ("critic/score/mean", "critic/rewards/mean")
_LINE = re.compile(rf"(?:^|[\s\]])step:({STEP}) - (\S+:.*)")
_ROW = re.compile(r'\{"step": ?\d+, ?"data"')
_VALUE = re.compile(rf"(?:np\.\w+\(|tensor\()?({NUMBER})(?:\)|, .*\)|\s.*)?")
_EVALUATION = ("val-", "val/", "test_score/")


def _ending(line: str) -> str:
    key, _, value = line.rpartition(" - ")[2].rpartition(":")
    return f"{key}:{len(value.partition('.')[2])}"


@dataclass
class VerlParser(Parser):
    """Reads the console's step lines and the file logger's rows."""

    ending: str = ""

    def is_whole(self, line: str) -> bool:
        """It is, if it ends as the last step's line did: on the same key, with as many decimals."""
        return line.endswith("}}") or _ending(line) == self.ending

    def markers(self) -> tuple[Marker, ...]:
        return (Marker("step", r'step:\d+ - |\{"step":'),)

    def feed(self, actor: str, line: str) -> Record | None:
        if match := _LINE.search(line):
            pairs = {
                key: _VALUE.fullmatch(value)
                for key, _, value in (part.rpartition(":") for part in match[2].split(" - "))
            }
            metrics = {key: float(value[1]) for key, value in pairs.items() if value and key}
            cut = list(pairs)[-1] in REWARD_KEYS and self.ending.partition(":")[0] not in ("", *REWARD_KEYS)
            step = None if cut or any(key in pairs and key not in metrics for key in REWARD_KEYS) else int(match[1])
        elif _ROW.match(line):
            metrics = {key.removeprefix("data/"): value for key, value in (json_numbers(line) or {}).items()}
            step = whole(metrics.pop("step", None))
        else:
            return None
        if step is None or not metrics:
            self.skipped += 1
            return None
        trained = any(not key.startswith(_EVALUATION) for key in metrics)
        self.ending = _ending(line) if trained else self.ending
        phases = sum(value for key, value in metrics.items() if key.startswith("timing/"))  # old logs have no total
        return Record(
            step, metrics, line, metrics.get("timing_s/step", metrics.get("timing/step", phases or None)), trained
        )

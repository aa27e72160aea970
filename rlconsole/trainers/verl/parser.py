"""verl prints one line a step: `step:12 - key:value - key:value`. Its file logger writes JSON rows."""

import functools
import re
from dataclasses import dataclass

from rlconsole.trainers.base import NUMBER, STEP, Marker, Record, json_numbers, whole
from rlconsole.trainers.printed.bars import BarParser, find_bar

REWARD_KEYS = ("critic/score/mean", "critic/rewards/mean")
_LINE = re.compile(rf"(?:^|[\s\]])step:({STEP}) - (?=\S+:)")
_ROW = re.compile(r'\{"step": ?\d+, ?"data"')
_VALUE = re.compile(rf"(?:np\.\w+\(|tensor\()?({NUMBER})(?:\)|, .*\)|\s.*)?")
_BAR = "Training Progress"
_NUMPY = re.compile(r":np\.\w+\(")
_NEXT_PAIR = "\n#"
"""Stands for the dash between pairs. No line holds it, and no number begins with it."""
_EVALUATION = ("val-", "val/", "test_score/")


def _ending(line: str) -> str:
    key, _, value = line.rpartition(" - ")[2].rpartition(":")
    return f"{key}:{len(value.partition('.')[2])}"


@functools.lru_cache(maxsize=16)
def _shared(keys: str) -> list[str]:
    """Steps that share their keys' strings take half the memory, and each key is hashed once."""
    return keys.split(_NEXT_PAIR)


def _plain_pairs(text: str) -> dict[str, float] | None:
    """The metrics, if the text is nothing but pairs of a word and a number. That takes no pattern for each pair."""
    if "(" in text:
        text = _NUMPY.sub(":", text).replace(") - ", " - ").removesuffix(")")
    text = text.replace(" - ", f":{_NEXT_PAIR}")
    words = text.split(":")
    if " " in text or len(words) % 2:
        return None
    try:
        metrics = dict(zip(_shared("".join(words[::2])), map(float, words[1::2]), strict=True))
    except ValueError:
        return None
    return None if "" in metrics else metrics


def _any_pairs(text: str) -> tuple[dict[str, float], list[str]]:
    """The metrics, and the keys of all pairs, whether or not their values are numbers."""
    pairs = {key: _VALUE.fullmatch(value) for key, _, value in (part.rpartition(":") for part in text.split(" - "))}
    return {key: float(value[1]) for key, value in pairs.items() if value and key}, list(pairs)


def _seconds(metrics: dict[str, float], line: str) -> float | None:
    seconds = metrics.get("timing_s/step", metrics.get("timing/step"))
    if seconds is None and "timing/" in line:  # old logs have no total
        return sum(value for key, value in metrics.items() if key.startswith("timing/")) or None
    return seconds


@dataclass
class VerlParser(BarParser):
    """Reads the console's step lines and the file logger's rows. Until one of those has trained, it follows the bar."""

    ending: str = ""

    def is_whole(self, line: str) -> bool:
        """It is, if it ends as the last step's line did: on the same key, with as many decimals."""
        return line.endswith(("}}", "s/it]", "it/s]")) or _ending(line) == self.ending

    def markers(self) -> tuple[Marker, ...]:
        steps = Marker("step", r'step:\d+ - |\{"step":')
        return (steps,) if self.ending else (steps, Marker(_BAR, width=400))

    def _of_bar(self, line: str) -> Record | None:
        bar = find_bar(line) if not self.ending and line.startswith(_BAR) else None
        if bar is None:
            return None
        self.follow(bar, line)
        return self.report()

    def peek(self) -> Record | None:
        return None if self.ending else self.unreported()

    def feed(self, actor: str, line: str) -> Record | None:
        is_bare = False
        if match := _LINE.search(line):
            pairs = line[match.end() :]
            plain = _plain_pairs(pairs)
            is_bare = bool(plain) and match.start() == 0
            metrics, keys = (plain, list(plain)) if plain else _any_pairs(pairs)
            cut = keys[-1] in REWARD_KEYS and self.ending.partition(":")[0] not in ("", *REWARD_KEYS)
            step = None if cut or any(key not in metrics and key in keys for key in REWARD_KEYS) else int(match[1])
        elif _ROW.match(line):
            metrics = {key.removeprefix("data/"): value for key, value in (json_numbers(line) or {}).items()}
            step = whole(metrics.pop("step", None))
        else:
            return self._of_bar(line)
        if step is None or not metrics:
            self.skipped += 1
            return None
        trained = any(not key.startswith(_EVALUATION) for key in metrics)
        self.ending = _ending(line) if trained else self.ending
        return Record(step, metrics, line, _seconds(metrics, line), trained, is_bare)

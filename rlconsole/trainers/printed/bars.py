"""tqdm's progress bars, and the steps that one of them counts."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from rlconsole.trainers.base import STEP, Parser, Record, clock_seconds

BAR_TEXT = "%|"
_BAR = re.compile(
    rf"(?:(?<!\d)\d{{1,3}}%\|[^|]{{0,400}}\| *({STEP})/({STEP})|(?<![\w.])({STEP})it)"
    r" \[((?:\d{1,6}:)?\d\d:\d\d)[^,\]]{0,20}, *+([^,\]]{0,40}+)((?:[^\[\]]{1,2000}+|\[[^\[\]]{0,40}\]){0,20}+)\]"
)
_CHORE = re.compile(
    r"(?i)load|fetch|\bmap|filter|shard|split|token|pars|resolv|extract|generat|process|prepar|convert|captur|compil"
    r"|build|creat|sav|writ|read|cach|scan|format|pack|render|prompt|request|install|copy|warm|sync|init|eval|valid|test"
    r"|sanity|profil|tuning|index|file|data|\.[a-z]\w{1,10}\b"
)
_CHORE_RATE = re.compile(r"B/s|s/.?B|examples|rows?\b|files?\b|\d{6}\.\d+it/s")


class Bar(NamedTuple):
    """One drawing of a progress bar."""

    label: str
    done: int
    total: int | None
    elapsed: float
    rate: str
    postfix: str
    rest: str
    """What another print has put on the same line."""

    @property
    def is_chore(self) -> bool:
        """It counts a download, a dataset's rows, a model's shards or the like."""
        return bool(_CHORE.search(self.label) or _CHORE_RATE.search(self.rate))


def find_bar(line: str) -> Bar | None:
    match = _BAR.search(line) if BAR_TEXT in line or "it [" in line else None
    if match is None:
        return None
    count, total, open_count, elapsed, rate, postfix = match.groups()
    label = line[: match.start()].strip().removesuffix(":")
    rest = line[match.end() :].strip()
    return Bar(label, int(count or open_count), int(total or 0) or None, clock_seconds(elapsed), rate, postfix, rest)


@dataclass
class BarParser(Parser):
    """Follows the bar that counts the training steps. A quick one is reported once a second."""

    bar: int | None = None
    bar_total: int | None = None
    bar_line: str = ""
    bar_elapsed: float = 0
    reported: int = 0
    reported_elapsed: float = 0

    def is_inside_another(self, bar: Bar) -> bool:
        """An evaluation draws its own bar while the training's is unfinished."""
        return self.bar_total != bar.total and self.bar != self.bar_total

    def starts_anew(self, bar: Bar) -> bool:
        return self.bar is None or bar.done < self.bar or bar.total != self.bar_total

    def follow(self, bar: Bar, line: str) -> None:
        if self.starts_anew(bar):
            self.reported = 0 if bar.elapsed else bar.done  # a resumed run's bar begins where it had got to
            self.reported_elapsed = 0
        self.bar = bar.done
        self.bar_total = bar.total
        self.bar_line = line[:300]
        self.bar_elapsed = bar.elapsed

    def unreported(self) -> Record | None:
        if self.bar is None or self.bar <= self.reported or not self.bar_elapsed:
            return None
        return Record(self.bar, {}, self.bar_line, max(0, self.bar_elapsed - self.reported_elapsed) or None)

    def report(self) -> Record | None:
        record = self.unreported()
        if record is None or (record.seconds is None and self.bar != self.bar_total):
            return None
        self.reported = record.step
        self.reported_elapsed = self.bar_elapsed
        return record

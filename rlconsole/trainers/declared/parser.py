"""Reads the steps that a `TrainerConfig` describes."""

import functools
import re
from dataclasses import dataclass, field
from typing import ClassVar

from rlconsole.config.formats import patterns
from rlconsole.trainers.base import NUMBER, STEP, Marker, Record, stamp
from rlconsole.trainers.declared.config import MAX_LINES, TrainerConfig
from rlconsole.trainers.declared.counting import CountingParser
from rlconsole.trainers.failures.literals import ignores_case, required_texts
from rlconsole.trainers.printed.bars import BAR_TEXT, find_bar
from rlconsole.trainers.printed.pairs import without_logger
from rlconsole.trainers.printed.shapes import ShapeParser

MAX_KEYS = 5000
LINES_UNTIL = 300
"""How long a block that has an `until` and no `lines` may be."""
_KEY = r"""(?<![\w/.@-])([A-Za-z_][\w/.@-]{0,120})['"]? ?[=:] *['"]?"""
_PAIR = re.compile(rf"{_KEY}((?>\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|{NUMBER}))(?![:.-]\d)")


@functools.lru_cache(maxsize=512)
def _texts_of(pattern: str) -> tuple[str, ...]:
    return () if ignores_case(pattern) else required_texts(pattern)


def _holds(line: str, texts: tuple[str, ...]) -> bool:
    return any(text in line for text in texts)


def _search(pattern: str, line: str) -> patterns.Found | None:
    """Most lines lack the pattern's plain text, which is far quicker to find out."""
    texts = _texts_of(pattern)
    return patterns.search(pattern, line) if pattern and (not texts or _holds(line, texts)) else None


def _captured(pattern: str, line: str, kind: str) -> str | None:
    match = _search(pattern, line)
    return match[1] if match and match.lastindex and re.fullmatch(kind, match[1] or "") else None


def _whole(pattern: str, line: str) -> int | None:
    text = _captured(pattern, line, STEP)
    return int(text) if text else None


@dataclass
class DeclaredParser(CountingParser, ShapeParser):
    """A marker's line opens a block, which closes after its `lines` or at its `until`. Its step may be on any line."""

    config: ClassVar[TrainerConfig]
    header: str = ""
    """The block's first line. Empty while none is open."""
    telling: str = ""
    """The block's line with the step, or else with the reward. A table's first line says nothing."""
    step: int | None = None
    actor: str = ""
    owed: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    last_step: int | None = None
    trained_step: int | None = None
    last_by_kind: dict[str, int] = field(default_factory=dict)
    """The last step of the blocks with a reward, and of those without."""
    elapsed: float | None = None
    closed_line = r"[]}╯╛]$|^-{9,}$"

    @property
    def _lines(self) -> int:
        return self.config.lines or (LINES_UNTIL if self.config.until else 0)

    def markers(self) -> tuple[Marker, ...]:
        config = self.config
        # With room for blank lines and other ranks' lines, which do not count.
        until = "|".join(map(re.escape, config.until))
        found = [Marker(text, lines=3 * self._lines, until=until) for text in config.marker]
        # The probe cannot stop a pattern that runs away, so it gets only their plain text.
        found += [Marker(text) for pattern in (*config.extra, config.proof) for text in _texts_of(pattern)]
        if config.bar is not None:
            found.append(Marker(BAR_TEXT, width=400))
        return tuple(found)

    def feed(self, actor: str, line: str) -> Record | None:
        config = self.config
        if config.bar is not None and (bar := find_bar(line)):
            is_its_bar = patterns.fullmatch(config.bar, without_logger(bar.label).strip()) is not None
            if is_its_bar and not self.is_inside_another(bar):
                self.follow(bar, line)
                self.total = bar.total
            if not bar.rest:
                return self._of_bar(self.report())
            line = bar.rest
        if _holds(line, config.ignore):
            return None
        if (step := _whole(config.proof, line)) is not None:
            is_first = self.trained_step is None
            self.trained_step = step if is_first else self.trained_step
            return Record(step, self._numbers(line), line, trained=is_first)
        for pattern in config.extra:
            if _search(pattern, line):
                step = next((step for step in (_whole(pattern, line), self.last_step) if step is not None), None)
                return None if step is None else Record(step, self._numbers(line), line, trained=False)
        return self._in_block(actor, line)

    def _of_bar(self, record: Record | None) -> Record | None:
        if record:
            self.trained_step = record.step
        return record

    def _opens(self, line: str, step: int | None) -> bool:
        if not _holds(line, self.config.marker):
            return False
        if not self.header:
            return step is not None or self.config.count or bool(self._lines)
        if self.config.until:
            return step is not None and self.step is not None
        return step is not None or _whole(self.config.step, self.header) is None

    def _in_block(self, actor: str, line: str) -> Record | None:
        config = self.config
        unclosed = None
        if not (self.header or _holds(line, config.marker)):
            return None
        step = _whole(config.step, line)
        opens = self._opens(line, step)
        if opens:
            unclosed = self._close()
            self.header = line
            self.actor = actor
            self.owed = self._lines + 1
        if not self.header or actor != self.actor:
            return None
        if self.step is None and step is not None:
            self.step = step
            self.telling = line
        self.total = _whole(config.total, line) or self.total
        if len(self.metrics) < MAX_KEYS:
            self.metrics |= self._numbers(line)
        if not self.telling and any(key in self.metrics for key in config.reward):
            self.telling = line
        self.owed -= 1
        is_last = not self.owed or (not opens and _holds(line, config.until))
        return self._close() if is_last else unclosed

    def _numbers(self, line: str) -> dict[str, float]:
        if self.config.format == "any":
            numbers = self.read(line).pairs.numbers
        else:
            numbers = {key: float(value.replace(",", "")) for key, value in _PAIR.findall(line)[:MAX_LINES]}
        for key, pattern in self.config.metrics.items():
            if value := _captured(pattern, line, NUMBER):
                numbers[key] = float(value)
        return numbers

    def peek(self) -> Record | None:
        return self.unreported()

    def _line(self) -> str:
        """What stands for the block. Steps are timed by it, so a time that only the header has is kept."""
        if not self.telling or self.telling == self.header:
            return self.header
        if stamp(self.header) and not stamp(self.telling):
            return f"{self.header.rstrip()} {self.telling.strip()}"
        return self.telling

    def _close(self) -> Record | None:
        config = self.config
        step = self.step
        metrics = self.metrics
        line = self._line()
        self.step = None
        self.metrics = {}
        self.header = ""
        self.telling = ""
        self.outline = []
        if step is None and config.count and metrics:
            step = self.count_row(1 if config.counts_from is None else config.counts_from, metrics.get(config.progress))
        if step is None:
            return None
        trained = self._proves(step, has_reward=any(key in metrics for key in config.reward))
        self.last_step = step
        if trained:
            self.trained_step = step
            self.reported = max(self.reported, step)
        return Record(step, metrics, line, self._seconds(metrics), trained)

    def _proves(self, step: int, *, has_reward: bool) -> bool:
        kind = "rewarded" if has_reward else "other"
        went_back = step < self.last_by_kind.get(kind, 0)
        self.last_by_kind[kind] = step
        if self.trained_step is None:
            return not self.config.proof or self.last_step is not None
        if self.bar is not None:
            return step > self.trained_step
        # Two processes may print the same steps into one log, and the one that lags has not restarted.
        return went_back or step >= self.trained_step

    def _seconds(self, metrics: dict[str, float]) -> float | None:
        before = self.elapsed
        if self.config.elapsed in metrics:
            self.elapsed = metrics[self.config.elapsed]
            if before is not None and self.elapsed >= before:
                return self.elapsed - before
        return metrics.get(self.config.seconds)

"""The few thousand lines of a log around where someone is reading. It does no I/O: it says what to fetch."""

from bisect import bisect_left
from dataclasses import dataclass

from rlconsole.logs.pages import LogLine, LogPage

PAGE = 300
MARGIN = 120
KEEP = 3000
CATCH_UP_BYTES = 1 << 20


@dataclass(frozen=True)
class Fetch:
    """The page that a `LogWindow` needs next."""

    offset: int | None
    forward: bool


class LogWindow:
    """The lines of a log that are held in memory."""

    def __init__(self, at: int | None = None) -> None:
        """Opens at a line's offset, or at the end."""
        self.lines: list[LogLine] = []
        self.loaded = False
        self.head = at or 0
        self.tail = self.head
        self.size = self.head
        self._at = at
        self._whole = 0

    def index_of(self, offset: int) -> int:
        return min(bisect_left(self.lines, offset, key=lambda line: line.start), max(0, len(self.lines) - 1))

    @property
    def at_end(self) -> bool:
        return self.loaded and self.tail >= self.size

    def wanted(self, top: int, *, follow: bool, look_again: bool) -> Fetch | None:
        if not self.loaded:
            return Fetch(self._at, self._at is not None)
        if follow and self.size - self.tail > CATCH_UP_BYTES:
            return Fetch(None, False)
        near_bottom = follow or len(self.lines) - top < 2 * MARGIN
        if near_bottom and (look_again or not self.at_end):
            return Fetch(min(self.tail, self._whole), True)  # an unfinished last line is read again
        return Fetch(self.head, False) if top < MARGIN and self.head > 0 else None

    def add(self, fetch: Fetch, page: LogPage) -> None:
        if fetch.offset is None:
            self.lines = page.lines
            self.head = page.reached
            self.tail = page.size
            self._whole = page.whole
        elif fetch.forward:
            self.lines = [line for line in self.lines if line.end <= fetch.offset] + page.lines
            self.tail = page.reached
            self._whole = page.whole if page.reached == page.size else page.reached
        else:
            self.lines = page.lines + self.lines
            self.head = page.reached
        self.size = page.size
        self.loaded = True

    def trim(self, top: int) -> None:
        start = max(0, top - KEEP // 2)
        stop = top + KEEP // 2
        if start:
            self.head = self.lines[start].start
        if stop < len(self.lines):
            self.tail = self.lines[stop].start
            self._whole = self.tail
        self.lines = self.lines[start:stop]

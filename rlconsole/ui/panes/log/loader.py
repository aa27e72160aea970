"""Keeps one log's window filled, one request at a time, off the UI loop."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from typing import NamedTuple

from textual.worker import Worker, get_current_worker

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import UserError
from rlconsole.logs.pages import Filter, LogFile, LogLine, Rewritten
from rlconsole.logs.window import PAGE, Fetch, LogWindow
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.workers import is_running, start_worker

SLOW_SECONDS = 5


class SearchHit(NamedTuple):
    """A line that a search found, and its file."""

    path: str
    line: LogLine


class LogLoader:
    """The part of one log that a pane holds, and the place in it."""

    def __init__(self, pane: Pane, connection: Connection, path: str, line_filter: str) -> None:
        self._pane = pane
        self.file = LogFile(connection, path)
        self.window = LogWindow()
        self.line_filter = line_filter
        self.follow = True
        self.top = 0
        self.error: UserError | None = None
        self.searched = 0.0
        """The place that a search has reached, from 0 to 1."""
        self.grew = False
        self._filling: Worker[None] | None = None

    @property
    def missing(self) -> bool:
        return isinstance(self.error, ProbeError) and self.error.missing

    @property
    def top_index(self) -> int:
        return max(0, len(self.window.lines) - 1) if self.follow else self.window.index_of(self.top)

    def open_at(self, offset: int | None) -> None:
        """None is the end, which is then followed."""
        self.window = LogWindow(offset)
        self.follow = offset is None
        self.top = offset or 0
        self.fill(look_again=True)

    def _wanted(self, *, look_again: bool) -> Fetch | None:
        if self.error and not look_again:
            return None
        return self.window.wanted(self.top_index, follow=self.follow, look_again=look_again)

    def fill(self, *, look_again: bool = False) -> None:
        if not is_running(self._filling) and self._wanted(look_again=look_again):
            self._filling = start_worker(self._pane, partial(self._fill, look_again=look_again))

    async def _fill(self, *, look_again: bool) -> None:
        while fetch := self._wanted(look_again=look_again):
            look_again = False
            asked_at = time.monotonic()
            try:
                await self._fetch(fetch)
            except Rewritten:
                self.error = None
                self.open_at(None)
            except UserError as error:
                is_slow = time.monotonic() - asked_at > SLOW_SECONDS and not isinstance(error, ProbeError)
                if is_slow and self.line_filter:  # sending it again would only stop the probe again
                    self._drop_filter()
                self._failed(error)

    async def _fetch(self, fetch: Fetch) -> None:
        window = self.window
        only = Filter.parse(self.line_filter)
        page = await self._pane.app.off_loop(self.file.page, fetch.offset, PAGE, forward=fetch.forward, only=only)
        has_recovered = self.error is not None
        self.error = None
        if window is self.window:
            self.grew = page.size != window.size
            is_news = has_recovered or self.grew or not (window.at_end and fetch.forward)
            window.add(fetch, page)
            window.trim(self.top_index)
            if is_news:
                self._pane.changed()

    def _drop_filter(self) -> None:
        self.line_filter = ""
        self.window = LogWindow()
        self._pane.app.flash("The filter got no answer in time, and was dropped. Try a simpler pattern.", "warning")

    def _failed(self, error: UserError) -> None:
        self.error = error
        self.grew = False
        self._pane.changed()

    def _first_in(self, file: LogFile, start: int | None, only: Filter, forward: bool, stop: Event) -> SearchHit | None:
        """In slices, so that a search through gigabytes shows its progress and can be given up."""
        for page in file.pages(start, 1, forward=forward, only=only):
            if page.lines:
                return SearchHit(file.path, page.lines[0])
            if stop.is_set():
                break
            self.searched = page.reached / max(1, page.size)
            self._pane.changed()
        return None

    async def find(self, pattern: str, offset: int | None, *, forward: bool, then: Sequence[str]) -> SearchHit | None:
        """`then` are other files, to be searched whole if this one has no match."""
        only = Filter.parse(self.line_filter)
        only = replace(only, show=(*only.show, pattern))
        others = [(LogFile(self.file.connection, path), 0 if forward else None) for path in then]
        stop = get_current_worker().cancelled_event
        self.searched = 1.0 if offset is None else offset / max(1, self.window.size)
        for file, start in [(self.file, offset), *others]:
            try:
                if hit := await self._pane.app.off_loop(self._first_in, file, start, only, forward, stop):
                    return hit
            except Rewritten:
                self.open_at(None)
                break
            except ProbeError as error:
                if not (error.missing and then):
                    raise
        return None

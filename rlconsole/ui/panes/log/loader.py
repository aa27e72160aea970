"""Keeps one log's window filled, one request at a time, off the UI loop."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import UserError
from rlconsole.logs.pages import Filter, LogFile, LogLine, LogPage, Rewritten
from rlconsole.logs.window import PAGE, Fetch, LogWindow
from rlconsole.ui.base_app import ThemedApp

SLOW_SECONDS = 5


class Hit(NamedTuple):
    """A line that a search found, and its file."""

    path: str
    line: LogLine


class LogFeed:
    def __init__(self, app: ThemedApp[Any], connection: Connection, path: str, changed: Callable[[], None]) -> None:
        self._app, self.file, self._changed = app, LogFile(connection, path), changed
        self.window, self.only = LogWindow(), Filter()
        self.follow, self.top = True, 0
        self.error: UserError | None = None
        self.searching: object | None = None
        self.searched = 0.0
        self.grew = False
        self.on_filter_dropped: Callable[[], None] = lambda: None
        self._busy, self._asked_at = False, 0.0

    @property
    def missing(self) -> bool:
        return isinstance(self.error, ProbeError) and self.error.missing

    @property
    def top_index(self) -> int:
        return max(0, len(self.window.lines) - 1) if self.follow else self.window.index_of(self.top)

    def open_at(self, offset: int | None) -> None:
        self.window, self.follow, self.top, self.searching = (LogWindow(offset), offset is None, offset or 0, None)
        self.fill(look_again=True)

    def fill(self, *, look_again: bool = False) -> None:
        window, only = self.window, self.only
        fetch = window.wanted(self.top_index, follow=self.follow, look_again=look_again)
        if self._busy or fetch is None or (self.error and not look_again):
            return

        def work() -> LogPage | None:
            try:
                return self.file.page(fetch.offset, PAGE, forward=fetch.forward, only=only)
            except Rewritten:
                return None

        self._busy, self._asked_at = True, time.monotonic()
        self._app.background(work, lambda page: self._arrived(window, fetch, page), self._failed)

    def _arrived(self, window: LogWindow, fetch: Fetch, page: LogPage | None) -> None:
        self._busy, recovered, self.error = False, self.error is not None, None
        if page is None:
            self.open_at(None)
        elif window is self.window:
            self.grew = page.size != window.size
            idle = window.at_end and fetch.forward and not self.grew
            window.add(fetch, page)
            window.trim(self.top_index)
            if idle and not recovered:
                return
        self._changed()
        self.fill()

    def _failed(self, error: UserError) -> None:
        slow = self._busy and time.monotonic() - self._asked_at > SLOW_SECONDS and not isinstance(error, ProbeError)
        if slow and self.only != Filter():  # sending it again would only stop the probe again
            self.only, self.window = Filter(), LogWindow()
            self.on_filter_dropped()
        self._busy, self.error, self.grew, self.searching = False, error, False, None
        self._changed()

    def find(
        self,
        pattern: str,
        offset: int | None,
        *,
        forward: bool,
        then: Sequence[str] = (),
        done: Callable[[Hit | None], None],
    ) -> None:
        """In slices, so that a search through gigabytes shows its progress and can be given up.

        `then` are other files, to be searched whole if this one has no match.
        """
        token = self.searching = object()
        only = replace(self.only, show=(*self.only.show, pattern))
        others = [(LogFile(self.file.connection, path), 0 if forward else None) for path in then]

        def first_in(file: LogFile, start: int | None) -> Hit | None:
            try:
                for page in file.pages(start, 1, forward=forward, only=only):
                    if page.lines or self.searching is not token:
                        return Hit(file.path, page.lines[0]) if page.lines else None
                    self.searched = page.reached / max(1, page.size)
                    self._app.soon(self._changed)
            except ProbeError as error:
                if not (error.missing and then):
                    raise
            return None

        def work() -> Hit | None:
            try:
                hits = (first_in(file, start) for file, start in [(self.file, offset), *others])
                return next(filter(None, hits), None)
            except Rewritten:
                self._app.soon(lambda: self.open_at(None))
                return None

        def finished(hit: Hit | None) -> None:
            if self.searching is token:
                self.searching = None
                done(hit)

        self.searched = 1.0 if offset is None else offset / max(1, self.window.size)
        self._app.background(work, finished, self._failed)

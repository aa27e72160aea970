"""Reading a log for a person: a page at a time, from any place, whatever the file's size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import UserError
from rlconsole.logs.log_secrets import PageReader
from rlconsole.probe.wire import Message, to_bytes
from rlconsole.trainers.parsing.lines import split_lines
from rlconsole.trainers.parsing.voices import Voice, Voices
from rlconsole.verdicts.attempt import Attempt, Log

MAX_LINES = 500


class LogLine(NamedTuple):
    """A line of a log, with its offsets in the file."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class LogPage:
    """Some consecutive lines of a log, and how far the reading got."""

    lines: list[LogLine]
    reached: int
    size: int
    whole: int
    """Where the last line that has its newline ends."""


class Rewritten(Exception):
    """The file was emptied or replaced, so every offset into it is void."""


@dataclass(frozen=True)
class Filter:
    """Patterns that a line must match, and must not match, to be shown."""

    show: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Filter":
        """`A !B`: lines that match A and not B."""
        show, *hide = re.split(r"(?:^| +)!", text.strip())
        return cls(tuple(map(checked, filter(None, [show]))), tuple(map(checked, filter(None, hide))))


def checked(pattern: str) -> str:
    """A regular expression, which ignores case unless it has a capital."""
    smart = pattern if re.search(r"(?<!\\)[A-Z]|^\(\?", pattern) else f"(?i){pattern}"
    try:
        re.compile(to_bytes(smart))
    except (re.error, OverflowError, RecursionError) as error:
        cause = f"not a regular expression ({getattr(error, 'msg', error)})"
        raise UserError(repr(pattern), cause, "Put a backslash before ( [ * + or ?.") from None
    return smart


def literal(text: str) -> str:
    return checked(re.escape(text))


class LogFile:
    """A log on a cluster, which is read a page at a time."""

    def __init__(self, connection: Connection, path: str, *, masked: bool = True) -> None:
        """Secrets are hidden, unless the lines are to be parsed."""
        self.connection = connection
        self.path = path
        self._reader = PageReader(masked=masked)
        self._anchor: list[int] | None = None

    def page(self, offset: int | None, count: int, *, forward: bool, only: Filter) -> LogPage:
        """May hold fewer than `count` lines though more exist: go on from `reached`."""
        query = self.query(offset, count, forward=forward, only=only)
        return self.page_of(self.connection.call("page", repeatable=only == Filter(), **query))

    def query(self, offset: int | None, count: int, *, forward: bool, only: Filter) -> Message:
        """The arguments of a request for a page."""
        return {
            "path": self.path,
            "anchor": self._anchor,
            "offset": offset,
            "count": count,
            "forward": forward,
            "show": only.show,
            "hide": only.hide,
            "surroundings": self._reader.surroundings,
        }

    def page_of(self, reply: Message | ProbeError | None) -> LogPage:
        if isinstance(reply, ProbeError):
            raise reply
        if reply is None or "error" in reply:
            raise ProbeError(self.path, reply or {"error": "The file system does not answer", "missing": False})
        self._anchor = reply.get("anchor")
        if "rewritten" in reply:
            raise Rewritten
        lines = [LogLine(*line) for line in self._reader.lines(reply["excerpts"])]
        return LogPage(lines, reply["reached"], reply["size"], reply["whole"])

    def pages(self, offset: int | None, count: int, *, forward: bool, only: Filter) -> Iterator[LogPage]:
        """Until `count` lines have been found, or the file's end or start is reached."""
        while count > 0:
            page = self.page(offset, min(count, 5000), forward=forward, only=only)
            yield page
            offset = page.reached
            count = count - len(page.lines)
            if offset == (page.size if forward else 0):
                return

    def start_of_last(self, count: int, only: Filter) -> int:
        """Where the last `count` lines begin."""
        page = self.page(None, 1, forward=True, only=only)
        start = page.size
        for page in self.pages(start, count, forward=False, only=only):
            start = page.lines[0].start if page.lines else start
        return start


def lines_like(connection: Connection, attempt: Attempt, patterns: Sequence[str]) -> Iterator[str]:
    """The driver's lines alone."""
    return (line for voice, line in anyones_lines_like(connection, attempt, patterns) if voice != "worker")


def _any_of(patterns: Sequence[str]) -> Filter:
    # Anchors hold for a line without its prefixes, and the probe sees it with them.
    loose = (re.sub(r"^(\(\?i\))?\^?(.*?)(?<!\\)\$?$", r"(?i:\2)", pattern) for pattern in patterns)
    return Filter(show=("|".join(loose),))


def _with_voices(log: Log, page: LogPage) -> Iterator[tuple[Voice, str]]:
    voices = Voices(log.facts.voices.driver)
    for line in page.lines:
        if line.end <= log.size:
            yield from ((voices.hear(speaker, None), text) for speaker, text in split_lines(line.text))


def anyones_lines_like(
    connection: Connection, attempt: Attempt, patterns: Sequence[str]
) -> Iterator[tuple[Voice, str]]:
    """From the start of each log, for as far as one request gets."""
    only = _any_of(patterns)
    for log in attempt.logs:
        if not log.missing:
            page = LogFile(connection, log.path, masked=False).page(0, MAX_LINES, forward=True, only=only)
            yield from _with_voices(log, page)


def search_each(
    connection: Connection, searches: Sequence[tuple[Attempt, Sequence[str]]]
) -> Iterator[list[tuple[Voice, str]] | ProbeError]:
    """As `anyones_lines_like`, for many jobs in one batch of requests. Each gets its lines, or why it has none."""
    logs_of_each = []
    requests = []
    for attempt, patterns in searches:
        logs = [log for log in attempt.logs if patterns and not log.missing]
        files = [LogFile(connection, log.path, masked=False) for log in logs]
        logs_of_each.append(list(zip(logs, files, strict=True)))
        requests += [("page", file.query(0, MAX_LINES, forward=True, only=_any_of(patterns))) for file in files]
    replies = connection.call_each(requests, repeatable=False)  # a pattern may be what ended the probe
    for own in logs_of_each:
        answered = [(log, file, next(replies)) for log, file in own]
        try:
            yield [line for log, file, reply in answered for line in _with_voices(log, file.page_of(reply))]
        except ProbeError as error:
            yield error

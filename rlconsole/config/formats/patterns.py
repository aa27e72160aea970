"""Runs a user's regular expression so that no text can make it hang.

A pattern is written for Python's `re`. It runs on RE2, whose time is linear, where that gives the same answer.
Otherwise it runs on `regex`, which can be stopped.
"""

import functools
import re
import time
from typing import Any, Literal, Protocol

import re2  # type: ignore[import-untyped]

from rlconsole.errors import UserError

MAX_SECONDS = 0.5
SECONDS_A_SEARCH = 2e-4
SECONDS_A_CHARACTER = 2e-6
# RE2 takes these, and means something else by them.
_DIFFERS_ON_RE2 = re.compile(r"\{,\d*\}|\[:\^?\w+:\]")
# RE2's \w, \d, \s and \b know less than Python's, and its $ does not stop before a last newline.
_UNUSUAL_TEXT = re.compile(r"[^\t\n\r -~]|\n\Z")


class Found(Protocol):
    """What the matches of both engines have."""

    lastindex: int | None

    def __getitem__(self, group: int | str) -> Any: ...
    def span(self) -> tuple[int, int]: ...
    def groupdict(self) -> dict[str, Any]: ...


class PatternTooSlow(UserError):
    """A pattern that RE2 cannot run has used up its time."""

    def __init__(self, pattern: str) -> None:
        fix = "Take out a repeat within a repeat, as in (a+)+, or take out its look-arounds and back-references."
        super().__init__(f"the pattern {pattern[:80]!r}", "takes too long to match", fix)


def on_re2(pattern: str) -> Any:
    """None if RE2 cannot run it."""
    options = re2.Options()
    options.log_errors = False
    try:
        return None if _DIFFERS_ON_RE2.search(pattern) else re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        return None


class _Pattern:
    """One pattern, and the time that it has left. Each search earns it a little more, up to `MAX_SECONDS`."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._linear = on_re2(source)
        self._allowance = MAX_SECONDS

    @functools.cached_property
    def _stoppable(self) -> Any:
        import regex  # noqa: PLC0415 - 20 ms, and few patterns need it

        try:
            return regex.compile(self._source)
        except regex.error as error:
            raise UserError(f"the pattern {self._source[:80]!r}", f"cannot be run ({error})", "Simplify it.") from None

    def run(self, method: Literal["search", "fullmatch"], text: str) -> Any:
        if self._linear and not _UNUSUAL_TEXT.search(text):
            return getattr(self._linear, method)(text)
        if self._allowance > 0:
            run_stoppably = getattr(self._stoppable, method)
            allowance = min(MAX_SECONDS, self._allowance + SECONDS_A_SEARCH) + SECONDS_A_CHARACTER * len(text)
            started = time.thread_time()
            try:
                found = run_stoppably(text, timeout=allowance, concurrent=False)
            except TimeoutError:
                self._allowance = 0
            else:
                self._allowance = allowance - (time.thread_time() - started)
                return found
        if self._linear:
            return getattr(self._linear, method)(text.encode(errors="replace").decode())
        raise PatternTooSlow(self._source)


_compiled = functools.lru_cache(maxsize=2048)(_Pattern)


def search(pattern: str, text: str) -> Found | None:
    found: Found | None = _compiled(pattern).run("search", text)
    return found


def fullmatch(pattern: str, text: str) -> Found | None:
    found: Found | None = _compiled(pattern).run("fullmatch", text)
    return found

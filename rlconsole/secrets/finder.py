"""Finds the places of secrets in a text, also among escape sequences."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import re2  # type: ignore[import-untyped]

from rlconsole import escapes
from rlconsole.escapes import Unescaped
from rlconsole.secrets.shapes import SHAPES, Match, SecretShape, has, is_value, says_secret

LEAST_VARIABLE = 12
LAUNCH = "launch_secret"
_FEW_LINES = 50


class Span(NamedTuple):
    """The place of one secret in a text."""

    start: int
    end: int
    shape: str
    firm: bool  # neither a vocabulary nor random bytes would give it


class SecretFinder:
    """`compile_hints` may be a faster engine than `re`, as only the hints see every byte."""

    def __init__(self, shapes: Sequence[SecretShape], compile_hints: Callable[[bytes], Any] = re.compile) -> None:
        hints = "|".join(shape.hint for shape in shapes)
        self._hints = compile_hints(hints.encode())
        self._hints_or_escape = compile_hints(f"{hints}|{escapes.START}".encode())
        self._shapes = [(rank, re.compile(shape.pattern.encode()).match, shape) for rank, shape in enumerate(shapes)]
        # Nearly every false alarm is a name, and one look then rules out all the other shapes.
        self._named = [(rank, match_at, shape) for rank, match_at, shape in self._shapes if shape.accept is is_value]
        self._other = re.compile(
            "|".join(shape.hint for shape in shapes if shape.accept is not is_value).encode()
        ).match

    def spans(self, data: bytes, *, through_escapes: bool = True) -> list[Span]:
        """In order, with overlapping ones joined. An escape sequence inside a secret is part of its span."""
        if not through_escapes:
            return _joined(self._ranked(data, _places(self._hints, data)))
        # One pass settles text without escapes, and coloured text without a hint. That is nearly all of a log.
        if b"\x1b" in data:
            return self._spans_among_escapes(data) if self._has_hint_under_colours(data) else []
        places = []
        for at in _places(self._hints_or_escape, data):
            if escapes.starts_at(data, at):
                return self._spans_among_escapes(data)
            places.append(at)
        return _joined(self._ranked(data, places)) if places else []

    def _has_hint_under_colours(self, data: bytes) -> bool:
        """Takes the colours out of single lines while those are few. No hint goes past a line's end."""
        search = self._hints_or_escape.search
        end = 0
        for _ in range(_FEW_LINES):
            if not (hit := search(data, end)):
                return False
            start = data.rfind(b"\n", 0, hit.start()) + 1
            end = data.find(b"\n", hit.start()) + 1 or len(data)
            if search(escapes.without_colours(data[start:end])):
                return True
        return bool(search(escapes.without_colours(data[end:])))

    def _spans_among_escapes(self, data: bytes) -> list[Span]:
        # As it stands too: a sequence can hold a secret, or be all that parts one from the word before it.
        found = self._ranked(data, _places(self._hints, data))
        bare = Unescaped(data)
        for rank, span in self._ranked(bare.data, _places(self._hints, bare.data)):
            found.append((rank, span._replace(start=bare.original(span.start), end=bare.original(span.end - 1) + 1)))
        return _joined(found)

    def _ranked(self, data: bytes, places: Iterable[int]) -> list[tuple[int, Span]]:
        found = []
        for at in places:
            for rank, match_at, shape in self._shapes if self._other(data, at) else self._named:
                if (match := match_at(data, at)) and shape.accept(match):
                    start, end = match.span(match.re.groupindex.get("secret", 0))
                    found.append((rank, Span(start, end, shape.name, _is_firm(match, shape))))
        return found


def _places(hints: Any, data: bytes) -> Iterator[int]:
    position = 0
    while hint := hints.search(data, position):
        yield hint.start()
        position = hint.start() + 1


def _joined(found: list[tuple[int, Span]]) -> list[Span]:
    spans: list[Span] = []
    best = 0
    for rank, span in sorted(found, key=lambda pair: pair[1]):
        if spans and span.start < spans[-1].end:
            last = spans[-1]
            name = span.shape if rank < best else last.shape
            spans[-1] = Span(last.start, max(last.end, span.end), name, last.firm or span.firm)
            best = min(rank, best)
        else:
            spans.append(span)
            best = rank
    return spans


def _is_firm(match: Match, shape: SecretShape) -> bool:
    if "secret" not in match.re.groupindex:
        return True
    value = match["secret"]
    if shape.name == "url_password":
        return len(value) >= 8 and match[0].isascii()
    return has(value, rb"^[!-~]{16,}$", rb"\d") and not re.fullmatch(rb"[A-Za-z_-]+_\d+", value)


def in_environment() -> dict[bytes, str]:
    """The values of this process's own secret variables, as literals for `bulk_finder`."""
    return {
        form: "environment_secret"
        for name, value in os.environ.items()
        if says_secret(name) and len(value) >= LEAST_VARIABLE and not re.match(r"[$~]|\.?/[\w.-]+/", value)
        for form in forms(value)
    }


def forms(value: str) -> set[bytes]:
    """A known secret as it is, in JSON, in UTF-16, and in base64 at each of the three alignments."""
    raw = value.encode(errors="surrogateescape")
    forms = {raw, json.dumps(value)[1:-1].encode(), value.encode("utf-16-le", errors="replace")[:-1]}
    if len(raw) >= LEAST_VARIABLE:
        forms |= {base64.b64encode(raw[skip : len(raw) - (len(raw) - skip) % 3]) for skip in range(3)}
    return forms


def bulk_finder(literals: dict[bytes, str]) -> SecretFinder:
    """For files and logs. It also finds `literals`, each of which gives the name of its shape."""

    def escaped(data: bytes) -> str:
        return "".join(f"\\x{byte:02x}" for byte in data)

    # A launch's secret was judged by its look, so it is only as firm as any named value.
    known = [
        SecretShape(shape, escaped(value[:24]), f"(?P<secret>{escaped(value)})" if shape == LAUNCH else escaped(value))
        for value, shape in literals.items()
    ]
    return SecretFinder([*SHAPES, *known], _compile)


@lru_cache(8)
def _compile(pattern: bytes) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 64 * 2**20
    options.log_errors = False  # its messages quote the pattern, which holds known secrets
    return re2.compile(pattern, options)

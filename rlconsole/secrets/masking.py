"""Puts a marker in the place of each secret."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cache

from rlconsole.escapes import Unescaped
from rlconsole.secrets.finder import SecretFinder, Span, bulk_finder, in_environment
from rlconsole.secrets.shapes import BLOCK_SIGN, LONGEST_LEAD, LONGEST_SECRET, SHAPES

# Spares most lines on a screen the slower search.
_MAYBE = re.compile(rb"eyj|a[ks]ia|sk-|hf_|gh[pousr]_|_pat_|sbp_|dtn_|wandb|://|bearer|basic|token|secret|pass|key")


def marker(shape: str) -> bytes:
    return f"<redacted:{shape}>".encode()


def without(data: bytes, spans: Iterable[Span]) -> bytes:
    pieces = []
    done = 0
    for span in spans:
        pieces += [data[done : span.start], marker(span.shape)]
        done = span.end
    return b"".join([*pieces, data[done:]])


def part_without(data: bytes, spans: Sequence[Span], start: int, end: int) -> bytes:
    """`data[start:end]`, with a marker for each secret that reaches into it."""
    first = bisect_right(spans, start, key=lambda span: span.end)
    last = bisect_left(spans, end, key=lambda span: span.start) if end > start else first
    moved = [span._replace(start=max(0, span.start - start), end=span.end - start) for span in spans[first:last]]
    return without(data[start:end], moved)


def encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decode(data: bytes) -> str:
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:  # a value at its greatest length ended inside a character
        return data.decode(errors="replace")


@cache
def _finder() -> SecretFinder:
    return SecretFinder(SHAPES)


def found_in(text: str) -> list[str]:
    data = encode(text)
    return [decode(Unescaped(data[span.start : span.end]).data) for span in _finder().spans(data)]


def mask(text: str) -> str:
    data = encode(text)
    bare = Unescaped(data).data
    if not (_MAYBE.search(data.lower()) or (bare is not data and _MAYBE.search(bare.lower()))):
        return text
    return decode(without(data, _finder().spans(data)))


class LineMasker:
    """Masks lines as they come, each in the light of those before it."""

    def __init__(self) -> None:
        self._finder = bulk_finder(in_environment())
        self._earlier = b""

    def mask(self, line: str) -> str:
        data = self._earlier + encode(line)
        masked = part_without(data, self._finder.spans(data), len(self._earlier), len(data))
        self._earlier = data[-(LONGEST_SECRET if BLOCK_SIGN.encode() in data else LONGEST_LEAD) :] + b"\n"
        return decode(masked)

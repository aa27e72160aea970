"""Hides in a page of a log what the scanner would redact there. A line alone may not show that it is secret."""

from collections.abc import Iterator, Sequence
from typing import Any

from rlconsole import escapes, secrets
from rlconsole.probe.wire import to_bytes, to_text

SURROUNDINGS = {
    "near": secrets.LONGEST_LEAD,
    "far": secrets.LONGEST_SECRET,
    "far_sign": secrets.BLOCK_SIGN,
    "escapes": escapes.SEQUENCE,
}
"""What the probe is asked to send with the lines."""


class PageReader:
    """Turns the probe's excerpts into lines."""

    def __init__(self, *, masked: bool) -> None:
        self.surroundings = SURROUNDINGS if masked else None
        self._finder: secrets.SecretFinder | None = None

    def lines(self, excerpts: Sequence[dict[str, Any]]) -> Iterator[tuple[int, int, str]]:
        for excerpt in excerpts:
            data = to_bytes(excerpt["text"])
            offset = excerpt["offset"]
            spans = self._spans(data)
            for start, end, first, last, is_cut in excerpt["lines"]:
                text = to_text(secrets.part_without(data, spans, first - offset, last - offset))
                yield start, end, f"{text}\u2026" if is_cut else text

    def _spans(self, data: bytes) -> list[secrets.Span]:
        if not self.surroundings:
            return []
        # Not before it is needed, since a log is opened on the UI loop and read off it.
        self._finder = self._finder or secrets.bulk_finder(secrets.in_environment())
        return self._finder.spans(data)

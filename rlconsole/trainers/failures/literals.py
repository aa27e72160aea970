"""Finds plain text that every match of a pattern holds. The probe seeks that text, and never runs the pattern."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

SHORTEST = 3
Texts = tuple[str, ...]
"""One of these is in every match."""
_parse = re._parser.parse  # type: ignore[attr-defined]  # Python has no public parser of its patterns


def _best(options: list[Texts], preferred: Sequence[str]) -> Texts:
    def merit(texts: Texts) -> tuple[bool, bool, int, int]:
        shortest = min(map(len, texts))
        is_free = all(any(known in text for known in preferred) for text in texts)
        return is_free, shortest >= 2 * SHORTEST, -len(texts), shortest

    return max((texts for texts in options if min(map(len, texts)) >= SHORTEST), key=merit, default=())


def _options(items: Any, preferred: Sequence[str], run: str = "") -> Iterator[Texts]:
    for code, value in items:
        kind = code.name
        if kind == "LITERAL":
            run += chr(value)
            continue
        yield (run,)
        if kind == "BRANCH":
            # The parser has moved what the branches begin with to before them.
            branches = [_best(list(_options(branch, preferred, run)), preferred) for branch in value[1]]
            if all(branches):
                yield tuple(dict.fromkeys(text for texts in branches for text in texts))
        elif kind == "SUBPATTERN" or (kind.endswith("_REPEAT") and value[0] > 0):
            yield from _options(value[-1], preferred)
        run = ""
    yield (run,)


@functools.lru_cache(maxsize=2048)
def required_texts(pattern: str, preferred: Texts = ()) -> Texts:
    """Empty if there is none. Text that holds one of the `preferred` is chosen, since that is sought anyway."""
    return _best(list(_options(_parse(pattern), preferred)), preferred)


def ignores_case(pattern: str) -> bool:
    """Whether it may do so anywhere."""
    return bool(re.search(r"\(\?[a-z]*i", pattern))

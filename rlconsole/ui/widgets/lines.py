"""Laying plain strings out as lines. Nothing here parses markup."""

import functools
from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from rlconsole.text import visible

Span = tuple[str, str]
"""Text that is already safe, and its roles, such as `error bold`."""
Line = Sequence[Span]
LinesFor = Callable[[int], list[Line]]
"""Gives the lines for a width."""


def width_of(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


@functools.lru_cache(maxsize=1000)
def fit(text: str, width: int, *, keep_end: bool = False) -> str:
    """Exactly `width` cells. Run names differ at their ends, so those are cut at the start."""
    if cell_len(text) <= width or width < 1:
        return set_cell_size(text, max(0, width))
    if keep_end:
        return "…" + set_cell_size(text[::-1], width - 1)[::-1]
    return set_cell_size(text, width - 1) + "…"


def shared_start(first: str, second: str) -> int:
    """How many characters both begin with."""
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def spread(left: Line, right: Line, width: int, fill: Span = (" ", "")) -> Line:
    """`right` always fits, and `left` is cut to make room for it."""
    room = width - width_of(right)
    kept = []
    for text, roles in left:
        if room > 0:
            kept.append((text if cell_len(text) <= room else fit(text, room), roles))
            room -= cell_len(kept[-1][0])
    return [*kept, (fill[0] * max(0, room), fill[1]), *right]


def folded(text: str, width: int) -> list[str]:
    """Outside text, made safe and broken at spaces where it has them."""
    parts = [""]
    for word in visible(text).split(" "):
        if parts[-1].strip() and cell_len(parts[-1] + word) > width:
            parts.append("")
        parts[-1:] = chop_cells(parts[-1] + word, max(2, width)) or [""]
        parts[-1] += " "
    return [part.rstrip() for part in parts]


def prose(text: str, width: int, roles: str = "") -> list[Line]:
    """Outside text within a margin. No text gives no lines."""
    if not text:
        return []
    return [[(f" {part}", roles)] for paragraph in text.split("\n") for part in folded(paragraph, width - 2)]


def paragraphs(text: str, roles: str = "") -> LinesFor:
    return lambda width: prose(text, width, roles)


def with_quoted(text: str, lines: list[str], last: str, width: int) -> list[Line]:
    """Commands or settings between two texts, indented so that a folded one is still seen to be one."""
    quoted: list[Line] = []
    for line in lines:
        indent = " " * (3 + len(line) - len(line.lstrip()))
        first, *rest = folded(line.strip(), width - len(indent) - 3)
        quoted.append([(indent + first, "primary")])
        quoted += [[(f"{indent}  {part}", "primary")] for part in rest]
    return [*prose(text, width), [], *quoted, [], *prose(last, width)]


def flowed(spans: Iterable[Span], width: int) -> list[Line]:
    """Spans side by side, on as many lines as they need."""
    lines: list[list[Span]] = []
    for text, roles in spans:
        if not lines or width_of(lines[-1]) + cell_len(text) + 1 > width:
            lines.append([])
        lines[-1].append((f" {text} ", roles))
    return list(lines)


def labelled(items: Iterable[tuple[str, str, str]], width: int, indent: int = 14) -> list[Line]:
    """(label, outside text, roles), with the text folded beside its label. Empty text is left out."""
    lines: list[Line] = []
    for label, text, roles in items:
        for part in folded(text, width - indent - 2) if text else ():
            lines.append([(" " + fit(visible(label), indent - 1) + " ", "muted"), (part, roles)])
            label = ""
    return lines


def key_hint(key: str, word: str) -> Line:
    return [(f" {key}", "primary bold"), (f" {word} ", "muted")]

"""A table of results as lines."""

import re

from rich.cells import cell_len

from rlconsole.results.tables import ResultsTable
from rlconsole.text import visible
from rlconsole.ui.widgets.lines import Line, Span, fit

MORE: Span = (" →", "primary bold")
"""Ends a header that has further columns."""
_MARKS = {"preliminary": "~", "failed": "✖", "benchmarked": "✔"}
_LOOKS = {"preliminary": "warning", "failed": "error", "benchmarked": "success", "-": "muted", "?": "muted"}


def _first_clause(text: str) -> str:
    return re.split("[:;]", text)[0]


def _title(column: str, sort: str) -> str:
    title = visible(column if "/" in column else column.upper())
    return f"{title}↓" if column == sort else title


def _widths(texts: list[list[str]], width: int, gap: int, skip: int) -> dict[int, int]:
    """Of the columns that fit, by their index."""
    sizes = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    widths = {0: min(sizes[0], max(14, width // 5, width - 5 - sum(sizes[1:]) - gap * len(sizes)))}
    room = width - 5 - widths[0]
    for index in range(min(1 + skip, len(sizes) - 1) or 1, len(sizes)):
        if room - gap < min(sizes[index], 11):
            break
        widths[index] = min(sizes[index], room - gap)
        room -= widths[index] + gap
    return widths


def grid(table: ResultsTable, width: int, *, skip: int = 0, sort: str = "") -> list[Line]:
    """The first column stays, and `skip` of the next are scrolled out. What does not fit is pointed at."""
    table = table.compact()
    titles = [_title(column, sort) for column in table.columns]
    rows = [[visible(text) for text in row] for row in table.texts]
    gap = 2 if width >= 100 else 1
    widths = _widths([titles, *rows], width, gap, skip)

    def cell(texts: list[str], index: int) -> str:
        return " " * gap + fit(texts[index], widths[index]) if index else fit(texts[0], widths[0], keep_end=True)

    header = [("   " + "".join(cell(titles, index) for index in widths), "muted bold")]
    if max(widths) < len(titles) - 1:
        header.append(MORE)
    lines: list[Line] = [header]
    kinds = [_first_clause(str(row.get("evidence", ""))) for row in table.rows]
    for texts, kind in zip(rows, kinds, strict=True):
        cells = [(cell(texts, index), _LOOKS.get(_first_clause(texts[index]), "") if index else "") for index in widths]
        lines.append([(f" {_MARKS[kind]} ", _LOOKS[kind]) if kind else ("   ", ""), *cells])
    legend = []
    for kind in sorted(set(kinds) - {""}):
        legend += [(f" {_MARKS[kind]} ", _LOOKS[kind]), (f"{kind} ", "muted")]
    return [*lines, [], legend] if legend else lines

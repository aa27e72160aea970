"""Every key and mark on one screen: in a word each where room is short, and in a sentence each where it is not."""

from collections.abc import Sequence
from itertools import zip_longest

from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Page
from rlconsole.ui.keymap import Action
from rlconsole.ui.table.columns import LOOKS, PUBLISHED
from rlconsole.ui.widgets.lines import Row, Span, fit, folded, spread, width_of

TOPIC, BRIEF, KEYS, COLUMN = 9, 17, 17, 64
MARKS: list[Row] = [
    *([(glyph, role), (f" {urgency.name.lower()}", "")] for urgency, (glyph, role) in LOOKS.items()),
    *([(glyph, "bold"), (f" {word}", "")] for word, glyph in PUBLISHED.items()),
    [("↻2", "bold"), (" restarts", "")],
    [("+3", "bold"), (" retries queued", "")],
    [("±", "bold"), (" ledger is wrong", "")],
]


def _run_on(title: str, cells: Sequence[Row], width: int, stop: int) -> list[Row]:
    """Cells beside their title, each starting at a tab stop."""
    rows: list[list[Span]] = [[(fit(f" {title}", TOPIC), "muted bold")]]
    for cell in cells:
        if len(rows[-1]) > 1 and width_of([*rows[-1], *cell]) > width:
            rows.append([(" " * TOPIC, "")])
        rows[-1] += [*cell, (" " * (-(width_of(cell) + 2) % stop + 2), "")]
    return list(rows)


def _brief(topics: dict[str, list[Action]], width: int) -> list[Row]:
    rows: list[Row] = []
    for title, actions in topics.items():
        cells = [[(one.key_label, "primary bold"), (f" {visible(one.word)}", "")] for one in actions if one.keys]
        rows += _run_on(title, cells, width, BRIEF)
    return rows + _run_on("Marks", MARKS, width, 1)


def _sentences(title: str, actions: Sequence[Action], width: int) -> list[Row]:
    rows: list[Row] = [[(f" {title}", "muted bold")]]
    for one in actions:
        for index, line in enumerate(folded(one.about, width - KEYS - 1)):
            rows.append([(fit("" if index else f" {' '.join(one.keys)}", KEYS), "primary bold"), (line, "")])
    return [*rows, []]


def _full(topics: dict[str, list[Action]], width: int) -> list[Row]:
    columns: list[list[Row]] = [[] for _ in range(max(1, width // COLUMN))]
    each = width // len(columns)
    blocks = [_sentences(title, actions, each) for title, actions in topics.items()]
    total, done = sum(map(len, blocks)), 0
    for block in blocks:
        columns[done * len(columns) // total] += block
        done += len(block)
    lines = zip_longest(*columns, fillvalue=())
    rows: list[Row] = [[span for part in line for span in spread(part, [], each)] for line in lines]
    return rows + _run_on("Marks", MARKS, width, 1)


class Help(Page[None]):
    def __init__(self, actions: Sequence[Action]) -> None:
        super().__init__("Keys")
        self._topics = {one.topic: [other for other in actions if other.topic == one.topic] for one in actions}
        self._switched = False

    def _is_full(self) -> bool:
        width, height = self.app.size
        return (len(_full(self._topics, width - 2)) <= height - 3) != self._switched

    def rows(self, width: int, height: int) -> list[Row]:
        return (_full if self._is_full() else _brief)(self._topics, width)

    def keys(self) -> str:
        return f"tab {'in brief' if self._is_full() else 'explain each key'}, escape close"

    def press(self, key: str) -> bool:
        if key != "tab":
            return super().press("escape" if key in ("enter", "question_mark") else key)
        self._switched = not self._switched
        self.update()
        return super().press("home")

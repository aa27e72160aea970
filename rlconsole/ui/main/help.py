"""The ten keys to start with, and then every key and mark: in a word each where room is short, else in a sentence."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rlconsole.text import visible
from rlconsole.ui.actions import Action
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.keymap import bindings, is_in_dialog
from rlconsole.ui.table.columns import LOOKS, PUBLISHED
from rlconsole.ui.widgets.canvas import FAR
from rlconsole.ui.widgets.lines import Line, Span, fit, folded, spread, width_of

TOPIC_WIDTH = 9
BRIEF_WIDTH = 17
KEYS_WIDTH = 17
COLUMN_WIDTH = 64
MARKS: list[Line] = [
    *([(glyph, role), (f" {urgency.name.lower()}", "")] for urgency, (glyph, role) in LOOKS.items()),
    *([(glyph, "bold"), (f" {word}", "")] for word, glyph in PUBLISHED.items()),
    [("↻2", "bold"), (" restarts", "")],
    [("+3", "bold"), (" retries queued", "")],
    [("±", "bold"), (" ledger is wrong", "")],
]
FIRST = {
    "next_pane": "Log, reward, gate, health",
    "open": "Go into that pane",
    "vitals": "Plot the vital signs",
    "filter": "Find runs",
    "next_error": "Find the error in the log",
    "cancel": "Cancel the run",
    "again": "Resubmit or continue it",
    "timeline": "See what happened overnight",
    "palette": "Find any command by name",
    "quit": "Quit",
}
"""The ten actions that a newcomer needs."""
FIRST_WIDTH = 34
Topics = dict[str, list[Action]]


def _by_topic(actions: Iterable[Action]) -> Topics:
    topics: Topics = {}
    for action in actions:
        topics.setdefault(action.topic, []).append(action)
    return topics


def _run_on(title: str, cells: Sequence[Line], width: int, stop: int) -> list[Line]:
    """Cells beside their title, each starting at a tab stop."""
    lines: list[list[Span]] = [[(fit(f" {title}", TOPIC_WIDTH), "muted bold")]]
    for cell in cells:
        if len(lines[-1]) > 1 and width_of([*lines[-1], *cell]) > width:
            lines.append([(" " * TOPIC_WIDTH, "")])
        lines[-1] += [*cell, (" " * (-(width_of(cell) + 2) % stop + 2), "")]
    return list(lines)


def _sentences(title: str, actions: Sequence[Action], width: int) -> list[Line]:
    lines: list[Line] = [[(f" {title}", "muted bold")]]
    for action in actions:
        keys = " ".join(action.keys) or "by name"
        for key_part, words in zip_longest(
            folded(keys, KEYS_WIDTH - 2), folded(action.about, width - KEYS_WIDTH - 1), fillvalue=""
        ):
            lines.append([(fit(f" {key_part}", KEYS_WIDTH), "primary bold"), (words, "")])
    return [*lines, []]


def _in_columns(topics: Topics, width: int) -> list[Line]:
    columns: list[list[Line]] = [[] for _ in range(max(1, width // COLUMN_WIDTH))]
    each = width // len(columns)
    blocks = [_sentences(title, actions, each) for title, actions in topics.items()]
    total = sum(map(len, blocks))
    placed = 0
    for block in blocks:
        columns[placed * len(columns) // total] += block
        placed += len(block)
    abreast = zip_longest(*columns, fillvalue=())
    return [[span for part in parts for span in spread(part, [], each)] for parts in abreast]


class Help(Page[None]):
    """The keys. The longer view goes on with those of the dialogs."""

    BINDINGS = bindings("notice")

    def __init__(self, actions: Sequence[Action]) -> None:
        super().__init__("Keys")
        self._topics = _by_topic(action for action in actions if not is_in_dialog(action))
        self._dialog_topics = _by_topic(filter(is_in_dialog, actions))
        self._switched = False

    def _first(self, width: int) -> list[Line]:
        keys = {name: self.app.keymap.label(name) for name in FIRST}
        cells = [[(f"{key:<5}", "primary bold"), (f" {FIRST[name]}", "")] for name, key in keys.items() if key]
        return [*_run_on("First", cells, width, FIRST_WIDTH), []]

    def _explained(self, width: int) -> list[Line]:
        return [*self._first(width), *_in_columns(self._topics, width), *_run_on("Marks", MARKS, width, 1)]

    def _brief(self, width: int) -> list[Line]:
        lines = self._first(width)
        for title, actions in self._topics.items():
            cells = [
                [(self.app.keymap.label(action.id), "primary bold"), (f" {visible(action.word)}", "")]
                for action in actions
                if action.keys and action.id not in FIRST
            ]
            lines += _run_on(title, cells, width, BRIEF_WIDTH) if cells else []
        return lines + _run_on("Marks", MARKS, width, 1)

    def _is_explained(self) -> bool:
        width, height = self.app.size
        has_room = len(self._explained(width - 2)) <= height - 3
        return has_room != self._switched

    def lines(self, width: int) -> list[Line]:
        if self._is_explained():
            return [*self._explained(width), [], *_in_columns(self._dialog_topics, width)]
        return self._brief(width)

    def offers(self) -> Offers:
        other_view = "in brief" if self._is_explained() else "explain each key"
        return {"dialog_switch": other_view, "dialog_accept": "", "notice_close": "", "dialog_close": "close"}

    def action_dialog_switch(self) -> None:
        self._switched = not self._switched
        self.body.move(-FAR)
        self.redraw()

    def action_dialog_accept(self) -> None:
        self.close()

    def action_notice_close(self) -> None:
        self.close()

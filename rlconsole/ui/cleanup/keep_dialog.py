"""The question about secrets, in which harmless values can be marked to be kept."""

from collections.abc import Iterable

from textual.widget import Widget

from rlconsole.cleanup.state.journal import CleanupQuestion, yes_with
from rlconsole.ui.dialogs.base import Offers, moving
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.widgets.lines import Line, folded, paragraphs
from rlconsole.ui.widgets.lists import Entries, LineList

INDENT = 10
OTHER_LINES = 5


class KeepDialog(Confirm):
    """A confirmation that starts with every value redacted."""

    def __init__(self, question: CleanupQuestion, text: str, verb: str) -> None:
        super().__init__(question.title, paragraphs(text), verb)
        self._values = question.choices
        self._kept: set[str] = set()
        self._list = LineList(self._entries)

    @property
    def yes(self) -> str:
        """The answer to the worker, with the values that the user has marked."""
        return yes_with(self._kept)

    def parts(self) -> Iterable[Widget]:
        return [self.body, self._list]

    def on_resize(self) -> None:
        text_height = len(self.body.lines(min(90, self.size.width) - 2))
        self._list.styles.max_height = max(3, self.size.height - text_height - OTHER_LINES)

    def _entries(self, width: int) -> Entries:
        entries: dict[str, list[Line]] = {}
        for key, (title, *places) in self._values.items():
            fate = (" [KEEP]   ", "warning bold") if key in self._kept else (" [redact] ", "muted")
            first, *rest = folded(title, width - INDENT)
            rest += [part for place in places for part in folded(place, width - INDENT)]
            entries[key] = [[fate, (first, "bold")], *([(" " * INDENT + part, "")] for part in rest)]
        return entries

    def offers(self) -> Offers:
        return {**super().offers(), "dialog_toggle": "keep or redact", **moving("value")}

    def move(self, rows: int) -> None:
        self._list.move(rows)

    def on_option_list_option_highlighted(self) -> None:
        self._list.redraw()

    def action_dialog_toggle(self) -> None:
        if key := self._list.current:
            self._kept ^= {key}
            self.reword(f"Publish {len(self._kept)} unredacted" if self._kept else self.verb)
            self._list.redraw()

"""The question about secrets, in which harmless values can be marked to be kept."""

from rlconsole.cleanup.state.journal import CleanupQuestion
from rlconsole.ui.dialogs.base import Confirm, Dialog, paragraphs
from rlconsole.ui.widgets.lines import Row, folded

MOVES = {"down": 1, "j": 1, "up": -1, "k": -1, "pagedown": 5, "pageup": -5, "end": 10**9, "home": -(10**9)}
INDENT = " " * 11


class KeepDialog(Confirm):
    """A confirmation that starts with every value redacted. `kept` has the ids of those that the user marked."""

    KEYS = "space keep or redact, ↑↓ value"

    def __init__(self, question: CleanupQuestion, text: str, verb: str) -> None:
        super().__init__(question.title, self._rows, verb)
        self._about, self._choices = paragraphs(text), question.choices
        self._verb_for_all = verb
        self._cursor = 0
        self.kept: set[str] = set()

    def _blocks(self, width: int) -> list[list[Row]]:
        """One for each value."""
        blocks = []
        for index, (key, (title, *places)) in enumerate(self._choices.items()):
            fate, role = ("[KEEP]  ", "warning bold") if key in self.kept else ("[redact]", "muted")
            is_current = index == self._cursor
            first, *rest = folded(title, width - len(INDENT) - 1)
            head = [("›" if is_current else " ", "primary bold"), (f" {fate} ", role)]
            rows: list[Row] = [[*head, (first, "bold reverse" if is_current else "bold")]]
            rest += [line for place in places for line in folded(place, width - len(INDENT) - 1)]
            blocks.append(rows + [[(INDENT + line, "")] for line in rest])
        return blocks

    def _rows(self, width: int) -> list[Row]:
        return [*self._about(width), [], *(row for block in self._blocks(width) for row in block)]

    def footer_row(self, width: int) -> Row:
        return [*super().footer_row(width), (" ", ""), *Dialog.footer_row(self, width)]

    def _reveal_cursor(self) -> None:
        if self.body:
            width = self.body.size.width
            blocks = self._blocks(width)
            end = len(self._about(width)) + 1 + sum(map(len, blocks[: self._cursor + 1]))
            # The last visible row may be taken by the count of those below.
            top = min(end + 1 - self.body.size.height, end - len(blocks[self._cursor]))
            self.body.scroll_rows(-(10**9))
            self.body.scroll_rows(top)
            self.body.redraw()

    def press(self, key: str) -> bool:
        if key in MOVES:
            self._cursor = max(0, min(self._cursor + MOVES[key], len(self._choices) - 1))
        elif key == "space":
            self.kept ^= {list(self._choices)[self._cursor]}
            self._verb = f"Publish {len(self.kept)} unredacted" if self.kept else self._verb_for_all
            self.footer.redraw()
        else:
            return super().press(key)
        self._reveal_cursor()
        return True

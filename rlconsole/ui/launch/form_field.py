"""One field of the launch form."""

from collections.abc import Sequence

from rlconsole.text import visible
from rlconsole.ui.widgets.field import Field
from rlconsole.ui.widgets.lines import fit


class FormField(Field):
    """Shows its default until it is touched. Typing replaces the default, and moving the caret edits it."""

    def __init__(self, key: str, given: str | None, choices: Sequence[str]) -> None:
        super().__init__(given or "")
        self.key = key
        self.choices = choices
        self._default = ""
        self._emptied = given == ""

    @property
    def given(self) -> str | None:
        """None leaves the value to the recipe."""
        return self.value if self.value or self._emptied else None

    def give(self, text: str | None) -> None:
        self.value = text or ""
        self._emptied = text == ""
        self.cursor_position = len(self.value)
        self.show_default(self._default)
        self.post_message(self.Changed(self, self.value))

    def show_default(self, default: str) -> None:
        self._default = default
        shown = fit(visible(default), self.size.width, keep_end=True).rstrip()
        self.placeholder = "" if self._emptied else shown

    def on_resize(self) -> None:
        """Paths differ at their ends, so a value that is too long shows its end."""
        self.show_default(self._default)
        if not self.has_focus:
            self.scroll_to(x=self.max_scroll_x, animate=False, force=True)

    def watch_value(self, old: str, new: str) -> None:
        if old and not new:
            self._emptied = True
            self.placeholder = ""

    def choose(self, step: int) -> None:
        now = self._default if self.given is None else self.given
        self.give(self.choices[(self.choices.index(now) + step) % len(self.choices) if now in self.choices else 0])

    def _adopt_default(self) -> None:
        if self.given is None and self._default:
            self.give(self._default)

    def action_cursor_left(self, select: bool = False) -> None:
        self._adopt_default()
        super().action_cursor_left(select)

    def action_home(self, select: bool = False) -> None:
        self._adopt_default()
        super().action_home(select)

    def action_end(self, select: bool = False) -> None:
        self._adopt_default()
        super().action_end(select)

    def action_delete_left(self) -> None:
        if self.given == "":
            self.give(None)
        else:
            self._adopt_default()
            super().action_delete_left()

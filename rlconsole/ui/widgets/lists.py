"""The lists of dialogs. Their dialog's keys move them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from textual import events
from textual.style import Style
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.widgets.lines import Line

Entries = Mapping[str, Sequence[Line]]
"""The lines of each entry, by its id."""
NARROWEST = 20


class ChoiceList(OptionList, can_focus=False):
    """Textual's list, with options that have ids."""

    app: ThemedApp[Any]

    def __init__(self, *options: Option, id: str | None = None) -> None:
        super().__init__(*options, id=id, markup=False, compact=True)

    @property
    def current(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def go_to(self, option_id: str | None) -> None:
        """Or to the first, if there is no such option."""
        ids = [option.id for option in self.options]
        if ids:
            self.highlighted = ids.index(option_id) if option_id in ids else 0

    def move(self, rows: int) -> None:
        """A single step goes round the ends."""
        if count := self.option_count:
            index = (self.highlighted or 0) + rows
            self.highlighted = index % count if abs(rows) == 1 else max(0, min(index, count - 1))

    def get_visual_style(self, *component_classes: str, partial: bool = False) -> Style:
        """A stylesheet's `reverse` is lost here, and a theme without shades has no other way to show the choice."""
        style = super().get_visual_style(*component_classes, partial=partial)
        chosen = "option-list--option-highlighted" in component_classes
        return style + Style(reverse=True) if chosen and self.app.current_theme.ansi else style

    def on_click(self, event: events.Click) -> None:
        if event.style.meta.get("option", 0) >= self.option_count:  # the list has shrunk since it was drawn
            event.prevent_default()


class LineList(ChoiceList):
    """Lists the entries that a function gives for its width. The cursor stays with its entry as they change."""

    def __init__(self, entries_for: Callable[[int], Entries], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._entries_for = entries_for
        self._shown: dict[str, list[Line]] = {}

    def redraw(self) -> None:
        entries = self._entries_for(max(NARROWEST, self.size.width - 2))  # less the cursor and the scroll bar
        current = self.current if self.current in entries else next(iter(entries), None)
        shown: dict[str, list[Line]] = {}
        for key, (first, *rest) in entries.items():
            cursor = ("›" if key == current else " ", "accent")
            shown[key] = [[cursor, *first], *([(" ", ""), *line] for line in rest)]
        if list(shown) != list(self._shown):
            self.set_options(Option(self.app.colours.text(lines), key) for key, lines in shown.items())
            self.go_to(current)
        else:
            for key, lines in shown.items():
                if lines != self._shown[key]:
                    self.replace_option_prompt(key, self.app.colours.text(lines))
        self._shown = shown

    def on_resize(self) -> None:
        self.redraw()

"""Choosing from a list."""

from collections.abc import Iterable, Mapping, Sequence

from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Dialog, Offers, T
from rlconsole.ui.widgets.field import Field
from rlconsole.ui.widgets.lines import paragraphs
from rlconsole.ui.widgets.lists import ChoiceList


def fuzzy(query: str, labels: Mapping[str, str]) -> list[str]:
    """The keys of the labels that hold the query's letters in order: whole words first, then the closest together."""
    letters = query.lower().replace(" ", "")
    ranks = {}
    for key, label in labels.items():
        text = label.lower()
        places = [-1]
        for letter in letters:
            places.append(text.find(letter, places[-1] + 1))
        span = places[-1] - places[min(1, len(letters))]
        if query.lower() in text:
            ranks[key] = (0, text.find(query.lower()))
        elif -1 not in places[1:] and span <= 4 * len(letters):
            ranks[key] = (1, span)
    return sorted(ranks, key=lambda key: ranks[key])


class _ListDialog(Dialog[T]):
    choices: ChoiceList

    def on_resize(self) -> None:
        self.choices.styles.max_height = max(1, self.size.height - (10 if self.body.display else 8))

    def move(self, rows: int) -> None:
        self.choices.move(rows)


class Pick(_ListDialog[str]):
    """One key of many, whose labels are narrowed by typing."""

    def __init__(self, title: str, labels: Mapping[str, str], current: str = "", about: str = "") -> None:
        super().__init__(title, paragraphs(about) if about else None)
        self.field = Field(placeholder="type to narrow")
        self.choices = ChoiceList()
        self._labels = {key: visible(label) for key, label in labels.items()}
        self._narrowed_by = ""
        self._accepted_early = False
        self._narrow()
        self.choices.go_to(current)

    def parts(self) -> Iterable[Widget]:
        return [self.body, self.field, self.choices]

    def offers(self) -> Offers:
        return {"dialog_accept": "choose", "dialog_close": "close"}

    def _narrow(self) -> None:
        self._narrowed_by = self.field.value
        keys = fuzzy(self._narrowed_by, self._labels)
        self.choices.set_options(Option(Content(self._labels[key]), key) for key in keys)
        self.choices.go_to(None)

    def on_input_changed(self) -> None:
        if self.field.value != self._narrowed_by:
            self._accepted_early = False
            self._narrow()

    def fill(self, labels: Mapping[str, str]) -> None:
        """For labels that had to be read first. What was typed meanwhile counts, Enter too."""
        if not self.closing:
            self._labels = {key: visible(label) for key, label in labels.items()}
            self._narrow()
            if self._accepted_early:
                self.action_dialog_accept()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(event.option_id)

    def action_dialog_accept(self) -> None:
        self._accepted_early = not self._labels
        if self.choices.current is not None:
            self.close(self.choices.current)


class PickMany(_ListDialog[list[str]]):
    """Any keys of many. Textual's SelectionList would show a tick by its colour alone."""

    def __init__(self, title: str, labels: Mapping[str, str], ticked: Sequence[str]) -> None:
        super().__init__(title)
        self._labels = labels
        self._ticked = set(ticked)
        self.choices = ChoiceList(*(Option(self._label(key), key) for key in labels))
        self.choices.go_to(None)

    def _label(self, key: str) -> Content:
        return Content(f"[{'x' if key in self._ticked else ' '}] {visible(self._labels[key])}")

    def parts(self) -> Iterable[Widget]:
        return [self.choices]

    def offers(self) -> Offers:
        return {"dialog_toggle": "toggle", "dialog_accept": "accept", "dialog_close": "close"}

    def action_dialog_toggle(self) -> None:
        if (key := self.choices.current) is not None:
            self._ticked ^= {key}
            self.choices.replace_option_prompt(key, self._label(key))

    def on_option_list_option_selected(self) -> None:
        self.action_dialog_toggle()

    def action_dialog_accept(self) -> None:
        self.close([key for key in self._labels if key in self._ticked])

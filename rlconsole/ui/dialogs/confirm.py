"""The question before a change."""

from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Button

from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Dialog, Offers
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.lines import LinesFor


class Confirm(Dialog[bool]):
    """Yes or no. The focus starts on no, so a held Enter confirms nothing."""

    BINDINGS = bindings("confirm")
    AUTO_FOCUS = "#no"

    def __init__(self, title: str, text: LinesFor, verb: str) -> None:
        super().__init__(title, text)
        self.add_class("danger")
        self.verb = verb
        self._no = Button(id="no", compact=True)
        self._yes = Button(id="yes", compact=True)

    def last_line(self) -> Widget:
        self._no.label = Content(f"{self.app.keymap.label('confirm_no')}  No")
        self.reword(self.verb)
        return HorizontalGroup(self._no, self._yes, self.footer, id="buttons")

    def reword(self, verb: str) -> None:
        self._yes.label = Content(f"{self.app.keymap.label('confirm_yes')}  {visible(verb)}")
        self._yes.refresh(layout=True)

    def offers(self) -> Offers:
        return {"confirm_yes": "", "confirm_no": "", "confirm_switch": ""}

    def action_confirm_yes(self) -> None:
        self.close(True)

    def action_confirm_no(self) -> None:
        self.close(False)

    def action_confirm_switch(self) -> None:
        self.focus_next()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.close(event.button is self._yes)

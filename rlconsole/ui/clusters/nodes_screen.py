"""The evidence against faulty nodes."""

from collections.abc import Sequence

from rlconsole.text import visible
from rlconsole.ui.dialogs.base import Dialog, Offers
from rlconsole.ui.widgets.lines import Line, prose
from rlconsole.verdicts.ending.faulty_nodes import FaultyNode


class NodesDialog(Dialog[None]):
    """A message for the site's support about each faulty node, which can be copied."""

    def __init__(self, found: Sequence[FaultyNode]) -> None:
        super().__init__("Faulty nodes", self._lines)
        text = "\n\n".join(faulty.message for faulty in found)
        self._message = [visible(line) for line in text.split("\n")]

    def _lines(self, width: int) -> list[Line]:
        return [wrapped for line in self._message for wrapped in prose(line, width) or [[]]]

    def offers(self) -> Offers:
        return {"dialog_accept": "copy for support", "dialog_close": "close"}

    def action_dialog_accept(self) -> None:
        self.app.copy_to_clipboard("\n".join(self._message))
        self.app.flash("Copied.")
        self.close()

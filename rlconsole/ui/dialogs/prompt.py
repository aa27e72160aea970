"""A question that is answered by typing."""

from collections.abc import Callable, Iterable

from textual.widget import Widget

from rlconsole.errors import UserError
from rlconsole.text import parse_span, visible
from rlconsole.ui.dialogs.base import Dialog, Offers
from rlconsole.ui.widgets.field import Field
from rlconsole.ui.widgets.lines import Line, paragraphs


def span_in(text: str) -> float:
    if not (seconds := parse_span(text)):
        raise UserError(repr(text), "not a length of time", "Write it as 30m, 8h or 2d.")
    return seconds


class Prompt(Dialog[str]):
    """One line of text. It stays open while `check` raises a `UserError` for that text."""

    def __init__(
        self,
        title: str,
        text: str,
        value: str = "",
        *,
        secret: bool = False,
        check: Callable[[str], object] = str,
        verb: str = "accept",
    ) -> None:
        super().__init__(title, paragraphs(text))
        self.field = Field(value, secret=secret)
        self._check = check
        self._verb = verb
        self._complaint = ""

    def parts(self) -> Iterable[Widget]:
        return [self.body, self.field]

    def offers(self) -> Offers:
        return {"dialog_accept": self._verb, "dialog_close": "close"}

    def footer_line(self, width: int) -> Line:
        return [(f" {self._complaint}", "error")] if self._complaint else super().footer_line(width)

    def action_dialog_accept(self) -> None:
        try:
            self._check(self.field.value)
        except UserError as error:
            self._complaint = visible(f"{error.cause[:1].upper()}{error.cause[1:]}. {error.fix}")
            self.footer.redraw()
        else:
            self.close(self.field.value)

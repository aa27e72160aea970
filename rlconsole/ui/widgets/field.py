"""A line to type in."""

from rich.highlighter import Highlighter
from rich.text import Text
from textual import events
from textual.widgets import Input

from rlconsole.secrets import mask
from rlconsole.ui.widgets.lines import shared_start


def _safe(value: str) -> str:
    """As long as the value, so that the caret stays true, but with no secret and no control in it."""
    masked = mask(value)
    if masked != value:
        start = shared_start(value, masked)
        end = len(value) - shared_start(value[start:][::-1], masked[start:][::-1])
        value = value[:start] + "•" * (end - start) + value[end:]
    return "".join(character if character.isprintable() else "\ufffd" for character in value)


class _Masking(Highlighter):
    def __call__(self, text: str | Text) -> Text:
        return Text(_safe(str(text)), no_wrap=True, overflow="ignore", end="")

    def highlight(self, text: Text) -> None:
        pass


class Field(Input):
    """Textual's input, which here shows no token, and leaves Enter to its dialog."""

    def __init__(self, value: str = "", *, placeholder: str = "", secret: bool = False) -> None:
        super().__init__(value, placeholder, _Masking(), password=secret, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "submit"

    def on_paste(self, event: events.Paste) -> None:
        if not self.password:
            event.text = " ".join(event.text.splitlines())

"""What every dialog is: a box with a title, and a footer of the keys that work in it. Escape always leaves."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, TypeVar

from textual._styles_cache import StylesCache
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.worker import Worker

from rlconsole.errors import UserError
from rlconsole.text import visible
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.keymap import ARROWS, bindings
from rlconsole.ui.widgets.canvas import FAR, Canvas, TextView
from rlconsole.ui.widgets.lines import Line, LinesFor, key_hint, width_of
from rlconsole.ui.widgets.lists import LineList
from rlconsole.ui.widgets.status_line import Footer

T = TypeVar("T")
Offers = dict[str, str]
"""The ids of the actions that work now, each with its word for the footer, or with none."""
PAGE_ROWS = 10
ALWAYS = {f"dialog_{name}" for name in ("close", "down", "up", "page_down", "page_up", "top", "bottom")}


def moving(word: str) -> Offers:
    return {"dialog_up": word, "dialog_down": word}


class Body(TextView):
    """A dialog's text, which leaves room for the rest of its box."""

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return min(len(self.lines(width)), max(1, viewport.height - 8))


class Dialog(ModalScreen[T | None], inherit_bindings=False):
    """A modal screen. It is dismissed with its result, or with None if the user leaves it."""

    BINDINGS = bindings("dialog")
    app: ThemedApp[Any]

    def __init__(self, title: str, text: LinesFor | None = None) -> None:
        super().__init__()
        self.body = Body(text or (lambda width: []))
        self.body.display = text is not None
        self.footer = Footer(self.footer_line)
        self.box = Vertical(id="box")
        self.retitle(title)
        self.closing = False
        self._result: T | None = None

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.parts()
            yield self.last_line()

    def parts(self) -> Iterable[Widget]:
        return [self.body]

    def last_line(self) -> Widget:
        return self.footer

    def retitle(self, title: str) -> None:
        self.box.border_title = Content(visible(title))

    def redraw(self) -> None:
        """Draws it afresh from its state. The end of each of its workers does this too."""
        for widget in self.walk_children():
            if isinstance(widget, Canvas | LineList):
                widget.redraw()

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        if event.worker.is_finished and not self.closing:
            self.redraw()

    def complain(self, error: UserError) -> None:
        self.app.complain(error)

    def offers(self) -> Offers:
        return {"dialog_close": "close"}

    def status(self) -> str:
        """Stands before the keys."""
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.closing or not self.is_mounted or action not in self.app.keymap.actions:
            return False
        return action in ALWAYS or action in self.offers()

    def footer_line(self, width: int) -> Line:
        labels = [(self.app.keymap.label(name), word) for name, word in self.offers().items()]
        hints: list[Line] = [[(f" {status} ", "muted")]] if (status := self.status()) else []
        for word, pairs in groupby((pair for pair in labels if all(pair)), key=lambda pair: pair[1]):
            keys = [key for key, _ in pairs]
            hints.append(key_hint(("" if set(keys) <= set(ARROWS.values()) else "/").join(keys), word))
        while len(hints) > 1 and sum(map(width_of, hints)) > width + 1:
            del hints[-2]  # the way out comes last, and stays
        return [span for hint in hints for span in hint]

    def close(self, result: T | None = None) -> None:
        """Dismisses it, as soon as no other dialog is on top. Only the first call counts."""
        if not self.closing:
            self.closing = True
            self._result = result
            self.on_screen_resume()

    def on_screen_resume(self) -> None:
        if self.closing and self.is_active:
            self.dismiss(self._result)

    def on_unmount(self) -> None:
        # That cache keeps the drawn lines of the last 1,024 widgets alive, also those of closed dialogs.
        StylesCache.get_inner_outer.cache_clear()

    def move(self, rows: int) -> None:
        self.body.move(rows)
        self.body.redraw()

    def action_dialog_close(self) -> None:
        self.close()

    def action_dialog_down(self) -> None:
        self.move(1)

    def action_dialog_up(self) -> None:
        self.move(-1)

    def action_dialog_page_down(self) -> None:
        self.move(PAGE_ROWS)

    def action_dialog_page_up(self) -> None:
        self.move(-PAGE_ROWS)

    def action_dialog_top(self) -> None:
        self.move(-FAR)

    def action_dialog_bottom(self) -> None:
        self.move(FAR)


class Page(Dialog[T]):
    """A dialog that fills the screen. Its body shows `lines`."""

    def __init__(self, title: str) -> None:
        super().__init__(title, self.lines)

    def lines(self, width: int) -> list[Line]:
        raise NotImplementedError


class Notice(Dialog[None]):
    """A text to read."""

    BINDINGS = bindings("notice")

    def offers(self) -> Offers:
        return {"dialog_accept": "", "notice_close": "", "dialog_close": "close"}

    def action_dialog_accept(self) -> None:
        self.close()

    def action_notice_close(self) -> None:
        self.close()

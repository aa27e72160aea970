"""The parts of a screen that are one line high."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.widgets import Label, ProgressBar

from rlconsole.text import visible
from rlconsole.ui.widgets.canvas import Canvas
from rlconsole.ui.widgets.lines import Line, folded, width_of


class StatusLine(Canvas):
    """Shows the line that a function gives for its width, with the roles `over` on all of it."""

    def __init__(self, line_for: Callable[[int], Line], over: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._line_for = line_for
        self._over = over

    def lines(self, width: int) -> list[Line]:
        return [self._line_for(width)]

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self.colours.strip(line, width, self._over) for line in self.lines(width)]


class Footer(StatusLine):
    """Keys, or a message. That gets more lines if it needs them, because its end says what to do."""

    def lines(self, width: int) -> list[Line]:
        line = self._line_for(width)
        if len(line) != 1 or width_of(line) <= width:
            return [line]
        text, roles = line[0]
        parts = folded(text.strip(), width - 2)
        most = min(3, max(1, self.app.size.height // 8))
        return [[(f" {part}", roles)] for part in (*parts[: most - 1], " ".join(parts[most - 1 :])) if part]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines(width))

    def redraw(self) -> None:
        super().redraw()
        if len(self._strips) != self.size.height:
            self.refresh(layout=True)


class ProgressLine(HorizontalGroup):
    """A bar and what is being done. With no total it has no bar, and with no words it is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self._bar = ProgressBar(total=1, show_percentage=False, show_eta=False)
        self._words = Label()
        self.display = False

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._words

    def show(self, words: str, done: int = 0, total: int = 0) -> None:
        self.display = bool(words)
        self._bar.display = total > 0
        self._bar.update(total=total or 1, progress=done)
        self._words.update(Content(visible(words)))

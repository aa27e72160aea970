"""Widgets that draw their own lines."""

from itertools import zip_longest
from typing import Any

from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.widgets.colours import Colours
from rlconsole.ui.widgets.lines import Line, LinesFor

FAR = 10**6
"""A move of this many rows goes to the end."""


class Canvas(Widget):
    """Draws only the lines that are on screen, and repaints only those that have changed."""

    ALLOW_SELECT = False
    app: ThemedApp[Any]

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._strips: list[Strip] = []
        self._drawn_for: tuple[Size, Colours] | None = None

    @property
    def colours(self) -> Colours:
        return self.app.colours

    def draw(self, width: int, height: int) -> list[Strip]:
        raise NotImplementedError

    def _draw_strips(self) -> None:
        self._drawn_for = (self.size, self.colours)
        self._strips = self.draw(*self.size) if self.size.area else []

    def redraw(self) -> None:
        before = self._strips
        self._draw_strips()
        pairs = enumerate(zip_longest(before, self._strips))
        if changed := [Region(0, y, self.size.width, 1) for y, (was, now) in pairs if was is not now and was != now]:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        if self._drawn_for != (self.size, self.colours):
            self._draw_strips()
        return self._strips[y] if y < len(self._strips) else self.colours.strip([], self.size.width)


class Movable(Canvas):
    """A canvas that the moving keys and the mouse's wheel act on."""

    WHEEL_ROWS = 3

    def move(self, rows: int) -> None:
        pass

    def sideways(self, direction: int) -> None:
        pass

    def moved_by_mouse(self) -> None:
        self.redraw()

    def action_down(self) -> None:
        self.move(1)

    def action_up(self) -> None:
        self.move(-1)

    def action_page_down(self) -> None:
        self.move(max(1, self.size.height - 2))

    def action_page_up(self) -> None:
        self.move(-max(1, self.size.height - 2))

    def action_top(self) -> None:
        self.move(-FAR)

    def action_bottom(self) -> None:
        self.move(FAR)

    def action_right(self) -> None:
        self.sideways(1)

    def action_left(self) -> None:
        self.sideways(-1)

    def on_mouse_scroll_down(self) -> None:
        self.move(self.WHEEL_ROWS)
        self.moved_by_mouse()

    def on_mouse_scroll_up(self) -> None:
        self.move(-self.WHEEL_ROWS)
        self.moved_by_mouse()


class Scroller(Movable):
    """A short text that is laid out afresh for each width."""

    _top = 0

    def lines(self, width: int) -> list[Line]:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = self.lines(width)
        self._top = max(0, min(self._top, len(lines) - height))
        shown = lines[self._top : self._top + height]
        if height > 1 and (below := len(lines) - self._top - height) > 0:
            shown[-1] = [(f" ↓ {below + 1} more lines", "muted")]
        return [self.colours.strip(line, width) for line in shown]

    def move(self, rows: int) -> None:
        self._top = max(0, self._top + rows)


class TextView(Scroller):
    """Shows the lines that a function gives. With `height: auto` it is as high as they are."""

    def __init__(self, lines_for: LinesFor, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._lines_for = lines_for

    def lines(self, width: int) -> list[Line]:
        return self._lines_for(width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines(width))

    def redraw(self) -> None:
        super().redraw()
        if self.styles.auto_dimensions:
            self.refresh(repaint=False, layout=True)

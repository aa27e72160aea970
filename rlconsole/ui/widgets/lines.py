"""Drawing from plain strings and the theme's roles. Nothing here parses markup."""

import functools
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.theme import Theme
from textual.widget import Widget

from rlconsole.config.themes import ThemeConfig
from rlconsole.text import visible

if TYPE_CHECKING:
    from rlconsole.ui.base_app import ThemedApp

Span = tuple[str, str]
"""Text that is already safe, and its roles, such as `error bold`."""
Row = Sequence[Span]


class Palette:
    def __init__(self, theme: ThemeConfig) -> None:
        self.theme = theme
        colours = {role: colour.removeprefix("ansi_") for role, colour in theme.colours.items()}
        self._styles = {role: Style(color=colour) for role, colour in colours.items()}
        self._styles |= {
            "": Style(color=colours["foreground"], bgcolor=colours["background"]),
            "bold": Style(bold=True),
            "reverse": Style(reverse=True),
            "bar": Style(bgcolor=colours["surface"]),
            "selected": Style(bgcolor=colours["selection"]),
        }
        # The terminal's own colours have no shades, so attributes stand in for them.
        if colours["muted"] == "default":
            self._styles["muted"] = Style(dim=True)
        if colours["selection"] == "default":
            self._styles["selected"] = Style(reverse=True, color="default", dim=False)

    def __getitem__(self, roles: str) -> Style:
        if roles not in self._styles:
            self._styles[roles] = Style.combine(self._styles[role] for role in roles.split())
        return self._styles[roles]

    def strip(self, row: Row, width: int, over: str = "") -> Strip:
        return _strip(self, tuple(row), width, over)

    def for_textual(self) -> Theme:
        theme = self.theme
        ansi = theme.background.startswith("ansi_")
        variables = {
            "text-muted": theme.muted,
            # Lists never have the focus, since the dialog takes their keys.
            "block-cursor-blurred-background": theme.selection,
            "block-cursor-blurred-foreground": theme.foreground,
        }
        if ansi:
            variables |= {"ansi-background": "ansi_black", "ansi-foreground": "ansi_white"}
            variables |= {"input-cursor-text-style": "reverse"}
        shared = ("primary", "accent", "warning", "error", "success", "foreground", "background", "surface")
        colours = {role: getattr(theme, role) for role in shared}
        return Theme(
            f"rlconsole-{theme.name}", panel=theme.surface, dark=theme.dark, ansi=ansi, variables=variables, **colours
        )


@functools.lru_cache(maxsize=400)
def _strip(palette: Palette, row: tuple[Span, ...], width: int, over: str) -> Strip:
    base, top = palette[""], palette[over] if over else None
    too_long = cell_len("".join(text for text, _ in row).rstrip()) > width
    spans = spread(row, [], width) if too_long else row
    segments = [Segment(text, base + palette[roles] + top) for text, roles in spans]
    return Strip(segments).adjust_cell_length(width, base + top)


def width_of(row: Row) -> int:
    return sum(cell_len(text) for text, _ in row)


@functools.lru_cache(maxsize=1000)
def fit(text: str, width: int, *, keep_end: bool = False) -> str:
    """Exactly `width` cells. Run names differ at their ends, so those are cut at the start."""
    if cell_len(text) <= width or width < 1:
        return set_cell_size(text, max(0, width))
    if keep_end:
        return "…" + set_cell_size(text[::-1], width - 1)[::-1]
    return set_cell_size(text, width - 1) + "…"


def spread(left: Row, right: Row, width: int, fill: Span = (" ", "")) -> Row:
    """`right` always fits, and `left` is cut to make room for it."""
    room, kept = width - width_of(right), []
    for text, roles in left:
        if room > 0:
            kept.append((text if cell_len(text) <= room else fit(text, room), roles))
            room -= cell_len(kept[-1][0])
    return [*kept, (fill[0] * max(0, room), fill[1]), *right]


def folded(text: str, width: int) -> list[str]:
    """Outside text, made safe and broken at spaces where it has them."""
    lines = [""]
    for word in visible(text).split(" "):
        if lines[-1].strip() and cell_len(lines[-1] + word) > width:
            lines.append("")
        lines[-1:] = chop_cells(lines[-1] + word, max(2, width)) or [""]
        lines[-1] += " "
    return [line.rstrip() for line in lines]


def flowed(spans: Iterable[Span], width: int) -> list[Row]:
    """Spans side by side, on as many rows as they need."""
    rows: list[list[Span]] = []
    for text, roles in spans:
        if not rows or width_of(rows[-1]) + cell_len(text) + 1 > width:
            rows.append([])
        rows[-1].append((f" {text} ", roles))
    return list(rows)


def labelled(items: Iterable[tuple[str, str, str]], width: int, indent: int = 14) -> list[Row]:
    """(label, outside text, roles), with the text folded beside its label. Empty text is left out."""
    rows: list[Row] = []
    for label, text, roles in items:
        for line in folded(text, width - indent - 2) if text else ():
            rows.append([(" " + fit(visible(label), indent - 1) + " ", "muted"), (line, roles)])
            label = ""
    return rows


class Canvas(Widget):
    """Draws only the lines that are on screen, and repaints only those that have changed."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._strips: list[Strip] = []

    @property
    def palette(self) -> Palette:
        return cast("ThemedApp[object]", self.app).palette

    def draw(self, width: int, height: int) -> list[Strip]:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if width and height:
            old, self._strips = self._strips, self.draw(width, height)
            pairs = enumerate(zip_longest(old, self._strips))
            if changed := [Region(0, y, width, 1) for y, (was, now) in pairs if was is not now and was != now]:
                self.refresh(*changed)

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        if self._strips and self._strips[0].cell_length != self.size.width:
            self._strips = []
        if not self._strips and self.size.area:
            self._strips = self.draw(*self.size)
        return self._strips[y] if y < len(self._strips) else self.palette.strip([], self.size.width)

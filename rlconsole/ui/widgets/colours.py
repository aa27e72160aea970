"""From a theme's roles to the styles that are drawn."""

import functools
from collections.abc import Sequence

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.theme import Theme

from rlconsole.config.themes import ThemeConfig
from rlconsole.ui.widgets.lines import Line, Span, spread


class Colours:
    """A theme's styles, by role."""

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

    def strip(self, line: Line, width: int, over: str = "") -> Strip:
        return _strip(self, tuple(line), width, over)

    def text(self, lines: Sequence[Line]) -> Text:
        """For Textual's own widgets."""
        return Text("\n").join(
            Text.assemble(*((text, self[roles] if roles else "") for text, roles in line)) for line in lines
        )

    def for_textual(self) -> Theme:
        theme = self.theme
        ansi = theme.background.startswith("ansi_")
        variables = {
            "text-muted": theme.muted,
            # A dialog's list is moved by the dialog's keys, and never has the focus.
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
def _strip(colours: Colours, line: tuple[Span, ...], width: int, over: str) -> Strip:
    base = colours[""]
    top = colours[over] if over else None
    too_long = cell_len("".join(text for text, _ in line).rstrip()) > width
    spans = spread(line, [], width) if too_long else line
    segments = [Segment(text, base + colours[roles] + top) for text, roles in spans]
    return Strip(segments).adjust_cell_length(width, base + top)

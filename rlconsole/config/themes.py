"""`themes/NAME.yaml`. A user's theme goes the same way as a shipped one, and may replace it."""

import re
from dataclasses import dataclass, fields
from pathlib import Path

from rlconsole.config.formats.files import load
from rlconsole.config.formats.schema import Invalid
from rlconsole.config.paths import shipped, yaml_files

_COLOUR = r"#[0-9a-fA-F]{6}|ansi_(default|(bright_)?(black|red|green|yellow|blue|magenta|cyan|white))"


@dataclass(frozen=True)
class ThemeConfig:
    """The colours of one theme."""

    name: str
    dark: bool = True
    background: str = "#14171c"
    surface: str = "#1e232b"
    foreground: str = "#d3d9e2"
    muted: str = "#939eae"
    selection: str = "#26334a"
    primary: str = "#7fb0f5"
    accent: str = "#c4a2f0"
    success: str = "#8fcf8a"
    warning: str = "#e8bf6a"
    error: str = "#f2808a"

    def __post_init__(self) -> None:
        for key, colour in self.colours.items():
            if not re.fullmatch(_COLOUR, colour):
                fix = 'Write it as "#rrggbb", in quotes, or as a terminal colour such as ansi_blue.'
                raise Invalid(key, f"cannot be {colour!r}", fix)

    @property
    def colours(self) -> dict[str, str]:
        return {field.name: getattr(self, field.name) for field in fields(self)[2:]}


def load_themes(folder: Path) -> dict[str, ThemeConfig]:
    files = yaml_files(shipped("themes")) | yaml_files(folder / "themes")
    return {name: load(ThemeConfig, path, name=name) for name, path in files.items()}

"""A log line as styled cells: its colours are kept, and every other control is dropped."""

import functools
import re

from rich.ansi import AnsiDecoder
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from rlconsole.secrets import mask
from rlconsole.text import plain, strip_escapes
from rlconsole.trainers.parsing.problems import ERROR_LINE
from rlconsole.ui.widgets.colours import Colours

_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,40}m)")
_ERROR = re.compile(ERROR_LINE)
_console = Console(width=80, color_system=None)


def _coloured(raw: str) -> Text:
    bare = strip_escapes(raw)
    if bare == raw or mask(bare) != bare:  # a colour code inside a token would hide it from the mask
        return Text(plain(bare))
    parts = _COLOUR.split(raw)
    parts[::2] = map(plain, parts[::2])
    return AnsiDecoder().decode_line("".join(parts))


@functools.lru_cache(maxsize=400)
def cells(raw: str, colours: Colours, search: str, current: bool) -> Strip:
    text = _coloured(raw)
    if search:
        for match in re.finditer(search, text.plain):
            text.stylize(colours["warning reverse"], *match.span())
    base = colours[""] + (colours["error"] if _ERROR.search(text.plain) else Style())
    if current:
        base += colours["selected"]
    return Strip(Segment(part.text, base + part.style) for part in text.render(_console) if part.text)

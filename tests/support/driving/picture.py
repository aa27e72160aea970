"""Turns what a tmux pane shows into a PNG. Needs rsvg-convert and the DejaVu fonts."""

import io
import subprocess
from xml.sax.saxutils import escape

from rich.console import Console
from rich.style import Style
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 19, 15, 10
BACKGROUND, FOREGROUND = "#14171c", "#d3d9e2"


def _colours(style):
    ink = style.color.get_truecolor().hex if style.color and not style.color.is_default else FOREGROUND
    paper = style.bgcolor.get_truecolor().hex if style.bgcolor and not style.bgcolor.is_default else BACKGROUND
    return (paper, ink) if style.reverse else (ink, paper)


def save_png(ansi, path):
    console, lines = Console(file=io.StringIO()), Text.from_ansi(ansi).split("\n")
    shapes, glyphs = [], []
    for row, line in enumerate(lines):
        x, y = MARGIN, MARGIN + row * CELL_HEIGHT
        for text, style, _ in line.render(console):
            style = style or Style()
            (ink, paper), width = _colours(style), len(text) * CELL_WIDTH
            shapes.append(f'<rect x="{x}" y="{y}" width="{width}" height="{CELL_HEIGHT}" fill="{paper}"/>')
            look = f'fill="{ink}" font-weight="{700 if style.bold else 400}" opacity="{0.6 if style.dim else 1}"'
            for index, character in enumerate(text):
                if character != " ":
                    glyphs.append(f'<text x="{x + index * CELL_WIDTH}" y="{y + 14}" {look}>{escape(character)}</text>')
            x += width
    width, height = max(map(len, lines)) * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="DejaVu Sans Mono"'
        f' font-size="{FONT_SIZE}"><rect width="100%" height="100%" fill="{BACKGROUND}"/>'
        f"{''.join(shapes + glyphs)}</svg>"
    )
    subprocess.run(["rsvg-convert", "-o", str(path)], input=svg.encode(), check=True)

"""Reads a line's numbers whatever its shape. A table's or a tree's rows take their names from the lines above."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rlconsole.trainers.base import Parser
from rlconsole.trainers.printed.pairs import Outline, Pairs, as_number, read_dict, read_pairs, under, without_logger

Shape = Literal["line", "dict", "lone", "item", "box", "heading", "titles", "end", "nothing"]
"""`line` and `dict` are whole in themselves. `lone` is one pair, `item` a line of a longer dict, and `box` a row of a
table of names and values. A `heading` and a table's `titles` name what follows, and `end` is a table's lower edge."""
MAX_COLUMNS = 60
_BORDER = re.compile("[|│┃║]")
_RULE = re.compile(r"[-=+:| \u2500-\u257f]*[-=─━═]{3}[-=+:| \u2500-\u257f]*")
_DICT = re.compile(r"""\{ *['"]""")
_ITEM = re.compile(r"""\s*(['"])[^'"]{1,200}\1 ?:""")
_HEADING = re.compile(r"([A-Za-z_][\w/.@-]{0,100})(?::|(?<=/))")
_NAME = re.compile(r"[A-Za-z_#][\w/.@()#% -]{0,120}")
_GROUP = re.compile(r" *([\w-]{1,60}) {2,}(?=\S+:(?: |$))")
_GAP = re.compile(r"\s*[|│,\t]\s*| {2,}")
_CUT_PAIR = re.compile(r"(?<!\S)\S+:$")


class Printed(NamedTuple):
    """What one line holds."""

    shape: Shape
    pairs: Pairs
    names: tuple[str, ...] = ()
    """Of a heading or of titles."""


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


@dataclass
class ShapeParser(Parser):
    """A parser that can take the numbers out of any line."""

    outline: Outline = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    cut_pair: str = ""
    """A key at the end of a panel's row, whose value was wrapped onto the next."""
    in_box: bool = False

    def read(self, line: str) -> Printed:
        text = without_logger(line)
        stripped = text.strip()
        was_in_box = self.in_box
        self.in_box = False
        if len(stripped) < 1000 and _RULE.fullmatch(stripped):
            self.outline = []
            is_edge = set(stripped) <= {"-", " "} and (was_in_box or "-  -" in stripped)
            return Printed("end" if is_edge or stripped[0] in "╰└╘┗╚" else "nothing", Pairs())
        if _BORDER.match(stripped) and _BORDER.match(stripped[-1]):
            self.in_box = True
            return self._boxed(stripped[1:-1])
        if _ITEM.match(text):
            self._leave(_indentation(text))
            pairs, self.outline = read_dict(text, 0, self.outline)
            return Printed("item", pairs)
        if opening := _DICT.search(text):
            return self._dict(text, opening.start())
        return self._row(_GAP.split(stripped), stripped.split()) or self._plain(text)

    def _leave(self, indentation: int) -> None:
        self.outline = [heading for heading in self.outline if heading[0] < indentation]

    def _enter(self, text: str, name: str) -> None:
        self._leave(_indentation(text))
        self.outline = [*self.outline[-10:], (_indentation(text), name)]

    def _below_headings(self, text: str, pairs: Pairs) -> Pairs:
        self._leave(_indentation(text))
        if self.outline:
            pairs.numbers = {under(self.outline, key): value for key, value in pairs.numbers.items()}
        return pairs

    def _dict(self, text: str, start: int) -> Printed:
        pairs = read_pairs(text[:start])
        inside, self.outline = read_dict(text, start, [])
        pairs.numbers |= inside.numbers
        pairs.other_words += inside.other_words
        return Printed("item" if self.outline and text.endswith(",") else "dict", pairs)

    def _plain(self, text: str) -> Printed:
        if heading := _HEADING.fullmatch(text.strip()):
            self._enter(text, heading[1].rstrip("/"))
            return Printed("heading", Pairs(), (under(self.outline[:-1], heading[1]),))
        pairs = read_pairs(text)
        if len(pairs.numbers) == 1:
            return Printed("lone", self._below_headings(text, pairs))
        if not text.startswith(" "):
            self.outline = []
        return Printed("line" if pairs.numbers else "nothing", pairs)

    def _row(self, cells: list[str], words: list[str]) -> Printed | None:
        """The titles of a table that has a row for each step, or such a row."""
        for values in (cells, words):
            if len(values) == len(self.titles) > 1:
                numbers = ((title, as_number(value)) for title, value in zip(self.titles, values, strict=True))
                found = {title: number for title, number in numbers if number is not None}
                if len(found) > 1 and 2 * len(found) >= len(values) - 2:
                    return Printed("line", Pairs(found))
        is_named = all(_NAME.fullmatch(cell) and not read_pairs(cell).numbers for cell in cells[:MAX_COLUMNS])
        if 1 < len(cells) <= MAX_COLUMNS and is_named and self.are_titles(cells):
            self.titles = cells
            return Printed("titles", Pairs(), tuple(cells))
        return None

    def are_titles(self, names: list[str]) -> bool:
        """Whether rows of numbers below these names are to be read."""
        return False

    def _boxed(self, inside: str) -> Printed:
        cells = [cell.strip() for cell in _BORDER.split(inside)]
        if row := self._row(cells, []):
            return row
        if (heading := _HEADING.fullmatch(cells[0])) and cells[0].endswith("/") and not any(cells[1:]):
            self._enter(inside, heading[1].rstrip("/"))
            return Printed("nothing", Pairs())
        values = ((name, as_number(value)) for name, value in zip(cells[::2], cells[1::2], strict=False))
        found = {name: number for name, number in values if number is not None and _NAME.fullmatch(name)}
        return Printed("box", self._below_headings(inside, Pairs(found) if found else self._panel(inside)))

    def _panel(self, inside: str) -> Pairs:
        """A row of free text, whose first column may name a group of pairs that goes on in the rows below."""
        text = f"{self.cut_pair} {inside.strip()}"
        if group := _GROUP.match(inside):
            self.outline = [(-1, "" if group[1] == "other" else group[1])]
            text = inside[group.end() :].strip()
        cut = _CUT_PAIR.search(text[-200:])
        self.cut_pair = cut[0] if cut else ""
        return read_pairs(text.removesuffix(self.cut_pair))

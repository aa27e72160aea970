"""The numbers in the rows of a delimited text file, whatever its separator and its way of writing numbers."""

import contextlib
import csv
import re
import unicodedata
from typing import Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from rlconsole.probe.metrics.records import MAX_KEY
from rlconsole.probe.wire import to_text

Values = Dict[str, float]
HEADER_WITHIN = 20
"""Lines. A title or comments may stand above it."""
SAMPLE_LINES = 50
MAX_CELL_LINES = 100
NAME_COLUMNS = ("tag", "metric", "key", "name", "metric_name", "variable")
"""In a table with one metric a row, what the column is called that names the one in `value`."""
PHASE_COLUMNS = ("split", "phase", "mode", "stage", "type", "set")
_EVALUATION = re.compile(r"(?i)eval(?:uation)?|test(?:ing)?|val(?:id|idation)?")
UNNAMED = "step", "value"
"""The columns of a file of two numbers a line, which has no header."""
_ONE_METRIC = frozenset(("wall time", "wall_time", "step", "value"))
_SEPARATORS = ",\t;|"
_WRAPPED = re.compile(r"(?:[\w.]{1,20}\(|\[)([^,()\[\]]{1,40})(?:, [^()]{0,80})?[)\]]")
_SPREADSHEET_NEGATIVE = re.compile(r"\(([\d.,]*\d)\)|([\d.,]+)-")
_GROUPING = re.compile("(?<=\\d)[ '\u2019\u00a0\u202f](?=\\d{3})")
_THOUSANDS = {mark: re.compile(r"[-+]?[1-9]\d{0,2}(?:\%s\d{3})+(?:[.,]\d*)?" % mark) for mark in ".,"}
_DECIMAL = {mark: re.compile(r"[-+]?[\d.,]*\%s\d+(?:[eE][-+]?\d+)?" % mark) for mark in ".,"}
_LETTER = re.compile(r"[^\W\d]")
csv.field_size_limit(1 << 24)  # a cell may hold a whole list


class Notation(NamedTuple):
    """How one file is written, and where in it the header begins."""

    start: int
    separator: str
    decimal_comma: bool
    has_header: bool = True


def split(line: bytes, separator: str) -> List[str]:
    text = to_text(line).lstrip("\ufeff").rstrip("\r\n")
    if '"' not in text:
        return text.split(None if separator == " " else separator)
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def number(cell: str, decimal_comma: bool = False) -> Optional[float]:
    if not decimal_comma:
        try:
            return float(cell)
        except ValueError:
            pass
    if not 0 < len(cell) < 150:
        return None
    text = _GROUPING.sub("", unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-"))
    negative = _SPREADSHEET_NEGATIVE.fullmatch(text)
    text = "-" + (negative.group(1) or negative.group(2)) if negative else text
    wrapped = _WRAPPED.fullmatch(text)  # as Python prints a tensor or an array of one number
    text = wrapped.group(1) if wrapped else text
    thousands = "." if decimal_comma else ","
    if _THOUSANDS[thousands].fullmatch(text):
        text = text.replace(thousands, "")
    with contextlib.suppress(ValueError):
        return float(text.replace(",", "."))
    return None


def name_value(values: Values, name: str) -> None:
    """Gives the number that is only called `value` its metric's name."""
    for key in ("value", "Value"):
        if name and key in values:
            values[name[:MAX_KEY]] = values.pop(key)


def of_phase(values: Values, phase: str) -> Values:
    """Where one column tells an evaluation's rows from the training's, their numbers are other metrics."""
    if not _EVALUATION.fullmatch(phase):
        return values
    return {name if name.startswith(("eval", "_")) else "eval/" + name: value for name, value in values.items()}


def _names(cells: List[str]) -> List[str]:
    """The cells that are filled, if they could be a header."""
    filled = [cell for cell in cells if cell.strip()]
    worded = sum(1 for cell in filled if _LETTER.search(cell))
    return filled if 2 * worded > len(filled) and all(number(cell) is None for cell in filled) else []


def _has_decimal_commas(cells: List[str], separator: str) -> bool:
    """`1,234` and `1.234` can each be read in two ways, so the other cells decide."""
    marked = {mark: [cell.strip() for cell in cells if _DECIMAL[mark].fullmatch(cell.strip())] for mark in ".,"}
    for mark in ".,":
        if any(not _THOUSANDS[mark].fullmatch(cell) for cell in marked[mark]):
            return mark == ","
    return bool(marked[","]) and separator != ","


def _is_row_under(header: bytes, line: bytes, separator: str) -> bool:
    cells = split(line, separator)
    return len(cells) == len(split(header, separator)) > 1 and any(number(cell) is not None for cell in cells)


def _separator(header: bytes, below: bytes) -> str:
    """Spaces only if the line below bears them out, since a title has spaces too."""
    width, separator = max((len(split(header, separator)), separator) for separator in _SEPARATORS)
    if width > 1:
        return separator
    return " " if _is_row_under(header, below, " ") else ";"


def find_notation(head: bytes) -> Optional[Notation]:
    """The header is the line with the most names among the first. None until there is one."""
    lines = head.splitlines(True)
    widest: List[str] = []
    found = None
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        if line.endswith((b"\n", b"\r")) and not line.lstrip(b"\xef\xbb\xbf").startswith((b"#{", b"sep=")):
            below = b"".join(lines[index + 1 : index + 2])
            header = line[2:] if line.startswith(b"# ") else line  # as NumPy writes one
            separator = _separator(header, below)
            names = _names(split(header, separator))
            is_remark = b"# " in line[:5] and not _is_row_under(header, below, separator)
            if len(names) > len(widest) and set(names).isdisjoint(widest) and not is_remark:  # else it is a later one
                widest = names
                found = index, len(line) - len(header), separator
    if found is None:
        return Notation(0, ",", False, False) if re.match(rb"\d+,[^,\r\n]+[\r\n]", head) else None
    index, skipped, separator = found
    sample = lines[index + 1 : index + 1 + SAMPLE_LINES]
    cells = [cell for line in sample for cell in split(line, separator) if len(cell) < 40]
    return Notation(sum(map(len, lines[:index])) + skipped, separator, _has_decimal_commas(cells, separator))


def whole_lines(data: bytes, separator: str) -> Iterator[bytes]:
    """Each row's text. A quoted cell may hold line breaks, and a row that has not ended is left out."""
    lines = data.splitlines(True)
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines.pop()
    opening = separator.encode() + b'"'
    index = 0
    while index < len(lines):
        line = lines[index]
        index += 1
        if line.count(b'"') % 2 and (line.startswith(b'"') or opening in line):
            following = lines[index : index + MAX_CELL_LINES]
            closing = next((count for count, other in enumerate(following, 1) if other.count(b'"') % 2), 0)
            if not closing and len(following) < MAX_CELL_LINES:
                return
            line += b"".join(following[:closing])
            index += closing
        yield line


class LineReader:
    """Turns lines into named numbers, under the header that is in force."""

    def __init__(self, notation: Notation, header: bytes, only_metric: str) -> None:
        self._notation = notation
        self._only_metric = only_metric
        self._numeric: Set[str] = set()
        self.lost_a_number = False
        """In the last line, a column that has held numbers had digits that make none."""
        self._name(split(header, notation.separator) if notation.has_header else list(UNNAMED))

    def _name(self, cells: List[str]) -> None:
        self.names = [cell.strip().lstrip("#")[:MAX_KEY] for cell in cells]
        first = {name: index for index, name in reversed(list(enumerate(self.names))) if name}
        self._places = sorted((index, name) for name, index in first.items() if not name.startswith("config/"))
        self._has_one_metric = _ONE_METRIC.issuperset(map(str.lower, first))
        self._metric_at = next((index for name, index in first.items() if name.lower() in NAME_COLUMNS), None)
        self._phase_at = next((index for name, index in first.items() if name.lower() in PHASE_COLUMNS), None)

    def read(self, line: bytes) -> Tuple[Values, bool]:
        """Its numbers, and whether it is a new header, as a program that appends to the file writes."""
        cells = split(line, self._notation.separator)
        values = {}
        self.lost_a_number = False
        for index, name in self._places:
            if index < len(cells) and cells[index]:
                value = number(cells[index], self._notation.decimal_comma)
                if value is not None:
                    values[name] = value
                elif name in self._numeric and re.search(r"\d", cells[index]):
                    self.lost_a_number = True
        self._numeric.update(values)
        self.lost_a_number &= bool(values)  # else it is a header or a remark
        if self._metric_at is not None and self._metric_at < len(cells):
            name_value(values, cells[self._metric_at].strip())
        elif self._has_one_metric:
            name_value(values, self._only_metric)
        if self._phase_at is not None and self._phase_at < len(cells):
            values = of_phase(values, cells[self._phase_at].strip())
        is_header = not values and any(cell.strip() in self.names for cell in _names(cells))
        if is_header:
            self._name(cells)
        return ({} if line.startswith(b"#") else values), is_header

"""The numbers in JSON lines, and in the list of rows or the columns that one JSON document holds."""

import contextlib
import json
import re
from typing import Any, Dict, Iterator, List, Optional, Tuple

from rlconsole.probe.metrics.csv_rows import NAME_COLUMNS, PHASE_COLUMNS, Values, name_value, of_phase
from rlconsole.probe.metrics.records import numbers

UNREADABLE = (ValueError, RecursionError)
_COUNT_OF_TOTAL = re.compile(r"(\d{1,15})/(\d{1,15})")
_FIELD = re.compile(r'\s*[{,]\s*"(?:[^"\\]|\\.){0,500}"\s*:\s*')
_LIST_OF_OBJECTS = re.compile(r"\s*\[(?=\s*\{)")
_BETWEEN = re.compile(r"[\s,]*")
_NEXT_OBJECT = re.compile(r"\}\s*,\s*(?=\{)")
_ANOTHER_LINE = re.compile(r"\s*\{")


def _unquoted(fields: Dict[str, Any]) -> Dict[str, Any]:
    """Some programs write numbers as text, or a count with its total, as in `"step/steps": "3/560"`."""
    for name, text in [field for field in fields.items() if isinstance(field[1], str) and len(field[1]) < 40]:
        pair = _COUNT_OF_TOTAL.fullmatch(text)
        if pair and name.count("/") == 1:
            fields.update(zip(name.split("/"), map(int, pair.groups())))
        else:
            with contextlib.suppress(ValueError):
                fields[name] = float(text)
    return fields


_DECODER = json.JSONDecoder(object_hook=_unquoted, strict=False)


def _values(row: Any) -> Values:
    if not isinstance(row, dict):
        return {}
    row.pop("config", None)  # the same settings in every row
    values = numbers(row)
    name_value(values, next((row[key] for key in NAME_COLUMNS if isinstance(row.get(key), str)), ""))
    return of_phase(values, next((row[key] for key in PHASE_COLUMNS if isinstance(row.get(key), str)), ""))


def of_line(line: str) -> Optional[Values]:
    """None if it is damaged."""
    text = line.strip("\ufeff\0 \t\r\n,")
    try:
        return _values(_DECODER.decode(text)) if text else {}
    except UNREADABLE:
        return None


def are_lines(head: str) -> bool:
    """Whether an object follows the first, as it cannot in one document."""
    first, _, rest = head.lstrip("\ufeff \r\n").partition("\n")
    return bool(_ANOTHER_LINE.match(rest)) and first.startswith("{")


def is_list(head: str) -> bool:
    return bool(_LIST_OF_OBJECTS.match(head.lstrip("\ufeff")))


def list_start(head: str) -> Optional[int]:
    """Where the rows begin: in the list that the document is, or in the first list of objects among its fields."""
    at = 1 if head.startswith("\ufeff") else 0
    while True:
        rows = _LIST_OF_OBJECTS.match(head, at)
        if rows:
            return rows.end()
        try:
            at = _DECODER.raw_decode(head, at)[1] if at > 1 else at
        except UNREADABLE:
            return None
        field = _FIELD.match(head, at)
        if not field:
            return None
        at = field.end()


def of_list(text: str) -> Iterator[Tuple[Optional[Values], int]]:
    """Each object up to the end of the list, or None for a damaged one, with where it ends."""
    at = 0
    while True:
        gap = _BETWEEN.match(text, at)
        at = gap.end() if gap else at
        if text[at : at + 1] in ("", "]"):
            return
        try:
            row, at = _DECODER.raw_decode(text, at)
        except UNREADABLE as error:
            later = _NEXT_OBJECT.search(text, getattr(error, "pos", at))
            if not later:  # it is still being written
                return
            at = later.end()
            yield None, at
        else:
            yield _values(row), at


def _points(series: Any) -> List[Any]:
    """Each step and value of `[[time, step, value], ...]` or of `{"steps": [...], "values": [...]}`."""
    if isinstance(series, dict) and all(isinstance(series.get(name), list) for name in ("steps", "values")):
        series = [[0, step, value] for step, value in zip(series["steps"], series["values"])]
    if not isinstance(series, list) or not all(isinstance(point, list) and len(point) == 3 for point in series):
        return []
    return [(step, value) for _, step, value in series if isinstance(step, (int, float))]


def _of_series(by_name: Dict[str, Any]) -> List[Values]:
    rows: Dict[float, Dict[str, Any]] = {}
    for name, series in by_name.items():
        for step, value in _points(series):
            rows.setdefault(step, {"step": step})[name] = value
    return [numbers(rows[step]) for step in sorted(rows)]


def _lists(fields: Dict[str, Any]) -> Dict[str, List[Any]]:
    return {name: cells for name, cells in fields.items() if isinstance(cells, list) and cells and numbers(cells[-1])}


def of_columns(text: str, only_metric: str) -> List[Values]:
    """The rows of a document such as `{"step": [1, 2], "reward": [0.1, 0.3]}`. Shorter lists are on another axis."""
    try:
        document = _DECODER.decode(text.lstrip("\ufeff"))
    except UNREADABLE:
        return []
    fields = document if isinstance(document, dict) else {only_metric: document}
    rows = _of_series(fields)
    if rows:
        return rows
    inner = (_lists(part) for name, part in fields.items() if isinstance(part, dict) and name != "config")
    lists = _lists(fields) or max(inner, key=lambda found: sum(map(len, found.values())), default={})
    if not lists:
        return [_values(document)]
    lengths = [len(column) for column in lists.values()]
    usual = max(lengths, key=lambda length: (lengths.count(length), length))
    columns = {name: column for name, column in lists.items() if len(column) == usual}
    return [numbers(dict(zip(columns, cells))) for cells in zip(*columns.values())]

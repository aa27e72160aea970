"""Everything that a command prints goes through here, so outside text stays text."""

import functools
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from unicodedata import east_asian_width

from rlconsole.errors import UserError
from rlconsole.secrets import mask
from rlconsole.text import visible

_INVALID_BYTES = re.compile("[\ud800-\udfff]")


@functools.lru_cache(maxsize=64)
def _json_text(text: str) -> str:
    """The rows of a long answer repeat their field names and many values, which are masked once."""
    return _INVALID_BYTES.sub("\ufffd", mask(text))


def _jsonable(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return _json_text(value)
    if isinstance(value, dict):
        return {_jsonable(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return value


def print_json(**fields: Any) -> None:
    print(json.dumps(_jsonable(fields)))


def print_json_list(name: str, items: Iterable[Any], **fields: Any) -> None:
    """For a list too long to hold. If it breaks off, the object is closed and gains `error`."""
    items = iter(items)
    first = list(islice(items, 1))
    print(json.dumps(_jsonable({**fields, name: first}))[:-2], end="")
    try:
        for item in items:
            print(",", json.dumps(_jsonable(item)), end="")
    except UserError as error:
        print(f'], "error": {json.dumps(_jsonable(str(error)))}}}')
        raise SystemExit(error.exit_code) from None
    print("]}")


def print_json_numbers(
    name: str, columns: Sequence[str], batches: Iterable[Iterable[tuple[float | None, ...]]], **fields: Any
) -> None:
    """For a list of objects that is too long to hold. Their values are finite numbers or None, so none is masked."""
    template = "{" + ", ".join(f'"{column}": %s' for column in columns) + "}"
    print(json.dumps(_jsonable({**fields, name: []}))[:-2], end="")
    separator = ""
    for rows in batches:
        print(separator, ", ".join(map(template.__mod__, rows)).replace(": None", ": null"), sep="", end="")
        separator = ", "
    print("]}")


def say(text: str) -> None:
    print(visible(text))


def warn(text: str) -> None:
    print(visible(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[visible("-" if cell is None else str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(_cells, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell + " " * (width - _cells(cell)) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_labelled(lines: Iterable[tuple[str, str, str]]) -> None:
    for label, text, _ in lines:
        if text:
            say(f"{label:<17} {text}")


def _cells(text: str) -> int:
    return len(text) if text.isascii() else sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def report(error: UserError, *, as_json: bool) -> None:
    warn(f"rlconsole: {str(error).removeprefix('rlconsole: ')}")
    if as_json:
        print_json(error=str(error))

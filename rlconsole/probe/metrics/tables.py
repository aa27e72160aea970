"""Reads on in a CSV or JSON file, and gives its new rows as [row's number, time, {key: number}].

Programs rewrite such files whole, to add a column or a row. The file is then read again from its start, and checksums
of the rows that were given before show whether it is still the same table. If so, only the rows after those are given.
"""

import array
import codecs
import errno
import os
import re
import time
import zlib
from typing import Any, Dict, List, Optional

from rlconsole.probe.metrics import csv_rows, json_rows
from rlconsole.probe.metrics.csv_rows import Values
from rlconsole.probe.wire import Message, to_bytes, to_text

FORMATS = ("csv", "json")
HEAD = 64 << 10
BLOCK = 512 << 10
MAX_ROW = 4 << 20
MAX_CHECKSUMS = 64
WRITING_SECONDS = 60
_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*(?:#|//)[^\n]*\n|\s*/\*.*?\*/)+", re.DOTALL)
_TIMES = ("_timestamp", "timestamp", "time", "wall_time", "Wall time")


class _AnotherTable(Exception):
    """The file no longer begins with the rows that were read from it."""


class _Reading:
    """One request's reading. `carry` holds what the next needs, with a checksum under each row's number."""

    def __init__(self, descriptor: int, size: int, offset: int, carry: Dict[str, int]) -> None:
        self.descriptor = descriptor
        self.size = size
        self.offset = offset
        self.carry = carry
        self.rows: List[List[Any]] = []
        self.unfinished: List[List[Any]] = []
        self.damaged = 0
        self.more = False

    def begin_at(self, start: int, manner: int) -> None:
        """Starts again if the rows begin elsewhere, or are to be read in another manner, than was thought."""
        if not self.offset or [self.carry.get("start"), self.carry.get("manner")] != [start, manner]:
            self.offset = start
            self.carry.update(start=start, manner=manner, header=start, row=0, sum=0)

    def lines_at(self, offset: int, length: int, lines: int) -> bytes:
        """`length` bytes, or more if that many do not hold as many lines."""
        data = os.pread(self.descriptor, min(length, max(0, self.size - offset)), offset)
        if len(data) == length and data.count(b"\n") < lines:
            return os.pread(self.descriptor, min(MAX_ROW, self.size - offset), offset)
        return data

    def move_on(self, used: int, data: bytes) -> None:
        self.more = self.offset + len(data) < self.size
        if self.more and not used:  # a row too long to hold
            used = len(data)
            self.take(None)
        self.offset += used

    def numbered(self, values: Values) -> List[Any]:
        when = next((values[key] for key in _TIMES if 1e9 < values.get(key, 0) < 1e10), 0)
        return [self.carry["row"] + 1, when, values]

    @property
    def is_repeating(self) -> bool:
        return self.carry["row"] < self.carry.get("given", 0)

    def take(self, values: Optional[Values]) -> None:
        """None is a damaged row."""
        carry = self.carry
        is_new = not self.is_repeating
        if values is None and is_new:
            self.damaged += 1
        if not values:
            return
        if is_new:
            self.rows.append(self.numbered(values))
        names = sorted(values)
        content = to_bytes(ascii(names)) + array.array("d", [values[name] for name in names]).tobytes()
        carry["row"] += 1
        carry["sum"] = zlib.crc32(content, carry["sum"])
        if is_new:
            self._remember()
        elif carry.get(str(carry["row"]), carry["sum"]) != carry["sum"]:
            raise _AnotherTable

    def _remember(self) -> None:
        """Keeps the checksums of the last row and of evenly spread earlier ones, by which a cut file is known."""
        carry = self.carry
        row = carry["given"] = carry["row"]
        every = carry.get("every", 1)
        if (row - 1) % every:
            carry.pop(str(row - 1), None)
        if row > every * MAX_CHECKSUMS:
            for earlier in range(every, row, 2 * every):
                carry.pop(str(earlier), None)
            carry["every"] = 2 * every
        carry[str(row)] = carry["sum"]


def metric_of(path: str) -> str:
    """What a file of one metric is named for, by a logger or by TensorBoard's download button."""
    return re.sub(r".*(/scalars/|-tag-)|.*/", "", os.path.splitext(path)[0], count=1)


def _read_csv(reading: _Reading, path: str, modified: float) -> None:
    notation = csv_rows.find_notation(reading.lines_at(0, HEAD, 2))
    if notation is None:
        return
    separator = notation.separator
    carry = reading.carry
    reading.begin_at(notation.start, 2 * ord(separator) + notation.decimal_comma)
    header = next(csv_rows.whole_lines(reading.lines_at(carry["header"], HEAD, 1), separator), b"")
    reader = csv_rows.LineReader(notation, header, metric_of(path))
    data = reading.lines_at(reading.offset, BLOCK, 1)
    used = 0
    for line in csv_rows.whole_lines(data, separator):
        values, is_header = reader.read(line)
        if reader.lost_a_number:
            reading.take(None)
        if is_header:
            carry["header"] = reading.offset + used
        elif values:
            width = len(line.rstrip(b"\r\n").rpartition(separator.encode())[2])
            carry["narrowest"] = min(width, carry.get("narrowest", width))
        reading.take(values)
        used += len(line)
    reading.move_on(used, data)
    # A last line with no line break is a row if it has every cell, unless its last looks half written.
    cells = [] if reading.more or reading.is_repeating else csv_rows.split(data[used:], separator)
    if used < len(data) and len(cells) >= len(reader.names) > 0:
        is_short = len(cells[-1]) < carry.get("narrowest", 0) or cells[-1].endswith((".", "e", "-"))
        if is_short and re.fullmatch(r"[-+\d.,e]*", cells[-1]) and time.time() - modified < WRITING_SECONDS:
            carry["waiting"] = 1
        else:
            values = reader.read(data[used:])[0]
            reading.unfinished = [reading.numbered(values)] if values else []


def _read_json_lines(reading: _Reading, start: int) -> None:
    reading.begin_at(start, 0)
    data = reading.lines_at(reading.offset, BLOCK, 1)
    used = 0
    for line in data.splitlines(True):
        values = json_rows.of_line(to_text(line))
        if values or line.endswith((b"\n", b"\r")):
            reading.take(values)
            used += len(line)
    reading.move_on(used, data)


def _read_json_list(reading: _Reading, start: int) -> None:
    reading.begin_at(start, 1)
    data = reading.lines_at(reading.offset, BLOCK, 0)
    text = to_text(data)
    end = 0
    for values, end in json_rows.of_list(text):  # noqa: B007 (the last one is where to go on)
        reading.take(values)
    if not text[end:].lstrip().startswith("]"):
        reading.move_on(len(to_bytes(text[:end])), data)
    else:
        reading.offset += len(to_bytes(text[:end]))


def _read_json(reading: _Reading, path: str) -> None:
    comments = _COMMENTS.match(reading.lines_at(0, HEAD, 2))
    skipped = comments.end() if comments else 0
    head = to_text(reading.lines_at(skipped, HEAD, 2))
    is_document = path.lower().endswith(".json") or json_rows.is_list(head)
    if not is_document or json_rows.are_lines(head):
        _read_json_lines(reading, skipped)
        return
    start = json_rows.list_start(head)
    if start is not None:
        _read_json_list(reading, skipped + len(to_bytes(head[:start])))
        return
    if reading.size > MAX_ROW:
        raise OSError(errno.EFBIG, "It is a large JSON document with no list of rows near its start")
    reading.offset = 0
    reading.begin_at(0, 2)
    text = to_text(os.pread(reading.descriptor, reading.size, skipped))
    for values in json_rows.of_columns(text, metric_of(path)):
        reading.take(values)
    reading.offset = reading.size


def is_waiting(item: Message) -> bool:
    """Whether a later look at the same bytes may give another row."""
    return item.get("format") in FORMATS and "waiting" in item["carry"]


def read_table(descriptor: int, info: os.stat_result, item: Message, is_rewritten: bool) -> Message:
    head = os.pread(descriptor, HEAD, 0) if is_rewritten or not item["offset"] else b""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise OSError(errno.EINVAL, "It is UTF-16, and must be saved as UTF-8")
    start = 0 if is_rewritten else item["offset"]
    reading = _Reading(descriptor, info.st_size, start, dict(item["carry"]))
    reading.carry.pop("waiting", None)
    try:
        if item["format"] == "csv":
            _read_csv(reading, item["path"], info.st_mtime)
        else:
            _read_json(reading, item["path"])
    except _AnotherTable:
        return {"rewritten": True}
    return {
        "rows": reading.rows,
        "unfinished": reading.unfinished,
        "head": to_text(head),
        "damaged": reading.damaged,
        "more": reading.more,
        "offset": reading.offset,
        "carry": reading.carry,
        "sent": max(0, reading.offset - start) + len(head),
    }

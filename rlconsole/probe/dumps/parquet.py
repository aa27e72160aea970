"""The rows of a Parquet file. A login node has no library for it, and the file is too large to send.

Numbers such as `header[5]` are the field numbers of the format's parquet.thrift.
"""

import json
import os
import struct
import zlib
from typing import Any, Dict, Iterator, List, Tuple

from rlconsole.probe.dumps.parquet_codes import ByteCursor, Struct, Unsupported, decompress, plain_values, small_numbers

MAGIC = b"PAR1"
MAX_FOOTER = 16 << 20
MAX_PAGE_HEADER = 1 << 16
MAX_PAGE_VALUES = 1 << 22
MAX_BYTES = 256 << 20
"""For all of a file's pages, once they are decompressed."""
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, struct.error, zlib.error)
_REQUIRED = 0
_REPEATED = 2
_LIST = 3
_JSON = 19
_DICTIONARY_PAGE = 2
_PLAIN = 0
_RUNS = 3
_BY_DICTIONARY = (2, 8)

Cell = Tuple[int, int, Any]
"""How deep the list is that it continues, how many of its ancestors are there, and its value."""


class UnreadableRows(Exception):
    """Says why the rest of a file's rows cannot be given."""


class _Field:
    """A node of the schema, which takes its descendants from the same elements."""

    def __init__(self, elements: Iterator[Struct], definition: int, repetition: int) -> None:
        element = next(elements, {})
        self.name: str = element[4].decode("utf-8", "replace")
        self.physical_type: int = element.get(1, -1)
        self.meaning = element.get(6)
        self.is_repeated = element.get(3) == _REPEATED
        is_root = definition < 0
        self.definition = 0 if is_root else definition + int(element.get(3, _REQUIRED) != _REQUIRED)
        self.repetition = 0 if is_root else repetition + int(self.is_repeated)
        self.children = [_Field(elements, self.definition, self.repetition) for _ in range(element.get(5, 0))]
        self.leaves: List[_Field] = [leaf for child in self.children for leaf in child.leaves] or [self]

    def value(self, columns: List[List[Cell]]) -> Any:
        """From the cells that each of its leaves has within one value of its parent."""
        if columns[0][0][1] < self.definition:
            return [] if self.is_repeated else None
        if self.is_repeated:
            items = zip(*(_groups(iter(cells), self.repetition) for cells in columns))
            return [self.present_value(list(item)) for item in items]
        return self.present_value(columns)

    def present_value(self, columns: List[List[Cell]]) -> Any:
        if not self.children:
            value = columns[0][0][2]
            return json.loads(value) if self.meaning == _JSON else value
        fields = {}
        for child in self.children:
            fields[child.name] = child.value(columns[: len(child.leaves)])
            columns = columns[len(child.leaves) :]
        if self.meaning != _LIST:
            return fields
        wrapper = self.children[0]
        items = fields[wrapper.name]
        return [item[wrapper.children[0].name] for item in items] if len(wrapper.children) == 1 else items


def _groups(cells: Iterator[Cell], repetition: int) -> Iterator[List[Cell]]:
    """A cell starts a new group unless it continues a deeper list."""
    group: List[Cell] = []
    for cell in cells:
        if group and cell[0] <= repetition:
            yield group
            group = []
        group.append(cell)
    if group:
        yield group


def _values(data: bytes, encoding: int, leaf: _Field, count: int, dictionary: List[Any]) -> List[Any]:
    if encoding == _PLAIN or not count:
        return plain_values(data, leaf.physical_type, count)
    if encoding in _BY_DICTIONARY:
        return [dictionary[index] for index in small_numbers(data[1:], data[0], count)]
    if encoding == _RUNS:
        return [bit == 1 for bit in small_numbers(data[4:], 1, count)]
    raise Unsupported("it has a column in a rare encoding")


def _page_cells(header: Struct, data: bytes, codec: int, leaf: _Field, dictionary: List[Any]) -> Iterator[Cell]:
    if 5 in header:
        about = header[5]
        encoding = about[2]
        cursor = ByteCursor(decompress(codec, data, header[2]))
        levels = [cursor.counted() if depth else b"" for depth in (leaf.repetition, leaf.definition)]
        data = cursor.data[cursor.at :]
    else:  # the second version, which leaves its levels uncompressed
        about = header[8]
        encoding = about[4]
        cursor = ByteCursor(data)
        levels = [cursor.take(about[6]), cursor.take(about[5])]
        data = decompress(codec if about.get(7, True) else 0, data[cursor.at :], header[2] - cursor.at)
    repetitions = small_numbers(levels[0], leaf.repetition.bit_length(), about[1])
    definitions = small_numbers(levels[1], leaf.definition.bit_length(), about[1])
    values = iter(_values(data, encoding, leaf, definitions.count(leaf.definition), dictionary))
    for repetition, definition in zip(repetitions, definitions):
        yield repetition, definition, next(values) if definition == leaf.definition else None


class _Reader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._room = MAX_BYTES

    def _cells(self, chunk: Struct, leaf: _Field) -> Iterator[Cell]:
        at = chunk.get(11) or chunk[9]
        end = at + chunk[7]
        dictionary: List[Any] = []
        while at < end:
            cursor = ByteCursor(os.pread(self._descriptor, MAX_PAGE_HEADER, max(0, at)))
            header = cursor.struct()
            count = (header.get(5) or header.get(7) or header[8])[1]
            if min(header[2], header[3], count) < 0 or count > MAX_PAGE_VALUES:
                raise ValueError("a page has an impossible size")
            self._room -= max(header[2], header[3], count)
            if self._room < 0:
                raise Unsupported("it holds over {} MB".format(MAX_BYTES >> 20))
            data = os.pread(self._descriptor, header[3], at + cursor.at)
            at += cursor.at + header[3]
            if header[1] == _DICTIONARY_PAGE:
                dictionary = plain_values(decompress(chunk[4], data, header[2]), leaf.physical_type, count)
            else:
                yield from _page_cells(header, data, chunk[4], leaf, dictionary)

    def rows(self, size: int) -> Iterator[Dict[str, Any]]:
        ending = os.pread(self._descriptor, 8, max(0, size - 8))
        length = int.from_bytes(ending[:4], "little")
        if ending[4:] != MAGIC or length > min(size - 12, MAX_FOOTER):
            raise Unsupported("it is not a whole Parquet file, and may still be being written")
        footer = ByteCursor(os.pread(self._descriptor, length, size - 8 - length)).struct()
        root = _Field(iter(footer[2]), -1, 0)
        for group in footer[4]:
            columns = [_groups(self._cells(chunk[3], leaf), 0) for chunk, leaf in zip(group[1], root.leaves)]
            for _ in range(group[3]):
                yield dict(root.present_value([next(column) for column in columns]))


def parquet_rows(descriptor: int, size: int) -> Iterator[Dict[str, Any]]:
    try:
        yield from _Reader(descriptor).rows(size)
    except Unsupported as error:
        raise UnreadableRows(str(error)) from None
    except _DAMAGE:
        raise UnreadableRows("it is damaged") from None

"""The encodings inside a Parquet file: Thrift's compact structs, Snappy, runs of small numbers, and plain values."""

import struct
import zlib
from typing import Any, Dict, List

Struct = Dict[int, Any]
"""Thrift's fields, by their numbers."""
_NUMBER_FORMATS = {1: "i", 2: "q", 4: "f", 5: "d"}
_BOOLEAN = 0
_BYTE_ARRAY = 6


class Unsupported(Exception):
    """The file may be sound, but is not of a kind that is read here."""


class ByteCursor:
    """Reads on through some bytes."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self.data) - self.at:
            raise ValueError("the data ends early")
        self.at += count
        return self.data[self.at - count : self.at]

    def counted(self) -> bytes:
        return self.take(int.from_bytes(self.take(4), "little"))

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number is too long")

    def _signed(self) -> int:
        value = self.varint()
        return (value >> 1) ^ -(value & 1)

    def _value(self, kind: int) -> Any:
        if kind in (1, 2, 3):
            return self.take(1)[0]
        if kind in (4, 5, 6):
            return self._signed()
        if kind in (7, 8):
            return self.take(8 if kind == 7 else self.varint())
        if kind in (9, 10):
            count, item_kind = divmod(self.take(1)[0], 16)
            return [self._value(item_kind) for _ in range(self.varint() if count == 15 else count)]
        if kind == 12:
            return self.struct()
        raise ValueError("a field is of no known kind")

    def struct(self) -> Struct:
        fields: Struct = {}
        number = 0
        while True:
            jump, kind = divmod(self.take(1)[0], 16)
            if kind == 0:
                return fields
            number = number + jump if jump else self._signed()
            fields[number] = kind == 1 if kind in (1, 2) else self._value(kind)


def _unsnappy(data: bytes, size: int) -> bytes:
    cursor = ByteCursor(data)
    cursor.varint()
    at = cursor.at
    end = len(data)
    out = bytearray()
    done = 0
    while at < end and done < size:
        tag = data[at]
        kind = tag & 3
        length = (tag >> 2) + 1
        if kind == 2:
            start = done - data[at + 1] - (data[at + 2] << 8)
            at += 3
        elif kind == 1:
            length = (tag >> 2 & 7) + 4
            start = done - data[at + 1] - (tag >> 5 << 8)
            at += 2
        elif kind == 3:
            start = done - int.from_bytes(data[at + 1 : at + 5], "little")
            at += 5
        else:
            at += 1
            if length > 60:
                digits = length - 60
                length = int.from_bytes(data[at : at + digits], "little") + 1
                at += digits
            out += data[at : at + length]
            at += length
            done += length
            continue
        if not 0 <= start < done:
            raise ValueError("a copy starts outside its block")
        if start + length <= done:
            out += out[start : start + length]
        else:  # it runs into itself, and so repeats
            out += (out[start:] * (length // (done - start) + 1))[:length]
        done += length
    return bytes(out)


def decompress(codec: int, data: bytes, size: int) -> bytes:
    if codec == 1:
        data = _unsnappy(data, size)
    elif codec == 2:
        data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, size + 1)
    elif codec:
        raise Unsupported("it is compressed with neither Snappy nor gzip")
    if len(data) != size:
        raise ValueError("a page has the wrong size")
    return data


def _unpacked(data: bytes, width: int) -> List[int]:
    """Each `width` bytes hold eight numbers."""
    groups = (int.from_bytes(data[at : at + width], "little") for at in range(0, len(data), width))
    return [group >> shift & (1 << width) - 1 for group in groups for shift in range(0, 8 * width, width)]


def small_numbers(data: bytes, width: int, count: int) -> List[int]:
    """From runs that either repeat one number of `width` bits, or pack many."""
    if width == 0:
        return [0] * count
    cursor = ByteCursor(data)
    numbers: List[int] = []
    while len(numbers) < count:
        length, is_packed = divmod(cursor.varint(), 2)
        if is_packed:
            numbers += _unpacked(cursor.take(min(length * width, len(data) - cursor.at)), width)
        else:
            numbers += [int.from_bytes(cursor.take((width + 7) // 8), "little")] * min(length, count)
    return numbers[:count]


def plain_values(data: bytes, physical_type: int, count: int) -> List[Any]:
    """A value of a fixed length that is no number, such as an old kind of time, is given as None."""
    if physical_type in _NUMBER_FORMATS:
        return list(struct.unpack_from("<{}{}".format(count, _NUMBER_FORMATS[physical_type]), data))
    if physical_type == _BOOLEAN:
        return [bit == 1 for bit in _unpacked(data, 1)[:count]]
    if physical_type == _BYTE_ARRAY:
        cursor = ByteCursor(data)
        return [cursor.counted().decode("utf-8", "replace") for _ in range(count)]
    return [None] * count

"""Reads a whole step of an event file at once, by its likeness to an earlier step.

A trainer writes the same tags step after step, so the bytes repeat but for the times, the step, the values and the
checksums. Taken as one long integer, a step is compared and checked in a few operations, however many tags it has.
"""

import re
import struct
from typing import Dict, List, NamedTuple, Optional, Tuple

HEADER = 12
"""A record's length, and that length's checksum. The body follows, and then the body's checksum."""
MAX_VARIANTS = 4
_MASK_DELTA = 0xA282EAD8
_TIME_AT = HEADER + 1
_STEP_AT = HEADER + 10
# A record's length, step and first tag, where every known writer puts them. Step 0 is left out.
_USUAL = re.compile(
    rb"(.{8}).{4}\t.{8}(?:\x10([\x80-\xff]{0,9}[\0-\x7f]))?\*(?:[\x80-\xff]?[\0-\x7f]\n){2}.([^\0-\x1f]{0,99})", re.S
)


def _crc_entry(value: int) -> int:
    for _ in range(8):
        value = (value >> 1) ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC32C = [_crc_entry(byte) for byte in range(256)]


def masked_crc(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC32C[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF


class Scalar(NamedTuple):
    """A number in the data: its tag, where it lies, and its code for `struct`."""

    tag: str
    at: int
    code: str


def _with(size: int, places: List[int], piece: bytes) -> int:
    """An integer of `size` bytes that holds the piece at each place, and zeros elsewhere."""
    content = bytearray(size)
    for place in places:
        content[place : place + len(piece)] = piece
    return int.from_bytes(content, "little")


class Shape:
    """Sound records of one step, with holes where another step's would differ."""

    def __init__(self, sample: bytes, starts: List[int], step_width: int, scalars: List[Scalar]) -> None:
        size = len(sample)
        self.size = size
        self._tags = [scalar.tag for scalar in scalars]
        self._bodies = [(start + HEADER, end - 4) for start, end in zip(starts, [*starts[1:], size])]
        self._sample = int.from_bytes(sample, "little")
        checksums = [end for _, end in self._bodies]
        self._checksums = _with(size, checksums, b"\xff" * 4)
        self._unmasking = _with(size, checksums, struct.pack("<I", (1 << 32) - _MASK_DELTA))
        self._steps = _with(size, [start + _STEP_AT for start in starts], b"\1") if step_width else 0
        holes = self._checksums | _with(size, [start + _TIME_AT for start in starts], b"\xff" * 8)
        for code in "fd":
            places = [scalar.at for scalar in scalars if scalar.code == code]
            holes |= _with(size, places, b"\xff" * struct.calcsize(code))
        self._kept = ((1 << 8 * size) - 1) ^ holes
        self._rest = self._sample & self._kept & ~(self._steps * ((1 << 8 * step_width) - 1))
        layout = "<{}xd".format(_TIME_AT)
        end = _TIME_AT + 8
        for scalar in scalars:
            layout += "{}x{}".format(scalar.at - end, scalar.code)
            end = scalar.at + struct.calcsize(scalar.code)
        self._numbers = struct.Struct(layout)
        self._count = 0
        self._all_content = 0
        self._all_checksums = 0

    def _add(self, content: int) -> None:
        self._count += 1
        self._all_content ^= content
        self._all_checksums ^= (content & self._checksums) + self._unmasking

    def read(self, data: bytes, at: int, step: bytes) -> Optional[Tuple[float, Dict[str, float]]]:
        """The time and the values, if what lies there has this shape, with this step in each record."""
        content = int.from_bytes(data[at : at + self.size], "little")
        expected = self._rest + self._steps * int.from_bytes(step, "little")
        if content & self._kept != expected or at + self.size > len(data):
            return None
        self._add(content)
        time, *values = self._numbers.unpack_from(data, at)
        return time, dict(zip(self._tags, values))

    def was_sound(self) -> bool:
        """Checks all that it has read at once: the CRC of an odd number of bodies' XOR is the XOR of their CRCs."""
        if not self._count:
            return True
        if self._count % 2 == 0:
            self._add(self._sample)
        content = self._all_content.to_bytes(self.size, "little")
        checksums = (self._all_checksums & self._checksums).to_bytes(self.size, "little")
        return all(
            masked_crc(content[start:end]) == (struct.unpack_from("<I", checksums, end)[0] + _MASK_DELTA) & 0xFFFFFFFF
            for start, end in self._bodies
        )


class Shapes:
    """Learns shapes from the records that had to be parsed, and finds them again further on."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._all: List[Shape] = []
        self._by_beginning: Dict[Tuple[bytes, int, bytes], List[Shape]] = {}
        self._starts: List[int] = []
        self._end = 0
        self._step = b""
        self._scalars: Dict[str, Scalar] = {}

    def _close(self) -> None:
        """Makes a shape of the records that were gathered. Those at the very start may be the rest of a step."""
        first = self._starts[0] if self._starts else 0
        usual = _USUAL.match(self._data, first)
        if first and usual:
            scalars = [scalar._replace(at=scalar.at - first) for scalar in self._scalars.values()]
            starts = [start - first for start in self._starts]
            shape = Shape(self._data[first : self._end], starts, len(self._step), scalars)
            self._all.append(shape)
            variants = self._by_beginning.setdefault((usual.group(1), len(self._step), usual.group(3)), [])
            variants[:] = [shape, *variants][:MAX_VARIANTS]
        self._starts = []
        self._scalars = {}

    def learn(self, start: int, end: int, step: int, scalars: List[Scalar]) -> None:
        """From a record that `read` did not know, and that has since been checked and parsed."""
        usual = _USUAL.match(self._data, start)
        tags = {scalar.tag: scalar for scalar in scalars}
        if not usual or len(tags) < len(scalars) or _step_of(usual.group(2) or b"") != step:
            return
        if start != self._end or not self._scalars.keys().isdisjoint(tags):
            self._close()
        self._starts.append(start)
        self._end = end
        self._step = usual.group(2) or b""
        self._scalars.update(tags)

    def read(self, at: int) -> Optional[Tuple[int, int, float, Dict[str, float]]]:
        """The size, step, time and values of the records that begin there, if they have a known shape."""
        usual = _USUAL.match(self._data, at)
        if usual:
            length, step, tag = usual.groups(b"")
            if self._starts and step != self._step:
                self._close()
            for shape in self._by_beginning.get((length, len(step), tag), ()):
                found = shape.read(self._data, at, step)
                if found:
                    return shape.size, _step_of(step), found[0], found[1]
        return None

    def were_sound(self) -> bool:
        return all(shape.was_sound() for shape in self._all)


def _step_of(varint: bytes) -> int:
    step = 0
    for byte in reversed(varint):
        step = step << 7 | byte & 0x7F
    return step

"""TensorBoard events and saved files, for the tests of their readers."""

import struct

from rlconsole.demo.files import _field as field
from rlconsole.probe.metrics.shapes import masked_crc

_TENSOR = b"\x08\x01" + field(4, struct.pack("<f", 0.5))
EVENTS = [
    b"\x09" + struct.pack("<d", 1e9) + b"\x10\x07" + field(5, field(1, field(1, b"env/return") + value))
    for value in (b"\x15" + struct.pack("<f", 0.5), field(8, _TENSOR))
]


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def as_event(body):
    length = struct.pack("<Q", len(body))
    return b"".join(part + struct.pack("<I", masked_crc(part)) for part in (length, body))


def as_scalars(rows):
    """An event file of (step, {tag: number}), with steps below 128."""
    return b"".join(
        as_event(bytes([0x10, step]) + field(5, field(1, field(1, tag.encode()) + b"\x15" + struct.pack("<f", value))))
        for step, values in rows
        for tag, value in values.items()
    )

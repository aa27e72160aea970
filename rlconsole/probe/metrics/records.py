"""Unpacks the numbers in TensorBoard and W&B record files, so that their images and console copies stay behind.

Each reader takes bytes that begin at `offset` in the file. It returns rows of [step, time, {key: number}], how many
bytes it is done with, and how many records were damaged. A row of system metrics has None for its step. A record that
is cut short waits for its rest.
"""

import json
import re
import struct
import zlib
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from rlconsole.probe.metrics.shapes import HEADER, Scalar, Shapes, masked_crc
from rlconsole.probe.wire import Message

Unpacked = Tuple[List[List[Any]], int, int]
WANDB_BLOCK = 32768
MAX_RECORD = 512 << 10
MAX_CHECKED = 4096
ALWAYS_CHECKED = 256
"""A longer record with no scalar is a histogram or an image, whose checksum would cost more than all the scalars."""
MAX_TURNS = 10_000
"""How many records or whole steps one reading of events takes, which bounds its time and its memory."""
MAX_KEY = 500
PURGE = "_purge"
"""A key in the row at which a TensorBoard writer restarted. Earlier rows of this step or a later one are void."""
# After damage, only places that look like a header are tried: a length's high bytes, then a checksum or a kind.
_EVENT_HEADER = re.compile(rb"\0\0\0(?!\0\0\0\0)")
_CHUNK_HEADER = re.compile(rb"[\1-\4](?<=[\0-\x7f].)")
_DAMAGE = (IndexError, ValueError, TypeError, OverflowError, RecursionError, struct.error)


def _varint(data: bytes, at: int) -> Tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise ValueError("a varint without an end")


def _placed_fields(data: bytes, offset: int) -> Iterator[Tuple[int, Any, int]]:
    """Each field of a protocol buffer that lies at `offset`: its number, its value, and where that value lies.

    Fixed-width values are floats in both formats.
    """
    at = 0
    while at < len(data):
        tag, start = _varint(data, at)
        value: Any
        if tag & 7 == 0:
            value, at = _varint(data, start)
        elif tag & 7 == 2:
            size, start = _varint(data, start)
            at = start + size
            value = data[start:at]
        elif tag & 7 in (1, 5):
            code, size = ("<d", 8) if tag & 7 == 1 else ("<f", 4)
            (value,) = struct.unpack_from(code, data, start)
            at = start + size
        else:
            raise ValueError("an unknown wire type")
        yield tag >> 3, value, offset + start


def _fields(data: bytes) -> List[Tuple[int, Any]]:
    return [(number, value) for number, value, _ in _placed_fields(data, 0)]


def _each(data: bytes, number: int) -> List[Any]:
    return [value for field, value, _ in _placed_fields(data, 0) if field == number]


def _by_number(data: bytes, offset: int) -> Dict[int, Tuple[Any, int]]:
    return {number: (value, at) for number, value, at in _placed_fields(data, offset)}


def _scalar(summary_value: bytes, offset: int) -> Optional[Scalar]:
    """It is a plain float, or a tensor that holds one float or one double."""
    fields = _by_number(summary_value, offset)
    code = "f"
    value, at = fields.get(2, (None, 0))
    if value is None and 8 in fields:
        tensor = _by_number(*fields[8])
        code = {1: "f", 2: "d"}.get(tensor.get(1, (0, 0))[0], "")
        value, at = tensor.get(4) or tensor.get(5 if code == "f" else 6, (None, 0))
    if code and (isinstance(value, float) or (isinstance(value, bytes) and len(value) == struct.calcsize(code))):
        return Scalar(fields.get(1, (b"", 0))[0].decode("utf-8", "replace"), at, code)
    return None


def _event(data: bytes, start: int, end: int, shapes: Optional[Shapes]) -> List[Any]:
    """The row of the record from `start` to `end`."""
    body = data[start + HEADER : end - 4]
    event = _by_number(body, start + HEADER)
    step = int(event.get(2, (0, 0))[0])
    summary = _placed_fields(*event.get(5, (b"", 0)))
    scalars = list(filter(None, (_scalar(value, at) for number, value, at in summary if number == 1)))
    values = {scalar.tag: struct.unpack_from("<" + scalar.code, data, scalar.at)[0] for scalar in scalars}
    if len(body) <= (MAX_CHECKED if values else ALWAYS_CHECKED):
        if struct.pack("<I", masked_crc(body)) != data[end - 4 : end]:
            raise ValueError("a wrong checksum")
        if shapes and values and event.keys() <= {1, 2, 5}:
            shapes.learn(start, end, step, scalars)
    if 7 in event and _each(event[7][0], 1) == [1]:  # a SessionLog with the status START
        values[PURGE] = 1.0
    return [step, float(event.get(1, (0, 0))[0]), values]


def _add_row(rows: List[List[Any]], step: int, time: float, values: Dict[str, float]) -> None:
    if rows and rows[-1][0] == step and PURGE not in values and rows[-1][2].keys().isdisjoint(values):
        rows[-1][2].update(values)
    elif values:
        rows.append([step, time, values])


def _read_events(data: bytes, offset: int, size: int, shapes: Optional[Shapes]) -> Unpacked:
    rows: List[List[Any]] = []
    at = 0
    damaged = 0
    lost = False
    turns = 0
    while at + HEADER <= len(data) and turns < MAX_TURNS:
        known = shapes.read(at) if shapes else None
        if known:
            at += known[0]
            _add_row(rows, *known[1:])
            lost = False
            turns += 1
            continue
        length, check = struct.unpack_from("<QI", data, at)
        if length >> 40 or check != masked_crc(data[at : at + 8]):
            found = _EVENT_HEADER.search(data, at + 6)
            at = found.start() - 5 if found else len(data) - 11
            if not lost:
                damaged += 1
            lost = True
            continue
        end = at + HEADER + length + 4
        lost = False
        if offset + end > size or (end > len(data) and length <= MAX_RECORD):
            break
        try:
            if length <= MAX_RECORD:
                _add_row(rows, *_event(data, at, end, shapes))
        except (*_DAMAGE, AttributeError):
            damaged += 1
        at = end
        turns += 1
    return rows, at, damaged


def read_events(data: bytes, offset: int, size: int) -> Unpacked:
    """Whole steps at a time. If that met a wrong checksum, each record by itself, which shows the one that has it."""
    shapes = Shapes(data)
    unpacked = _read_events(data, offset, size, shapes)
    return unpacked if shapes.were_sound() else _read_events(data, offset, size, None)


def pack_rows(rows: List[List[Any]]) -> Message:
    """For the wire: each list of tags once, and the numbers as bytes. As JSON they would cost more than the reading."""
    tag_lists: Dict[Tuple[str, ...], int] = {}
    used = [tag_lists.setdefault(tuple(values), len(tag_lists)) for _, _, values in rows]
    packed = b"".join(struct.pack("<%dd" % (1 + len(values)), time, *values.values()) for _, time, values in rows)
    steps = [row[0] for row in rows]
    return {"tag_lists": list(tag_lists), "used": used, "steps": steps, "numbers": memoryview(packed)}


def unpack_rows(message: Message) -> List[List[Any]]:
    packed = message["numbers"]
    layouts = [(tags, struct.Struct("<%dd" % (1 + len(tags)))) for tags in message["tag_lists"]]
    rows = []
    at = 0
    for step, used in zip(message["steps"], message["used"]):
        tags, layout = layouts[used]
        time, *values = layout.unpack_from(packed, at)
        rows.append([step, time, dict(zip(tags, values))])
        at += layout.size
    return rows


def numbers(value: Any, key: str = "", depth: int = 5) -> Dict[str, float]:
    """Every number in decoded JSON, with nested keys joined by a slash. W&B's media objects are left out."""
    if type(value) is float or (type(value) is int and abs(value) < 1e308) or value in ("NaN", "Infinity", "-Infinity"):
        return {key: float(value)}
    found: Dict[str, float] = {}
    if isinstance(value, dict) and depth and "_type" not in value:
        for name, item in value.items():
            if len(key) + len(name) < MAX_KEY:
                found.update(numbers(item, key + "/" + name if key else name, depth - 1))
    return found


def _items(items: List[bytes]) -> Dict[str, float]:
    values: Dict[str, float] = {}
    for item in items:
        fields = _fields(item)
        key = b"/".join(value for number, value in fields if number in (1, 2)).decode("utf-8", "replace")
        values.update(numbers(json.loads(dict(fields).get(16, b"null").decode("utf-8", "replace")), key))
    return values


def _history(record: bytes) -> List[List[Any]]:
    rows = []
    for history in _each(record, 2):
        values = _items(_each(history, 1))
        step = next((dict(_fields(field)).get(1, 0) for field in _each(history, 2)), values.get("_step", 0))
        rows.append([int(step), values.get("_timestamp", 0), values])
    for stats in _each(record, 7):
        time = next((dict(_fields(field)).get(1, 0) for field in _each(stats, 2)), 0)
        rows.append(
            [
                None,
                time,
                {
                    key: value
                    for key, value in _items(_each(stats, 3)).items()
                    if "emory" in key or key.endswith(".gpu")
                },
            ]
        )
    return rows


_ENVIRONMENT = {1: "os", 2: "python", 6: "program", 12: "host", 16: "cpu_count", 18: "gpu", 19: "gpu_count"}


def _text(value: Any) -> Any:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def _updates(part: str, holders: List[bytes]) -> List[List[Any]]:
    rows = []
    for item in (item for holder in holders for item in _each(holder, 1)):
        fields = _fields(item)
        key = [_text(value) for number, value in fields if number in (1, 2)]
        rows.append([part, key, json.loads(_text(dict(fields).get(16, b"null")))])
    return rows


def about_run(record: bytes, history: bool = False) -> List[List[Any]]:
    """[part, path of keys, value] for what a record says of the run's name, tags, config, summary and machine."""
    rows: List[List[Any]] = []
    for number, body in _fields(record):
        if number in (3, 5) or (number == 2 and history):
            rows += _updates("config" if number == 5 else "summary", [body])
        elif number == 17:
            rows += _updates("config", _each(body, 4))
            rows += [["run", ["name"], _text(name)] for name in _each(body, 8)]
            tags = [_text(tag) for tag in _each(body, 10)]
            if tags:
                rows.append(["run", ["tags"], tags])
        elif number == 26:
            fields = dict(_fields(body))
            found = {name: fields.get(field) for field, name in _ENVIRONMENT.items()}
            found["cudaVersion"] = fields.get(25)
            found["args"] = [_text(word) for word in _each(body, 5)]
            found["git.commit"] = dict(_fields(fields.get(9, b""))).get(2)
            found["memory.total"] = dict(_fields(fields.get(21, b""))).get(1)
            rows += [["metadata", [name], _text(value)] for name, value in found.items() if value]
    return rows


def read_wandb(data: bytes, offset: int, size: int, unpack: Callable[[bytes], List[List[Any]]] = _history) -> Unpacked:
    rows: List[List[Any]] = []
    record: Optional[bytearray] = None
    at = 7 if offset == 0 and len(data) >= 7 else 0
    done = at
    damaged = 0
    lost = False
    while at + 7 <= len(data):
        room = WANDB_BLOCK - (offset + at) % WANDB_BLOCK
        check, length, kind = struct.unpack_from("<IHB", data, at)
        fits = room >= 7 + length and 1 <= kind <= 4
        body = data[at + 7 : at + 7 + length] if fits else b""
        if fits and len(body) < length and not lost:
            break
        if not fits or zlib.crc32(bytes([kind]) + body) != check:
            if room < 7:  # padding
                at += room
            else:
                found = _CHUNK_HEADER.search(data, at + 7)
                at = (found.start() if found else len(data)) - 6
                lost = True
            continue
        if lost:
            record = None
            damaged += 1
            lost = False
        at += 7 + length
        record = bytearray() if kind in (1, 2) else record
        if record is not None:
            record += body
            record = record if len(record) <= MAX_RECORD else None
        if kind in (1, 4) or record is None:
            try:
                rows += unpack(bytes(record or b""))
            except _DAMAGE:
                damaged += 1
            record = None
            done = at
    stuck = lost and not done and offset + len(data) < size
    return rows, at if stuck else done, damaged + stuck


READERS: Dict[str, Callable[[bytes, int, int], Unpacked]] = {"tensorboard": read_events, "wandb": read_wandb}

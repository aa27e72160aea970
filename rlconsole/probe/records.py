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

Unpacked = Tuple[List[List[Any]], int, int]
WANDB_BLOCK = 32768
MAX_RECORD = 512 << 10
MAX_CHECKED = 4096
MAX_KEY = 500
PURGE = "_purge"
"""A key in the row at which a TensorBoard writer restarted. Earlier rows of this step or a later one are void."""
# After damage, only places that look like a header are tried: a length's high bytes, then a checksum or a kind.
_EVENT_HEADER = re.compile(rb"\0\0\0(?!\0\0\0\0)")
_CHUNK_HEADER = re.compile(rb"[\1-\4](?<=[\0-\x7f].)")
_DAMAGE = (IndexError, ValueError, TypeError, OverflowError, RecursionError, struct.error)


def _crc_entry(value: int) -> int:
    for _ in range(8):
        value = (value >> 1) ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC32C = [_crc_entry(byte) for byte in range(256)]


def _masked_crc(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC32C[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _varint(data: bytes, at: int) -> Tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise ValueError("a varint without an end")


def _fields(data: bytes) -> Iterator[Tuple[int, Any]]:
    """A protocol buffer's (number, value) pairs. Fixed-width values are floats in both formats."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        value: Any
        if tag & 7 == 0:
            value, at = _varint(data, at)
        elif tag & 7 == 2:
            size, at = _varint(data, at)
            value = data[at : at + size]
            at += size
        elif tag & 7 in (1, 5):
            code, size = ("<d", 8) if tag & 7 == 1 else ("<f", 4)
            (value,) = struct.unpack_from(code, data, at)
            at += size
        else:
            raise ValueError("an unknown wire type")
        yield tag >> 3, value


def _each(data: bytes, number: int) -> List[Any]:
    return [value for field, value in _fields(data) if field == number]


def _tensor_scalar(tensor: bytes) -> Optional[float]:
    fields = dict(_fields(tensor))
    code = {1: "<f", 2: "<d"}.get(fields.get(1, 0))
    value = fields.get(4) or fields.get(5 if code == "<f" else 6)
    if code and isinstance(value, bytes) and len(value) == struct.calcsize(code):
        return float(struct.unpack(code, value)[0])
    return value if isinstance(value, float) else None


def _event(data: bytes) -> List[Any]:
    event = dict(_fields(data))
    scalars = {}
    for value in (dict(_fields(summary)) for summary in _each(event.get(5, b""), 1)):
        number = value[2] if 2 in value else _tensor_scalar(value.get(8, b""))
        if isinstance(number, float):
            scalars[value.get(1, b"").decode("utf-8", "replace")] = number
    if _each(event.get(7, b""), 1) == [1]:  # a SessionLog with the status START
        scalars[PURGE] = 1.0
    return [int(event.get(2, 0)), float(event.get(1, 0)), scalars]


def read_events(data: bytes, offset: int, size: int) -> Unpacked:
    rows: List[List[Any]] = []
    at = 0
    damaged = 0
    lost = False
    while at + 12 <= len(data):
        length, check = struct.unpack_from("<QI", data, at)
        if length >> 40 or check != _masked_crc(data[at : at + 8]):
            found = _EVENT_HEADER.search(data, at + 6)
            at = found.start() - 5 if found else len(data) - 11
            if not lost:
                damaged += 1
            lost = True
            continue
        end = at + 16 + length
        lost = False
        if offset + end > size or (end > len(data) and length <= MAX_RECORD):
            break
        body = data[at + 12 : end - 4]
        trailer = data[end - 4 : end]
        at = end
        try:
            if length <= MAX_CHECKED and struct.pack("<I", _masked_crc(body)) != trailer:
                raise ValueError("a wrong checksum")
            if length > MAX_RECORD:
                continue
            step, time, scalars = _event(body)
        except (*_DAMAGE, AttributeError):
            damaged += 1
            continue
        if rows and rows[-1][0] == step and PURGE not in scalars and rows[-1][2].keys().isdisjoint(scalars):
            rows[-1][2].update(scalars)
        elif scalars:
            rows.append([step, time, scalars])
    return rows, at, damaged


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
        fields = list(_fields(item))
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
        fields = list(_fields(item))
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
    at = done = 7 if offset == 0 and len(data) >= 7 else 0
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

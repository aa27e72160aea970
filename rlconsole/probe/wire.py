"""Frames: a random marker, a length, then JSON, compressed if that pays. Bytes arrive as surrogate-escaped text.

They follow the JSON as they are, after a newline, because escaping a log would cost as much as parsing it.
A memoryview travels the same way, and arrives as one.
"""

import contextlib
import fcntl
import json
import struct
import sys
import zlib
from typing import Any, Dict, List

Message = Dict[str, Any]
MAX_FRAME = 64 << 20
SAMPLE = 4096
_STORED = struct.Struct(">BI")
"""What begins a frame that is not compressed: a zero, with which no zlib stream starts, and a checksum."""
_ATTACHED = "\0"
"""The first key of an object that stands for attached bytes. Its value is their number."""
PIPE_BYTES = 1 << 20
_F_SETPIPE_SZ = 1031  # which Python names only from 3.10


def widen(pipe: int) -> None:
    """Linux's usual 64 kB take a switch of process for each, and make ssh grow and copy its own buffer."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # it is no pipe, or the user's share is used up
            fcntl.fcntl(pipe, _F_SETPIPE_SZ, PIPE_BYTES)


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def pack(marker: bytes, message: Message, is_local: bool = False) -> bytes:
    attached: List[Any] = []

    def attach(value: Any) -> Message:
        if not isinstance(value, (bytes, memoryview)):
            raise TypeError("%r cannot be sent" % type(value))
        attached.append(value)
        return {_ATTACHED: len(value)} if isinstance(value, bytes) else {_ATTACHED: len(value), "raw": True}

    head = json.dumps(message, separators=(",", ":"), default=attach).encode("ascii")
    parts = [head, b"\n", *attached]
    size = sum(map(len, parts))
    # Compressing would take most of the time of a long message that stays on this machine, or of a checkpoint's piece.
    if size > 16 * SAMPLE and (is_local or _is_dense(max(attached or parts, key=len))):
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        return b"".join([marker, struct.pack(">I", _STORED.size + size), _STORED.pack(0, checksum), *parts])
    body = zlib.compress(b"".join(parts), 1)
    return marker + struct.pack(">I", len(body)) + body


def _is_dense(data: bytes) -> bool:
    sample = data[-SAMPLE:]
    return len(zlib.compress(sample, 1)) > 0.6 * len(sample)


def _decode(body: bytes) -> Any:
    is_stored = body.startswith(b"\0")
    text = body if is_stored else zlib.decompress(body)
    start = _STORED.size if is_stored else 0
    view = memoryview(text)
    if is_stored and _STORED.unpack_from(body)[1] != zlib.crc32(view[start:]):
        raise ValueError("the frame is damaged")
    at = text.find(b"\n", start) + 1 or len(text)
    head = text[start:at]

    def detach(value: Message) -> Any:
        nonlocal at
        size = value.get(_ATTACHED)
        if not isinstance(size, int):
            return value
        data = view[at : at + size]
        at += size
        return data if value.get("raw") else str(data, "utf-8", "surrogateescape")

    return json.loads(head.decode("ascii"), object_hook=detach if b'{"\\u0000":' in head else None)


class Unpacker:
    """Picks frames out of a stream in which a login banner or a site's wrapper may also print."""

    def __init__(self, marker: bytes) -> None:
        self._marker = marker
        self._buffer = bytearray()

    def feed(self, data: bytes) -> List[Message]:
        buffer = self._buffer
        messages: List[Message] = []
        buffer += data
        header = len(self._marker) + 4
        while True:
            start = buffer.find(self._marker)
            del buffer[: start if start >= 0 else -header]
            if start < 0 or len(buffer) < header:
                return messages
            (length,) = struct.unpack(">I", buffer[header - 4 : header])
            if length <= MAX_FRAME and len(buffer) < header + length:
                return messages
            try:
                message = _decode(bytes(memoryview(buffer)[header : header + length]))
                messages += [message] if isinstance(message, dict) else []
                del buffer[: header + length]
            except (zlib.error, struct.error, ValueError, TypeError, OverflowError, RecursionError):
                del buffer[:1]  # a damaged frame is lost, and its request meets its deadline

"""Frames: a random marker, a length, then compressed JSON. Bytes arrive as surrogate-escaped text.

They follow the JSON as they are, after a newline, because escaping a log would cost as much as parsing it.
"""

import io
import json
import struct
import zlib
from typing import Any, Dict, List

Message = Dict[str, Any]
MAX_FRAME = 64 << 20
SAMPLE = 4096
_ATTACHED = "\0"
"""The only key of an object that stands for attached bytes. Its value is their number."""


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def pack(marker: bytes, message: Message, is_local: bool = False) -> bytes:
    attached: List[bytes] = []

    def attach(value: Any) -> Message:
        if not isinstance(value, bytes):
            raise TypeError("%r cannot be sent" % type(value))
        attached.append(value)
        return {_ATTACHED: len(value)}

    head = json.dumps(message, separators=(",", ":"), default=attach).encode("ascii")
    text = b"".join([head, b"\n", *attached])
    # Compressing would take most of the time of a long message that stays on this machine, or of a checkpoint's piece.
    as_it_is = len(text) > 16 * SAMPLE and (is_local or len(zlib.compress(text[-SAMPLE:], 1)) > 0.6 * SAMPLE)
    body = zlib.compress(text, 0 if as_it_is else 1)
    return marker + struct.pack(">I", len(body)) + body


def _decode(text: bytes) -> Any:
    stream = io.BytesIO(text)
    head = stream.readline()

    def detach(value: Message) -> Any:
        size = value.get(_ATTACHED)
        return to_text(stream.read(size)) if isinstance(size, int) else value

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
                message = _decode(zlib.decompress(buffer[header : header + length]))
                messages += [message] if isinstance(message, dict) else []
                del buffer[: header + length]
            except (zlib.error, ValueError, TypeError, OverflowError, RecursionError):
                del buffer[:1]  # a damaged frame is lost, and its request meets its deadline

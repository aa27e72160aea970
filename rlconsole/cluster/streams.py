"""Streams of bytes that travel as requests to a probe, so they need no more of ssh than watching does."""

import base64
import contextlib
import threading
from collections.abc import Callable
from typing import Any

from rlconsole.errors import Unreachable

Call = Callable[..., Any]
"""Sends an operation with its arguments to a probe, once."""


class Stream:
    """A `Channel` to a program or a port that a probe has opened."""

    def __init__(self, call: Call, op: str, **args: Any) -> None:
        self._call = call
        self._name = call(op, **args)
        self._closing = threading.Lock()
        self._complaint: str | None = None

    def read(self) -> bytes:
        with contextlib.suppress(Unreachable):
            while (data := self._call("receive", stream=self._name)) is not None:
                if data:
                    return base64.b64decode(data)
        return b""

    def write(self, data: bytes) -> None:
        """No data means that none will follow. A stream that has lost some is closed."""
        try:
            self._call("send", stream=self._name, data=base64.b64encode(data).decode())
        except Unreachable:
            self.close()

    def close(self) -> None:
        with self._closing, contextlib.suppress(Unreachable):
            if self._complaint is None:
                self._complaint = ""
                self._complaint = self._call("hang_up", stream=self._name)

    def complaint(self) -> str:
        self.close()
        return self._complaint or ""

"""Standard streams that never raise, so that a closed pipe or a full disk cannot stop a command halfway."""

import errno
import io
import os
import select
import sys
from typing import Any, TextIO


class _Outlet(io.FileIO):
    """Keeps the first error, and drops all that is written from then on."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            while not self.error:
                if (written := super().write(data)) is not None:
                    return written
                select.select([], [self], [])  # another program has made it non-blocking
        except OSError as error:
            self.error = error
        return len(data)


def _guarded(stream: object, errors: str) -> TextIO:
    assert isinstance(stream, io.TextIOWrapper)
    stream.flush()
    buffer = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(
        buffer, stream.encoding, errors, line_buffering=stream.line_buffering or stream.write_through
    )


def guard() -> None:
    """Streams that a caller has put in their place stay the caller's."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the shell
            setattr(sys, name, open(os.devnull, mode, errors="replace"))  # noqa: SIM115
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.stdout, "replace")
    elif hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.stderr, "backslashreplace")


def _outlet(stream: TextIO) -> _Outlet | None:
    raw = getattr(getattr(stream, "buffer", None), "raw", None)
    return raw if isinstance(raw, _Outlet) else None


def is_lost(stream: TextIO) -> bool:
    """Whether what is written there reaches nobody. A pipe's reader is missed even while nothing is written."""
    if (outlet := _outlet(stream)) is None:
        return False
    watch = select.poll()
    watch.register(outlet, 0)
    return bool(outlet.error) or any(events & select.POLLERR for _, events in watch.poll(0))


def finish() -> OSError | None:
    """Flushes stdout, and gives why output was lost. A reader that has left, such as `head`, wanted no more."""
    sys.stdout.flush()
    error = outlet.error if (outlet := _outlet(sys.stdout)) else None
    return None if error and error.errno in (errno.EPIPE, errno.ECONNRESET) else error

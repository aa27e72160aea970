"""Streams of bytes that outlive a request: to a program, or to a port of this machine."""

import base64
import contextlib
import errno
import os
import select
import socket
import struct
import subprocess
import tempfile
import threading
from typing import IO, Dict, Iterator, List, Optional

from rlconsole.probe.commands import environment
from rlconsole.probe.wire import to_bytes, to_text

BLOCK = 1 << 20
CONNECT_SECONDS = 3
_LISTENING = "0A"
_streams: Dict[str, socket.socket] = {}
_complaints: Dict[str, IO[bytes]] = {}


def _keep(stream: socket.socket, seconds: float) -> str:
    """Its name is random, so that a probe that was started again takes no stream for an earlier one."""
    name = os.urandom(8).hex()
    stream.settimeout(seconds)
    _streams[name] = stream
    return name


def spawn(seconds: float, argv: List[str]) -> str:
    """The program's input closes when the stream does, or when the probe ends."""
    ours, theirs = socket.socketpair()
    complaints = tempfile.TemporaryFile()  # noqa: SIM115 (hang_up closes it)
    with theirs:
        process = subprocess.Popen(
            [to_bytes(word) for word in argv],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=complaints,
            env=environment(),
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    name = _keep(ours, seconds)
    _complaints[name] = complaints
    return name


def _bound_to(port: int) -> Iterator[str]:
    """The addresses on which this machine listens at the port. The kernel prints each as native 32-bit words."""
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with contextlib.suppress(OSError), open("/proc/net/" + table) as file:
            for fields in map(str.split, file):
                address, _, number = fields[1].partition(":")
                if fields[3] == _LISTENING and int(number, 16) == port and int(address, 16):
                    words = (int(address[start : start + 8], 16) for start in range(0, len(address), 8))
                    yield socket.inet_ntop(family, b"".join(struct.pack("=I", word) for word in words))


def _addresses(port: int) -> Iterator[str]:
    yield from ("127.0.0.1", "::1")
    yield from _bound_to(port)


def connect(seconds: float, port: int) -> str:
    """Only ever to this machine."""
    for address in _addresses(port):
        with contextlib.suppress(OSError):
            return _keep(socket.create_connection((address, port), CONNECT_SECONDS), seconds)
    raise OSError(errno.ECONNREFUSED, "Nothing listens there")


def receive(seconds: float, stream: str) -> Optional[str]:
    """Empty if nothing came for a while, and None at the end."""
    source = _streams[stream]
    if not select.select([source], [], [], seconds / 2)[0]:
        return ""
    return base64.b64encode(source.recv(BLOCK)).decode() or None


def send(seconds: float, stream: str, data: str) -> None:
    """No data means that none will follow."""
    if data:
        _streams[stream].sendall(base64.b64decode(data))
    else:
        _streams[stream].shutdown(socket.SHUT_WR)


def hang_up(seconds: float, stream: str) -> str:
    """Gives the end of what its program printed on stderr."""
    with _streams.pop(stream) as ending, contextlib.suppress(OSError):
        ending.shutdown(socket.SHUT_RDWR)
    if stream not in _complaints:
        return ""
    with _complaints.pop(stream) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2000))
        return to_text(file.read())

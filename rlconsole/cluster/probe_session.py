"""One running probe: starts it on a channel, and matches its replies to requests."""

import functools
import itertools
import json
import os
import queue
import shlex
import threading
import zlib
from pathlib import Path

from rlconsole import probe
from rlconsole.cluster.transports.base import Channel
from rlconsole.probe.wire import Message, Unpacker, pack

_FOLDER = Path(probe.__file__).parent
# The shell may read ahead, so the source is sent only after the loader has said that it runs.
_LOADER = """\
import importlib.machinery, json, os, sys, zlib
marker, size, blob = sys.argv[1].encode(), int(sys.argv[2]), b""
if sys.version_info < (3, 6): sys.exit("this Python is older than 3.6")
os.write(1, marker[::-1])
while len(blob) < size: blob += os.read(0, size - len(blob)) or sys.exit(1)
sources = json.loads(zlib.decompress(blob).decode())
class Importer:
    def find_spec(self, name, *_):
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name in sources else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Importer())
from rlconsole.probe.server import serve
serve(marker)
"""


def source(module: str) -> str:
    return (_FOLDER / f"{module}.py").read_text("utf-8")


@functools.cache
def _program() -> bytes:
    sources = {"rlconsole": ""}
    for path in _FOLDER.rglob("[a-z_]*.py"):
        name = ".".join(("rlconsole", "probe", *path.relative_to(_FOLDER).with_suffix("").parts))
        sources[name.removesuffix(".__init__")] = path.read_text("utf-8")
    return zlib.compress(json.dumps(sources).encode(), 1)


class SessionEnded(Exception):
    """The probe went away before it answered."""


class ProbeSession:
    """One running probe, and the requests that wait for its answers."""

    def __init__(self, channel: Channel, python: str, setup: str, *, is_local: bool = False) -> None:
        """Long replies of a probe that `is_local` are not compressed, which would take longer than sending them."""
        self.channel = channel
        self.alive = True
        self.bytes_received = 0
        self._is_local = is_local
        self._marker = os.urandom(8).hex().encode()
        self._ids = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Message | None]] = {}
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        program = f'"$HOME"/{shlex.quote(python[2:])}' if python.startswith("~/") else shlex.quote(python)
        arguments = shlex.join(["-ISc", _LOADER, self._marker.decode(), str(len(_program()))])
        start = f"eval {shlex.quote(setup)} </dev/null >&2; exec {program} {arguments}\n"
        threading.Thread(target=self._receive, args=(start.encode(),), daemon=True).start()

    def _receive(self, start: bytes) -> None:
        self.channel.write(start)
        heard = b""
        while self._marker[::-1] not in heard and (data := self.channel.read()):
            heard = heard[-len(self._marker) :] + data
        if self._marker[::-1] in heard:
            self.channel.write(_program())
            threading.Thread(target=self._send, daemon=True).start()
            unpacker = Unpacker(self._marker)
            while data := self.channel.read():
                self.bytes_received += len(data)
                for message in unpacker.feed(data):
                    if (inbox := self._waiting.get(message["id"])) is not None:
                        inbox.put(message)
        self.close()

    def _send(self) -> None:
        # In a thread, because a write to a stalled connection blocks past any deadline.
        while (frame := self._outbox.get()) is not None:
            self.channel.write(frame)

    def request(self, op: str, seconds: float, args: Message) -> Message:
        """The probe keeps the deadline itself. TimeoutError means that even it is silent."""
        number = next(self._ids)
        inbox = self._waiting[number] = queue.SimpleQueue()
        try:
            request = {"id": number, "op": op, "seconds": seconds, "args": args, "local": self._is_local}
            self._outbox.put(pack(self._marker, request))
            reply = inbox.get(timeout=seconds + min(5, seconds)) if self.alive else None
        except queue.Empty:
            raise TimeoutError from None
        finally:
            del self._waiting[number]
        if reply is None:
            raise SessionEnded
        return reply

    def close(self) -> None:
        was_alive = self.alive
        self.alive = False
        if was_alive:
            self._outbox.put(None)
            self.channel.close()
        for inbox in list(self._waiting.values()):
            inbox.put(None)

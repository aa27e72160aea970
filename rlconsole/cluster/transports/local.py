"""A channel to a subprocess: the shell itself, or the ssh that carries it."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Sequence

from rlconsole.cluster.transports.base import SHELL
from rlconsole.probe.wire import widen


class ProcessChannel:
    """A channel over a child process's pipes."""

    def __init__(self, argv: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        # Its own session, so that it can neither prompt on our terminal nor get our Ctrl-C.
        self._process = subprocess.Popen(argv, 0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
        assert self._process.stdout
        widen(self._process.stdout.fileno())
        self._stderr = b""
        self._drain = threading.Thread(target=self._keep_stderr, daemon=True)
        self._drain.start()

    def _keep_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while data := stream.read(4096):
                self._stderr = (self._stderr + data)[-2000:]

    def read(self) -> bytes:
        assert self._process.stdout
        data = self._process.stdout.read(1 << 18)
        if not data:
            self._process.stdout.close()
        return data

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        rest = memoryview(data)
        with contextlib.suppress(OSError, ValueError):
            while rest:
                rest = rest[self._process.stdin.write(rest) :]

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def complaint(self) -> str:
        self._drain.join(0.5)
        return self._stderr.decode(errors="replace")


class LocalTransport:
    """Opens shells on this machine."""

    def open(self) -> ProcessChannel:
        return ProcessChannel(("/bin/sh", *SHELL[1:]))

    def close(self) -> None:
        pass

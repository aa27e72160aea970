"""One asyncssh connection, on an event loop of its own, behind the blocking Channel."""

import asyncio
import contextlib
import os
import socket
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from rlconsole.cluster.transports.asyncssh_login import AsyncsshLogin
from rlconsole.cluster.transports.base import SHELL, Ask
from rlconsole.config.clusters import ClusterConfig
from rlconsole.errors import NeedsUser, Unreachable

# isort: split
import asyncssh  # after asyncssh_login, which silences its import

T = TypeVar("T")
# The defaults would hold a fetch to about 1 MB a round trip, and to packets of 32 kB that each cost Python's time.
WINDOW = 16 << 20
PACKET = 128 << 10
_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, name="asyncssh", daemon=True).start()


def _wait(work: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(work, _loop).result()


class _SshChannel(asyncssh.SSHClientSession[bytes]):
    """The loop hands over output as it comes, so a read costs no round trip to the loop's thread."""

    _channel: asyncssh.SSHClientChannel[bytes]

    def __init__(self) -> None:
        self._stdout: list[bytes] = []
        self._stderr = b""
        self._ended = False
        self._news = threading.Condition()

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if datatype == asyncssh.EXTENDED_DATA_STDERR:
            self._stderr = (self._stderr + data)[-2000:]
            return
        with self._news:
            if not self._stdout:  # the reader is woken once for all the packets that have come together
                _loop.call_soon(self._wake_reader)
            self._stdout.append(data)

    def _wake_reader(self) -> None:
        with self._news:
            self._news.notify_all()

    def eof_received(self) -> bool:
        self.connection_lost(None)
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        with self._news:
            self._ended = True
            self._news.notify_all()

    def read(self) -> bytes:
        with self._news:
            self._news.wait_for(lambda: self._stdout or self._ended)
            data = b"".join(self._stdout)
            self._stdout.clear()
        return data

    def write(self, data: bytes) -> None:
        def send() -> None:
            with contextlib.suppress(OSError, asyncssh.Error):
                self._channel.write(data)

        _loop.call_soon_threadsafe(send)

    def close(self) -> None:
        _loop.call_soon_threadsafe(self._channel.close)

    def complaint(self) -> str:
        with self._news:
            self._news.wait_for(lambda: self._ended, 0.5)
        return self._stderr.decode(errors="replace")


class AsyncSshTransport:
    """Reaches a cluster with asyncssh, where OpenSSH cannot be used."""

    def __init__(self, config: ClusterConfig, ask: Ask) -> None:
        self._config = config
        self._login = AsyncsshLogin(
            config.ssh_config, ask, config.timeout_seconds, socket.AF_INET if config.ipv4 else 0
        )

    @property
    def connected(self) -> bool:
        return bool(self._login.connections) and not self._login.connections[-1].is_closed()

    def _disconnect(self) -> None:
        while self._login.connections:
            self._login.connections.pop().close()

    async def _start_shell(self) -> _SshChannel:
        async with asyncio.timeout(self._config.timeout_seconds):
            # Where MaxSessions is 1, the server refuses until it has noticed that the last channel closed.
            for pause in (0.2, 1, 3, None):
                try:
                    connection = self._login.connections[-1]
                    _, shell = await connection.create_session(
                        _SshChannel,
                        " ".join(SHELL),
                        encoding=None,
                        request_pty=False,
                        window=WINDOW,
                        max_pktsize=PACKET,
                    )
                    assert isinstance(shell, _SshChannel)
                    return shell
                except asyncssh.ChannelOpenError:
                    if pause is None or not self.connected:
                        raise
                    await asyncio.sleep(pause)
        raise AssertionError

    async def _open(self) -> _SshChannel:
        if not self.connected:
            self._disconnect()
            try:
                await self._login.connect(self._config.host)
            except BaseException:
                self._disconnect()
                raise
        return await self._start_shell()

    def open(self) -> _SshChannel:
        host = self._config.host
        try:
            return _wait(self._open())
        except TimeoutError:
            cause = f"no answer in {self._config.timeout_seconds:g} s"
        except socket.gaierror:
            cause = "the name does not resolve"
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else str(error)
            cause += f": {error.filename}" if error.filename else ""
        except asyncssh.Error as error:
            cause = error.reason
        except ValueError as error:
            fix = "Correct the ssh config or key, or set 'transport: openssh'."
            raise NeedsUser(host, f"cannot use the ssh settings ({error})", fix) from None
        raise Unreachable(host, cause, f"Check the network or VPN, and that 'ssh {host}' works.")

    def close(self) -> None:
        _loop.call_soon_threadsafe(self._disconnect)

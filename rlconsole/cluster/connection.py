"""The line to one cluster. It restarts a dead probe, and after a failed login tries only when told to."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rlconsole.cluster.probe_session import ProbeSession, SessionEnded
from rlconsole.cluster.transports.agent import find_agent
from rlconsole.cluster.transports.auto import AutoTransport
from rlconsole.cluster.transports.base import Ask, Transport, ask_nobody
from rlconsole.cluster.transports.local import LocalTransport
from rlconsole.cluster.transports.openssh import OpenSshTransport
from rlconsole.config.clusters import ClusterConfig
from rlconsole.errors import NeedsUser, Unreachable
from rlconsole.probe.wire import Message

if TYPE_CHECKING:
    from rlconsole.cluster.transports.asyncssh import AsyncSshTransport

REQUESTS_AT_ONCE = 500


class ProbeError(Unreachable):
    """The probe answered that it could not do it."""

    def __init__(self, where: str, reply: Message) -> None:
        super().__init__(where, reply["error"], "Run 'rlconsole doctor'.")
        self.missing: bool = reply["missing"]


class Connection:
    """Sends requests to one cluster's probe, which it starts when it is first needed."""

    def __init__(self, config: ClusterConfig, ask: Ask = ask_nobody, *, needs: str = "") -> None:
        """If the program `needs` is not on the probe's PATH, that of a login shell is added."""
        self.config = config
        self.route = ""
        self.routed = threading.Event()
        """Set once the transport is chosen and imported."""
        self.about: Message = {}
        self.answered_at: float | None = None
        """By the cluster's clock, so it is no later than now there, whatever this machine's clock does."""
        self._ask = ask
        self._needs = needs
        self._openssh = AutoTransport(config, ask) if config.transport == "auto" else OpenSshTransport(config)
        self._asyncssh: AsyncSshTransport | None = None
        self._session: ProbeSession | None = None
        self._failure: Unreachable | None = None
        self._connecting = threading.Lock()
        self._closed = False
        self._agent = ""

    @property
    def bytes_received(self) -> int:
        return self._session.bytes_received if self._session else 0

    @property
    def python(self) -> str:
        return sys.executable if self.config.is_local and self.config.python == "python3" else self.config.python

    def _has_master(self) -> bool:
        if self.config.transport in ("auto", "openssh") and not self.config.is_local:
            with contextlib.suppress(Unreachable, OSError):
                return self._openssh.live_master() is not None
        return False

    def _transport(self) -> tuple[str, Transport]:
        if self.config.is_local:
            return "local", LocalTransport()
        self._agent = find_agent()
        connected = self._asyncssh is not None and self._asyncssh.connected
        if not connected and self.config.transport != "asyncssh" and self._openssh.is_usable():
            return "openssh", self._openssh
        if self._asyncssh is None:
            # asyncssh takes 0.14 s to import, and most connections go through OpenSSH.
            from rlconsole.cluster.transports.asyncssh import AsyncSshTransport  # noqa: PLC0415

            self._asyncssh = AsyncSshTransport(self.config, self._ask)
        return "asyncssh", self._asyncssh

    def _start(self, attempt: int = 0) -> ProbeSession:
        config = self.config
        try:
            self.route, transport = self._transport()
            self.routed.set()
            session = ProbeSession(transport.open(), self.python, config.setup, is_local=self.route == "local")
        except OSError as error:
            raise Unreachable(config.name, f"cannot start a process ({error})", "Check your limits.") from None
        try:
            self.about = session.request("hello", config.timeout_seconds, {"needs": self._needs})["result"]
        except (SessionEnded, TimeoutError):
            session.close()
            complaint = session.channel.complaint()
            if transport is self._openssh and self._openssh.had_no_room(complaint, attempt):
                return self._start(attempt + 1)
            said = (complaint.strip().splitlines() or ["no answer"])[-1]
            fix = "It needs Python 3.6 or later: set 'python' or 'setup' in the cluster's file."
            raise Unreachable(config.host or config.name, f"the probe did not start ({said})", fix) from None
        return session

    def _live_session(self) -> ProbeSession:
        with self._connecting:
            if self._closed:
                raise Unreachable(self.config.name, "closed")
            if self._failure:
                raise self._failure.with_traceback(None)
            if self._session is None or not self._session.alive:
                try:
                    self._session = self._start()
                except Unreachable as failure:
                    self._failure = failure
                    raise
                if self._closed:
                    self.close()
            return self._session

    def place(self, name: str) -> str:
        """The cluster's `home`, its `state` folder, its `host` name, or the `user` and `uid` there."""
        self._live_session()
        return str(self.about[name])

    def expand(self, path: str) -> str:
        return self.place("home") + path[1:] if path == "~" or path.startswith("~/") else path

    def retry(self, *, login: bool = False) -> None:
        """Lets the next call connect again. A refused login waits for `login`, a master or a new ssh agent."""
        if login or not isinstance(self._failure, NeedsUser) or self._has_master() or find_agent() != self._agent:
            self._failure = None

    def login_command(self) -> list[str] | None:
        """What to run on the real terminal, where logging in is OpenSSH's job."""
        find_agent()
        return self._openssh.login_command() if self.config.transport == "openssh" else None

    def terminal_command(self, remote: str) -> list[str]:
        """An ssh that runs this on the cluster with a terminal, over a master if there is one."""
        find_agent()
        return self._openssh.terminal_command(remote)

    def call(self, op: str, *, repeatable: bool = True, seconds: float = 0, **args: Any) -> Any:
        """A request that changes something is not `repeatable`: it may have been carried out."""
        name = self.config.name
        seconds = max(seconds, self.config.timeout_seconds)
        for _ in range(2 if repeatable else 1):
            session = self._live_session()
            try:
                reply = session.request(op, seconds, args)
            except SessionEnded:
                continue
            except TimeoutError:
                session.close()
                raise Unreachable(name, f"no answer in {seconds:g} s", "Check the network or VPN.") from None
            self.answered_at = reply.get("at", self.answered_at)
            if "error" in reply:
                raise ProbeError(name, reply)
            return reply["result"]
        raise Unreachable(name, "the connection dropped", "Check the network or VPN.")

    def call_each(self, requests: Sequence[tuple[str, Message]], *, repeatable: bool = True) -> Iterator[Any]:
        """Sends (operation, arguments) pairs in as few round trips as hold them. Gives each result, or `ProbeError`."""
        answered = 0
        while batch := requests[answered : answered + REQUESTS_AT_ONCE]:
            # The probe answers as many as it has time and room for.
            replies = self.call(
                "several", requests=[{"op": op, "args": args} for op, args in batch], repeatable=repeatable
            )
            answered += len(replies)
            for reply in replies:
                yield ProbeError(self.config.name, reply) if "error" in reply else reply["result"]

    def close(self) -> None:
        self._closed = True
        if self._session:
            self._session.close()
        self._openssh.close()
        if self._asyncssh:
            self._asyncssh.close()

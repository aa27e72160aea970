"""`transport: auto`. OpenSSH itself logs in, so whatever `ssh HOST` reaches or refuses, this does too."""

import contextlib
import os
import pwd
import re
import shutil
import tempfile
import threading

from rlconsole.cluster.transports.base import Ask
from rlconsole.cluster.transports.hidden_terminal import HiddenTerminal
from rlconsole.cluster.transports.openssh import OpenSshTransport, Settings, options, users_socket
from rlconsole.cluster.transports.openssh_login import OpensshLogin
from rlconsole.config.clusters import ClusterConfig
from rlconsole.errors import NeedsUser

# A socket's path is limited to about 100 bytes, and ssh adds 17 while it binds.
LONGEST_TEMP_FOLDER = 55


def _ssh_misses_home() -> bool:
    """OpenSSH takes ~ from the passwd file, so it never sees the .ssh of a HOME that was moved."""
    folder = os.path.expanduser("~/.ssh")
    with contextlib.suppress(KeyError):
        accounts = os.path.join(pwd.getpwuid(os.getuid()).pw_dir, ".ssh")
        return os.path.isdir(folder) and os.path.realpath(folder) != os.path.realpath(accounts)
    return False


def _keeps_masters(settings: Settings) -> bool:
    return settings.get("controlmaster") in ("auto", "true") and settings.get("controlpersist", "no") != "no"


class AutoTransport(OpenSshTransport):
    """Runs ssh on a hidden terminal and asks what it asks. The login ends with the console."""

    def __init__(self, config: ClusterConfig, ask: Ask) -> None:
        super().__init__(config)
        self._ask = ask
        self._private_socket = ""
        self._terminal: HiddenTerminal | None = None
        self._full_masters: set[str] = set()
        self._closed = threading.Event()

    def is_usable(self) -> bool:
        """False where ssh is missing, cannot read its settings, or does not know a host that asyncssh may."""
        if not shutil.which("ssh") or not (settings := self.settings()):
            return False
        has_port = re.fullmatch(r"[^:]+:\d+", self._config.host)  # ssh would take HOST:PORT for a name
        if not has_port and (self._config.ssh_config or not _ssh_misses_home()):
            return True
        is_alias = settings.get("hostname", "").lower() != self._config.host.rpartition("@")[2].lower()
        return is_alias or "proxyjump" in settings or "proxycommand" in settings or bool(self._live_master(settings))

    def _sockets(self, settings: Settings) -> list[str]:
        others = [users_socket(settings)]
        with contextlib.suppress(NeedsUser, OSError):  # only `transport: openssh` needs that folder
            others.append(self._own_socket(settings))
        return [socket for socket in (self._private_socket, *others) if socket and socket not in self._full_masters]

    def _log_in(self, settings: Settings) -> str:
        self._end_master()
        shared = users_socket(settings)
        if shared and shared not in self._full_masters and _keeps_masters(settings):
            # As after `ssh HOST`, this login serves the user's next ssh too, for their ControlPersist.
            terminal = HiddenTerminal(self._master_command(settings, shared, "-v", "-f"), lasting=True)
            self._login(terminal).follow(lambda: terminal.process.poll() == 0, self._closed)
            return shared
        parent = None if len(tempfile.gettempdir()) <= LONGEST_TEMP_FOLDER else "/tmp"
        socket = os.path.join(tempfile.mkdtemp(prefix="rlconsole-", dir=parent), "ssh")
        self._private_socket = socket
        command = self._master_command(settings, socket, "-v", *options(ControlPersist="no"))
        try:
            self._terminal = HiddenTerminal(command, lasting=False)
            self._login(self._terminal).follow(lambda: os.path.exists(socket), self._closed)
        except BaseException:
            self._end_master()
            raise
        return socket

    def _login(self, terminal: HiddenTerminal) -> OpensshLogin:
        return OpensshLogin(terminal, self._config.host, self._ask, self._config.timeout_seconds)

    def had_no_room(self, complaint: str, attempt: int) -> bool:
        again = super().had_no_room(complaint, attempt)
        if again and attempt and self._master != self._private_socket:
            self._full_masters.add(self._master)  # ssh too would log in by itself
        return again

    def _end_master(self) -> None:
        if terminal := self._terminal:
            self._terminal = None
            terminal.end()
        if socket := self._private_socket:
            self._private_socket = ""
            shutil.rmtree(os.path.dirname(socket), ignore_errors=True)

    def close(self) -> None:
        self._closed.set()
        self._end_master()

"""The system's ssh. Every channel goes through a master: the user's if it lives, else one started here."""

import os
import stat
import subprocess
import tempfile
import time
from pathlib import Path

from rlconsole.cluster.transports.base import SHELL, fast_cipher_first
from rlconsole.cluster.transports.local import ProcessChannel
from rlconsole.cluster.transports.transcript import Transcript
from rlconsole.config.clusters import ClusterConfig
from rlconsole.errors import NeedsUser, Unreachable
from rlconsole.text import hash_of

Settings = dict[str, str]
"""What `ssh -G` prints, by its lower-case keywords."""

# These would take the place of our command. Each is undone only where it is set, since an older ssh knows none.
_UNDONE = {"remotecommand": "none", "sessiontype": "default", "stdinnull": "no", "forkafterauthentication": "no"}
_ROUTE = ("user", "hostname", "port", "proxycommand", "proxyjump")
_PAUSES = (0.2, 1, 3)


def options(**values: object) -> list[str]:
    return [f"-o{name}={value}" for name, value in values.items()]


def _undone(settings: Settings) -> list[str]:
    return options(**{keyword: value for keyword, value in _UNDONE.items() if settings.get(keyword, value) != value})


def users_socket(settings: Settings) -> str | None:
    path = settings.get("controlpath", "none")
    return None if path == "none" else path


def _socket_folder() -> Path:
    # Short, because a socket's path is limited to about 100 bytes.
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or "/tmp")
    folder = (folder if os.access(folder, os.W_OK) else Path("/tmp")) / f"rlconsole-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    info = folder.lstat()
    if info.st_uid != os.getuid() or not stat.S_ISDIR(info.st_mode) or info.st_mode & 0o077:
        raise NeedsUser(str(folder), "not a private folder of yours", "Remove it, or set XDG_RUNTIME_DIR.")
    return folder


class OpenSshTransport:
    """`transport: openssh`. It never prompts: a login that needs a person runs on the real terminal."""

    def __init__(self, config: ClusterConfig) -> None:
        self._config = config
        self._ssh = ["ssh", *(["-4"] if config.ipv4 else [])]
        if config.ssh_config:
            self._ssh += ["-F", os.path.expanduser(config.ssh_config)]
        self._master = ""

    def _run(self, argv: list[str]) -> tuple[int, bytes]:
        # A file, not a pipe: a master that goes to the background may keep it open.
        with tempfile.TemporaryFile() as output:
            try:
                status = subprocess.call(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=self._config.timeout_seconds + 1,
                    start_new_session=True,
                )
            except subprocess.TimeoutExpired:
                raise Unreachable(self._config.host, "ssh gave no answer", "Check the network or VPN.") from None
            except FileNotFoundError:
                raise Unreachable(self._config.host, "no ssh on PATH", "Set 'transport: asyncssh'.") from None
            output.seek(0)
            return status, output.read()

    def settings(self) -> Settings:
        """As OpenSSH resolves them, before any option of ours can alter them. Empty if it cannot."""
        status, printed = self._run([*self._ssh, "-G", "--", self._config.host])
        pairs = (line.partition(" ") for line in os.fsdecode(printed).splitlines())
        return {keyword: value for keyword, _, value in pairs} if status == 0 else {}

    def is_usable(self) -> bool:
        """The user chose it, so nothing takes its place."""
        return True

    def _own_socket(self, settings: Settings) -> str:
        route = [f"{keyword} {value}" for keyword, value in settings.items() if keyword in _ROUTE]
        return str(_socket_folder() / hash_of((route, self._ssh))[:20])

    def _sockets(self, settings: Settings) -> list[str]:
        """Where a master may be, the user's first."""
        return [socket for socket in (users_socket(settings), self._own_socket(settings)) if socket]

    def _live_master(self, settings: Settings) -> str | None:
        # Under `ControlMaster yes`, ssh would ignore the socket and log in.
        check = [*self._ssh, *options(ControlMaster="no"), "-O", "check"]
        for socket in self._sockets(settings):
            may_exist = "%" in socket or socket.startswith("~") or os.path.exists(socket)  # an old -G expands nothing
            if may_exist and self._run([*check, "-S", socket, "--", self._config.host])[0] == 0:
                return socket
        return None

    def live_master(self) -> str | None:
        return self._live_master(self.settings())

    def _master_command(self, settings: Settings, socket: str, *more: str) -> list[str]:
        common = options(ControlMaster="auto", ClearAllForwardings="yes", PermitLocalCommand="no")
        if settings.get("serveraliveinterval", "0") == "0":
            common += options(ServerAliveInterval=15)
        if ciphers := settings.get("ciphers"):
            common += options(Ciphers=",".join(fast_cipher_first(ciphers.split(","))))
        if settings.get("updatehostkeys") == "ask":  # it would ask after the login, when nobody listens
            common += options(UpdateHostKeys="no")
        return [*self._ssh, "-N", *more, *common, *_undone(settings), "-S", socket, "--", self._config.host]

    def login_command(self) -> list[str]:
        """A login that cost a one-time code is shared with the user's own ssh, and kept for a working day."""
        settings = self.settings()
        lasting = options(ControlPersist="8h", BatchMode="no")
        return self._master_command(settings, self._sockets(settings)[0], "-f", *lasting)

    def terminal_command(self, remote: str) -> list[str]:
        settings = self.settings()
        master = []
        if socket := self._live_master(settings):
            # A forward that the master cannot add would make ssh log in afresh.
            master = ["-S", socket, *options(ControlMaster="no", ClearAllForwardings="yes")]
        return [*self._ssh, "-t", *master, *_undone(settings), "--", self._config.host, remote]

    def _log_in(self, settings: Settings) -> str:
        seconds = max(1, int(self._config.timeout_seconds))
        batch = options(ControlPersist=60, BatchMode="yes", ConnectTimeout=seconds)
        _, said = self._run(self._master_command(settings, self._own_socket(settings), "-v", "-f", *batch))
        if socket := self._live_master(settings):
            return socket
        raise Transcript(said).failure(self._config.host)

    def open(self) -> ProcessChannel:
        settings = self.settings()
        self._master = self._live_master(settings) or self._log_in(settings)
        # ProxyCommand=false: if the master has just died, fail here instead of logging in afresh.
        through_master = options(
            ControlMaster="no", BatchMode="yes", ProxyCommand="false", ClearAllForwardings="yes", LogLevel="ERROR"
        )
        flags = ["-T", "-x", *through_master, *_undone(settings), "-S", self._master]
        return ProcessChannel([*self._ssh, *flags, "--", self._config.host, *SHELL])

    def had_no_room(self, complaint: str, attempt: int) -> bool:
        """Whether the server refused the master another session, and it is worth opening again."""
        if "Session open refused" not in complaint or attempt >= len(_PAUSES):
            return False
        # Where MaxSessions is 1, the server refuses until it has noticed that the last channel closed.
        time.sleep(_PAUSES[attempt])
        return True

    def close(self) -> None:
        """A master may serve other programs, so it is left to expire."""

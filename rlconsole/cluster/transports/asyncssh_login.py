"""Logging in with asyncssh, hop by hop, so that every hop can ask the user."""

import asyncio
import contextlib
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from rlconsole.cluster.transports.base import LOGIN_SECONDS, Ask, LoginQuestion, ask_in_thread, fast_cipher_first
from rlconsole.config.paths import append_private
from rlconsole.errors import NeedsUser

warnings.filterwarnings("ignore", module="asyncssh")  # its import complains about old ciphers on stderr
import asyncssh  # noqa: E402

DEFAULT_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
MAX_HOPS = 8


async def _ask(ask: Ask, question: LoginQuestion) -> str | None:
    try:
        return await asyncio.wrap_future(ask_in_thread(ask, question))
    finally:
        question.closed.set()


def _existing(paths: Sequence[str]) -> list[str]:
    return [path for path in map(os.path.expanduser, paths) if os.path.isfile(path)]


class _Client(asyncssh.SSHClient):
    """Asks each thing once. A wrong code is not retried, because sites count failures."""

    def __init__(self, host: str, ask: Ask, keys: list[str], certificates: list[str]) -> None:
        self.host = host
        self.ask = ask
        self.keys = keys
        self.certificates = certificates
        self.untrusted_key: asyncssh.SSHKey | None = None
        self.asked = False
        self._challenged = False
        self._declined = False
        self._sent_password = False

    async def _prompt(self, title: str, text: str, kind: Literal["secret", "open"] = "secret") -> str | None:
        self.asked = True
        answer = None if self._declined else await _ask(self.ask, LoginQuestion(self.host, title, text, kind))
        self._declined = answer is None
        return answer

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.untrusted_key = key
        return False

    async def public_key_auth_requested(self) -> Sequence[asyncssh.SSHKeyPair] | None:
        """Reached once the agent's keys and the plain ones have been turned down."""
        while self.keys:
            path = self.keys.pop(0)
            passphrase = None
            for attempt in range(4):
                try:
                    pairs = asyncssh.load_keypairs(path, passphrase, self.certificates)
                except (OSError, ValueError) as error:
                    if "passphrase" not in str(error).lower() or attempt == 3:
                        break
                    again = "That was not it. " if attempt else ""
                    if not (passphrase := await self._prompt("Passphrase", f"{again}Passphrase for {path}:")):
                        break
                else:
                    if passphrase:
                        return pairs
                    break
        return None

    def kbdint_auth_requested(self) -> str | None:
        return None if self._challenged or self._declined else ""

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        answers = []
        for prompt, echo in prompts:
            self._challenged = True
            answer = await self._prompt(
                name or "Login", f"{instructions}\n{prompt}".strip(), "open" if echo else "secret"
            )
            if answer is None:
                return None
            answers.append(answer)
        return answers

    async def password_auth_requested(self) -> str | None:
        if self._challenged or self._sent_password:
            return None
        self._sent_password = True
        return await self._prompt("Login", "Password:")


class AsyncsshLogin:
    """Logs in with asyncssh as the ssh configuration says, through any jump hosts."""

    def __init__(self, ssh_config: str, ask: Ask, seconds: float, family: int) -> None:
        self._config: Any = [os.path.expanduser(ssh_config)] if ssh_config else ()
        self._ask = ask
        self._seconds = seconds
        self._family = family or ()
        self.connections: list[asyncssh.SSHClientConnection] = []

    async def connect(
        self, target: str, via: asyncssh.SSHClientConnection | None = None, depth: int = 0
    ) -> asyncssh.SSHClientConnection:
        url = urlsplit(target if "://" in target else f"ssh://{target}")
        name = url.netloc.rpartition("@")[2].removesuffix(f":{url.port}").strip("[]")  # url.hostname loses the case
        where: dict[str, Any] = {
            "host": name,
            "port": url.port or (),
            "username": url.username or (),
            "config": self._config,
        }
        options = asyncssh.SSHClientConnectionOptions(client_keys=None, **where)
        if via is None and isinstance(options.tunnel, str):
            if depth >= MAX_HOPS:
                raise NeedsUser(name, "ProxyJump goes round in a circle", "Correct your ssh config.")
            for hop in options.tunnel.split(","):
                via = await self.connect(hop.strip(), via, depth + 1)
        ciphers = fast_cipher_first([cipher.decode() for cipher in options.encryption_algs])
        self.connections.append(await self._connect_hop(where | {"tunnel": via, "encryption_algs": ciphers}, options))
        return self.connections[-1]

    async def _connect_hop(
        self, where: dict[str, Any], options: asyncssh.SSHClientConnectionOptions
    ) -> asyncssh.SSHClientConnection:
        def listed(keyword: str, *default: str) -> list[str]:
            value = options.config.get(keyword)
            return list(value if isinstance(value, list) and value else default)

        host = where["host"]
        user_files = listed("UserKnownHostsFile", "~/.ssh/known_hosts")
        files = _existing(user_files + listed("GlobalKnownHostsFile", "/etc/ssh/ssh_known_hosts"))
        trusted = _readable_entries(files)
        keys = _existing(listed("IdentityFile", *DEFAULT_KEYS))
        # With (), asyncssh goes by the config itself, and an IdentityFile that is absent keeps it from the agent.
        offered = keys or (() if options.config.get("IdentitiesOnly") else [])
        certificates = _existing(listed("CertificateFile"))
        while True:
            client = _Client(host, self._ask, list(keys), certificates)
            try:
                known = asyncssh.import_known_hosts(trusted)
                return await self._attempt(client, where, known_hosts=known, client_keys=offered)
            except asyncssh.HostKeyNotVerifiable as error:
                if client.untrusted_key is None:
                    raise NeedsUser(host, f"host key refused ({error.reason})", "Check known_hosts.") from None
                entry = await self._trust(client, options, trusted, user_files[0])
                trusted += entry
            except asyncssh.KeyExchangeFailed as error:
                if "host key" in error.reason:
                    raise _changed(host, user_files[0]) from None
                raise
            except (OSError, asyncssh.Error) as error:
                if client.asked or isinstance(error, asyncssh.PermissionDenied) or "uthentication fail" in str(error):
                    fix = "Renew your key or certificate if it has expired. In the console, press L."
                    raise NeedsUser(host, "login needed", fix) from None
                raise

    async def _attempt(self, client: _Client, where: dict[str, Any], **keys: Any) -> asyncssh.SSHClientConnection:
        """The network gets the cluster's deadline. A person who is asked for a code gets longer."""
        connecting = asyncio.ensure_future(
            asyncssh.connect(
                client_factory=lambda: client,
                client_certs=client.certificates,
                ignore_encrypted=True,
                family=self._family,
                keepalive_interval=15,
                login_timeout=LOGIN_SECONDS,
                **where,
                **keys,
            )
        )
        await asyncio.wait([connecting], timeout=self._seconds)
        if not connecting.done() and not client.asked:
            connecting.cancel()
            raise TimeoutError
        return await connecting

    async def _trust(
        self, client: _Client, options: asyncssh.SSHClientConnectionOptions, trusted: str, file: str
    ) -> str:
        key = client.untrusted_key
        name = options.host_key_alias or options.host
        assert key
        port = None if options.port == 22 else options.port
        if any(asyncssh.import_known_hosts(trusted).match(name, "", port)[:2]):
            raise _changed(client.host, file)
        refusal = NeedsUser(
            client.host, "unknown host key", f"Press L in the console, or run 'ssh {client.host}' once."
        )
        text = f"{name} is not in your known hosts. Its {key.get_algorithm()} key is\n\n{key.get_fingerprint()}"
        text += f"\n\nTrust it, and add it to {file}?"
        if not await _ask(self._ask, LoginQuestion(client.host, "Unknown host key", text, "yes_no")):
            raise refusal
        entry = f"\n{f'[{name}]:{port}' if port else name} {key.export_public_key().decode().strip()}\n"
        path = Path(os.path.expanduser(file))
        with contextlib.suppress(OSError):  # then it is trusted for this connection only
            ends_well = not path.exists() or path.read_bytes()[-1:] in (b"", b"\n")
            append_private(path, entry[1:] if ends_well else entry)
        return entry


def _changed(host: str, file: str) -> NeedsUser:
    return NeedsUser(host, "host key changed", f"Check the new key with the site, then edit {file}.")


def _readable_entries(files: list[str]) -> str:
    """OpenSSH passes over a damaged line, where asyncssh would refuse the whole file."""
    lines = [line for file in files for line in Path(file).read_text(errors="replace").splitlines()]
    return "".join(
        f"{line}\n"
        for line in lines
        if len(line.split()) >= 3 and (line[0] != "@" or line.startswith(("@cert-authority", "@revoked")))
    )

"""Reads what `ssh -v` prints. Only with -v does a jump host's ssh, or one under LogLevel QUIET, say why it failed."""

import re

from rlconsole.errors import NeedsUser, Unreachable
from rlconsole.text import strip_escapes

KEPT_BYTES = 1 << 16
# ssh ends a message of its own with CR LF. A bare LF lies inside one.
_DEBUG = re.compile(r"(?:debug\d: |OpenSSH_\d|Authenticated (?:to|using|with) ).*?(?:\r\n|\Z)", re.DOTALL)
_NEW_HOST = r"debug1: Server host "
_ACCEPTED = re.compile(rf"{_NEW_HOST}|with partial success")
_TURNED_DOWN = re.compile(r"debug1: Authentications that can continue|Permission denied, please try again")
_NEW_STAGE = re.compile(rf"(?:{_NEW_HOST}|debug1: Authentications that can continue)[^\n]*\n")
_WAITS_FOR_PERSON = re.compile(r"user presence|https?://")
# What follows from a failure on the way, and says nothing of its cause.
_AFTERMATH = re.compile(r"kex_exchange_identification|Connection closed by UNKNOWN|stdio forwarding failed")

_LOGIN = "login needed", "Renew your key or certificate if it has expired. In the console, press L."
_OTHER_CLIENT = "or set 'transport: asyncssh' in the cluster's file."
_REFUSALS = {
    "HOST IDENTIFICATION HAS CHANGED": ("host key changed", "Check the new key with the site, then edit known_hosts."),
    "REVOKED HOST KEY|revoked by file": ("host key revoked", "Ask the site for its current key."),
    "Host key verification failed": ("unknown host key", "Press L in the console, or run 'ssh {host}' once."),
    "UNPROTECTED PRIVATE KEY": ("login needed", "ssh ignores a key that others can read: run 'chmod 600' on it."),
    r'(?s)Load key "[^"\n]*(?<!\.pub)": (invalid format|error in libcrypto).*Permission denied \(': (
        "ssh cannot read your key",
        f"Save it in OpenSSH's format, with Unix line ends and a final newline, {_OTHER_CLIENT}",
    ),
    "Unable to negotiate with": (
        "it offers only algorithms that your ssh has turned off",
        f"Allow one that 'ssh {{host}}' names in your ssh config, {_OTHER_CLIENT}",
    ),
    "unix_listener: ": (
        "ssh cannot create its control socket",
        f"Create the folder of your ControlPath or shorten the path, {_OTHER_CLIENT}",
    ),
    r"Permission denied( \(|, please try|\.)": _LOGIN,
    "Too many authentication failures": ("login needed", "Set IdentitiesOnly for this host in your ssh config."),
}


def _without_debug(text: str) -> str:
    return strip_escapes(_DEBUG.sub("", text)).replace("\r\n", "\n")


class Transcript:
    """The output of one login, and how much of it has been answered."""

    def __init__(self, output: bytes = b"") -> None:
        self._all = output[-KEPT_BYTES:]
        self._unanswered = self._all
        self._last_secret_prompt = ""
        self._echoed = False

    def add(self, output: bytes) -> None:
        self._all = (self._all + output)[-KEPT_BYTES:]
        self._unanswered = (self._unanswered + output)[-KEPT_BYTES:]

    def answered(self, *, echoed: bool, secret_prompt: str) -> None:
        """`secret_prompt` is the prompt, if its answer went to a server."""
        self._unanswered = b""
        self._echoed = echoed
        self._last_secret_prompt = secret_prompt

    def _news(self) -> str:
        """What a person would have to read now: no banner of an earlier stage, and no echo of an answer."""
        *earlier, text = _NEW_STAGE.split(self._unanswered.decode(errors="replace"))
        text = _without_debug(text)
        return text.partition("\n")[2] if self._echoed and not earlier else text

    def prompt(self, *, echoes: bool) -> str:
        """The question that the output ends in, with the lines that lead up to it, or nothing."""
        text = self._news()
        last_line = text.rpartition("\n")[2].strip()
        asks = last_line.endswith((":", "?", ">", "]", ")")) if echoes else bool(text.strip())
        return text.strip() if asks else ""

    def notice(self) -> str:
        """A request to touch a key or to open a page, or nothing."""
        text = self._news().strip()
        return text if _WAITS_FOR_PERSON.search(text) else ""

    def is_second_try(self, prompt: str) -> bool:
        """Whether the server asks because it turned the last answer down."""
        since = self._unanswered.decode(errors="replace")
        if not self._last_secret_prompt or _ACCEPTED.search(since):
            return False
        # An ssh inside a ProxyCommand is not verbose, so all that shows is the same prompt again.
        repeated = prompt == self._last_secret_prompt and _NEW_HOST.encode() not in self._all
        return repeated or bool(_TURNED_DOWN.search(since))

    def failure(self, host: str, *, asked: bool = False, cause: str = "") -> Unreachable:
        """Why the login failed. One that `asked` a person is never repeated unasked."""
        said = _without_debug(self._all.decode(errors="replace"))
        for pattern, (refusal, fix) in _REFUSALS.items():
            if re.search(pattern, said):
                return NeedsUser(host, refusal, fix.format(host=host))
        if asked:
            return NeedsUser(host, *_LOGIN)
        lines = [line.strip() for line in said.splitlines() if line.strip()] or ["ssh failed"]
        last = ([line for line in lines if not _AFTERMATH.match(line)] or lines)[-1]
        cause = cause or re.sub(r"^ssh: (connect to host \S+ port \d+: )?", "", last)
        return Unreachable(host, cause, f"Check the network or VPN, and that 'ssh {host}' works.")

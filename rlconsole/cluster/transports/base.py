"""What every transport offers: a channel to `sh -s` on the cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Literal, Protocol

# Plain words, because the login shell that reads them may be tcsh or fish.
SHELL = ("sh", "-s")
LOGIN_SECONDS = 120
"""How long a login may wait for a person."""
USUAL_CIPHER = "chacha20-poly1305@openssh.com"
FAST_CIPHER = "aes256-gcm@openssh.com"


def fast_cipher_first(ciphers: Sequence[str]) -> list[str]:
    """The same ciphers. The processor does AES itself, while ssh's usual first choice would limit a fetch."""
    if ciphers and ciphers[0] == USUAL_CIPHER:
        return sorted(ciphers, key=lambda cipher: cipher != FAST_CIPHER)
    return list(ciphers)


class Channel(Protocol):
    """The input and output of one shell on a cluster."""

    def read(self) -> bytes:
        """Waits for output. Empty at the end."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...

    def complaint(self) -> str:
        """The end of what was printed on stderr."""


class Transport(Protocol):
    """A way to open shells on a cluster."""

    def open(self) -> Channel:
        """Uses the open connection if there is one, else logs in. Raises Unreachable."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class LoginQuestion:
    """Something that a login asks of the user."""

    host: str
    title: str
    text: str
    kind: Literal["secret", "open", "yes_no", "notice"]
    """A notice takes no answer: it asks for something elsewhere, such as a touch on a security key."""
    closed: Event = field(default_factory=Event)
    """Set once it is answered, or the server has stopped waiting."""


Ask = Callable[[LoginQuestion], str | None]
"""Waits for the user's answer. None declines."""


def ask_nobody(question: LoginQuestion) -> None:
    return None


def ask_in_thread(ask: Ask, question: LoginQuestion) -> Future[str | None]:
    """So that the login can go on listening to the server."""
    answer: Future[str | None] = Future()
    answer.set_running_or_notify_cancel()
    Thread(target=lambda: answer.set_result(ask(question)), daemon=True).start()
    return answer

"""How the screen waits: for a dialog's answer, or for I/O, while the loop goes on."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from textual.worker import Worker

from rlconsole.errors import UserError

P = ParamSpec("P")


class Owner(Protocol):
    """A widget, a screen or the app. Its workers are cancelled when it goes."""

    @property
    def run_worker(self) -> Callable[..., Worker[Any]]: ...

    def complain(self, error: UserError) -> None: ...


Self = TypeVar("Self", bound=Owner)


def start_worker(owner: Owner, work: Callable[[], Awaitable[object]]) -> Worker[None]:
    """A `UserError` ends it, and the owner shows that. Any other exception is a fault."""

    async def run() -> None:
        try:
            await work()
        except UserError as error:
            owner.complain(error)

    return owner.run_worker(run)


def worker(method: Callable[Concatenate[Self, P], Awaitable[None]]) -> Callable[Concatenate[Self, P], Worker[None]]:
    """Calling the method starts a worker. Unlike Textual's `work`, it keeps no repr of the arguments."""

    @functools.wraps(method)
    def start(self: Self, /, *args: P.args, **kwargs: P.kwargs) -> Worker[None]:
        return start_worker(self, lambda: method(self, *args, **kwargs))

    return start


def is_running(started: Worker[None] | None) -> bool:
    return started is not None and started.is_running and not started.is_cancelled


def cancel(started: Worker[None] | None) -> None:
    """Its thread runs on, but nothing waits for it."""
    if started:
        started.cancel()

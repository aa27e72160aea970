"""Runs work in a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
COMPUTING = threading.RLock()
"""Held for long work that asks no cluster. Threads cannot compute at once anyway, and five that try leave the screen
a sixth of the interpreter. With five busy clusters, it takes the slowest keys from 160 ms to 100 ms."""


def in_thread(work: Callable[[], T]) -> Future[T]:
    """A daemon thread, where a pool's would keep the program from exiting while a read hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return future

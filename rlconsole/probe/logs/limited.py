"""Runs a user's patterns in a child process. Python's `re` cannot be interrupted, and stops every other thread."""

import errno
import pickle
import re
import signal
from typing import Callable, Iterable, TypeVar

from rlconsole.probe.children import forked

T = TypeVar("T")
CPU_SECONDS = 2
TOO_SLOW = "A pattern takes too long to match: take out any repeat within a repeat, as in (a+)+"
_MAY_BACKTRACK = re.compile(r"(?<!\()\?|[*+{]")


def _serve(work: Callable[[], T], writing: int) -> None:
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)  # its signal ends the process
    with open(writing, "wb") as pipe:
        try:
            answer = pickle.dumps((work(), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        pipe.write(answer)


def run_limited(patterns: Iterable[str], work: Callable[[], T]) -> T:
    """What `work` gives, which uses the patterns. Waiting for a disk does not count as its time."""
    if not any(_MAY_BACKTRACK.search(pattern) for pattern in patterns):
        return work()
    with forked(lambda writing: _serve(work, writing)) as pipe:
        try:
            result, error = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise OSError(errno.ETIMEDOUT, TOO_SLOW) from None
    if error:
        raise error
    return result  # type: ignore[no-any-return]

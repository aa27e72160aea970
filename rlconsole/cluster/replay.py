"""Batches the requests of code that was written for one run, and is called for hundreds.

Prefer `Connection.call_each`. This is only for a trainer's layout and stall checks, which may be a plug-in's, and which
choose each request by the answer to the last. Asked one run at a time, a checkpoint rule costs a round trip or more
for each run in each poll: 20 for 20 runs, where this takes one in all (counted in tests/fleet/test_scale.py).

A reader is stopped at its first unanswered request, the requests of all readers travel together, and each is then run
again from its start with the answers so far. So a reader must change nothing.
"""

import json
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rlconsole.cluster.connection import REQUESTS_AT_ONCE, Connection, ProbeError
from rlconsole.probe.wire import Message

T = TypeVar("T")


class _Unanswered(BaseException):
    """Not an `Exception`, so that a reader that catches those does not take it for a failure."""


class _Replay(Connection):
    """Gives one reader the answers that it has had, and notes the first request that has none."""

    def __init__(self, connection: Connection) -> None:
        self.config = connection.config
        self._connection = connection
        self._answers: dict[str, Any] = {}
        self.request: tuple[str, Message] = ("", {})
        self.is_repeatable = True

    def place(self, name: str) -> str:
        return self._connection.place(name)

    def call(self, op: str, *, repeatable: bool = True, seconds: float = 0, **args: Any) -> Any:
        key = json.dumps((op, args))
        if key not in self._answers:
            self.request = op, args
            self.is_repeatable = repeatable
            raise _Unanswered
        answer = self._answers[key]
        if isinstance(answer, ProbeError):
            raise answer.with_traceback(None)
        return answer

    def take_answer(self, answer: Any) -> None:
        self._answers[json.dumps(self.request)] = answer


def read_in_batches(connection: Connection, readers: Mapping[str, Callable[[Connection], T]]) -> dict[str, T]:
    """What each reader returns, by its name."""
    results: dict[str, T] = {}
    ready = deque((name, _Replay(connection)) for name in readers)
    while ready:
        stopped: list[tuple[str, _Replay]] = []
        while ready and len(stopped) < REQUESTS_AT_ONCE:
            name, replay = ready.popleft()
            try:
                results[name] = readers[name](replay)
            except _Unanswered:
                stopped.append((name, replay))
        requests = [replay.request for _, replay in stopped]
        repeatable = all(replay.is_repeatable for _, replay in stopped)
        for (_, replay), answer in zip(stopped, connection.call_each(requests, repeatable=repeatable), strict=True):
            replay.take_answer(answer)
        # These go first, so that only one batch of readers holds answers at a time.
        ready.extendleft(reversed(stopped))
    return results

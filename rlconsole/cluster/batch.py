"""Does many small pieces of reading in the round trips that one of them takes.

Each piece is code over a `Connection`. It is stopped at its first unanswered request, the requests of all pieces
travel together, and it is then run again from its start with the answers so far. So it must change nothing.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.probe.wire import Message

T = TypeVar("T")
PIECES_AT_ONCE = 500


class _Unanswered(Exception):
    def __init__(self, key: str, request: Message, repeatable: bool) -> None:
        self.key, self.request, self.repeatable = key, request, repeatable


class _Replay(Connection):
    def __init__(self, connection: Connection) -> None:
        self.config, self._connection = connection.config, connection
        self.answers: dict[str, Message] = {}

    def place(self, name: str) -> str:
        return self._connection.place(name)

    def call(self, op: str, *, repeatable: bool = True, seconds: float = 0, **args: Any) -> Any:
        request = {"op": op, "args": args}
        reply = self.answers.get(key := json.dumps(request))
        if reply is None:
            raise _Unanswered(key, request, repeatable)
        if "error" in reply:
            raise ProbeError(self.config.name, reply)
        return reply["result"]


def together(connection: Connection, pieces: Mapping[str, Callable[[Connection], T]]) -> dict[str, T]:
    results: dict[str, T] = {}
    fresh = ((name, _Replay(connection)) for name in pieces)
    stopped: list[tuple[str, _Replay, _Unanswered]] = []

    def advance(name: str, replay: _Replay) -> None:
        try:
            results[name] = pieces[name](replay)
        except _Unanswered as asked:
            stopped.append((name, replay, asked.with_traceback(None)))

    while True:
        while len(stopped) < PIECES_AT_ONCE and (piece := next(fresh, None)):
            advance(*piece)
        if not stopped:
            return results
        repeatable = all(asked.repeatable for _, _, asked in stopped)
        replies = connection.call("several", requests=[asked.request for _, _, asked in stopped], repeatable=repeatable)
        answered, stopped[:] = stopped[: len(replies)], stopped[len(replies) :]
        for (name, replay, asked), reply in zip(answered, replies, strict=True):
            replay.answers[asked.key] = reply
            advance(name, replay)

"""Has the probe read the next part of a long file while the console parses the last."""

from concurrent.futures import Future

from rlconsole.cluster.connection import Connection
from rlconsole.fleet.threads import in_thread
from rlconsole.probe.wire import Message

Replies = list[Message | None]


def _following(request: Message, reply: Message | None) -> Message | None:
    """The request that comes next, unless parsing the reply changes what is sought."""
    if not reply or not reply.get("more") or reply.get("was_last"):
        return None
    if request["search"] or (request["cautious"] and "pieces" in reply):
        return None
    cursor = {"offset": reply["offset"], "fingerprint": reply["fingerprint"], "carry": reply.get("carry", {})}
    return request | cursor | {"seen": None, "cautious": False}


class ReadAhead:
    """Sends `scan` requests. Each names its markers in full, so that equal requests ask for the same."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._ahead: tuple[list[Message], Future[Replies]] | None = None

    def _send(self, requests: list[Message]) -> Replies:
        marker_sets: list[Message] = []
        for request in requests:
            if request["markers"] not in marker_sets:
                marker_sets.append(request["markers"])
        files = [request | {"markers": marker_sets.index(request["markers"])} for request in requests]
        return self._connection.call("scan", files=files, marker_sets=marker_sets) if files else []

    def _early_replies(self, requests: list[Message]) -> dict[int, Message]:
        """By their request's place. They may be older than the last poll, so none counts as a file's end."""
        if self._ahead is None:
            return {}
        expected, answer = self._ahead
        self._ahead = None
        return {
            requests.index(request): reply | {"more": True, "was_last": not reply["more"]}
            for request, reply in zip(expected, answer.result(), strict=True)
            if reply and "offset" in reply and request in requests
        }

    def scan(self, requests: list[Message]) -> Replies:
        early = self._early_replies(requests)
        asked = iter(self._send([request for place, request in enumerate(requests) if place not in early]))
        replies = [early[place] if place in early else next(asked) for place in range(len(requests))]
        if expected := list(filter(None, map(_following, requests, replies))):
            self._ahead = expected, in_thread(lambda: self._send(expected))
        return replies

"""Asks a cluster for files' bytes ahead of need, so that the line stays full whatever its round trip."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from rlconsole.cluster.connection import Connection
from rlconsole.probe.wire import Message

LEAST_WINDOW = 128 << 10
MOST_WINDOW = 4 << 20
REQUESTS = 8
"""How many share the window."""
PIECES_A_REQUEST = 128
WAIT_SECONDS = 0.4


class FilePiece(NamedTuple):
    """Some bytes of one file. `number` is the file's place among those that are fetched."""

    number: int
    path: str
    offset: int
    length: int


class Window:
    """How many bytes may be on their way. A poll's answer waits behind them, so a slow line gets few."""

    def __init__(self) -> None:
        self.size = LEAST_WINDOW
        self._round_trip = math.inf

    def answered(self, size: int, seconds: float) -> None:
        self._round_trip = min(self._round_trip, seconds)
        waited = seconds - self._round_trip
        if waited > 2 * WAIT_SECONDS:
            self.size = max(LEAST_WINDOW, self.size - size)
        elif waited < WAIT_SECONDS / 2:
            self.size = min(MOST_WINDOW, self.size + 3 * size)


class Pieces:
    """Gives the bytes of some files in order. Small files share a request, and a large one takes many."""

    def __init__(self, connection: Connection, window: Window, wanted: Sequence[FilePiece]) -> None:
        self._connection = connection
        self._window = window
        self._wanted = deque(piece for piece in wanted if piece.length)
        self._asked: deque[tuple[list[FilePiece], Future[list[Message | None]]]] = deque()
        self._arrived: deque[tuple[FilePiece, Message | None]] = deque()
        self._on_the_way = 0
        self._threads = ThreadPoolExecutor(REQUESTS, "fetch")

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _request(self, pieces: list[FilePiece]) -> list[Message | None]:
        began = time.monotonic()
        replies: list[Message | None] = self._connection.call("pieces", wanted=[piece._asdict() for piece in pieces])
        self._window.answered(sum(piece.length for piece in pieces), time.monotonic() - began)
        return replies

    def _next_pieces(self) -> list[FilePiece]:
        room = self._window.size // REQUESTS
        pieces: list[FilePiece] = []
        while self._wanted and room and len(pieces) < PIECES_A_REQUEST:
            piece = self._wanted.popleft()
            if piece.length > room:
                self._wanted.appendleft(piece._replace(offset=piece.offset + room, length=piece.length - room))
                piece = piece._replace(length=room)
            pieces.append(piece)
            room -= piece.length
        return pieces

    def _fill(self) -> None:
        while self._wanted and self._on_the_way < self._window.size and len(self._asked) < 4 * REQUESTS:
            pieces = self._next_pieces()
            self._on_the_way += sum(piece.length for piece in pieces)
            self._asked.append((pieces, self._threads.submit(self._request, pieces)))

    def _receive(self) -> None:
        self._fill()
        pieces, answer = self._asked.popleft()
        self._arrived.extend(zip(pieces, answer.result(), strict=True))
        self._on_the_way -= sum(piece.length for piece in pieces)
        self._fill()

    def of(self, number: int) -> Iterator[tuple[FilePiece, Message | None]]:
        """Each with the probe's answer. What is left of earlier files is given up."""
        while self._wanted and self._wanted[0].number < number:
            self._wanted.popleft()
        while self._arrived or self._asked or self._wanted:
            if not self._arrived:
                self._receive()
            if self._arrived[0][0].number > number:
                return
            piece, reply = self._arrived.popleft()
            if piece.number == number:
                # A slow file system may leave the last pieces of a request without their turn.
                yield piece, reply or self._request([piece])[0]

"""Finds NaN and infinities in a safetensors file, as its bytes stream past."""

from collections import deque
from pathlib import Path

from rlconsole.probe.disk.weights import FLOATS, Tensor, check_numbers, tensors_in


def layout(path: Path) -> list[Tensor]:
    with path.open("rb") as file:
        return tensors_in(file.fileno())


class FiniteCheck:
    """Is fed a whole file in blocks of any size, and raises `Flaw` at the first number that is not finite."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self._due = deque(tensor for tensor in tensors if tensor.dtype in FLOATS)
        self._rest = b""
        """The first bytes of a number that the last block cut."""
        self._checked_to = 0

    def feed(self, block: bytes) -> None:
        data = self._rest + block
        start = self._checked_to
        end = start + len(data)
        self._checked_to = end
        while self._due and self._due[0].start < end:
            tensor = self._due[0]
            first = max(tensor.start, start)
            last = min(tensor.end, end)
            last -= (last - first) % FLOATS[tensor.dtype].width
            check_numbers(tensor, data[first - start : last - start])
            if last < tensor.end:
                self._checked_to = last
                break
            self._due.popleft()
        self._rest = data[self._checked_to - start :]

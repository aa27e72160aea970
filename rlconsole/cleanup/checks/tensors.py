"""Finds NaN and infinities in a safetensors file, from the bits of its bytes as they stream past."""

import json
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rlconsole.probe.files import MAX_HEADER

SUFFIX = ".safetensors"


class FloatBits(NamedTuple):
    """A number of `width` bytes is not finite if its bits under `mask` equal `pattern`."""

    width: int
    mask: int
    pattern: int
    fraction: int | None = None
    """The bits that are all zero in an infinity. None for a type that has only NaN."""


FLOATS = {
    "F64": FloatBits(8, 0x7FF << 52, 0x7FF << 52, (1 << 52) - 1),
    "F32": FloatBits(4, 0x7F800000, 0x7F800000, 0x7FFFFF),
    "C64": FloatBits(4, 0x7F800000, 0x7F800000, 0x7FFFFF),  # pairs of F32
    "F16": FloatBits(2, 0x7C00, 0x7C00, 0x3FF),
    "BF16": FloatBits(2, 0x7F80, 0x7F80, 0x7F),
    "F8_E5M2": FloatBits(1, 0x7C, 0x7C, 0x3),
    "F8_E4M3": FloatBits(1, 0x7F, 0x7F),
    "F8_E8M0": FloatBits(1, 0xFF, 0xFF),
    "F8_E4M3FNUZ": FloatBits(1, 0xFF, 0x80),
    "F8_E5M2FNUZ": FloatBits(1, 0xFF, 0x80),
}
ALWAYS_FINITE = frozenset("BOOL U8 I8 U16 I16 U32 I32 U64 I64 F4 F6_E2M3 F6_E3M2".split())


class Flaw(Exception):
    """What makes a file's weights unusable, in words that follow the file's name."""


@dataclass(frozen=True)
class Tensor:
    """A tensor's place, counted from the start of its file."""

    name: str
    dtype: str
    start: int
    end: int

    @property
    def is_checkable(self) -> bool:
        return self.dtype in FLOATS or self.dtype in ALWAYS_FINITE


def _tensor(name: str, entry: Any, data_start: int) -> Tensor:
    start, end = entry["data_offsets"]
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end):
        raise ValueError(name)
    tensor = Tensor(name, str(entry["dtype"]), data_start + start, data_start + end)
    if tensor.dtype in FLOATS and (end - start) % FLOATS[tensor.dtype].width:
        raise ValueError(name)
    return tensor


def layout(path: Path) -> list[Tensor]:
    """The file's tensors, in the order of their bytes. Only the header is read."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        text = file.read(min(length, MAX_HEADER))
    try:
        entries = json.loads(text).items()
        tensors = [_tensor(name, entry, 8 + length) for name, entry in entries if name != "__metadata__"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Flaw("has a damaged header") from None
    tensors.sort(key=lambda tensor: (tensor.start, tensor.end))
    size = path.stat().st_size
    covered = 0
    for tensor in tensors:
        if tensor.start < covered:
            raise Flaw("has a damaged header")
        if tensor.end > size:
            raise Flaw(f"is cut, in tensor {tensor.name}")
        covered = tensor.end
    return tensors


def _check_numbers(tensor: Tensor, data: memoryview) -> None:
    import numpy  # noqa: PLC0415 (0.12 s of CPU, which every console would pay)

    bits = FLOATS[tensor.dtype]
    numbers = numpy.frombuffer(data, f"<u{bits.width}")
    flawed = (numbers & bits.mask) == bits.pattern
    if flawed.any():
        is_infinite = bits.fraction is not None and not int(numbers[flawed.argmax()]) & bits.fraction
        raise Flaw(f"is not finite: tensor {tensor.name} holds {'an infinity' if is_infinite else 'NaN'}")


class FiniteCheck:
    """Is fed a whole file in blocks of any size, and raises `Flaw` at the first number that is not finite."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self._due = deque(tensor for tensor in tensors if tensor.dtype in FLOATS)
        self._rest = b""
        """The first bytes of a number that the last block cut."""
        self._checked_to = 0

    def feed(self, block: bytes) -> None:
        data = memoryview(self._rest + block)
        start = self._checked_to
        end = start + len(data)
        self._checked_to = end
        while self._due and self._due[0].start < end:
            tensor = self._due[0]
            first = max(tensor.start, start)
            last = min(tensor.end, end)
            last -= (last - first) % FLOATS[tensor.dtype].width
            _check_numbers(tensor, data[first - start : last - start])
            if last < tensor.end:
                self._checked_to = last
                break
            self._due.popleft()
        self._rest = bytes(data[self._checked_to - start :])

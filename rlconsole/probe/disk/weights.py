"""Whether a file of weights is whole and finite, from its bytes alone. Nothing is unpickled."""

import functools
import json
import os
from typing import Any, List, NamedTuple, Optional

from rlconsole.probe.files import MAX_HEADER, each, opened
from rlconsole.probe.wire import Message

SAFETENSORS = ".safetensors"
BLOCK = 1 << 20
ZIP_START = b"PK\3\4"
_ZIP_END = b"PK\5\6"
_ZIP_END_BYTES = 22
_ZIP_TAIL = 1024

# A number of `width` bytes is not finite if its bits under `mask` equal `pattern`. The bits of `fraction` are all zero
# in an infinity, and it is None for a type that has only NaN.
FloatBits = NamedTuple("FloatBits", [("width", int), ("mask", int), ("pattern", int), ("fraction", Optional[int])])
# Its place is counted from the start of its file.
Tensor = NamedTuple("Tensor", [("name", str), ("dtype", str), ("start", int), ("end", int)])

FLOATS = {
    "F64": FloatBits(8, 0x7FF << 52, 0x7FF << 52, (1 << 52) - 1),
    "F32": FloatBits(4, 0x7F800000, 0x7F800000, 0x7FFFFF),
    "C64": FloatBits(4, 0x7F800000, 0x7F800000, 0x7FFFFF),  # pairs of F32
    "F16": FloatBits(2, 0x7C00, 0x7C00, 0x3FF),
    "BF16": FloatBits(2, 0x7F80, 0x7F80, 0x7F),
    "F8_E5M2": FloatBits(1, 0x7C, 0x7C, 0x3),
    "F8_E4M3": FloatBits(1, 0x7F, 0x7F, None),
    "F8_E8M0": FloatBits(1, 0xFF, 0xFF, None),
    "F8_E4M3FNUZ": FloatBits(1, 0xFF, 0x80, None),
    "F8_E5M2FNUZ": FloatBits(1, 0xFF, 0x80, None),
}
CHECKABLE = frozenset([*FLOATS, *"BOOL U8 I8 U16 I16 U32 I32 U64 I64 F4 F6_E2M3 F6_E3M2".split()])
"""Those that are not among the floats are always finite."""


class Flaw(Exception):
    """What makes a file's weights unusable, in words that follow the file's name."""


def _tensor(name: str, entry: Any, data_start: int) -> Tensor:
    start, end = entry["data_offsets"]
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end):
        raise ValueError(name)
    tensor = Tensor(name, str(entry["dtype"]), data_start + start, data_start + end)
    if tensor.dtype in FLOATS and (end - start) % FLOATS[tensor.dtype].width:
        raise ValueError(name)
    return tensor


def tensors_in(descriptor: int) -> List[Tensor]:
    """Those of a safetensors file, in the order of their bytes. Only the header is read."""
    length = int.from_bytes(os.pread(descriptor, 8, 0), "little")
    try:
        entries = json.loads(os.pread(descriptor, min(length, MAX_HEADER), 8)).items()
        found = [_tensor(name, entry, 8 + length) for name, entry in entries if name != "__metadata__"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Flaw("has a damaged header") from None
    found.sort(key=lambda tensor: (tensor.start, tensor.end))
    size = os.fstat(descriptor).st_size
    covered = 0
    for tensor in found:
        if tensor.start < covered:
            raise Flaw("has a damaged header")
        if tensor.end > size:
            raise Flaw(f"is cut, in tensor {tensor.name}")
        covered = tensor.end
    return found


@functools.lru_cache(maxsize=None)
def _suspects(mask: int, pattern: int) -> bytes:
    return bytes(value for value in range(256) if value & mask == pattern)


def _first_not_finite(bits: FloatBits, data: bytes) -> Optional[int]:
    """Goes by one byte of every number at a time, the highest first. In sound weights that one settles it."""
    hits = -1
    for place in reversed(range(bits.width)):
        mask = bits.mask >> 8 * place & 0xFF
        if mask:
            suspects = _suspects(mask, bits.pattern >> 8 * place & 0xFF)
            column = data[place :: bits.width]
            if not any(value in column for value in suspects):
                return None
            hits &= int.from_bytes(column.translate(bytes(value in suspects for value in range(256))), "little")
    return (hits & -hits).bit_length() // 8 * bits.width if hits else None


def check_numbers(tensor: Tensor, data: bytes) -> None:
    """`data` holds whole numbers of the tensor."""
    bits = FLOATS[tensor.dtype]
    start = _first_not_finite(bits, data)
    if start is not None:
        number = int.from_bytes(data[start : start + bits.width], "little")
        what = "an infinity" if bits.fraction is not None and not number & bits.fraction else "NaN"
        raise Flaw(f"is not finite: tensor {tensor.name} holds {what}")


def _check_safetensors(descriptor: int, start: int, end: int) -> str:
    """Each block belongs to the span in which it starts, so spans may be cut anywhere."""
    found = tensors_in(descriptor)
    for tensor in found:
        if tensor.dtype in FLOATS and tensor.start < end and tensor.end > start:
            for at in range(tensor.start, min(tensor.end, end), BLOCK):
                if at >= start:
                    check_numbers(tensor, os.pread(descriptor, min(BLOCK, tensor.end - at), at))
    return "finite" if all(tensor.dtype in CHECKABLE for tensor in found) else "whole"


def _check_other(descriptor: int, size: int) -> str:
    """A zip, as torch.save writes, ends in a marked record, and a comment whose length that record gives."""
    if os.pread(descriptor, len(ZIP_START), 0) != ZIP_START:
        return "nothing"
    tail = os.pread(descriptor, _ZIP_TAIL, max(0, size - _ZIP_TAIL))
    comment_at = tail.rfind(_ZIP_END) + _ZIP_END_BYTES
    comment_length = int.from_bytes(tail[comment_at - 2 : comment_at], "little")
    if _ZIP_END not in tail or comment_at + comment_length != len(tail):
        raise Flaw("is cut")
    return "whole"


def soundness(seconds: float, spans: List[Message]) -> List[Optional[Message]]:
    """For a `path` from `start` to `end`, its `flaw`, or else what was `proved`: finite, whole or nothing."""

    def check(span: Message) -> Message:
        with opened(span["path"]) as (descriptor, info):
            try:
                if span["path"].endswith(SAFETENSORS):
                    return {"proved": _check_safetensors(descriptor, span["start"], span["end"])}
                return {"proved": _check_other(descriptor, info.st_size)}
            except Flaw as flaw:
                return {"flaw": str(flaw)}

    return each(check, spans, seconds)

"""Reads a pickle as a list of instructions, and runs none of them: nothing is imported, called or built."""

import pickle
import pickletools
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

MAX_BYTES = 16 << 20
_STORES = ("PUT", "BINPUT", "LONG_BINPUT")
_FETCHES = ("GET", "BINGET", "LONG_BINGET")
_CONSTANTS = {"NEWTRUE": True, "NEWFALSE": False}
_SCALARS = ("int", "int_or_bool", "float", "str", "bytes_or_str")
_HIGHEST_PROTOCOL = 3
"""PyTorch writes 2. Later ones have frames and unnumbered memos, which a cut would break."""


class UnreadablePickle(Exception):
    """It is no pickle, or one of a shape that is not understood."""


@dataclass
class _Item:
    """What would lie on the stack, and where the instructions that make it start."""

    start: int
    value: object = None
    """Only a text, a number, a flag, or a tuple of these. A class is its name."""
    is_mark: bool = False


@dataclass
class Listing:
    """What a pickle's instructions say."""

    data: bytes
    dicts: list[dict[object, tuple[object, int, int]]] = field(default_factory=list)
    """The entries that were set together, each with its plain value and that value's span. Inner ones come first."""
    storages: list[tuple[int, str]] = field(default_factory=list)
    """Where each of PyTorch's storages is referred to, and its name."""
    first_class: str = ""
    _stored: dict[int, tuple[_Item, int]] = field(default_factory=dict)
    _fetches: list[tuple[int, int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        stack: list[_Item] = []
        try:
            instructions = list(pickletools.genops(self.data))
            for (code, argument, start), (_, _, end) in pairwise(instructions):
                self._follow(stack, code, argument, start or 0, end or 0)
        except (ValueError, LookupError, TypeError) as error:
            raise UnreadablePickle(str(error)) from None

    def _follow(self, stack: list[_Item], code: pickletools.OpcodeInfo, argument: object, start: int, end: int) -> None:
        if code.proto > _HIGHEST_PROTOCOL:
            raise UnreadablePickle(f"protocol {code.proto}")
        if code.name in _STORES:
            self._stored[int(str(argument))] = _Item(stack[-1].start, stack[-1].value), start
        elif code.name in _FETCHES:
            self._fetches.append((start, end, int(str(argument))))
            stack.append(_Item(start, self._stored[int(str(argument))][0].value))
        elif code.name == "MARK":
            stack.append(_Item(start, is_mark=True))
        else:
            taken = _take(stack, code)
            value = self._value(code, argument, [item for item in taken if not item.is_mark], start)
            stack += [_Item(taken[0].start if taken else start, value) for _ in code.stack_after]

    def _value(self, code: pickletools.OpcodeInfo, argument: object, taken: list[_Item], start: int) -> object:
        if code.name in ("SETITEM", "SETITEMS"):
            ends = [*(key.start for key in taken[3::2]), start]
            entries = zip(taken[1::2], taken[2::2], ends, strict=False)
            self.dicts.append({key.value: (item.value, item.start, end) for key, item, end in entries})
        elif code.name == "BINPERSID" and isinstance(taken[0].value, tuple):
            self.storages.append((start, str(taken[0].value[2])))
        elif code.name == "TUPLE":
            return tuple(None if isinstance(item.value, tuple) else item.value for item in taken)
        elif code.name == "GLOBAL":
            self.first_class = self.first_class or str(argument).replace(" ", ".")
        elif code.stack_after and not taken and code.stack_after[0].name in _SCALARS:
            return argument
        return _CONSTANTS.get(code.name)

    def optimizer_states(self) -> list[tuple[int, int]]:
        """The span of `state` in every dict that also has `param_groups`, as a PyTorch optimizer's has."""
        return sorted(entries["state"][1:] for entries in self.dicts if {"state", "param_groups"} <= entries.keys())

    def _repairs(self, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int, bytes]]:
        """A text or a class that was first named in a removed span is named anew wherever it is fetched."""
        for start, end, number in self._fetches:
            item, stored_at = self._stored[number]
            if is_within(stored_at, spans) and not is_within(start, spans):
                making = self.data[item.start : stored_at]
                _, *others, _ = pickletools.genops(making + pickle.STOP)
                if others:
                    raise UnreadablePickle("the optimizer's state is shared with another part")
                yield start, end, making

    def emptied(self, spans: list[tuple[int, int]]) -> bytes:
        """With an empty dict in the place of each span."""
        pieces = []
        done = 0
        for start, end, new in sorted(
            [*((start, end, pickle.EMPTY_DICT) for start, end in spans), *self._repairs(spans)]
        ):
            pieces += [self.data[done:start], new]
            done = end
        return b"".join([*pieces, self.data[done:]])


def is_within(place: int, spans: list[tuple[int, int]]) -> bool:
    return any(start <= place < end for start, end in spans)


def _take(stack: list[_Item], code: pickletools.OpcodeInfo) -> list[_Item]:
    """Takes an instruction's operands off the stack."""
    count = len(code.stack_before)
    if pickletools.markobject in code.stack_before:
        above = next((depth for depth, item in enumerate(reversed(stack), 1) if item.is_mark), len(stack) + 1)
        count = above + code.stack_before.index(pickletools.markobject)
    return [stack.pop() for _ in range(count)][::-1]

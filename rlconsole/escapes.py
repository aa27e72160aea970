"""Terminal escape sequences, as a terminal gets them and as JSON, YAML, a repr or `cat -v` spells them."""

import re
from bisect import bisect_right

# The probe is sent this too, so Python 3.6 must read it.
SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?\x0f?"

_ESC = r"(?:u001[bB]|x1[bB]|0?33|[eE])"
# No quote is ever part of a spelled one, so that what holds it stays valid without it.
_CONTROL = r"[0-?]*[ !$]?[@-Z`-z]"
_STRING = rf"""[\]PX^_][^\\"'\n]{{0,2000}}\\{{1,4}}(?:u0007|x07|007|a|{_ESC}(?P=slashes)(?P=slashes)\\\\)"""
_REST = rf"(?:\[{_CONTROL}|{_STRING}|[()][0-2AB]|[78=>](?!\d\d))(?:\\{{1,4}}(?:u000[fF]|x0[fF]|017))?"
# Each starts with a fixed byte, which `re` finds many times as fast as one of several.
_KINDS = {
    b"\x1b": SEQUENCE,
    b"\\": rf"\\(?=[\\ux03eE])(?P<slashes>\\{{0,3}})(?:{_ESC}{_REST}|(?:u009[bB]|x9[bB]){_CONTROL})",
    b"\x9b": rf"\xc2\x9b{_CONTROL}",
    b"^": rf"\^\[\[{_CONTROL}",
}
_PATTERNS = {sign: re.compile(pattern.encode()) for sign, pattern in _KINDS.items()}

# One that opens a line, or closes Ray's prefix before a space, splits no word. Most lines of a log have no other.
_WITHIN_A_LINE = r"[^\n)]\x1b|\)\x1b(?:[^\[]|\[[^0]|\[0[^m]|\[0m[^ ])|\x0f"
START = rf"{_WITHIN_A_LINE}|\\(?:{_ESC}[\[\]PX^_()78=>]|u009[bB]|x9[bB])|\xc2\x9b|\^\[\["
"""Finds every kind that could split a word. RE2 reads it too."""
starts_at = re.compile(START.encode()).match
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_USUAL_COLOURS = 4


def without_colours(data: bytes) -> bytes:
    """Quick, but with no way back. A log repeats a few codes, and replacing those beats a regular expression."""
    for _ in range(_USUAL_COLOURS):
        if b"\x1b" not in data or not (colour := _COLOUR.search(data)):
            return data
        data = data.replace(colour[0], b"")
    return _COLOUR.sub(b"", data)


class Unescaped:
    """Bytes without their escape sequences, and the way back to where each byte stood."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._passes: list[_Pass] = []
        for sign, pattern in _PATTERNS.items():
            if sign in self.data and len(rest := pattern.sub(b"", self.data)) < len(self.data):
                self._passes.append(_Pass(pattern, self.data))
                self.data = rest

    def original(self, position: int) -> int:
        for removal in reversed(self._passes):
            position = removal.original(position)
        return position


class _Pass:
    def __init__(self, pattern: re.Pattern[bytes], data: bytes) -> None:
        self._pattern = pattern
        self._data = data
        self._gaps: list[int] = []
        self._removed = [0]

    def original(self, position: int) -> int:
        if not self._gaps:  # only now, as most text holds nothing whose place is asked for
            for sequence in self._pattern.finditer(self._data):
                self._gaps.append(sequence.start() - self._removed[-1])
                self._removed.append(self._removed[-1] + len(sequence[0]))
        return position + self._removed[bisect_right(self._gaps, position)]

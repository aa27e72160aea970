"""Which lines of an unknown trainer's log are sent. Words find the first; those show what else to ask for."""

import re

from rlconsole.trainers.base import Marker
from rlconsole.trainers.generic.survey import BAR, FIRST_NUMBER
from rlconsole.trainers.printed.bars import BAR_TEXT

WIDTH = 32_000
_NUMBER = r"(?:[-+.]{0,2}\d|nan\b|NaN|inf\b)"
_COLOUR = r"(?:\x1b\[[\d;]{0,20}m){0,3}"
_VALUE = rf"""{_COLOUR}[\s'"\[(#]{{0,80}}{_COLOUR}(?:[\w.]{{1,20}}\([\[]?)?{_NUMBER}"""
# The probe's patterns see bytes, so a border is an alternative and never in a class.
_SIGN = rf"{_COLOUR}\s{{0,80}}{_COLOUR}(?:[:=|]|│|->)"
_THEN_NUMBER = rf"""[\w/.@-]{{0,60}}(?:[\w /.@()-]{{0,40}}['"]?{_SIGN}|(?: is)?(?=[\s\x1b])){_VALUE}"""
_END = r"\s*(?:\x1b\[\d*m)*\s*$"
_TITLES = r"(?i:step|iter|epoch|episode|update)[^\d\n]{0,300}(?:eward|eturn|oss|core)"


def _word(text: str) -> Marker:
    return Marker(text, rf"{re.escape(text)}(?:{_THEN_NUMBER}|s?:{_END})|{_TITLES}", width=WIDTH)


def _counter(text: str) -> Marker:
    return Marker(text, rf"""{re.escape(text)}\w{{0,8}}['"]?(?:{_SIGN})?{_VALUE}""", width=WIDTH)


_RETURN = Marker("eturn", rf"(?<!\sr)eturn{_THEN_NUMBER}|eturn(?! ){_THEN_NUMBER}|{_TITLES}", width=WIDTH)
"""Not the statement, which tracebacks and generated code are full of."""
_LETTER = Marker("R:", rf"[ m]R:{_VALUE}", width=2000)
_LOSS = _word("oss")
SEARCHING = (_word("eward"), _RETURN, _LOSS)
"""Sought all through a log until its shape is known."""
ANY_BAR = Marker(BAR_TEXT, r"\| *\d+/\d+ \[", width=2000)
NEAR_THE_ENDS = (
    ANY_BAR,
    *SEARCHING,
    *map(_word, ("core", "rew", "Rew", "Ret", "REWARD", "RETURN")),
    _LETTER,
    *map(_counter, ("tep", "poch", "ter", "pisode", "pdate", "rames", "Ep", "STEP", "EPOCH", "EPISODE")),
)
_LONE = rf"[A-Za-z_)](?:\s{{0,80}}[:=]| ){_VALUE}[^\s,]{{0,40}}(?: [\w/%]{{1,10}})?{_END}|\w:{_END}|-  -"
ROWS = {
    "box": (
        Marker("|", r"(?:^|\s)\| [^|]{1,200}\|[^|]{1,200}\|(?:[^|]{1,200}\|){0,60}" + _END, width=4000),
        *(Marker(text, width=4000) for text in ("│", "┃", "╰", "└", "╘", "-----")),
    ),
    "lone": (*(Marker(text, _LONE, width=400) for text in (":", "=", "  ")),),
    "item": (Marker("': ", width=2000), Marker('": ', width=2000)),
    "titles": (
        Marker(".", rf"(?:{_NUMBER}[\d.e+%-]{{0,30}}(?:[\s,|]|│){{1,80}}){{2}}", width=2000),
        Marker("\t", rf"\d\t{_NUMBER}", width=2000),
    ),
}
"""For each shape that takes several lines, those of them that hold none of the words."""


def for_key(key: str) -> tuple[Marker, ...]:
    """The lines that hold a metric whose name is known."""
    if key == BAR:
        return (ANY_BAR,)
    if key in ("", FIRST_NUMBER):
        return ()
    word = re.split("[/ ]", key.rstrip("/ "))[-1]
    return (Marker(word, re.escape(word) + _THEN_NUMBER, width=WIDTH),)


def when_settled(step_key: str, reward_key: str) -> tuple[Marker, ...]:
    return (*for_key(step_key), *for_key(reward_key), _LOSS, _LETTER)

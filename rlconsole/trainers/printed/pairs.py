"""The named numbers of one line: `key=1`, `key: 1`, `key 1`, or a printed dict, which is never evaluated."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from rlconsole.trainers.base import NUMBER
from rlconsole.trainers.generic.names import is_evaluation, pick_step

MAX_NUMBERS = 1000
_STAMP = (
    r"(?:[A-Z]\d{4} |[A-Z][a-z]{2} +\d+ |[\d/.-]{5,10}[ T_-])?\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d| [A-Z]{3}\b)?"
)
_LEVEL = r"(?:INFO|DEBUG|WARNING|WARN|SUCCESS|NOTICE|CRITICAL)\b"
_LOGGER = re.compile(
    rf"(?: *(?:{_STAMP}(?: +\d+(?= +\S+:\d+\]))?"
    r"|\[(?![^\]]*(?i:\b(?:\w+_)?(?:(?:time)?steps?|ep|epoch|episode|it|iter\w*|update)\W+\d|\b(?:eval\w*|test|val\w*)\]))"
    r"[^\[\]]{1,100}\]"
    rf"|(?:[\w./<>-]{{1,100}}(?: - | ))?{_LEVEL}(?::[\w.]+(?=:))?"
    r"|[\w./-]{1,100}(?:\.py|:[\w<>]{1,60}):\d+\]?(?![\w.])|[\w.]{1,100}(?= - ))"
    rf"(?: +\|(?= +(?:{_LEVEL}|[\w./-]+(?:\.py|:[\w<>]+):\d))| *(?:--?|>>|:)(?= |$|[A-Za-z]))?){{1,8}}+ ?"
)
_NUMBER = rf"(?>\d{{1,3}}(?:[,_]\d{{3}})+(?:\.\d+)?(?!\d)|{NUMBER})"
_NO_KEY = r"\b(?![/_]| ?[:=]| [-+]?\d)"
_VALUE = re.compile(
    rf"(?<![\w./@+-])({_NUMBER})([kKM]\b)?(?: ?(?:/|of) ?({_NUMBER})(?![kKM]))?(?:/[\d.]+[kKM])?"
    rf"(?:%|m?s\b| ?(?:m?s|secs?|seconds|min|[KMG]i?B|[a-z]{{1,9}}/(?:s|sec|it|sample)){_NO_KEY}"
    rf"| ((?:time)?steps|frames|iterations|updates|episodes){_NO_KEY})?(?!\w|[:.-]\d)"
)
_FACTORS = {None: 1, "k": 1e3, "K": 1e3, "M": 1e6}
_WRAPPER = r"(?:\w{1,10}\.)?(?:b?float\d*|u?int\d*|[tT]ensor|\w{0,10}[aA]rray)\("
_OPENING = re.compile(rf"""(?:[\s\[('"#]|{_WRAPPER})*+$""")
_NAME = re.compile(r"(?<![\w/.@-])(?:[A-Za-z_][\w/.@-]*+ ){0,4}[A-Za-z_][\w/.@-]*+$")
_ASIDES = re.compile(
    r" ?\([^()]{1,40}\)(?= ?[:=])|(?<=\[\()0, (?=')"
    r"|(?i: (?:(?:over|of|in|for) )?(?:the )?(?:(?:last|past) \d+(?: [a-z]+)?|(?<=over )\d+ [a-z]+))(?= ?[:=])"
)
_IS = re.compile(r"(?: is|(?<=[A-Za-z]) ?->)(?= [-+]?\d)")
_LINKS = frozenset({"with", "at", "after", "and", "the", "is", "was", "in", "for", "on", "from", "to", "a", "got"})
_IDLE_WORDS = re.compile(r"(?i)start(?:ing)?|begin(?:ning)?|running|train(?:ing)?|metrics|results?|stats|summary")
_WORD = re.compile(r"[^\W\d]\w+")
_STRING = r"""'(?:[^'\\]|\\.)*+(?:'|$)|"(?:[^"\\]|\\.)*+(?:"|$)"""
_ITEM = re.compile(
    rf"""({_STRING})(?: ?: *(?:(\{{)|(?:{_WRAPPER})?"""
    rf"""(?:['"]?({NUMBER})['"]?(?= *[,}})]|$)|\[+({NUMBER}) *\])))?|[{{}}]"""
)
_LONG_TEXT = 200


@dataclass
class Pairs:
    """The numbers that some text names."""

    numbers: dict[str, float] = field(default_factory=dict)
    totals: dict[str, int] = field(default_factory=dict)
    """Of those that were printed as `3/500`."""
    other_words: list[str] = field(default_factory=list)
    """What is part of no pair. Much of it shows the text to be a sentence."""


class _Lead(NamedTuple):
    """The text between a number and the one before it."""

    key: str
    other_words: tuple[str, ...]
    opens_list: bool


def without_logger(line: str) -> str:
    """Without the time, level and place that a logger puts first. The indentation after those stays."""
    prefix = _LOGGER.match(line)
    return line[prefix.end() :] if prefix else line


def as_number(text: str) -> float | None:
    """Of a table's cell."""
    match = _VALUE.fullmatch(text)
    return _number(match[1]) * _FACTORS[match[2]] if match else None


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _other_words(text: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(text) if not _IDLE_WORDS.fullmatch(word))


def _key(words: list[str], *, is_bare: bool) -> str:
    links = [index for index, word in enumerate(words) if word.lower() in _LINKS]
    words = words[links[-1] + 1 :] if links else words
    key = " ".join(words)
    if words and not pick_step([key]) and pick_step(words[-1:]) and (is_bare or is_evaluation(key)):
        return words[-1]  # as in `Starting iteration 3`
    return key


@lru_cache(maxsize=4096)
def _lead(text: str) -> _Lead:
    """A log repeats the same few of these, so each is worked out once."""
    opening = _OPENING.search(text)
    assert opening
    before = text[: opening.start()]
    named = before.removesuffix(":").removesuffix("=")
    name = _NAME.search(named.rstrip(" \t'\""))
    words = name[0].split(" ") if name else []
    if before.endswith("=") and not named.endswith(" "):
        words = words[-1:]
    elif name and len(words) > 1 and text.endswith(":") and named[: name.start()].endswith(":"):
        words = words[1:]  # in `outdir:results step:3`, it is the value of the pair before
    key = _key(words, is_bare=named == before)
    return _Lead(key, _other_words(named.rstrip(" \t'\"").removesuffix(key)), "[" in opening[0])


def read_pairs(text: str) -> Pairs:
    found = Pairs()
    text = _IS.sub(":", _ASIDES.sub("", text))
    end = 0
    for match in _VALUE.finditer(text):
        lead = _lead(text[max(end, match.start() - _LONG_TEXT) : match.start()])
        end = match.end()
        found.other_words += lead.other_words
        key = lead.key or match[4]
        if not key or (lead.opens_list and not text[end : end + 4].lstrip("'\") ").startswith("]")):
            found.other_words.append(match[1])
        elif key not in found.numbers:
            found.numbers[key] = _number(match[1]) * _FACTORS[match[2]]
            if match[3] and 0 < _number(match[3]) < 1e15:
                found.totals[key] = int(_number(match[3]))
        if len(found.numbers) + len(found.other_words) > MAX_NUMBERS:
            break
    found.other_words += _other_words(text[end : end + _LONG_TEXT])
    return found


Outline = list[tuple[int, str]]
"""The headings that a line stands under, each with its column."""


def under(outline: Outline, key: str) -> str:
    return "/".join([*(name for _, name in outline if name), key])


def read_dict(text: str, start: int, outline: Outline) -> tuple[Pairs, Outline]:
    """Nested keys are joined by a slash. Also gives the dicts that are still open where the line ends."""
    found = Pairs()
    outline = list(outline)
    for match in _ITEM.finditer(text, start):
        string, opens, number, only_item = match.groups()
        if match[0] == "}":
            outline = outline[:-1]
        elif match[0] == "{" or opens:
            if len(outline) >= 20:
                break
            outline.append((match.start(), string[1:-1][:_LONG_TEXT] if opens else ""))
        elif len(string) > _LONG_TEXT:
            found.other_words += _other_words(string[: 5 * _LONG_TEXT])
        elif (number or only_item) and len(found.numbers) < MAX_NUMBERS:
            found.numbers[under(outline, string[1:-1])] = float(number or only_item)
    return found, outline

"""The small language of recipes: `{{key}}` stands for a value, and `... if CONDITION` makes an entry optional."""

import fnmatch
import math
import operator
import re
import shlex
from collections.abc import Callable, Iterable, Iterator

from rlconsole.config.formats import patterns
from rlconsole.text import parse_span

Lookup = Callable[[str], str]
SLOT = re.compile(r"\{\{([\w*-]+(?:\.\w+)?)(\.\.\.)?\}\}")
_IF = re.compile(r"""((?:[^'"]|'[^']*'|"[^"]*")*?) if (.+)""")
_TEST = re.compile(r"(not )?([\w-]+(?:\.\w+)?)(?: (!=|<=|>=|!~|=|<|>|~) (.+))?")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PLAIN = re.compile(r"[\w@%+=:,./-]+")
NO = ("", "no", "0", "false", "off")


def parts(entry: str) -> tuple[str, str]:
    """An entry's text and its condition."""
    found = _IF.fullmatch(entry)
    return (found[1], found[2]) if found else (entry, "")


def _tests(condition: str) -> list[list[re.Match[str]]]:
    """Alternatives, each of tests that must all hold. Raises ValueError for one that is not a test."""

    def test(text: str) -> re.Match[str]:
        if not (found := _TEST.fullmatch(text.strip())):
            raise ValueError(f"'{text}' is not a test, such as 'worlds <= 40000'")
        if found[3] in ("~", "!~"):
            try:
                re.compile(SLOT.sub("x", found[4]))
            except re.error as error:
                raise ValueError(f"'{found[4]}' is not a regular expression ({error})") from None
        return found

    return [list(map(test, group.split(" and "))) for group in condition.split(" or ")] if condition else [[]]


def names(text: str = "", condition: str = "") -> Iterator[str]:
    """What a text and a condition refer to."""
    if "{{" in SLOT.sub("", text + condition):
        raise ValueError("'{{' must be followed by a key and '}}', with no spaces")
    yield from (name for found in SLOT.finditer(text + condition) for name in found[1].split("*"))
    yield from (test[2] for group in _tests(condition) for test in group)


def amount(text: str) -> float | None:
    """A number, or a time in seconds."""
    try:
        return float(text)
    except ValueError:
        return parse_span(text) or None


def _passes(test: re.Match[str], look: Lookup) -> bool:
    value = look(test[2])
    sign = test[3]
    other = test[4]
    if sign is None:
        return value.lower() not in NO
    if sign in ("~", "!~"):
        return bool(patterns.search(fill(other, look, re.escape), value)) == (sign == "~")
    if sign in _ORDER:
        left = amount(value)
        right = amount(fill(other, look))
        return left is not None and right is not None and bool(_ORDER[sign](left, right))
    wanted = (fill(choice, look) for choice in other.split("|"))
    same = any(
        value == choice
        or fnmatch.fnmatchcase(value, choice)
        or (amount(choice) is not None and amount(choice) == amount(value))
        for choice in wanted
    )
    return same == (sign == "=")


def holds(condition: str, look: Lookup) -> bool:
    return any(all(_passes(test, look) != bool(test[1]) for test in group) for group in _tests(condition))


def _value(name: str, look: Lookup) -> str:
    if "*" not in name:
        return look(name)
    factors = [look(factor) for factor in name.split("*")]
    return str(math.prod(map(int, factors))) if all(map(str.isdecimal, factors)) else ""


def fill(text: str, look: Lookup, escape: Callable[[str], str] = str) -> str:
    return SLOT.sub(lambda found: escape(_value(found[1], look)), text)


def _applying(entries: Iterable[str], look: Lookup) -> Iterator[str]:
    """An entry is left out if its condition fails, or if a value in it is empty."""
    for text, condition in map(parts, entries):
        if holds(condition, look) and all(_value(found[1], look) for found in SLOT.finditer(text)):
            yield text


def first(entries: Iterable[str], look: Lookup) -> str:
    return fill(next(_applying(entries, look), ""), look)


def words(entries: Iterable[str], look: Lookup) -> list[str]:
    """Entries are split before they are filled, so a value stays one word, unless it is written `{{key...}}`."""
    found: list[str] = []
    for word in (word for text in _applying(entries, look) for word in shlex.split(text)):
        many = SLOT.fullmatch(word)
        found += shlex.split(look(many[1])) if many and many[2] else [fill(word, look)]
    return found


def quoted(word: str) -> str:
    """For a shell, which is left to expand only a leading ~/."""
    if word == "~" or word.startswith("~/"):
        return word[:2] + (shlex.quote(word[2:]) if word[2:] else "")
    return shlex.quote(word)


def script(text: str, look: Lookup) -> str:
    """Values are quoted. In a directive they cannot be, so there only plain ones pass: others raise ValueError."""

    def word(found: re.Match[str]) -> str:
        value = _value(found[1], look)
        return " ".join(map(quoted, shlex.split(value))) if found[2] else quoted(value)

    lines = []
    for line in text.splitlines(keepends=True):
        values = {found[1]: _value(found[1], look) for found in SLOT.finditer(line)}
        if not line.lstrip().startswith("#"):
            lines.append(SLOT.sub(word, line))
        elif all(values.values()):
            if odd := next((name for name, value in values.items() if not _PLAIN.fullmatch(value)), None):
                raise ValueError(odd)
            lines.append(fill(line, look))
    return "".join(lines)


def exposed(text: str) -> int | None:
    """The line of a script's first value that stands where quoting would not protect it."""
    hidden = r"""<<-? *['"]?(?P<end>\w+).*?\n\s*(?P=end)$|'[^']*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\(\(.*?\)\)"""
    for found in re.finditer(rf"(?ms)\\.|(?<!\S)#[^\n]*|({hidden})", text):
        if found[1] and (slot := SLOT.search(found[1])):
            return text.count("\n", 0, found.start() + slot.start()) + 1
    return None

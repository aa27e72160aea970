"""Findings grouped by their value, and the values that the user keeps as harmless. No value is written down."""

import hmac
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rlconsole.config.formats.files import read_file
from rlconsole.escapes import Unescaped
from rlconsole.secrets import encode, found_in
from rlconsole.text import plural

MOST_VALUES = 1000
MOST_SAMPLES = 3
LONGEST_HINT = 4
_JSON_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"": b""}


def _plain(value: bytes) -> bytes:
    """The same however it is coloured, and however often it was escaped for JSON."""
    return re.sub(rb"\\+([nrt]?)", lambda escape: _JSON_ESCAPES[escape[1]], Unescaped(value).data)


@dataclass(frozen=True)
class Keeping:
    """Names values without giving them away, and knows which are published as they are."""

    salt: str = ""
    """A cleanup's own, so that an id on a screen or in a log confirms no guess."""
    kept: tuple[str, ...] = ()

    def id_of(self, value: bytes) -> str:
        return hmac.new(self.salt.encode(), _plain(value), "sha256").hexdigest()[:20]

    def ids_in_file(self, path: Path) -> list[str]:
        """A line is a value, or text that holds one, such as `user:password@host`."""
        text = read_file(path).decode("utf-8-sig", "replace")
        lines = list(filter(None, map(str.strip, text.splitlines())))
        as_urls = [f"db://{line}" for line in lines if re.fullmatch(r"[^\s:/]*:[^\s/]+@\S+", line)]
        values = {*lines, *found_in(text), *(value for line in (*lines, *as_urls) for value in found_in(line))}
        return sorted({self.id_of(encode(value)) for value in values})

    def changes_nothing(self, then: Mapping[str, Any], values: Collection["Value"]) -> bool:
        """Whether a copy that met these values under `then`, a stored Keeping, would come out the same now."""
        if values and then["salt"] != self.salt:
            return False
        changed = set(self.kept) ^ set(then["kept"])
        return not changed or (len(values) < MOST_VALUES and changed.isdisjoint(value.id for value in values))


NOTHING_KEPT = Keeping()


@dataclass(frozen=True)
class Value:
    """All the findings of one value."""

    id: str
    shape: str
    hint: str
    """Its length and at most a quarter of it."""
    count: int
    samples: dict[str, str]
    """A few of its places, by the word that it stands in."""

    def lines(self) -> list[str]:
        return [f"{self.shape} ({self.hint}) in {plural(self.count, 'place')}", *self.samples.values()]


def hint_of(value: bytes) -> str:
    text = _plain(value).decode(errors="replace")
    return f"{text[: min(LONGEST_HINT, len(text) // 4)]}…, {plural(len(text), 'character')}"


def add_value(values: dict[str, Value], new: Value) -> None:
    """Past MOST_VALUES, further ones are still redacted and counted, but not listed."""
    if old := values.get(new.id):
        unseen = [(word, place) for word, place in new.samples.items() if word not in old.samples]
        samples = dict([*old.samples.items(), *unseen][:MOST_SAMPLES])
        values[new.id] = replace(old, count=old.count + new.count, samples=samples)
    elif len(values) < MOST_VALUES:
        values[new.id] = new


def stored_values(stored: Iterable[Mapping[str, Any]]) -> tuple[Value, ...]:
    return tuple(Value(**fields) for fields in stored)

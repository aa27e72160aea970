"""Makes outside text safe to show, and figures short to read."""

import difflib
import hashlib
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rlconsole.escapes import SEQUENCE
from rlconsole.secrets import mask

_ESCAPES = re.compile(SEQUENCE)
# Controls, direction overrides, line separators, and the surrogates that stand for invalid bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PLAIN = re.compile(r"(?!.*(?:\W_|_\W|_$))[A-Za-z0-9/][\w./:+=,% -]*")
BARS = "▁▂▃▄▅▆▇█"


def strip_escapes(text: str) -> str:
    """What follows the last escape is not searched. In a long line with a coloured prefix, that is nearly all."""
    last = _ESCAPES.match(text, text.rfind("\x1b")) if "\x1b" in text else None
    return _ESCAPES.sub("", text[: last.end()]) + text[last.end() :] if last else text


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def visible(text: str) -> str:
    """One line that a terminal only prints: secrets are masked, and a control shows as its picture."""
    return _UNSAFE.sub(_picture, mask(text))


def plain(log_line: str) -> str:
    return _UNSAFE.sub(_picture, strip_escapes(mask(log_line)).expandtabs())


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    return f"'{visible(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else visible(text)


def inert(text: object) -> str:
    """Outside text as a cell: it cannot end the cell or the row, or be read as markup."""
    safe = visible(str(text)).strip().replace("`", "'")
    return safe if not safe or _PLAIN.fullmatch(safe) else "`" + safe.replace("\\|", "\\ |").replace("|", "\\|") + "`"


def duration(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return "-"
    minutes, rest = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d{hours % 24:02}h"
    if hours:
        return f"{hours}h{minutes:02}"
    return f"{minutes}m" if minutes else f"{rest}s"


def span(seconds: float) -> str:
    """A length of time as it would be typed."""
    size, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if int(seconds) % pair[0] == 0)
    return f"{int(seconds) // size}{unit}"


def parse_span(text: str) -> int | None:
    """Seconds, from 90s, 30m, 12h, 2d or 1h30m."""
    found = re.fullmatch(r"(?:(\d{1,4})d)?(?:(\d{1,5})h)?(?:(\d{1,6})m)?(?:(\d{1,8})s)?", text.strip(), re.ASCII)
    return (
        sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
        if found
        else None
    )


def number(value: float | None) -> str:
    if value is None:
        return "-"
    size = abs(value)
    if size == 0 or 0.01 <= size < 10:
        return f"{value:.3f}"
    if 10 <= size < 1e5:
        return f"{value:.{2 if size < 1000 else 0}f}"
    return f"{value:.2g}"


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.{1 if count < 10 and unit != 'B' else 0}f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: Collection[str], most: int, between: str = ", ") -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(list(items)[:most]) + more


def told_apart(names: Sequence[str], ids: Sequence[str]) -> list[str]:
    """A name that is there more than once gains its id."""
    counts = Counter(names)
    return [f"{name} ({own})" if counts[name] > 1 else name for name, own in zip(names, ids, strict=True)]


def sparkline(values: Sequence[float]) -> str:
    if not values:
        return ""
    low = min(values) / 2  # halved, so that the span cannot overflow
    high = max(values) / 2
    if math.isclose(low, high):
        return BARS[3] * len(values)
    return "".join(BARS[round((value / 2 - low) / (high - low) * 7)] for value in values)


def hash_of(value: object) -> str:
    """For plain values. It is stored and compared between releases, so it must not change."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def with_variant(name: str, variant: str) -> str:
    """A name, and after it the parameters that tell its run from its namesakes."""
    return f"{name} {variant}".rstrip()


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0)
    return by_lower[close[0]] if close else None

"""Splits log text into lines without colours or the prefixes that Ray, torchrun and Isaac Kit add."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rlconsole.text import strip_escapes

_RAY = re.compile(r"\(((?:[^()\s]{1,200}(?:\([^()]{0,200}\))? ){0,4})(pid=\d+)(?:, ip=[\w.:]+)?\) ")
PREFIXES = (
    r" {0,4}\d{1,5}: "  # srun --label
    r"|\[[a-z_]{1,30}\d{1,6}\]: ?"  # a rank, or torchrun's role and local rank
    r"|\[\d+,\d+\]<std\w{3}>: ?"  # mpirun --tag-output
    r"|(?:\d{4}-\d\d-\d\d[ T][\d:.]+Z? )?\[[\d,]+ms\] \[\w+\] \[[\w.-]+\] \[py std\w+\]: ?"  # Isaac Kit
)
_PREFIX = re.compile(f"(?:{PREFIXES})+")
_FOLDED = re.compile(r" \[repeated \d+x across cluster\][^\r]*")


class Speaker(NamedTuple):
    """Whom Ray's prefix names. Both texts are empty for a line without one."""

    name: str = ""
    pid: str = ""
    place: Literal["first", "glued", "quoted"] = "first"
    """A prefix is `glued` after another actor's text, and `quoted` directly after another actor's prefix."""


NO_PREFIX = Speaker()


def _by_speaker(line: str) -> Iterator[tuple[Speaker, str]]:
    """A print without a newline glues the next actor's record onto the same line."""
    line = _FOLDED.sub("", line) if "[" in line else line
    has_one_bracket = line.rfind("(") == 0  # a step's line is long, and need not then be searched for more prefixes
    text, *rest = _RAY.split(line, maxsplit=1 if has_one_bracket else 0)
    speaker = NO_PREFIX
    for name, pid, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        yield speaker, text
        if not speaker.pid:
            speaker = Speaker(name.strip(), pid)
        elif pid != speaker.pid:
            speaker = Speaker(name.strip(), pid, "glued" if text else "quoted")
        text = following
    yield speaker, text


def split_lines(text: str) -> Iterator[tuple[Speaker, str]]:
    """A carriage return starts a new line of the same speaker."""
    for line in map(strip_escapes, text.removeprefix("\ufeff").split("\n")):
        prefixed = "pid=" in line and not line.startswith(("ray.", "ray::"))
        for speaker, said in _by_speaker(line) if prefixed else ((NO_PREFIX, line),):
            for part in said.split("\r") if "\r" in said else (said,):
                prefix = _PREFIX.match(part)
                if part := part[prefix.end() if prefix else 0 :].rstrip():
                    yield speaker, part

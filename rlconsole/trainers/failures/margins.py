"""Takes off what loggers and launchers put before a message, by shape and in any order."""

import re
from typing import NamedTuple

from rlconsole.trainers.parsing.lines import PREFIXES

_TIME = r"(?:[A-Z][a-z]{2} {1,2}\d{1,2} |[\d/-]{5,10}[ T])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = r"(?:ERROR|CRITICAL|WARN(?:ING)?|INFO|DEBUG)"
_PLACE = r"[\w./<>-]{1,200}(?::[\w<>]{1,80})?:\d{1,6}"
_AFTER_HOST = r"\[|[\w.]{0,200}(?:Error|Exception)\b|[\w.-]{1,100}:\d+:\d+ \["
_HOST_LABEL = rf"(?=[a-z.-]{{0,60}}\d)[a-z\d][a-z\d.-]{{1,62}}: (?={_AFTER_HOST})"  # pdsh
_SHAPES = (
    PREFIXES,
    _HOST_LABEL,
    rf"\[{_TIME}[^\]]{{0,60}}\](?::| -)? ?",
    rf"{_TIME}(?:\t| - | \| |:? )",
    r"\[?[DIWEF]\d{3,4} [\d:.]{8,18} +(?:\d+ )?[^\]]{1,200}\] ",  # glog
    rf"\[[DIWEF] {_PLACE}\] |[DIWEF] {_PLACE}\] ",  # PyTorch's and XLA's
    rf"(?:[\w.]{{1,80}} - )?{_LEVEL}(?::[\w.]{{1,80}}:|: +| - | +\| +|[ \t](?=[\[\d]|{_PLACE}))",
    rf"{_PLACE}(?: --| -|:) ",
    r"\((?:raylet|gcs_server|autoscaler)[^)]{0,60}\) ",
    r"wandb: ERROR ",
    r"[\w.-]{1,100}:\d+:\d+ \[\d+\] (?:\S+:\d+ )?NCCL WARN ",
    r"\[[\d.]{10,20}\] \[[\w.-]{1,100}: ?\d+ ?:\d+\] +\S+:\d+ +(?=UCX )",
    r" *what\(\): +",
    r"\[(?!Errno)[^\[\]'\"]{1,80}\](?:: | - | (?=\S)|(?=\[))",
)
_MARGINS = re.compile(f"(?:{'|'.join(_SHAPES)}){{1,16}}")
# Whose it is, where and when. A level or a logger's name would say that the program caught it.
_BARE = re.compile(rf"(?:{PREFIXES}|{_HOST_LABEL}|\[?{_TIME}\]?:? )+")
_ERROR = re.compile(r"\b(?:ERROR|CRITICAL|Error|Fatal|FATAL)\b|(?<!\w)[EF](?:\d{3,4})? ")
_HOST = re.compile(r"([\w.-]+):\d+:\d+ \[\d+\] ")


class Message(NamedTuple):
    """What a line says, and what its margins show."""

    text: str
    is_logged: bool = False
    is_error: bool = False
    is_abort: bool = False
    """It is the text of a C++ exception that nothing caught."""
    host: str = ""


def without_margins(line: str) -> Message:
    found = _MARGINS.match(line)
    if not found or found.end() == len(line):
        return Message(line)
    margin = found[0]
    host = _HOST.search(margin)
    return Message(
        line[found.end() :],
        is_logged=not _BARE.fullmatch(margin),
        is_error=bool(_ERROR.search(margin)) or "NCCL WARN" in margin,
        is_abort="what():" in margin,
        host=host[1] if host else "",
    )

"""Lines that only sound like a complaint. They are sought near a log's end, and can only explain a failed exit."""

import re
from dataclasses import dataclass

from rlconsole.trainers.base import Marker
from rlconsole.trainers.failures.margins import Message

LAST_WORDS_BYTES = 8 << 10
# The probe, RE2 and Python all run this one.
COMPLAINT = (
    r"(?i)\b(?:fail(?:ed|ure|s)?|error|fatal|critical|cannot|can't|couldn't|could not|unable to|denied|refused"
    r"|not found|not exist|not connected|not set|no such|exceeded|invalid|illegal|corrupt\w*|on signal|terminating"
    r"|out of memory|timed out|unreachable|aborting|not installed|lost communication)\b"
)
_COMPLAINT = re.compile(COMPLAINT)
_CALM = re.compile(
    r"\b(?:INFO|DEBUG|WARN(?:ING)?)\b|(?i:\bwarning\b)|^\W{0,2}[IW]\d{3,4} |: [IW] |^wandb: (?!ERROR)|%\|"
    r"|(?i:(?:failed|error)['\"]?[:=] *-?[\d.]+(?!\d| \()|\d failed)"  # a count or a metric
    r"|^(?:frame #|[|╭╰#]|File \")"
)


@dataclass(frozen=True)
class EndMarker(Marker):
    """A marker that is sought only in the `last` bytes of what is read."""

    last: int = LAST_WORDS_BYTES


MARKER = EndMarker("\n", pattern=COMPLAINT, width=2000)


def is_complaint(line: str, message: Message) -> bool:
    if not _COMPLAINT.search(message.text) or message.text[0].isspace():
        return False
    return message.is_error or not _CALM.search(line)

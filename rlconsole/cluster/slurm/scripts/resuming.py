"""The words by which a retry's command differs from the first try's."""

import re

_RESUMING = re.compile(
    r"(?i)(?<!\S)(?:[^\s=]{0,200}resume[\w.-]*=\S*|--[\w.-]{0,200}resume[\w.-]*(?: [^\s=-][^\s=]*)?)(?!\S)"
)


def without_resuming(command: str) -> list[str]:
    """Its words, less those that only say where to resume from."""
    return _RESUMING.sub("", command).split()

"""What every check returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    rule: str
    message: str
    line: int | None = None

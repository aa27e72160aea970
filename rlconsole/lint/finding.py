"""What every check returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One mistake that a lint found."""

    rule: str
    message: str
    line: int | None = None

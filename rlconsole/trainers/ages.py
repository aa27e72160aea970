"""The limit that a run sets on the age of its rollouts."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class AgeSettings:
    """What a log says of how old a rollout may get."""

    sampler: str | None = None
    limit_name: str = "limit"
    limit: int | None = None
    unenforced: str = ""
    """Why an age may pass the limit with nothing wrong, if it may."""


def printed_limit(setting: str, usual_name: str = "limit") -> AgeSettings:
    """From a setting as the log has it, such as `max_age=4`."""
    found = re.match(r"([\w ]+)\W+(\d+)", setting)
    return AgeSettings(limit_name=found[1], limit=int(found[2])) if found else AgeSettings(limit_name=usual_name)

"""Whether a folder's disk or quota is nearly used up, in bytes or in inodes."""

import contextlib
import re
from collections.abc import Collection, Iterator

from rlconsole.cluster import folders
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.errors import Unreachable
from rlconsole.text import byte_size

# A shared file system can be 95% full and still have room for years.
PLENTY = {"bytes": 500e9, "inodes": 2e6}
_N = r"(\d{1,20})"
# What `quota -w` and `lfs quota` print: used, soft limit, hard limit and grace, for kilobytes and then for files.
_ROW = re.compile(
    rf"^[ \t]*([^\s/]*/\S*+)\s+{_N}\*?\s+{_N}\s+{_N}\s+(?:(?!\d+\*?\s)\S+\s+)?{_N}\*?\s+{_N}\s+{_N}", re.MULTILINE
)


def _too_full(where: str, kind: str, used: int, free: int, percent: float) -> str | None:
    if not used or 100 * used / (used + free) < percent or free > PLENTY[kind]:
        return None
    left = byte_size(free) if kind == "bytes" else f"{free:,} inodes"
    return f"{where} is {used / (used + free):.0%} full, with {left} left"


def over_quota(report: str, percent: float) -> Iterator[tuple[str, str]]:
    for where, *cells in _ROW.findall(report):
        for kind, unit, (used, soft, hard) in (
            ("bytes", 1024, map(int, cells[:3])),
            ("inodes", 1, map(int, cells[3:])),
        ):
            limit = soft or hard
            if limit and (
                message := _too_full(f"your quota on {where}", kind, used * unit, max(0, limit - used) * unit, percent)
            ):
                yield where, message


def nearly_full(scheduler: Scheduler, places: Collection[str], percent: float) -> dict[str, str | None]:
    found: dict[str, str | None] = dict.fromkeys(places)
    if command := scheduler.connection.config.quota_command:
        with contextlib.suppress(Unreachable):
            for where, message in over_quota(scheduler.run(command).out, percent):
                # A device's name does not tell which folders are on it.
                mount = where if where.startswith("/") and not where.startswith("/dev/") else ""
                found |= {place: message for place in places if f"{place}/".startswith(f"{mount.rstrip('/')}/")}
    for place, space in folders.space(scheduler.connection, places).items():
        messages = (
            _too_full(f"the disk of {place}", kind, used, free, percent) for kind, (used, free) in space.items()
        )
        found[place] = next(filter(None, messages), found[place])
    return found

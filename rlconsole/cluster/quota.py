"""How full a folder's disk or a quota is, in bytes and in inodes."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final, Literal

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.errors import Unreachable
from rlconsole.text import byte_size

KINDS: Final = ("bytes", "inodes")
# A shared file system can be 95% full and still have room for years.
PLENTY = {"bytes": 500e9, "inodes": 2e6}
_N = r"(\d{1,20})"
# What `quota -w` and `lfs quota` print: used, soft limit, hard limit and grace, for kilobytes and then for files.
_ROW = re.compile(
    rf"^[ \t]*([^\s/]*/\S*+)\s+{_N}\*?\s+{_N}\s+{_N}\s+(?:(?!\d+\*?\s)\S+\s+)?{_N}\*?\s+{_N}\s+{_N}", re.MULTILINE
)


@dataclass(frozen=True)
class Space:
    """How much of one disk or quota is used, in bytes or in inodes."""

    where: str
    kind: Literal["bytes", "inodes"]
    used: int
    free: int
    is_quota: bool = False

    @property
    def share(self) -> float:
        return self.used / (self.used + self.free)

    @property
    def mount(self) -> str:
        """Empty for a device, whose name does not tell which folders are on it."""
        return self.where if self.where.startswith("/") and not self.where.startswith("/dev/") else ""

    @property
    def key(self) -> str:
        """Two folders on one disk show the same size."""
        return f"{self.kind}:{self.where}" if self.is_quota else f"{self.kind}:{self.used + self.free:.4g}"

    @property
    def title(self) -> str:
        return f"your quota on {self.where}" if self.is_quota else f"the disk of {self.where}"

    @property
    def left(self) -> str:
        return byte_size(self.free) if self.kind == "bytes" else f"{self.free:,} inodes"

    def may_hold(self, place: str) -> bool:
        return f"{place}/".startswith(f"{self.mount.rstrip('/')}/")

    def is_nearly_full(self, percent: float) -> bool:
        return 100 * self.used >= percent * (self.used + self.free) and self.free <= PLENTY[self.kind]

    def __str__(self) -> str:
        return f"{self.title} is {self.share:.0%} full, with {self.left} left"


def _quota(where: str, kind: Literal["bytes", "inodes"], unit: int, cells: list[str]) -> Iterator[Space]:
    used, soft, hard = map(int, cells)
    if limit := soft or hard:
        yield Space(where, kind, used * unit, max(0, limit - used) * unit, is_quota=True)


def quotas_in(report: str) -> Iterator[Space]:
    for where, *cells in _ROW.findall(report):
        yield from _quota(where, "bytes", 1024, cells[:3])
        yield from _quota(where, "inodes", 1, cells[3:])


def quotas(scheduler: Scheduler) -> list[Space]:
    """What the cluster's `quota_command` prints, if it has one that answers."""
    if command := scheduler.connection.config.quota_command:
        with contextlib.suppress(Unreachable):
            return list(quotas_in(scheduler.run(command).out))
    return []


def disks(connection: Connection, places: Iterable[str]) -> dict[str, list[Space]]:
    """Of those folders that exist."""
    found: dict[str, list[Space]] = {}
    for place, space in folders.space(connection, places).items():
        for kind in KINDS:
            used, free = space[kind]
            if used + free > 0:
                found.setdefault(place, []).append(Space(connection.expand(place), kind, used, free))
    return found


def distinct(spaces: Iterable[Space]) -> list[Space]:
    """Each disk once, under the first of its folders."""
    first: dict[str, Space] = {}
    for space in spaces:
        first.setdefault(space.key, space)
    return list(first.values())

"""Watches one cluster's disks and quotas, and whether its running runs' next saves will fit."""

import math
import posixpath
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from rlconsole.cluster import quota, sizes
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.quota import Space
from rlconsole.cluster.replay import read_in_batches
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.config.parts.oncall import HealthSettings
from rlconsole.errors import UserError
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import current_step
from rlconsole.text import byte_size, duration, plural
from rlconsole.verdicts.chains import Chain
from rlconsole.verdicts.concerns import Concern

DISK_SECONDS = 300
ENDED_JOBS = 20
"""The folders of so many of the latest jobs are watched, also once they have ended."""
LEAST_SAVES = 3
WORTH_MEASURING = 0.9
NOTICE_SECONDS = 6 * 3600
FIX = "Free some of it before the next save: 'rlconsole disk' shows what can go."


@dataclass(frozen=True)
class Saving:
    """How a running run fills its disk."""

    folder: str
    bytes: int
    """Of one save."""
    ahead: int
    """The saves that must fit now, for a warning to come in time."""
    seconds: float | None
    """Between two saves."""

    def shortage(self, free: int) -> str:
        fitting = free // self.bytes
        if fitting >= self.ahead:
            return ""
        if not fitting:
            return f"its next save, of {byte_size(self.bytes)}, will not fit"
        when = f", or about {duration(fitting * self.seconds)}" if self.seconds else ""
        return f"there is room for only {plural(fitting, 'more save')} of {byte_size(self.bytes)}{when}"


def _saves_ahead(chain: Chain, steps: Sequence[int], seconds: float | None) -> int:
    interval = steps[-1] - steps[-2] if len(steps) > 1 else steps[0]
    total = next((attempt.total for attempt in reversed(chain) if attempt.total), None)
    remaining = math.ceil((total - steps[-1]) / interval) if total and interval else math.inf
    removes_old_ones = len(steps) > 1 and steps[0] > 2 * interval
    in_notice = math.ceil(NOTICE_SECONDS / seconds) if seconds else 0
    return int(min(remaining, 1 if removes_old_ones else max(LEAST_SAVES, in_notice)))


def _saving(chain: Chain, connection: Connection) -> Saving | None:
    """From the last two checkpoints of each series, since the newest may be half written."""
    notes = {name: value for attempt in chain for name, value in attempt.notes.printed.items()}
    try:
        layout = run_layouts.find_layout(connection, chain)
        series = [saves for saves in layout.on_disk(layout.checkpoints(notes)) if saves]
        last = [[saves[step].path for step in sorted(saves)[-2:]] for saves in series]
        found = sizes.contents(connection, {path: path for paths in last for path in paths})
    except UserError:
        return None
    measured = [[held for path in paths if isinstance(held := found.get(path), sizes.Contents)] for paths in last]
    largest = [max((held.bytes for held in pair), default=0) for pair in measured]
    if not any(largest):
        return None
    main = largest.index(max(largest))
    gap = measured[main][-1].written - measured[main][0].written
    seconds = gap if gap >= 1 else None
    ahead = _saves_ahead(chain, sorted(series[main]), seconds)
    return Saving(posixpath.dirname(last[main][-1]), largest[main], ahead, seconds)


def _may_fill(space: Space, earlier: Mapping[str, int]) -> bool:
    """Measuring a run's saves takes several listings, so that is left out where there is plainly room."""
    shrunk = earlier.get(space.key, space.free) - space.free
    fills_soon = shrunk * NOTICE_SECONDS / DISK_SECONDS > space.free
    return space.kind == "bytes" and (space.is_quota or space.share >= WORTH_MEASURING or fills_soon)


def _is_running(chain: Chain) -> bool:
    return any(attempt.job and attempt.job.state == "RUNNING" for attempt in chain)


def _places(chain: Chain) -> list[str]:
    attempt = next((attempt for attempt in chain if attempt.job and attempt.job.state == "RUNNING"), chain[-1])
    logs = [posixpath.dirname(log.path) for log in attempt.logs[:1]]
    workdirs = [attempt.job.workdir] if attempt.job and attempt.job.workdir else []
    return [*run_layouts.named_folders(attempt), *logs, *workdirs]


class DiskWatch:
    """Looks every five minutes, and sooner only at a folder that is new to it."""

    def __init__(self, scheduler: Scheduler, settings: HealthSettings) -> None:
        self._scheduler = scheduler
        self._percent = settings.disk_percent
        self._is_ignored = "disk" in settings.ignore
        self._looked_at = -math.inf
        self._quotas: list[Space] = []
        self._disks: dict[str, list[Space]] = {}
        self._savings: dict[str, Saving | None] = {}
        self.concerns: dict[str, Concern] = {}
        """Of the running runs, by the key of a run's first job."""
        self.unclaimed: tuple[Space, ...] = ()
        """What is nearly full and has no running run to say so."""

    def forget(self) -> None:
        """For when room has just been made."""
        self._looked_at = -math.inf

    def _ask(self, chains: Mapping[str, Chain]) -> None:
        connection = self._scheduler.connection
        running = {key: chain for key, chain in chains.items() if _is_running(chain)}
        places = [place for chain in running.values() for place in _places(chain)]
        is_due = time.monotonic() - self._looked_at > DISK_SECONDS
        earlier = {space.key: space.free for spaces in self._disks.values() for space in spaces}
        if is_due:
            self._quotas = quota.quotas(self._scheduler)
            latest = sorted(chains.values(), key=lambda chain: chain[-1].job.submitted if chain[-1].job else 0)
            places += [*connection.config.run_folders, connection.place("home")]
            places += [place for chain in latest[-ENDED_JOBS:] for place in _places(chain)]
            self._disks = {}
            self._looked_at = time.monotonic()
        self._look_at(places)
        if is_due:
            at_risk = {
                key: partial(_saving, chain)
                for key, chain in running.items()
                if current_step(chain) and any(_may_fill(space, earlier) for space in self._spaces(_places(chain)))
            }
            self._savings = read_in_batches(connection, at_risk)
            self._look_at(saving.folder for saving in self._savings.values() if saving)

    def _look_at(self, places: Iterable[str]) -> None:
        if new := [place for place in dict.fromkeys(places) if place not in self._disks]:
            self._disks |= {place: [] for place in new} | quota.disks(self._scheduler.connection, new)

    def _spaces(self, places: Iterable[str]) -> list[Space]:
        return [
            space
            for place in places
            for space in (*self._disks.get(place, ()), *(found for found in self._quotas if found.may_hold(place)))
        ]

    def _shortage(self, saving: Saving) -> tuple[str, Space | None]:
        """A quota that names only its device may be some other disk's."""
        spaces = [space for space in self._spaces([saving.folder]) if space.kind == "bytes" and space.mount]
        tightest = min(spaces, key=lambda space: space.free, default=None)
        return saving.shortage(tightest.free) if tightest else "", tightest

    def look(self, chains: Mapping[str, Chain]) -> None:
        if self._is_ignored:
            return
        self._ask(chains)
        concerns = {}
        claimed = set()
        for key, chain in chains.items():
            if not _is_running(chain):
                continue
            saving = self._savings.get(key)
            spaces = self._spaces([*([saving.folder] if saving else []), *_places(chain)])
            full = [space for space in spaces if space.is_nearly_full(self._percent)]
            claimed |= {space.key for space in full}
            shortage, tightest = self._shortage(saving) if saving else ("", None)
            if shortage or full:
                concerns[key] = Concern("disk", f"{tightest}: {shortage}" if shortage else str(full[0]), FIX)
        every = quota.distinct([*self._quotas, *(space for spaces in self._disks.values() for space in spaces)])
        self.concerns = concerns
        self.unclaimed = tuple(
            space for space in every if space.is_nearly_full(self._percent) and space.key not in claimed
        )

"""GPU-hours by run and by cluster in a period, with the part that was lost."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial

from rlconsole.errors import Unreachable
from rlconsole.fleet.cluster_watcher import ClusterView, Watcher
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.threads import in_thread
from rlconsole.storage import curves
from rlconsole.verdicts.waste import stretches

HEADER = ("GPU-HOURS", "LOST", "SHARE", "FAILED STARTS", "STALLS", "REDONE")


@dataclass(frozen=True)
class Hours:
    """GPU-hours, and the parts of them that were lost in each way."""

    held: float = 0
    failed_starts: float = 0
    stalls: float = 0
    redone_steps: float = 0
    unjudged: float = 0
    """Of jobs whose logs cannot be read, or do not show whether a failed job had trained."""

    @property
    def lost(self) -> float | None:
        known = self.failed_starts + self.stalls + self.redone_steps
        return None if self.unjudged and self.unjudged >= self.held else known

    @property
    def cells(self) -> tuple[str, ...]:
        """For `HEADER`."""
        if self.lost is None:
            return _figure(self.held), "?", "?", "?", "?", "?"
        parts = (_figure(part) if part else "-" for part in (self.failed_starts, self.stalls, self.redone_steps))
        share = f"{self.lost / self.held:.0%}" if self.lost else "-"
        return _figure(self.held), _figure(self.lost) if self.lost else "-", share, *parts


def _figure(hours: float) -> str:
    return f"{hours:,.1f}" if hours >= 1 else f"{hours:.2f}"


def _sum(parts: Iterable[Hours]) -> Hours:
    return Hours(*map(sum, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True)
class Spending:
    """What a period cost."""

    views: list[ClusterView]
    runs: list[tuple[Run, Hours]]
    """The costliest first."""

    @property
    def total(self) -> Hours | None:
        return _sum(hours for _, hours in self.runs) if any(view.polled_at for view in self.views) else None

    def on(self, view: ClusterView) -> Hours | None:
        """A cluster that was never seen has not cost nothing."""
        return _sum(hours for run, hours in self.runs if run.cluster == view.name) if view.polled_at else None

    @property
    def by_cluster(self) -> list[tuple[str, ...]]:
        """Rows of a name and `HEADER`."""
        sums = [(view.name, self.on(view)) for view in self.views]
        if len(sums) > 1:
            sums.append(("all", self.total))
        return [(name, *(hours.cells if hours else ("?",) * len(HEADER))) for name, hours in sums]

    @property
    def gaps(self) -> list[str]:
        """Why the true figures may be higher."""
        said = [f"{view.name} is not known: {view.trouble}." for view in self.views if not view.ok]
        said += [f"{view.name}: {view.warning}." for view in self.views if view.lacks_accounting or view.gaps.hidden]
        return said

    @property
    def notes(self) -> list[str]:
        unjudged = sum(hours.unjudged for _, hours in self.runs)
        whose = "of jobs whose logs cannot be read or say too little"
        words = f"{_figure(unjudged)} GPU-hours are {whose}, so more may have been lost."
        return [*self.gaps, words] if unjudged else self.gaps


def _of_runs(
    fleet: Fleet, watcher: Watcher, view: ClusterView, since: float, until: float
) -> Iterator[tuple[Run, Hours]]:
    now = (view.polled_at or 0) + view.clock_offset
    restarted = [job for run in view.listed for job in run.jobs if job.restarts]
    lives = watcher.scheduler.earlier_lives(restarted) if view.ok and not view.lacks_accounting else {}
    for run in view.listed:
        requeued = {}
        for job in (job for job in run.jobs if job.key in lives):
            own = (source for source in run.sources if source.owner == job.key and source.restarts)
            requeued[job.key] = (
                lives[job.key],
                max(map(partial(curves.as_logged, watcher.store), own), key=len, default=[]),
            )
        by_kind: dict[str, float] = defaultdict(float)
        for stretch in stretches(run.attempts, requeued, fleet.config.settings.health, now):
            by_kind[stretch.kind] += stretch.gpu_hours(since + view.clock_offset, until + view.clock_offset)
        if by_kind["held"]:
            yield run, Hours(**by_kind)


def measure(fleet: Fleet, seconds: float, until_seconds_ago: float = 0) -> Spending:
    """Of the people that the fleet lists. Watchers of its own ask the clusters, so the table keeps its period."""
    since = time.time() - seconds
    days = math.ceil(seconds / 86400)  # each length of history has its own section of the cache
    until = time.time() - until_seconds_ago if until_seconds_ago else float("inf")

    def of_cluster(name: str) -> tuple[ClusterView, list[tuple[Run, Hours]]]:
        watcher = fleet.watcher_for(fleet.watchers[name].connection, replace(fleet.query, seconds=days * 86400))
        view = watcher.refresh()
        try:
            return view, list(_of_runs(fleet, watcher, view, since, until))
        except Unreachable as error:
            view = replace(view, error=error)
            return view, list(_of_runs(fleet, watcher, view, since, until))

    answers = [future.result() for future in [in_thread(partial(of_cluster, name)) for name in fleet.watchers]]
    runs = sorted((pair for _, pairs in answers for pair in pairs), key=lambda pair: -pair[1].held)
    return Spending([view for view, _ in answers], runs)

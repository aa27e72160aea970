"""Where one cluster's disk went: its quotas, and its runs by size, with what a prune would free."""

import contextlib
import json
import posixpath
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rlconsole.cluster import quota, sizes
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.quota import Space
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import replace_private
from rlconsole.disk import forgotten, holdings, plan, prune
from rlconsole.disk.guards import Guards
from rlconsole.disk.holdings import Holdings, is_within
from rlconsole.disk.plan import PrunePlan, PruneRequest
from rlconsole.errors import Unreachable, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size, hash_of, listed

VERSION = 1
FOLDER = "folder"
"""The state of a run that is known only by its folder."""
STEPS_NAMED = 4


@dataclass(frozen=True)
class RunSize:
    """The room that one run takes. A figure is None while it is not known."""

    name: str
    cluster: str
    folder: str
    target: str
    """What names it to `prune`."""
    state: str
    bytes: int | None = None
    is_cut: bool = False
    """Its folder has more files than were counted."""
    checkpoints: int = 0
    freeable_bytes: int | None = None
    why: str = ""
    """Why that much can go, or why nothing can."""

    @property
    def size_text(self) -> str:
        return "-" if self.bytes is None else f"{'≥' if self.is_cut else ''}{byte_size(self.bytes)}"

    @property
    def freeable_text(self) -> str:
        return "-" if self.freeable_bytes is None else byte_size(self.freeable_bytes)


@dataclass(frozen=True)
class DiskReport:
    """One cluster's, or with no cluster that of paths on this machine."""

    cluster: str
    at: float = 0
    """When it was complete. It is 0 until then."""
    spaces: tuple[Space, ...] = ()
    runs: tuple[RunSize, ...] = ()
    folders: tuple[str, ...] = ()
    """Those that the user has named in the console, besides the configured ones."""
    notes: tuple[str, ...] = ()


def _unmeasured(held: Holdings) -> RunSize:
    reference = held.reference
    run = reference.target.run
    target = reference.where if run or reference.cluster else reference.given
    state = run.lead.state.lower() if run else FOLDER
    return RunSize(reference.name, reference.cluster, held.folder, target, state, checkpoints=len(held.paths))


def _own_folders(held: Holdings) -> list[str]:
    """Not a job's working folder, which may be a whole home."""
    run = held.reference.target.run
    workdirs = [] if held.layout.folder or not run else [job.workdir for job in run.jobs]
    roots = [root for root in held.roots if not any(is_within(workdir, root) for workdir in workdirs)]
    return [root for root in roots if not any(other != root and is_within(root, other) for other in roots)]


def _why_safe(made: PrunePlan) -> str:
    kept = {kept.step: f"step {kept.step} ({kept.why})" for kept in made.keep}
    stays = f"It keeps {listed(list(kept.values()), STEPS_NAMED)}." if kept else ""
    if obstacle := made.guarded.obstacle:
        return f"{stays} What else needs its checkpoints is not known: {obstacle}".strip()
    if not made.remove:
        return stays
    return f"{stays} No job, link or ledger row needs the rest.".strip()


def _sized(held: Holdings, guards: Guards, totals: dict[str, tuple[int, bool]]) -> RunSize:
    row = _unmeasured(held)
    if held.trouble:
        return replace(row, why=str(held.trouble))
    if not (held.roots or held.checkpoints):
        return replace(row, why="Its log names no folder that exists.")
    own = [totals[folder] for folder in _own_folders(held)]
    size = sum(saved.contents.bytes for saved in held.checkpoints) + sum(held.leftovers.values())
    is_cut = any(cut for _, cut in own) or any(saved.contents.is_cut for saved in held.checkpoints)
    row = replace(row, bytes=size + sum(count for count, _ in own), is_cut=is_cut, freeable_bytes=0)
    if not (held.checkpoints or held.leftovers):
        return replace(row, why="No checkpoint was found in it.")
    try:
        held.check_known()
        made = plan.make(guards.of(held), PruneRequest())
    except UserError as error:
        return replace(row, why=f"{error.cause[:1].upper()}{error.cause[1:]}.")
    return replace(row, freeable_bytes=made.bytes, why=_why_safe(made))


def _spaces(fleet: Fleet, cluster: str, connection: Connection, places: Sequence[str]) -> tuple[Space, ...]:
    quotas = quota.quotas(fleet.watchers[cluster].scheduler) if cluster else []
    disks = quota.disks(connection, places)
    return tuple(quota.distinct([*quotas, *(space for spaces in disks.values() for space in spaces)]))


def _without_aliases(runs: Sequence[Holdings]) -> list[Holdings]:
    """A link such as `latest` is no further run."""
    firsts = [held.checkpoints[0].contents for held in runs if held.checkpoints]
    direct = {contents.real for contents in firsts if not contents.link}

    def is_alias(held: Holdings) -> bool:
        first = held.checkpoints[0].contents if held.checkpoints else None
        return bool(first and held.reference.given and first.link == held.reference.given and first.real in direct)

    return [held for held in runs if not is_alias(held)]


def largest_first(runs: Sequence[RunSize]) -> tuple[RunSize, ...]:
    return tuple(sorted(runs, key=lambda run: (run.bytes is None, -(run.bytes or 0), run.name)))


class DiskSurvey:
    """One measuring of a cluster. It tells `on_progress` of each stage, so a screen can fill in."""

    def __init__(
        self, fleet: Fleet, cluster: str, on_progress: Callable[[DiskReport], object] = lambda report: None
    ) -> None:
        self._fleet = fleet
        self._cluster = cluster
        self._connection = fleet.watchers[cluster].connection if cluster else fleet.here
        self._on_progress = on_progress
        self._report = DiskReport(cluster)

    def _table(self, named: Sequence[RunReference]) -> list[Holdings]:
        runs = {run.where: run for run in (*prune.table_of(self._fleet, self._cluster), *named)}
        started = [
            run for run in runs.values() if any(attempt.logs or attempt.records for attempt in run.target.attempts)
        ]
        return holdings.locate(self._connection, started)

    def _forgotten(self, folders: Sequence[str], table: Sequence[Holdings], *, strict: bool) -> list[Holdings]:
        """Without those that are in the table, where their jobs are known too."""
        found: dict[str, RunReference] = {}
        for folder in folders:
            try:
                runs, notes = forgotten.below(self._fleet, self._cluster, folder)
            except UserError as error:
                if strict or isinstance(error, Unreachable):
                    raise
                runs = []
                notes = [str(error)]
            found |= {run.given: run for run in runs}
            self._report = replace(self._report, notes=(*self._report.notes, *notes))
        known = {path for held in table for path in (held.paths or held.roots)}
        located = holdings.locate(self._connection, list(found.values()))
        return [held for held in located if known.isdisjoint(held.paths or held.roots)]

    def _measure(
        self, chosen: list[Holdings], table: list[Holdings], places: Sequence[str], *, with_home: bool = False
    ) -> DiskReport:
        connection = self._connection
        places = [*places, *(posixpath.dirname(held.folder) for held in chosen if held.folder)]
        places += [connection.place("home")] if with_home else []
        spaces = _spaces(self._fleet, self._cluster, connection, places)
        self._on_progress(replace(self._report, spaces=spaces, runs=tuple(map(_unmeasured, chosen))))
        names = {held.reference.where for held in chosen}
        others = prune.with_alike(chosen, [held for held in table if held.reference.where not in names])
        measured = holdings.measure(connection, [*chosen, *others])
        chosen = _without_aliases(measured[: len(chosen)])
        in_table = [held for held in measured if held.reference.target.run]
        own = {folder: [*held.paths, *held.trash] for held in chosen for folder in _own_folders(held)}
        totals = sizes.totals(connection, own)
        guards = Guards(self._fleet, self._cluster, connection, chosen, in_table)
        runs = largest_first([_sized(held, guards, totals) for held in chosen])
        return replace(self._report, at=time.time(), spaces=spaces, runs=runs)

    def of_all(self, folders: Sequence[str] = ()) -> DiskReport:
        """The table's runs, and those below the configured folders and these. The result is kept for the next look."""
        self._report = replace(self._report, folders=tuple(folders))
        roots = [self._connection.expand(folder) for folder in (*self._connection.config.run_folders, *folders)]
        table = [holdings.searched(held) for held in self._table(())]
        own = [held for held in table if not (held.reference.target.run and held.reference.target.run.is_foreign)]
        self._on_progress(replace(self._report, runs=tuple(map(_unmeasured, own))))
        chosen = [*own, *self._forgotten(roots, table, strict=False)]
        report = self._measure(chosen, table, roots, with_home=True)
        with contextlib.suppress(OSError):  # it is only a cache, and the disk may well be full
            replace_private(_path(self._fleet, self._cluster), json.dumps({"version": VERSION, **asdict(report)}))
        return report

    def of_targets(self, named: Sequence[RunReference], folders: Sequence[str]) -> DiskReport:
        """These runs, and all that have their checkpoints below these folders."""
        roots = [posixpath.normpath(self._connection.expand(folder)) for folder in folders]
        names = {run.where for run in named}
        table = [holdings.searched(held) if held.reference.where in names else held for held in self._table(named)]
        chosen = [
            held
            for held in table
            if held.reference.where in names or any(is_within(path, root) for path in held.paths[:1] for root in roots)
        ]
        return self._measure([*chosen, *self._forgotten(roots, chosen, strict=True)], table, roots)


def _path(fleet: Fleet, cluster: str) -> Path:
    return fleet.config.state / "disk" / f"{hash_of(fleet.config.cluster(cluster).identity)[:32]}.json"


def remembered(fleet: Fleet, cluster: str) -> DiskReport:
    """The last measuring by any console or command, or an empty report."""
    try:
        record = json.loads(_path(fleet, cluster).read_bytes())
        return build(DiskReport, record) if record.pop("version") == VERSION else DiskReport(cluster)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, Invalid):
        return DiskReport(cluster)

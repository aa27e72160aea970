"""The runs that a command names, and where their folders are."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rlconsole.checkpoints import unnamed
from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError, suggest
from rlconsole.fleet import path_targets, targets
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest import discovery
from rlconsole.fleet.params import of_runs, reading
from rlconsole.fleet.params.differences import Params
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.targets import Target
from rlconsole.results import found_files
from rlconsole.storage import curves
from rlconsole.trainers.layouts.base import Layout, Saves
from rlconsole.trainers.layouts.plain import PlainLayout


@dataclass(frozen=True)
class RunReference:
    """A run of the table, or a folder or file. Its properties ask the cluster, once."""

    name: str
    target: Target
    cluster: str = ""
    """Empty for a path on this machine."""
    given: str = ""
    """The folder, if the run was named by one."""

    @property
    def connection(self) -> Connection:
        return self.target.connection

    @property
    def long_name(self) -> str:
        """With the parameters that tell it from its namesakes."""
        return self.target.run.long_name if self.target.run else self.name

    @property
    def where(self) -> str:
        run = self.target.run
        return f"{self.cluster}:{run.lead.id if run else self.given}" if self.cluster else self.target.name

    @cached_property
    def named_folders(self) -> list[str]:
        found = (
            attempt.run_folder or (attempt.notes.log_folder and attempt.absolute(attempt.notes.log_folder))
            for attempt in self.target.attempts
        )
        return [self.given] if self.given else list(dict.fromkeys(filter(None, found)))

    @cached_property
    def folders(self) -> list[str]:
        """Those that exist, oldest first. Never the job's working directory, which may be a whole home."""
        return run_layouts.existing(self.connection, self.target.attempts, self.named_folders)

    @cached_property
    def wandb_folders(self) -> list[str]:
        attempts = self.target.attempts
        named = [attempt.absolute(attempt.notes.wandb_folder) for attempt in attempts if attempt.notes.wandb_folder]
        recorded = [posixpath.dirname(source.path) for source in self.target.sources if source.kind == "wandb"]
        inside = folders.matching(self.connection, (f"{folder}/wandb" for folder in self.folders), discovery.WANDB_RUNS)
        return list(folders.space(self.connection, [*sorted(inside, key=posixpath.basename), *recorded, *named]))

    @cached_property
    def layout(self) -> Layout:
        return run_layouts.find_layout(self.connection, self.target.attempts, self.given)

    @cached_property
    def named_saves(self) -> Saves | None:
        """Those where its logs say. None if no folder is known, which is not the same as no checkpoints."""
        found = run_layouts.find_checkpoints(self.layout, self.target.sources)
        return found if found.is_known else None

    @property
    def needs_search(self) -> bool:
        """Whether it has trained, and may have saved somewhere that its logs do not name."""
        if self.named_saves and self.named_saves.by_step:
            return False
        return bool(self.target.run and self.target.last_step and isinstance(self.layout, PlainLayout))

    @cached_property
    def saves(self) -> Saves | None:
        """Its `named_saves`, or else what the search of `best` and `prune` finds."""
        found = unnamed.search(self.target) if self.needs_search else None
        return found or self.named_saves

    @cached_property
    def found(self) -> found_files.FoundFiles:
        """Nothing if its logs or its trainer's layout say where its files are."""
        if not (self.target.run and isinstance(self.layout, PlainLayout)):
            return found_files.FoundFiles()
        if self.folders:
            return found_files.beside(self.folders, self.saves if self.needs_search else None)
        return found_files.of_run(self.target, self.saves)

    @property
    def own_folders(self) -> list[str]:
        """Its `folders`, or else the one that was found to be its alone."""
        return self.folders or list(filter(None, [self.found.folder]))

    @cached_property
    def seconds(self) -> float | None:
        """How long it trained, over all its jobs. A live job counts only up to its last step."""
        target = self.target
        spans = [
            max(0, min(attempt.step_at, job.ended or attempt.step_at) - job.started)
            for attempt in target.attempts
            if (job := attempt.job) and job.started and attempt.step_at
        ]
        known = curves.elapsed(target.store, curves.having(target.sources) or target.sources).values[-1:]
        return max([sum(spans), *known] if spans else known, default=None)


def of_run(fleet: Fleet, view: ClusterView, run: Run) -> RunReference:
    return RunReference(run.name, targets.of_run(fleet, view, run), run.cluster)


def params_of_all(fleet: Fleet, references: Sequence[RunReference]) -> list[Params]:
    of_table = of_runs.params_of(fleet, [reference.target.run for reference in references if reference.target.run])
    of_paths: dict[str, Params] = {}
    for cluster in {reference.cluster for reference in references if not reference.target.run}:
        named = [reference for reference in references if reference.cluster == cluster and not reference.target.run]
        wanted = [reading.RunContext(reference.target.attempts, folder=reference.given) for reference in named]
        found = reading.read(named[0].connection, wanted, fleet.catalog)
        of_paths |= zip((reference.where for reference in named), found, strict=True)
    return [
        of_table[run.key] if (run := reference.target.run) else of_paths[reference.where] for reference in references
    ]


def _located(fleet: Fleet, cluster: str, folder: str) -> tuple[Connection, str]:
    connection = fleet.watchers[cluster].connection if cluster else fleet.here
    folder = posixpath.normpath(connection.expand(folder))
    if not folders.space(connection, [folder]):
        raise UserError(f"{cluster}:{folder}".lstrip(":"), "no such folder, or it cannot be read", "Check the path.")
    return connection, folder


def _target(fleet: Fleet, connection: Connection, place: str, files: Sequence[str]) -> Target:
    store = path_targets.store_for(fleet, connection)
    paths = [path for path in files if not posixpath.basename(path).startswith("debug")]
    sources = path_targets.read(fleet, connection, store, sorted(paths, key=discovery.job_order))
    return Target(place, path_targets.attempts_of(sources, fleet.catalog), sources, store, connection)


def of_folder(fleet: Fleet, cluster: str, folder: str) -> RunReference:
    connection, folder = _located(fleet, cluster, folder)
    files = path_targets.files_in(fleet.catalog, connection, folder)
    return RunReference(posixpath.basename(folder), _target(fleet, connection, folder, files), cluster, folder)


def _runs_in(fleet: Fleet, cluster: str, folder: str) -> list[RunReference]:
    """The folder's run, or each of its runs."""
    connection, folder = _located(fleet, cluster, folder)
    found = []
    for place, files in (path_targets.runs_in(fleet.catalog, connection, folder) or {folder: []}).items():
        name = posixpath.relpath(place, folder) if place != folder else posixpath.basename(folder)
        found.append(RunReference(name, _target(fleet, connection, place, files), cluster, place))
    return found


def views(fleet: Fleet, names: Iterable[str]) -> list[ClusterView]:
    """A command asks each cluster once. A console listens to the clusters' own threads, which must be left to poll."""
    names = list(names)
    if not fleet.listeners:
        fleet.refresh(name for name in names if not fleet.views[name].loaded)
    return [fleet.views[name] for name in names]


def every_run(fleet: Fleet, names: Iterable[str]) -> list[RunReference]:
    return [of_run(fleet, view, run) for view in views(fleet, names) for run in view.listed]


def _are_one_array(found: Sequence[Target], word: str) -> bool:
    """Two clusters may each have an array of this id."""
    are_tasks = all(target.jobs and target.jobs[0].task and target.jobs[0].base_id == word for target in found)
    return are_tasks and len({target.run.cluster for target in found if target.run}) == 1


def _in_table(fleet: Fleet, word: str, cluster: str, wanted: str, *, namesakes: bool) -> list[RunReference]:
    asked = views(fleet, [cluster] if cluster else fleet.watchers)
    pairs = [(view, run) for view in asked for run in view.listed]
    runs = [(run, targets.of_run(fleet, view, run, wanted)) for view, run in pairs]
    exact = [target for _, target in runs if target.jobs] or [target for run, target in runs if run.name == wanted]
    exact = exact or [target for run, target in runs if any(job.name == wanted for job in run.jobs)]
    if _are_one_array(exact, wanted) or (namesakes and exact and not exact[0].jobs):
        found = exact
    elif exact:
        found = [targets.only_one(word, exact)]
    else:
        found = [target for run, target in runs if fnmatch.fnmatchcase(run.name, wanted)]
    if found:
        return [RunReference(target.name, target, target.run.cluster) for target in found if target.run]
    if error := next((view.error for view in asked if view.error), None):
        raise error
    if not cluster and (typo := re.fullmatch(r"([\w.-]+):[\d/~].*", word)):
        fleet.config.cluster(typo[1])
    if wanted[:1].isdecimal() and wanted.replace("_", "").isdecimal():
        raise UserError(
            word, "no such job among your recent ones", "Name an older run by its folder, as CLUSTER:/PATH."
        )
    names = {run.name for run, _ in runs}
    raise UserError(
        word, "no such run or file", suggest(wanted, names) if names and "/" not in word else "Check the path."
    )


def find(fleet: Fleet, word: str, *, namesakes: bool = False) -> list[RunReference]:
    """A TARGET, an array's id, CLUSTER:/FOLDER, or a pattern such as `*_dig_*` for every run whose name matches.

    With `namesakes`, a name that several runs share means them all.
    """
    if word and targets.is_path(fleet, word):
        path = os.path.abspath(os.path.expanduser(word))
        if os.path.isdir(path):
            return _runs_in(fleet, "", path)
        return [RunReference(os.path.basename(path), targets.read_files(fleet, [path]))]
    cluster, _, rest = word.partition(":")
    cluster, rest = (cluster, rest) if rest and cluster in fleet.watchers else ("", word)
    if cluster and rest.startswith(("/", "~/")):
        return _runs_in(fleet, cluster, rest)
    return _in_table(fleet, word, cluster, rest, namesakes=namesakes)


def find_all(fleet: Fleet, words: Sequence[str], *, namesakes: bool = False) -> list[RunReference]:
    found = (reference for word in words for reference in find(fleet, word, namesakes=namesakes))
    return list({reference.where: reference for reference in found}.values())


def find_one(fleet: Fleet, word: str) -> RunReference:
    found = find(fleet, word)
    if len(found) > 1:
        raise UserError(
            word, f"names {len(found)} runs", f"Choose one of {', '.join(reference.where for reference in found[:10])}."
        )
    return found[0]

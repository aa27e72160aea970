"""Finds the runs below a folder that the user names, by their checkpoints. Slurm may have forgotten them."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.config.formats import patterns
from rlconsole.disk.holdings import TRASH, is_within
from rlconsole.errors import Unreachable, UserError
from rlconsole.fleet import path_targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest import discovery
from rlconsole.fleet.targets import Target
from rlconsole.fleet.threads import in_thread
from rlconsole.results.references import RunReference
from rlconsole.text import plural
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.layouts.named import HAS_A_DIGIT
from rlconsole.trainers.layouts.plain import SAVE

LEVELS = 4
MAX_FOLDERS = 3000
RUNS_AT_ONCE = 20
_SEARCHED = r"(?!(\..*|__pycache__|node_modules|site-packages|venv|wandb)$).*"
Files = dict[str, list[str]]
"""Each run's logs and metric files, by its folder."""


def _holding_checkpoints(catalog: Catalog, connection: Connection, level: Sequence[str]) -> list[str]:
    declared = [trainer.checkpoints for trainer in catalog.values() if trainer.checkpoints]
    names = [SAVE, f"{re.escape(TRASH)}.*", *(name for checkpoints in declared for name in checkpoints.names)]
    usual = {"checkpoints", "exports", *(name for found in declared for name in found.folders if name.isalpha())}
    listed = folders.listings(connection, level, f"{HAS_A_DIGIT}|{'|'.join(usual)}")
    below = [path for paths in listed.values() for path in paths or () if posixpath.basename(path) in usual]
    listed |= folders.listings(connection, below, HAS_A_DIGIT)

    def holds(place: str) -> bool:
        found = map(posixpath.basename, listed.get(place) or ())
        return any(patterns.fullmatch(pattern, name) for name in found for pattern in names)

    return [folder for folder in level if holds(folder) or any(holds(f"{folder}/{name}") for name in usual)]


def _files_of(catalog: Catalog, folder: str, connection: Connection) -> list[str] | None:
    """None if the folder is not one run."""
    try:
        return path_targets.files_in(catalog, connection, folder)
    except Unreachable:
        raise
    except UserError:
        return None


def _runs_among(catalog: Catalog, connection: Connection, places: Sequence[str]) -> Files:
    """Side by side, since each takes several round trips."""
    found: Files = {}
    for first in range(0, len(places), RUNS_AT_ONCE):
        batch = places[first : first + RUNS_AT_ONCE]
        asked = {place: in_thread(partial(_files_of, catalog, place, connection)) for place in batch}
        found |= {place: files for place, answer in asked.items() if (files := answer.result()) is not None}
    return found


def _subfolders(connection: Connection, level: Sequence[str]) -> list[str]:
    listed = folders.listings(connection, level, _SEARCHED, folders_only=True)
    return [path for paths in listed.values() for path in paths or ()]


def _search(catalog: Catalog, connection: Connection, root: str) -> tuple[Files, bool]:
    """Also whether there were too many folders to look into."""
    runs: Files = {}
    level = [root]
    room = MAX_FOLDERS
    for depth in range(LEVELS + 1):
        runs |= _runs_among(catalog, connection, _holding_checkpoints(catalog, connection, level))
        level = _subfolders(connection, [folder for folder in level if folder not in runs]) if depth < LEVELS else []
        room -= len(level)
        if room < 0:
            level = level[:room]
    # The logs may lie one level above the checkpoints. And a run that has saved nothing still takes room.
    counts = Counter(map(posixpath.dirname, runs))
    above = [posixpath.dirname(run) for run, files in runs.items() if not files and run != root]
    barren = [] if root in runs else _subfolders(connection, [root])[:MAX_FOLDERS] if runs else [root]
    taken = {f"{root}/{run.removeprefix(f'{root}/').partition('/')[0]}" for run in runs}
    more = [*(parent for parent in above if counts[parent] == 1), *(place for place in barren if place not in taken)]
    for place, files in _runs_among(catalog, connection, more).items():
        if files:
            runs = {run: own for run, own in runs.items() if own or not is_within(run, place)} | {place: files}
    return runs, room < 0


def _read(fleet: Fleet, cluster: str, connection: Connection, runs: Files) -> list[RunReference]:
    """All their files in one go."""
    store = path_targets.store_for(fleet, connection)
    paths = sorted({path for files in runs.values() for path in files}, key=discovery.job_order)
    by_path = {source.path: source for source in path_targets.read(fleet, connection, store, paths)}
    found = []
    for folder, files in runs.items():
        sources = tuple(by_path[path] for path in sorted(files, key=discovery.job_order))
        target = Target(folder, path_targets.attempts_of(sources, fleet.catalog), sources, store, connection)
        found.append(RunReference(posixpath.basename(folder), target, cluster, folder))
    return found


def below(fleet: Fleet, cluster: str, folder: str) -> tuple[list[RunReference], list[str]]:
    """The runs, and what could not be looked at."""
    connection = fleet.watchers[cluster].connection if cluster else fleet.here
    root = posixpath.normpath(connection.expand(folder))
    if not folders.listings(connection, [root], ""):
        raise UserError(f"{cluster}:{root}".lstrip(":"), "no such folder, or it cannot be read", "Check the path.")
    runs, is_cut = _search(fleet.catalog, connection, root)
    notes = [f"{root} has over {MAX_FOLDERS:,} folders, and the rest were not searched."] if is_cut else []
    listed = [path for files in runs.values() for path in files]
    readable = folders.texts(connection, listed, 0)
    if unreadable := [path for path in listed if path not in readable]:
        notes.append(f"{plural(len(unreadable), 'log')} cannot be read, such as {unreadable[0]}.")
    runs = {run: [path for path in files if path in readable] for run, files in runs.items()}
    return _read(fleet, cluster, connection, runs), notes

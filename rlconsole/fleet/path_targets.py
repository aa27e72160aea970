"""Runs that are given as files or folders, here or on a cluster, with no job to go by."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest import run_search, second_look
from rlconsole.fleet.ingest.discovery import driver_logs, in_folder, job_order, record_files, table_heads
from rlconsole.fleet.ingest.run_search import Runs
from rlconsole.fleet.ingest.scanner import Scanner
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.threads import in_thread
from rlconsole.storage import purges
from rlconsole.storage.cluster_store import Store, Update
from rlconsole.storage.metric_source import Source, kind_of
from rlconsole.storage.sections import Section
from rlconsole.trainers.catalog import BUILT_IN, Catalog, version_of
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.layouts.base import LOG_FILES
from rlconsole.trainers.parsing.state import find_trainer
from rlconsole.verdicts.attempt import Attempt

KEEP_FILES = 500
LOG_HEAD = 256 << 10
RUNS_LISTED = 40


def _is_one_runs_logs(catalog: Catalog, connection: Connection, paths: Sequence[str]) -> bool:
    """Whether a known trainer wrote them under one job name. Each job of a run may start a metric folder of its own."""
    stems = {posixpath.splitext(path)[0] for path in paths if kind_of(path) == "log"}
    names = {re.sub(r"\d+$", "", posixpath.basename(stem)) for stem in stems}
    if len(names) != 1 or (len(stems) > 1 and re.fullmatch(r"slurm-|.*\d_|.*seed.?", names.pop())):
        return False
    heads = folders.texts(connection, sorted(path for path in paths if kind_of(path) == "log")[:4], LOG_HEAD)
    trainer = find_trainer([(0, head) for head in heads.values()], catalog)
    return trainer is not None and trainer.name != GENERIC


def runs_in(catalog: Catalog, connection: Connection, folder: str) -> Runs:
    """Each run's logs and metric files. A layout that knows the folder says which of Slurm's logs are the run's."""
    looking = in_thread(lambda: in_folder(connection, folder))  # each takes several round trips
    layout = run_layouts.try_to_recognise(catalog.values(), connection, folder)
    inside = looking.result()
    if layout and (files := [*layout.logs, *(path for path in inside if not path.endswith((".out", ".err")))]):
        return {folder: list(dict.fromkeys(files))}
    runs = run_search.runs_in(connection, folder)
    if len(runs) > 1 and not _is_one_runs_logs(catalog, connection, inside):
        return runs
    files = list(dict.fromkeys([*inside, *(path for paths in runs.values() if len(runs) == 1 for path in paths)]))
    return {folder: files} if files else {}


def files_in(catalog: Catalog, connection: Connection, folder: str) -> list[str]:
    """The files of the one run in a folder."""
    runs = runs_in(catalog, connection, folder)
    if len(runs) > 1:
        names = [posixpath.relpath(run, folder) for run in runs]
        others = f", and {len(names) - RUNS_LISTED} more" if len(names) > RUNS_LISTED else ""
        listed = ", ".join(names[:RUNS_LISTED]) + others
        raise UserError(folder, f"holds {len(runs)} runs: {listed}", "Name one, or give the folder to 'sweep'.")
    return next(iter(runs.values()), [])


def named_by(connection: Connection, sources: Sequence[Source], catalog: Catalog) -> list[str]:
    """The files that logs with no reward point to."""
    logs = [source for source in sources if source.kind == "log"]
    if any(source.has_reward for source in sources):
        return []
    noted = [log.facts.noted for log in logs]
    named = [folder for notes in noted for folder in (notes.wandb_folder, notes.log_folder, notes.run_folder)]
    roots = [folder for folder in named if folder and folder.startswith("/")]
    drivers: list[str] = []
    for driver_log in driver_logs(catalog):
        places = [folder for log in logs for folder in driver_log.folders_beside(log.path)]
        drivers += folders.matching(connection, places, re.escape(driver_log.file_name))
    return [*drivers, *record_files(connection, roots)]


def expand(fleet: Fleet, words: Sequence[str]) -> list[str]:
    found = []
    for word in words:
        path = os.path.abspath(os.path.expanduser(word))
        if not os.path.exists(path):
            raise UserError(word, "no such file or folder", "Check the path.")
        inside = files_in(fleet.catalog, fleet.here, path) if os.path.isdir(path) else [path]
        if not inside:
            raise UserError(word, "holds no log, event file, .wandb file or table of metrics", "Name the file itself.")
        found += inside
    return sorted(set(found), key=job_order)


def store_for(fleet: Fleet, connection: Connection) -> Store:
    read_with = f"trainers {version_of(fleet.catalog)}"
    if connection is fleet.here:
        return Store(fleet.cache, Section(None, read_with, prefix="files"))
    return Store(fleet.cache, Section(connection.config, read_with, prefix="files on "))


def _streams(sources: Iterable[Source]) -> list[list[Source]]:
    """Each log, or pair of .out and .err."""
    streams: dict[str, list[Source]] = {}
    for source in sources:
        if source.kind == "log":
            streams.setdefault(re.sub(r"\.(out|err)$", "", source.path), []).append(source)
    return list(streams.values())


def _searches(sources: Iterable[Source]) -> list[Update]:
    return [update for pair in _streams(sources) for update in second_look.begin(None, pair)]


def _unread(connection: Connection, paths: Sequence[str]) -> list[Source]:
    """A name such as `rewards.txt` fits a log and a table alike."""
    vague = [path for path in paths if kind_of(path) == "log" and not re.fullmatch(LOG_FILES, posixpath.basename(path))]
    heads = folders.texts(connection, vague, table_heads.HEAD_BYTES) if vague else {}
    tables = {path for path, head in heads.items() if table_heads.is_csv(path, head)}
    return [Source("", path, true_kind="csv" if path in tables else None) for path in paths]


def _unreadable(source: Source) -> UserError:
    if source.missing or "ermission" in source.error:
        fix = "Check the path and its permissions."
    elif "UTF-16" in source.error:
        fix = "'iconv -f UTF-16 -t UTF-8' converts it."
    else:
        fix = "Put that right, or name another of the run's files."
    return UserError(source.path, f"cannot be read ({source.error})", fix)


def read(fleet: Fleet, connection: Connection, store: Store, paths: Sequence[str]) -> tuple[Source, ...]:
    scanner = Scanner(connection, fleet.catalog)
    fresh = _unread(connection, paths)

    def work() -> tuple[Source, ...]:
        store.sync()
        tables = (source for source in fresh if source.true_kind and source.key in store.sources)
        if mistaken := [source.key for source in tables if not store.sources[source.key].true_kind]:
            store.drop(set(), mistaken)  # it was first read before it had a row
        more = True
        while more:
            updates, more = scanner.scan([store.sources.get(source.key, source) for source in fresh])
            if updates:
                store.save_sources(updates)
            more |= bool(scanner.adopt([store.sources.get(source.key, source) for source in fresh]))
            if not more and (searches := _searches([store.sources[source.key] for source in fresh])):
                store.save_sources(searches)
                more = True
        others = sorted(
            store.sources.keys() - {source.key for source in fresh}, key=lambda key: store.sources[key].revision
        )
        if others[:-KEEP_FILES]:
            store.drop(set(), others[:-KEEP_FILES])
        return tuple(store.sources[source.key] for source in fresh)

    sources = store.retrying(work)
    for source in sources:
        if source.error:
            raise _unreadable(source)
    return sources


def attempts_of(sources: Sequence[Source], catalog: Catalog = BUILT_IN) -> tuple[Attempt, ...]:
    """One for each log, or pair of .out and .err. Record files go with the last."""
    records = [source.log for source in purges.applied(list(sources)) if source.kind != "log"]
    *earlier, last = [tuple(source.log for source in pair) for pair in _streams(sources)] or [()]
    return (
        *(Attempt(None, logs, catalog=catalog) for logs in earlier),
        Attempt(None, last, tuple(records), catalog=catalog),
    )

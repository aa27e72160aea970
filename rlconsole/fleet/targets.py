"""What a TARGET on the command line means: CLUSTER:JOB, a run's name, or files and folders."""

import contextlib
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm import ids
from rlconsole.errors import Unreachable, UserError, suggest
from rlconsole.fleet import path_targets
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.discovery import in_folder
from rlconsole.fleet.ingest.wandb_api import WandbFeed, api_path
from rlconsole.fleet.runs.run import Run
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.text import told_apart
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.parsing.notes import Notes
from rlconsole.verdicts.attempt import Attempt

_WHERE_ELSE = "Run 'rlconsole jobs' to list them. '--history 30d' finds older ones, and '--user NAME' another user's."


@dataclass(frozen=True)
class Target:
    """The run or the files that a word on the command line names."""

    name: str
    attempts: tuple[Attempt, ...]
    sources: tuple[Source, ...]
    store: Store
    connection: Connection
    run: Run | None = None
    jobs: tuple[Job, ...] = ()
    """The jobs that were named by id, if any were."""
    error: Unreachable | None = None
    """Set if the cluster did not answer, and this is what the cache remembers."""

    @property
    def framework(self) -> str | None:
        names = [source.facts.trainer for source in reversed(self.sources) if source.facts.trainer]
        return min(names, key=lambda name: name == GENERIC, default=None)

    @property
    def reward_key(self) -> str | None:
        """The metric that is shown as the reward."""
        return next((source.reward_key or None for source in reversed(curves.having(self.sources))), None)

    @property
    def last_step(self) -> int | None:
        return max(
            (attempt.facts.last_step for attempt in self.attempts if attempt.facts.last_step is not None), default=None
        )

    @property
    def notes(self) -> Notes:
        return Notes.of(*(attempt.notes.printed for attempt in self.attempts))

    @property
    def catalog(self) -> Catalog:
        return self.attempts[0].catalog

    @property
    def now(self) -> float:
        return time.time() + self.store.clock_offset


def _holds_runs(fleet: Fleet, folder: str) -> bool:
    with contextlib.suppress(UserError):  # one that is too large to search
        return bool(path_targets.runs_in(fleet.catalog, fleet.here, folder))
    return False


def names_a_run(fleet: Fleet, word: str) -> bool:
    views = fleet.views.values() if fleet.listeners else fleet.refresh(logs=False)
    runs = [run for view in views for run in view.listed]
    return any(word in (run.name, job.name) or job.has_id(word) for run in runs for job in run.jobs)


def is_path(fleet: Fleet, word: str) -> bool:
    """A bare name that is also a folder means a run of that name, unless the folder has a run's files at its top."""
    path = os.path.abspath(os.path.expanduser(word))
    if os.path.isdir(path) and fleet.watchers and re.fullmatch(r"\w[^/]*", word):
        return bool(in_folder(fleet.here, path)) or (_holds_runs(fleet, path) and not names_a_run(fleet, word))
    return os.path.lexists(path)


def read_files(fleet: Fleet, words: Sequence[str]) -> Target:
    store = path_targets.store_for(fleet, fleet.here)
    paths = path_targets.expand(fleet, words)
    sources = path_targets.read(fleet, fleet.here, store, paths)
    if named := [path for path in path_targets.named_by(fleet.here, sources, fleet.catalog) if path not in paths]:
        sources = path_targets.read(fleet, fleet.here, store, paths + named)
    return Target(words[0], path_targets.attempts_of(sources, fleet.catalog), sources, store, fleet.here)


def _read_wandb(fleet: Fleet, word: str, path: str) -> Target:
    if not fleet.config.settings.wandb.enabled:
        raise UserError(word, "W&B is turned off", "Remove 'wandb.enabled' from config.yaml.")
    store = path_targets.store_for(fleet, fleet.here)
    source = Source("", path)
    store.retrying(store.sync)
    with contextlib.closing(WandbFeed(store, fleet.catalog, fleet.config.settings.wandb)) as feed:
        feed.fetch_now([source])
    source = store.sources[source.key]
    error = Unreachable(word, source.error, "Check the run's name, the key and the network.") if source.error else None
    return Target(word, path_targets.attempts_of([source], fleet.catalog), (source,), store, fleet.here, error=error)


def _has_pid(job: Job, word: str) -> bool:
    """A pid names a run only while it lives."""
    return job.process is not None and job.is_live and word == str(job.process.pid)


def find_runs(fleet: Fleet, word: str, *, logs: bool = True) -> list[Target]:
    """Every run that the word names. A name must match whole: NAME is not NAME2."""
    cluster, colon, rest = word.partition(":")
    scoped = bool(colon) and cluster in fleet.watchers
    if not fleet.watchers:
        raise UserError(
            word, "no such file, and no cluster is configured", "Check the path, or run 'rlconsole cluster add'."
        )
    wanted = rest if scoped else word
    is_id = ids.is_id(wanted)  # a name, unlike an id, may come from the log
    views = fleet.refresh([cluster] if scoped else None, logs=logs or not is_id)
    runs = [(view, run) for view in views for run in view.listed]
    found = [(view, run) for view, run in runs if any(job.has_id(wanted) for job in run.jobs)]
    found = found or [(view, run) for view, run in runs if run.name == wanted]
    found = found or [(view, run) for view, run in runs if scoped and _has_pid(run.lead, wanted)]
    found = found or [(view, run) for view, run in runs if any(job.name == wanted for job in run.jobs)]
    if found:
        return [of_run(fleet, view, run, wanted) for view, run in found]
    if error := next((view.error for view in views if view.error), None):
        raise error
    if hidden := next((view for view in views if view.gaps.hidden), None):
        raise Unreachable(hidden.name, hidden.gaps.hidden, "Give the path of its log instead.")
    if colon and not scoped and rest[:1].isdecimal():
        fleet.config.cluster(cluster)
    if is_id:
        raise UserError(word, "no such job among your recent ones", _WHERE_ELSE)
    raise UserError(
        word, "no such run or file", suggest(wanted, {run.name for _, run in runs}) if runs else "Check the path."
    )


def of_run(fleet: Fleet, view: ClusterView, run: Run, word: str = "") -> Target:
    watcher = fleet.watchers[view.name]
    jobs = tuple(job for job in run.jobs if job.has_id(word))
    if jobs and ids.single_task(word) and jobs[0].id != word:
        jobs = (replace(jobs[0], id=word),)
    return Target(run.name, run.attempts, run.sources, watcher.store, watcher.connection, run, jobs, view.error)


def legend_names(targets: Sequence[Target]) -> list[str]:
    """No two are alike, though the runs of a sweep may share a name."""
    names = [target.run.long_name if target.run else target.name for target in targets]
    return told_apart(names, [target.run.lead.id if target.run else target.name for target in targets])


def as_it_is_now(fleet: Fleet, run: Run) -> Target:
    """A run that has left the table stays as it was."""
    view = fleet.views[run.cluster]
    return of_run(fleet, view, next((current for current in view.listed if current.key == run.key), run))


def only_one(word: str, targets: list[Target]) -> Target:
    """Of runs that share a name, the only live one, or the newest if all have ended on one cluster."""
    runs = [(target.run, target) for target in targets if target.run]
    runs = [pair for pair in runs if not pair[0].has_ended] or runs
    if len(runs) == 1 or (runs[0][0].has_ended and len({run.cluster for run, _ in runs}) == 1 and not targets[0].jobs):
        return max(runs, key=lambda pair: pair[0].lead.submitted)[1]
    names = ", ".join(f"{run.cluster}:{run.lead.id}" for run, _ in runs[:10])
    raise UserError(word, f"names {len(runs)} runs", f"Choose one of {names}.")


def _in_depth(fleet: Fleet, run: Run) -> Target:
    """Adds what TensorBoard and W&B hold, which the table does without where it can."""
    watcher = fleet.watchers[run.cluster]

    def current() -> Run:
        return next((candidate for candidate in watcher.view().listed if candidate.key == run.key), run)

    def work() -> Target:
        fleet.read_in_depth([run])
        while watcher.scan():
            pass
        watcher.wandb.fetch_for(current())
        return of_run(fleet, watcher.view(), current())

    return watcher.store.retrying(work)


def resolve(fleet: Fleet, words: Sequence[str], *, in_depth: bool = False) -> Target:
    if len(words) > 1 or is_path(fleet, words[0]):
        return read_files(fleet, words)
    if path := api_path(words[0]):
        return _read_wandb(fleet, words[0], path)
    target = only_one(words[0], find_runs(fleet, words[0]))
    return _in_depth(fleet, target.run) if in_depth and target.run else target

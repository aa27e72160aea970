"""Gathers all that speaks against removing a checkpoint, whatever the user asks for."""

import posixpath
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rlconsole.checkpoints import best_checkpoint
from rlconsole.checkpoints.best_checkpoint import Choice
from rlconsole.cluster.connection import Connection
from rlconsole.disk import live_jobs, promotions, sharing, soundness
from rlconsole.disk.holdings import Holdings
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.probe.disk.sizes import MAX_ENTRIES
from rlconsole.text import duration, listed

FRESH_SECONDS = 120
CLOCK_TICK_SECONDS = 2
"""Some file systems keep coarse times, so a smaller difference does not show which file is newer. The step does."""


@dataclass(frozen=True)
class Guarded:
    """A run's checkpoints, with what is known for and against each."""

    held: Holdings
    choice: Choice
    needed: Mapping[str, str]
    """By path, why a checkpoint stays in any case."""
    flaws: Mapping[str, str]
    """By path, why a checkpoint is not whole."""
    user: str = ""
    """A live job that may write to the run or resume from it."""
    obstacle: UserError | None = None
    """What could not be asked. Nothing is removed while there is one."""
    warnings: tuple[str, ...] = ()


def _choice(fleet: Fleet, held: Holdings, by: str) -> Choice:
    target = held.reference.target
    if target.run and not {source.path for source in target.sources} >= set(held.layout.logs):
        return best_checkpoint.of_target(fleet, target, by=by)  # it reads the logs of jobs that Slurm has forgotten
    return best_checkpoint.choose(target.store, target.sources, held.saves, "first", target.catalog, by)


def _being_written(held: Holdings, flaws: Mapping[str, str], user: str, now: float) -> Iterator[tuple[str, str]]:
    run = held.reference.target.run
    if run and run.has_ended and not user:
        return
    for series in filter(None, held.by_series):
        last_write = max(checkpoint.contents.written for checkpoint in series)
        *_, newest = (saved for saved in series if last_write - saved.contents.written <= CLOCK_TICK_SECONDS)
        age = now - newest.contents.written
        if user or age < FRESH_SECONDS:
            yield newest.path, f"it may still be being written: it changed {duration(age)} ago"
        for checkpoint in series:
            if checkpoint.path in flaws and now - checkpoint.contents.written < FRESH_SECONDS:
                yield checkpoint.path, f"it may still be being written: {flaws[checkpoint.path]}"


def _not_known_as_its_own(held: Holdings, choice: Choice) -> Iterator[tuple[str, str]]:
    run = held.reference.target.run
    began = min((job.first_submitted for job in run.jobs), default=0) if run and not held.layout.name else 0
    unscored = {candidate.step for candidate in choice.candidates if candidate.reward is None}
    strange = soundness.strange_files(held)
    for checkpoint in held.checkpoints:
        if not held.is_a_run:
            yield checkpoint.path, "its folder has no known layout"
        elif checkpoint.save.written is not None:
            yield checkpoint.path, "the trainer overwrites it, so its step is not known"
        elif checkpoint.contents.is_cut:
            yield checkpoint.path, f"it has over {MAX_ENTRIES:,} files, which are too many to list"
        elif not soundness.weights_of(held, checkpoint):
            yield checkpoint.path, "it holds no weights, so it may be something else than a checkpoint"
        elif checkpoint.path in strange:
            yield checkpoint.path, f"it holds {listed(strange[checkpoint.path], 2)}, which the others do not"
        elif checkpoint.contents.written < began - FRESH_SECONDS and checkpoint.step in unscored:
            yield checkpoint.path, "it is older than this run's first job, so it may be another run's"


def _writer(owners: Sequence[Holdings], now: float) -> str:
    """A run that no job here accounts for may be running all the same: on another cluster, or outside the queue."""
    if runs := [run for owner in owners if (run := owner.reference.target.run)]:
        return next((f"job {run.cluster}:{run.lead.id} ({run.lead.state})" for run in runs if not run.has_ended), "")
    unfinished = (attempt for attempt in owners[0].reference.target.attempts if not attempt.finished)
    logs = (log for attempt in unfinished for log in (*attempt.logs, *attempt.records))
    fresh = (log.path for log in logs if log.modified and now - log.modified < FRESH_SECONDS)
    return next((f"whatever has just written to {posixpath.basename(path)}" for path in fresh), "")


class Guards:
    """One look at what needs the checkpoints of some runs on a cluster: its queue, its links and the ledger."""

    def __init__(
        self,
        fleet: Fleet,
        cluster: str,
        connection: Connection,
        runs: Sequence[Holdings],
        table: Sequence[Holdings],
        *,
        patient: bool = False,
    ) -> None:
        """`table` has the cluster's runs, any of which may have these checkpoints too."""
        self._fleet = fleet
        self._patient = patient
        self._owners = sharing.owners_by_path(table)
        self._links = sharing.Links(connection, runs)
        self._now = connection.answered_at or time.time()
        self._obstacle: UserError | None = None
        self._promotions: list[promotions.Promotion] = []
        self._jobs: list[live_jobs.LiveJob] = []
        try:
            self._promotions = promotions.read(fleet)
        except UserError as error:
            self._obstacle = error
        try:  # last, so that its answer is the freshest
            self._jobs = live_jobs.read(fleet, cluster, connection, runs, patient=patient)
        except UserError as error:
            self._obstacle = error

    def of(self, held: Holdings, by: str = "", *, everywhere: bool = False) -> Guarded:
        """With `everywhere`, the other clusters are asked too, which an estimate can do without."""
        choice = _choice(self._fleet, held, by)
        flaws = soundness.flaws_by_names(held)
        owners = sharing.owners_of(held, self._owners)
        names = {name for owner in owners for name in owner.names}
        needs = live_jobs.needs_of(held, names, self._jobs)
        if everywhere:
            needs = needs.joined(live_jobs.needs_elsewhere(self._fleet, held, names, patient=self._patient))
        user = _writer(owners, self._now) or needs.user
        needed = dict(_not_known_as_its_own(held, choice))
        needed |= _being_written(held, flaws, user, self._now)
        needed |= sharing.shared(held, self._links, self._owners)
        needed |= promotions.promoted(held, names, self._promotions)
        needed |= {path: f"{job} names it" for path, job in needs.named.items()}
        obstacle = self._obstacle or held.reference.target.error
        return Guarded(held, choice, needed, flaws, user, obstacle, needs.warnings)

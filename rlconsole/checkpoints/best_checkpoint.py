"""The best of a run's checkpoints."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlconsole.checkpoints import unusable
from rlconsole.cluster.connection import Connection
from rlconsole.errors import UserError
from rlconsole.fleet import path_targets, saves, skyrl_folder
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest import discovery
from rlconsole.fleet.skyrl_folder import Experiment
from rlconsole.fleet.targets import Target
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.verdicts.learning.best import Candidate, Saves, candidates, warning, winner


@dataclass(frozen=True)
class Choice:
    saves: Saves
    candidates: list[Candidate]
    best: Candidate | None
    other: Candidate | None
    """The best if overlapping steps are read the other way."""
    has_rewards: bool

    @property
    def why_none(self) -> str:
        if not self.has_rewards:
            return "no reward was found in the run's logs. If they are elsewhere, name them with --logs"
        if not self.saves.by_step:
            return f"no checkpoint was found in {self.saves.folder}"
        return "every checkpoint was passed over"


def _with_warnings(store: Store, sources: Sequence[Source], found: list[Candidate]) -> list[Candidate]:
    metrics = curves.at_steps(store, sources, [candidate.step for candidate in found if candidate.path])
    return [replace(candidate, warning=warning(metrics.get(candidate.step, {}))) for candidate in found]


def exports(fleet: Fleet, connection: Connection, experiment: Experiment, sources: Sequence[Source]) -> Saves:
    """With what a cleanup has found in their weights, if they are on this machine."""
    on_disk = saves.exported(connection, experiment, sources)
    return unusable.marked(fleet.config.state, on_disk) if connection.config.is_local else on_disk


def choose(store: Store, sources: Sequence[Source], on_disk: Saves, overlap: curves.Overlap) -> Choice:
    curve = curves.series(store, sources, overlap=overlap)
    other = curves.series(store, sources, overlap="last" if overlap == "first" else "first")
    found = _with_warnings(store, sources, candidates(curve, on_disk))
    return Choice(on_disk, found, winner(found), winner(candidates(other, on_disk)), bool(curve))


def in_folder(fleet: Fleet, word: str, overlap: curves.Overlap, logs: Sequence[str] = ()) -> Choice:
    connection, folder = fleet.here, os.path.abspath(os.path.expanduser(word))
    if not os.path.isdir(folder):
        raise UserError(word, "not a folder", "Name the experiment's folder.")
    store, experiment = path_targets.store_for(fleet, connection), skyrl_folder.find_experiment(connection, folder)
    found = experiment.logs if experiment else sorted(discovery.in_folder(connection, folder), key=discovery.job_order)
    sources = path_targets.read(fleet, connection, store, path_targets.expand(connection, logs) if logs else found)
    return choose(
        store,
        sources,
        exports(fleet, connection, experiment, sources) if experiment else saves.saved(connection, [folder]),
        overlap,
    )


def of_target(fleet: Fleet, target: Target, overlap: curves.Overlap = "first") -> Choice:
    connection, store, sources = target.connection, target.store, target.sources
    experiment = saves.experiment_of(connection, target.attempts)
    if experiment is None:
        return choose(store, sources, saves.named_in_logs(connection, target.attempts), overlap)
    if target.run and not {source.path for source in sources} >= set(experiment.logs):  # links that Slurm forgot
        store = path_targets.store_for(fleet, connection)
        sources = path_targets.read(fleet, connection, store, experiment.logs)
    return choose(store, sources, exports(fleet, connection, experiment, sources), overlap)

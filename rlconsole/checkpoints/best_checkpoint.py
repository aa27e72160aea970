"""The best of a run's checkpoints."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlconsole.checkpoints import pruned, unnamed, unusable
from rlconsole.errors import UserError
from rlconsole.fleet import path_targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest import discovery
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.targets import Target
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.text import number
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.layouts.base import Layout, Saves
from rlconsole.trainers.layouts.plain import PlainLayout
from rlconsole.trainers.roles import Roles
from rlconsole.verdicts.learning import ranking
from rlconsole.verdicts.learning.best import Candidate, candidates, warning, winner
from rlconsole.verdicts.learning.ranking import Measure

OFFERS_NAMED = 3


@dataclass(frozen=True)
class Choice:
    """A run's checkpoints, each with its score, and the best of them."""

    saves: Saves
    candidates: list[Candidate]
    best: Candidate | None
    other: Candidate | None
    """The best if overlapping steps are read the other way."""
    has_rewards: bool
    measure: Measure | None = None
    """What ranked them, if the EMA rule did not."""
    eval_keys: tuple[str, ...] = ()
    """The run's evaluation scores. The candidates show the first."""
    best_evaluated: Candidate | None = None

    @property
    def by(self) -> str:
        return self.measure.key if self.measure else ranking.EMA

    @property
    def disagreement(self) -> str | None:
        """Says so if the EMA rule has passed over a checkpoint with a better evaluation."""
        best = self.best
        rival = self.best_evaluated
        if self.measure or not (best and rival) or best.eval == rival.eval:
            return None
        theirs = f"{self.eval_keys[0]} is {number(rival.eval)} at step {rival.step}"
        if best.eval is None:
            return f"Step {best.step} was not evaluated. The best that was: {theirs}."
        return f"Evaluation disagrees with the EMA: {theirs}, and {number(best.eval)} at step {best.step}."

    @property
    def why_none(self) -> str:
        if not (self.has_rewards or self.measure):
            return "no reward was found in the run's logs. If they are elsewhere, name them with --logs"
        if self.saves.offers:
            places = " or ".join(self.saves.offers[:OFFERS_NAMED])
            return f"its logs name no folder, and the checkpoints in {places} may be another run's. Name the folder"
        if not self.saves.by_step:
            return f"no checkpoint was found in {self.saves.folder}"
        if self.measure and all(candidate.score is None for candidate in self.candidates):
            return f"{self.by} was not logged at any checkpoint's step"
        return "every checkpoint was passed over"


def _roles(sources: Sequence[Source], catalog: Catalog) -> Roles:
    trainers = (catalog.get(source.facts.trainer or "") for source in reversed(sources))
    return next((trainer.metric_roles for trainer in trainers if trainer), {})


def _with_warnings(store: Store, sources: Sequence[Source], found: list[Candidate], roles: Roles) -> list[Candidate]:
    metrics = curves.at_steps(store, sources, [candidate.step for candidate in found if candidate.path])
    return [replace(candidate, warning=warning(metrics.get(candidate.step, {}), roles)) for candidate in found]


def on_disk(fleet: Fleet, layout: Layout, sources: Sequence[Source]) -> Saves:
    """The run's checkpoints, with what a cleanup has found in their weights if they are on this machine."""
    saves = run_layouts.find_checkpoints(layout, sources)
    return unusable.marked(fleet.config.state, saves) if layout.connection.config.is_local else saves


def _ranked(store: Store, sources: Sequence[Source], choice: Choice, roles: Roles, by: str) -> Choice:
    """Where jobs redo a step, the last one's score counts, as its weights are the ones on disk."""
    keys = curves.keys(sources)
    saves = choice.saves
    found = choice.candidates
    eval_keys = [key for key in ranking.evaluations(keys, roles) if not curves.is_apart(sources, key)]
    measure = ranking.measure_named(by, keys, eval_keys)
    if measure and measure.key in eval_keys:
        eval_keys = [measure.key, *(key for key in eval_keys if key != measure.key)]
    if eval_keys:
        curve = curves.columns(store, sources, eval_keys[0], "last")
        found = ranking.evaluated(found, curve, saves)
        leader = ranking.top_scorer(ranking.scored(found, curve, saves), Measure.of(eval_keys[0]))
        best = winner(found)
        choice = replace(choice, candidates=found, best=best, eval_keys=tuple(eval_keys), best_evaluated=leader)
    if measure is None:
        return choice
    if curves.is_apart(sources, measure.key):
        raise UserError(f"--by {by}", "its steps count something else than the checkpoints' do", "Name another metric.")
    found = ranking.scored(found, curves.columns(store, sources, measure.key, "last"), saves)
    best = ranking.top_scorer(found, measure)
    return replace(choice, candidates=found, best=best, other=best, measure=measure)


def choose(
    store: Store, sources: Sequence[Source], saves: Saves, overlap: curves.Overlap, catalog: Catalog, by: str = ""
) -> Choice:
    """`by` is a metric, `eval`, or empty for the EMA rule."""
    saves = pruned.marked(store.cache.path.parent, saves)
    sources = [source for source in sources if source.path == saves.counted_in and source.has_reward] or sources
    curve = curves.columns(store, sources, overlap=overlap)
    other = curves.columns(store, sources, overlap="last" if overlap == "first" else "first")
    roles = _roles(sources, catalog)
    found = _with_warnings(store, sources, candidates(curve, saves), roles)
    by_ema = Choice(saves, found, winner(found), winner(candidates(other, saves)), bool(curve))
    return _ranked(store, sources, by_ema, roles, by)


def in_folder(fleet: Fleet, word: str, overlap: curves.Overlap, logs: Sequence[str] = (), by: str = "") -> Choice:
    connection = fleet.here
    folder = os.path.abspath(os.path.expanduser(word))
    if not os.path.isdir(folder):
        raise UserError(word, "not a folder", "Name the experiment's folder.")
    layout = run_layouts.recognise(fleet.catalog.values(), connection, folder)
    if layout is None:
        files = [] if logs else path_targets.files_in(fleet.catalog, connection, folder)
        layout = PlainLayout(connection, logs=files, roots=[folder])
    paths = path_targets.expand(fleet, logs) if logs else sorted(layout.logs, key=discovery.job_order)
    store = path_targets.store_for(fleet, connection)
    sources = path_targets.read(fleet, connection, store, paths)
    layout = run_layouts.with_names(layout, path_targets.attempts_of(sources, fleet.catalog))
    return choose(store, sources, on_disk(fleet, layout, sources), overlap, fleet.catalog, by)


def of_target(
    fleet: Fleet, target: Target, overlap: curves.Overlap = "first", *, search: bool = False, by: str = ""
) -> Choice:
    """To `search` for checkpoints that the layout does not find costs too many listings for a chart."""
    store = target.store
    sources = target.sources
    layout = run_layouts.find_layout(target.connection, target.attempts)
    if target.run and not {source.path for source in sources} >= set(layout.logs):  # jobs that Slurm forgot
        store = path_targets.store_for(fleet, target.connection)
        sources = path_targets.read(fleet, target.connection, store, sorted(layout.logs, key=discovery.job_order))
    saves = on_disk(fleet, layout, sources)
    if search and not saves.by_step and isinstance(layout, PlainLayout):
        saves = unnamed.search(target) or saves
    saves = pruned.marked_by_cluster(target.connection, saves)
    return choose(store, sources, saves, overlap, fleet.catalog, by)

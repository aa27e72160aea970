"""Looks up what the archive records of some ended runs need, for all of them at once."""

from collections.abc import Callable, Iterable, Sequence

from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.params import of_runs
from rlconsole.fleet.params.differences import differing, in_words
from rlconsole.fleet.params.variants import sweep_of
from rlconsole.fleet.runs.run import Run
from rlconsole.ledger.archive import Details
from rlconsole.ledger.reconcile import Change
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.sections import Section

MAX_PEERS = 64
MAX_DIFFERENCES = 20


def _sweeps(fleet: Fleet, runs: Sequence[Run]) -> dict[str, list[Run]]:
    """For each run, itself and the nearest in time of the table's runs that are of its sweep."""
    listed = {run.key: run for name in {run.cluster for run in runs} for run in fleet.views[name].runs}
    listed |= {run.key: run for run in runs}
    contexts = of_runs.contexts_of(fleet, list(listed.values()))
    sweep = {key: (run.cluster, sweep_of(run.jobs[0], contexts[key].launch)) for key, run in listed.items()}

    def peers(run: Run) -> list[Run]:
        others = (other for key, other in listed.items() if sweep[key] == sweep[run.key] and key != run.key)
        submitted = run.jobs[0].first_submitted
        return sorted(others, key=lambda other: abs(other.jobs[0].first_submitted - submitted))[:MAX_PEERS]

    return {run.key: [run, *peers(run)] for run in runs}


def look_up(fleet: Fleet, changes: Iterable[Change]) -> Callable[[Change], Details]:
    """What it returns asks nobody, so the screen may call it."""
    runs = [change.run for change in changes if change.run and change.label]
    sweeps = _sweeps(fleet, runs)
    params = of_runs.params_of(fleet, list({run.key: run for sweep in sweeps.values() for run in sweep}.values()))
    contexts = of_runs.contexts_of(fleet, runs)
    commits = of_runs.commits_of(fleet, runs)
    found = {}
    for run in runs:
        own = params[run.key]
        keys = [key for key in differing([params[peer.key] for peer in sweeps[run.key]]) if key in own.values]
        keys = keys[:MAX_DIFFERENCES]
        found[run.key] = Details(
            metrics=curves.last_values(Store(fleet.cache, Section()), run.sources),
            params={key: own.values[key] for key in [*keys, *own.given]},
            variant=in_words(own.values, keys),
            command=of_runs.command_of(contexts[run.key]),
            commit=commits.get(run.key, ""),
        )
    return lambda change: found.get(change.run.key, Details()) if change.run else Details()

"""Gathers what a model's card says of its training."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.reports.new_card import MAX_SCORES, Training
from rlconsole.cleanup.run_folder import RunFolder
from rlconsole.cluster.job import Job
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.trainers.layouts.publishable import LaunchFacts


def _scores(store: Store, sources: Sequence[Source], plan: CleanupPlan) -> dict[str, tuple[int, float]]:
    """Where jobs redo a step, the last one's score counts, as its weights are the ones on disk."""
    scores = {}
    for key in plan.eval_keys[:MAX_SCORES]:
        curve = curves.columns(store, sources, key, "last").between(0, plan.step or 0)
        if measured := [(step, value) for step, value in curve if math.isfinite(value)]:
            scores[key] = measured[-1]
    return scores


def gather(
    plan: CleanupPlan,
    run: RunFolder,
    launch: LaunchFacts,
    files: Mapping[str, Path],
    read: tuple[Store, Sequence[Source]],
    jobs: Sequence[Job],
) -> Training:
    store, sources = read
    elapsed = curves.elapsed(store, curves.having(sources))
    weights = [name for name in files if name.endswith(run.layout.weight_suffixes)]
    return Training(
        trainer=run.trainer,
        title=run.layout.title or run.trainer,
        model=run.layout.about_model(launch, files),
        files=list(files),
        weights=next((name for name in weights if str(files[name]) == plan.export), weights[0]),
        scores=_scores(store, sources, plan),
        jobs=jobs,
        job_count=len(run.job_ids),
        seconds=elapsed.values[-1] if elapsed else None,
    )

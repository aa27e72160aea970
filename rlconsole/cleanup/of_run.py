"""The request for a run that a console knows by its jobs."""

import posixpath

from rlconsole.checkpoints import best_checkpoint
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.fleet import targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import Run
from rlconsole.storage.metric_source import ON_DISK
from rlconsole.trainers.layouts.publishable import PublishableLayout


def request_for(fleet: Fleet, run: Run) -> CleanupRequest:
    """Its folder is empty if none is found. For most trainers it is that of the checkpoints."""
    target = targets.of_run(fleet, fleet.views[run.cluster], run)
    layout = run_layouts.own_layout(target.connection, run.attempts)
    if isinstance(layout, PublishableLayout):
        return CleanupRequest(layout.folder)
    saves = best_checkpoint.of_target(fleet, target, search=True).saves.by_step
    noted = [attempt.absolute(folder) for attempt in run.attempts if (folder := attempt.notes.checkpoint_folder)]
    found = [posixpath.dirname(saves[step].path) for step in sorted(saves)]
    folder = next(reversed(found or run_layouts.existing(target.connection, run.attempts, noted)), "")
    readable = [source for source in run.sources if source.kind in ON_DISK and not source.error]
    has_other_reward = any(source.has_reward and source.kind != "wandb" for source in readable)
    logs = (source.path for source in readable if source.kind != "wandb" or not has_other_reward)
    return CleanupRequest(
        folder, name=run.name, logs=tuple(dict.fromkeys(logs)), jobs=tuple(job.id for job in run.jobs)
    )

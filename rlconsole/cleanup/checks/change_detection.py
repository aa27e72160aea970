"""What a run had written when its cleanup was planned. If that changes, the plan and the staged copies are stale."""

import os
from pathlib import Path

from rlconsole.cleanup import run_folder
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.run_folder import RunFolder
from rlconsole.cleanup.traces.trace_shards import list_trials
from rlconsole.cluster.local_files import real
from rlconsole.config.paths import stamp
from rlconsole.errors import Refused
from rlconsole.trainers.layouts.publishable import LaunchFacts

Evidence = dict[Path, object]


def of_files(run: RunFolder, request: CleanupRequest) -> Evidence:
    checkpoints = run.layout.checkpoint_paths()
    saved = [Path(place, name) for path in checkpoints for place, _, names in os.walk(path) for name in names]
    saved += [path for path in checkpoints if path.is_file()]
    config = [real(request.launch_config)] if request.launch_config else []
    stamps: Evidence = {path: stamp(path) for path in (*run.every_log, *saved, *config)}
    return stamps | {path.parent: True for path in checkpoints}


def may_vanish(run: RunFolder, request: CleanupRequest) -> bool:
    """The given trials do if they are an image's, which is unmounted before the deletion."""
    return bool(request.trials and run.layout.trial_image())


def of_trials(run: RunFolder, request: CleanupRequest, launch: LaunchFacts) -> Evidence:
    if not run.layout.has_trials:
        return {}
    given = {real(request.trials)} if request.trials else set()
    places = {*run_folder.trial_places(run, launch), *given} - (given if may_vanish(run, request) else set())
    return {place: list_trials(place) for place in places if place.is_dir()}


def written(folder: Path, what: object) -> Refused:
    cause = f"something has written to it since the cleanup began: {what}"
    return Refused(str(folder), cause, "The next run takes that in.")


def compare(folder: Path, before: Evidence, now: Evidence) -> None:
    changed = sorted(str(path) for path in before.keys() | now.keys() if before.get(path) != now.get(path))
    if changed:
        raise written(folder, changed[0].removeprefix(f"{folder}/"))

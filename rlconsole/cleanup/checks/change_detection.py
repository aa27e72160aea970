"""What a run had written when its cleanup was planned. If that changes, the plan and the staged copies are stale."""

import os
from pathlib import Path

from rlconsole.cleanup import run_folder
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.run_folder import RunFolder, real
from rlconsole.cleanup.traces.trace_shards import list_trials
from rlconsole.config.paths import stamp
from rlconsole.errors import Refused

Evidence = dict[Path, object]


def of_files(run: RunFolder, request: CleanupRequest) -> Evidence:
    exports = Path(run.experiment.exports)
    policies = [exports / name / "policy" for name in run_folder.names(exports)]
    exported = [Path(place, name) for one in policies for place, _, names in os.walk(one) for name in names]
    config = [real(request.launch_config)] if request.launch_config else []
    stamps: Evidence = {path: stamp(path) for path in (*run.every_log, *exported, *config)}
    return stamps | {one.parent: True for one in policies}


def may_vanish(run: RunFolder, request: CleanupRequest) -> bool:
    """The given trials do if they are an image's, which is unmounted before the deletion."""
    return bool(request.trials and run.image)


def of_trials(run: RunFolder, request: CleanupRequest, arguments: dict[str, str]) -> Evidence:
    given = {real(request.trials)} if request.trials else set()
    places = {*run_folder.trial_places(run, arguments), *given} - (given if may_vanish(run, request) else set())
    return {place: list_trials(place) for place in places if place.is_dir()}


def written(folder: Path, what: object) -> Refused:
    cause = f"something has written to it since the cleanup began: {what}"
    return Refused(str(folder), cause, "The next run takes that in.")


def compare(folder: Path, before: Evidence, now: Evidence) -> None:
    changed = sorted(str(path) for path in before.keys() | now.keys() if before.get(path) != now.get(path))
    if changed:
        raise written(folder, changed[0].removeprefix(f"{folder}/"))

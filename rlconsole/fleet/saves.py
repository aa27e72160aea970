"""Where a run's checkpoints are. No checkpoint is ever loaded."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.fleet import skyrl_folder, terra_saves
from rlconsole.fleet.skyrl_folder import Experiment
from rlconsole.storage.metric_source import Source
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.gate import deciding_attempt
from rlconsole.verdicts.learning.best import Save, Saves

SAVE = r"(?:model_|(?:global_)?step_|.*_update_)(\d{1,15})(?:\.pt|\.pkl)?"


def _whole(*texts: str | None) -> int | None:
    found = next((int(text) for text in texts if text and re.fullmatch(r"-?\d{1,15}", text)), 0)
    return found if found > 0 else None


def exported(connection: Connection, experiment: Experiment, sources: Sequence[Source]) -> Saves:
    notes = {name: value for source in sources for name, value in source.facts.notes.items()}
    exports = folders.matching(connection, [experiment.exports], skyrl_folder.EXPORT, strict=True)
    return Saves(
        experiment.exports,
        skyrl_folder.check_exports(connection, exports),
        interval=_whole(experiment.arguments.get("trainer.hf_save_interval"), notes.get("save_interval")),
        latest=skyrl_folder.latest_save(connection, experiment),
        max_steps=_whole(experiment.arguments.get("trainer.max_steps"), notes.get("max_steps")),
    )


def saved(connection: Connection, roots: Iterable[str]) -> Saves:
    """The other trainers' checkpoints, which are only known to exist."""
    roots = list(dict.fromkeys(roots))
    found = folders.matching(connection, [*roots, *(f"{root}/checkpoints" for root in roots)], SAVE)
    if not found:  # RLinf puts them below its experiment's name
        children = folders.subfolders(connection, roots, r"[^.]+")
        found = folders.matching(connection, [f"{child}/checkpoints" for child in children], SAVE)
    steps = ((re.fullmatch(SAVE, posixpath.basename(path)), path) for path in found)
    return Saves(
        roots[-1] if roots else "any folder that the log names",
        {int(match[1]): Save(path) for match, path in steps if match},
    )


def experiment_of(connection: Connection, attempts: Sequence[Attempt]) -> Experiment | None:
    attempt = deciding_attempt(attempts)
    logs = [posixpath.dirname(log.path) for log in attempt.logs]
    roots = [attempt.notes.get("config"), *(posixpath.dirname(one) for one in logs if one.endswith("/logs"))]
    root = next(filter(None, roots), None)
    if root is None or not any(one.facts.trainer == "skyrl" for one in attempts):
        return None
    return skyrl_folder.find_experiment(connection, attempt.absolute(root), attempt.job.name if attempt.job else None)


def named_in_logs(connection: Connection, attempts: Sequence[Attempt]) -> Saves:
    if loose := terra_saves.files(connection, attempts):
        return terra_saves.as_saves(loose, attempts)
    roots = [
        attempt.absolute(folder)
        for attempt in attempts
        for folder in (attempt.run_folder, attempt.notes.get("log_folder"), attempt.notes.get("checkpoint_folder"))
        if folder
    ]
    events = (log.path for attempt in attempts for log in attempt.records if "tfevents" in log.path)
    return saved(connection, [*roots, *map(posixpath.dirname, events)])

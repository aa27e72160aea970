"""A Terra run's checkpoints. They lie in a folder that every run of its checkout shares, under the run's name."""

import contextlib
import posixpath
import re
from collections.abc import Mapping, Sequence

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.logs.pages import lines_like
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.learning.best import Save, Saves

MAX_BYTES = 1 << 20
_FILE = r"(?P<name>.+?)(?:_update_(?P<step>\d{1,15})|_FINAL)?\.pkl"
_FLAG = r"""--checkpoint_dir["',=\s]+([^\s"',]+)"""


def _name(path: str) -> str:
    return re.sub(_FILE, r"\g<name>", posixpath.basename(path))


def _of_attempt(connection: Connection, attempt: Attempt) -> dict[str, float]:
    job, wandb, said = attempt.job, attempt.notes.get("wandb_folder", ""), ""
    if not (job and job.started):
        return {}
    with contextlib.suppress(ProbeError):  # the table already says why a log cannot be read
        said = "\n".join(lines_like(connection, attempt, ["Stored data at ", "Syncing run ", "--checkpoint_dir"]))
    stored = re.findall(r"Stored data at (.+\.pkl)", said)
    written = [f"{wandb}/files/wandb-metadata.json"] * bool(wandb) + job.command.split()[:1]
    texts = [
        *folders.texts(connection, map(attempt.absolute, written), MAX_BYTES).values(),
        job.submit_line,
        job.command,
    ]
    named = [*map(posixpath.dirname, stored), *re.findall(_FLAG, "\n".join([*texts, said]))]
    # A script may change folder, and W&B's is by default where the trainer ran.
    homes = ["", posixpath.dirname(posixpath.dirname(wandb))]
    places = [posixpath.join(home, connection.expand(one)) for one in [*named, "checkpoints"] for home in homes]
    found = folders.matching(connection, map(attempt.absolute, places), _FILE)
    if names := {*map(_name, stored), *re.findall(r"Syncing run (.+)", said)}:
        return {path: time for path, time in found.items() if _name(path) in names}
    # With no name, it is the one run that saved while this job ran. Two that did cannot be told apart.
    found = {path: time for path, time in found.items() if job.started <= time <= (job.ended or time) + 1}
    return found if len(set(map(_name, found))) == 1 else {}


def files(connection: Connection, attempts: Sequence[Attempt]) -> dict[str, float]:
    """Each with the time of its writing, oldest first. Another trainer's run has none."""
    if not any(attempt.facts.trainer == "terra" for attempt in attempts):
        return {}
    found = {path: time for attempt in attempts for path, time in _of_attempt(connection, attempt).items()}
    return dict(sorted(found.items(), key=lambda item: item[1]))


def as_saves(found: Mapping[str, float], attempts: Sequence[Attempt]) -> Saves:
    """NAME.pkl is overwritten and says no step, so the newest file stands at the last one."""
    steps = {int(step[1]): Save(path) for path in found if (step := re.search(r"_update_(\d{1,15})\.pkl$", path))}
    newest = [*found][-1]
    if Save(newest) not in steps.values():
        last = max([*steps, *(attempt.facts.last_step or 0 for attempt in attempts)])
        steps.setdefault(last, Save(newest, written=found[newest]))
    return Saves(posixpath.dirname(newest), steps)

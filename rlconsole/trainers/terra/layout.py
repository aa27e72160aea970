"""A Terra run's checkpoints. They lie in a folder that every run of its checkout shares, under the run's name."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.trainers.layouts.base import JobFacts, Layout, Save, Saves

MAX_BYTES = 1 << 20
_FILE = r"(?P<name>.+?)(?:_update_(?P<step>\d{1,15})|_FINAL)?\.pkl"
_FLAG = r"""--checkpoint_dir["',=\s]+([^\s"',]+)"""


def _name(path: str) -> str:
    return re.sub(_FILE, r"\g<name>", posixpath.basename(path))


def _written_by(connection: Connection, facts: JobFacts) -> dict[str, float]:
    job = facts.job
    if not (job and job.started):
        return {}
    wandb = facts.notes.get("wandb_folder", "")
    said = "\n".join(facts.lines_like(["Stored data at ", "Syncing run ", "--checkpoint_dir"]))
    stored = re.findall(r"Stored data at (.+\.pkl)", said)
    written = [f"{wandb}/files/wandb-metadata.json"] if wandb else []
    written += job.command.split()[:1]
    texts = [
        *folders.texts(connection, map(facts.absolute, written), MAX_BYTES).values(),
        job.submit_line,
        job.command,
    ]
    named = [*map(posixpath.dirname, stored), *re.findall(_FLAG, "\n".join([*texts, said]))]
    # A script may change folder, and W&B's is by default where the trainer ran.
    homes = ["", posixpath.dirname(posixpath.dirname(wandb))]
    places = [posixpath.join(home, connection.expand(name)) for name in [*named, "checkpoints"] for home in homes]
    found = folders.matching(connection, map(facts.absolute, places), _FILE)
    if names := {*map(_name, stored), *re.findall(r"Syncing run (.+)", said)}:
        return {path: time for path, time in found.items() if _name(path) in names}
    # With no name, it is the one run that saved while this job ran. Two that did cannot be told apart.
    found = {path: time for path, time in found.items() if job.started <= time <= (job.ended or time) + 1}
    return found if len(set(map(_name, found))) == 1 else {}


@dataclass(frozen=True)
class TerraLayout(Layout):
    """The files that one run wrote into the shared folder."""

    written: Mapping[str, float] = field(default_factory=dict)
    """Each with the time of its writing, oldest first."""
    last_step: int = 0

    banner_setting = r"^ {2,}- (\w[^:\n]+): (.+)"

    @classmethod
    def of_jobs(cls, connection: Connection, jobs: Sequence[JobFacts]) -> Self | None:
        found = {path: time for job in jobs for path, time in _written_by(connection, job).items()}
        if not found:
            return None
        oldest_first = dict(sorted(found.items(), key=lambda item: item[1]))
        return cls(connection, written=oldest_first, last_step=max(job.last_step or 0 for job in jobs))

    @property
    def loose_files(self) -> Sequence[str]:
        return list(self.written)

    def checkpoints(self, notes: Mapping[str, str]) -> Saves:
        """NAME.pkl is overwritten and says no step, so the newest file stands at the last one."""
        matches = ((re.search(r"_update_(\d{1,15})\.pkl$", path), path) for path in self.written)
        steps = {int(match[1]): Save(path) for match, path in matches if match}
        newest = self.loose_files[-1]
        if Save(newest) not in steps.values():
            steps.setdefault(max([*steps, self.last_step]), Save(newest, written=self.written[newest]))
        return Saves(posixpath.dirname(newest), steps)

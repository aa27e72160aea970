"""What policies have done or want to do: one small file each, which all consoles share.

They are files and not rows, because creating one is atomic on NFS too, and fails on a full disk, where each console's
database would go on in a private copy.
"""

import contextlib
import json
import os
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from rlconsole.cluster.job import Job
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import make_private, replace_private
from rlconsole.config.settings import Config
from rlconsole.fleet.launch_records import SUBMIT_SECONDS
from rlconsole.fleet.runs.run import Run
from rlconsole.text import hash_of

VERSION = 1
_COARSE_SECONDS = 2
"""A folder's time may not move for a change that comes this soon after another."""
State = Literal[
    "waiting", "paused", "approved", "begun", "done", "refused", "missed", "lost", "declined", "elsewhere", "dry_run"
]
HELD = ("waiting", "paused", "approved")
"""Nothing has been decided, and the record goes away if its run recovers."""


def mark_of(job: Job) -> str:
    """Names a job through its requeues, and on any machine. A job's key depends on when it was first seen."""
    return hash_of((job.raw_id, job.workdir))[:16]


def life_of(job: Job) -> str:
    """Names one start of a job."""
    return hash_of((job.raw_id, job.workdir, int(job.started or job.submitted)))[:16]


@dataclass(frozen=True)
class PolicyAction:
    """One action of a policy on one start of a job."""

    id: str
    state: State
    at: float
    policy: str
    """Its title."""
    policy_key: str
    verb: str
    condition: str
    reason: str
    cluster: str
    name: str
    job: str
    mark: str
    life: str
    origin: str
    """The mark of the run's first job, handed on to each retry."""
    job_name: str = ""
    signal: str = ""
    node: str = ""
    """The one that was at fault."""
    new_job: str = ""
    outcome: str = ""
    count: int = 1
    at_most: int = 1
    scope: str = ""
    alert_rule: str = "policy"
    version: int = VERSION

    @property
    def deed(self) -> str:
        return f"send {self.signal} to job {self.job}" if self.signal else f"{self.verb} job {self.job}"

    @property
    def text(self) -> str:
        """For a row's note, an alert and the digest."""
        said = {
            "waiting": f"waits to {self.deed} until other runs show that this is no outage",
            "paused": f"asks whether to {self.deed}, since several runs tripped at once",
            "approved": f"is about to {self.deed}, as you answered",
            "begun": f"is about to {self.deed}",
            "done": f"{self.outcome} ({self.count} of {self.at_most})",
            "refused": f"could not {self.deed}: {self.outcome}",
            "missed": f"set out to {self.deed}, and was cut off before Slurm heard of it",
            "lost": f"set out to {self.deed}, and {self.outcome}",
            "declined": f"did not {self.deed}, as you answered",
            "elsewhere": f"left job {self.job} to a console on another machine, which has acted on this run",
            "dry_run": f"would {self.outcome or self.deed} (dry run)",
        }
        return f"policy '{self.policy}' {said[self.state]}"

    @property
    def with_reason(self) -> str:
        return f"{self.text.rstrip('.')}. Why: {self.reason}"

    def made(self, job: Job, clock_offset: float) -> bool:
        """Whether this is its retry. If the answer was lost, any job of that name and moment may be."""
        if self.verb != "retry" or not -5 <= job.first_submitted - clock_offset - self.at < SUBMIT_SECONDS:
            return False
        if self.state in ("begun", "lost"):
            return job.name == self.job_name
        return job.base_id == self.new_job


def history_of(run: Run, actions: Iterable[PolicyAction], clock_offset: float) -> list[PolicyAction]:
    """The actions on a run, over all its requeues and retries, whether or not those share its row."""
    names = {name for job in run.jobs for name in (job.name, job.first_name)}
    ids = {job_id for job in run.jobs for job_id in (job.id, job.base_id)}
    there = [action for action in actions if action.cluster == run.cluster]
    near = [action for action in there if action.job_name in names or action.job in ids or action.new_job in ids]
    if not near:
        return []
    marks = {mark_of(job) for job in run.jobs}
    origins = {
        action.origin
        for action in near
        if action.mark in marks or any(action.made(job, clock_offset) for job in run.jobs)
    }
    return [action for action in there if action.origin in origins]


def is_retried(run: Run, actions: Iterable[PolicyAction], clock_offset: float) -> bool:
    """Its retry has a row of its own, which says whether the run needs you."""
    last = mark_of(run.jobs[-1])
    return any(action.mark == last and action.new_job for action in history_of(run, actions, clock_offset))


class Actions:
    """The records in the state folder. Writing raises OSError."""

    def __init__(self, config: Config) -> None:
        self.folder = config.state / "policies"
        self.scope = str(config.folder.absolute())
        self._read: dict[tuple[str, int, int], PolicyAction] = {}
        self._all: tuple[PolicyAction, ...] = ()
        self._listed: int | None = None
        self._lock = threading.Lock()

    def _path(self, action: PolicyAction) -> Path:
        return self.folder / f"{action.id}.{'held.json' if action.state in HELD else 'json'}"

    def _create(self, path: Path, text: str) -> bool:
        """A link makes the file appear whole, and for only one of those who try."""
        make_private(self.folder)
        draft = path.with_name(f".{os.urandom(6).hex()}.part")
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, path)
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        return True

    def claim(self, action: PolicyAction) -> bool:
        """False if another console was first. A claim is never given back: a lost action beats a double one."""
        won = self._create(self._path(action), json.dumps(asdict(action)))
        if action.state not in HELD:
            self.drop_held(action)
        return won

    def save(self, action: PolicyAction) -> None:
        replace_private(self._path(action), json.dumps(asdict(action)))

    def drop_held(self, action: PolicyAction) -> None:
        (self.folder / f"{action.id}.held.json").unlink(missing_ok=True)

    def owner(self) -> str:
        """A name for this state folder, by which a cluster tells it from that of another machine."""
        path = self.folder / "owner"
        if not path.exists():
            self._create(path, os.urandom(8).hex())
        return path.read_text()

    def _list(self) -> Sequence[PolicyAction]:
        read = {}
        with os.scandir(self.folder) as entries:
            for entry in (entry for entry in entries if entry.name.endswith(".json")):
                with contextlib.suppress(OSError, ValueError, Invalid):
                    info = entry.stat()
                    stamp = entry.name, info.st_ino, info.st_mtime_ns
                    read[stamp] = self._read.get(stamp) or build(
                        PolicyAction, json.loads(Path(entry.path).read_bytes())
                    )
        self._read = read
        return [action for action in read.values() if action.version == VERSION]

    def all(self) -> tuple[PolicyAction, ...]:
        """Oldest first. While nothing changes, this costs one `stat`."""
        with self._lock:
            self._refresh()
            return self._all

    def _refresh(self) -> None:
        try:
            changed = self.folder.stat().st_mtime_ns
            if changed != self._listed:
                settled = abs(time.time() - changed / 1e9) > _COARSE_SECONDS
                latest = {
                    action.id: action for action in sorted(self._list(), key=lambda found: found.state not in HELD)
                }
                self._all = tuple(sorted(latest.values(), key=lambda action: action.at))
                self._listed = changed if settled else None
        except FileNotFoundError:
            self._all = ()
        except OSError:  # what was read still holds, and a claim does not depend on it
            pass

    def forget(self, actions: Iterable[PolicyAction]) -> None:
        for action in actions:
            self._path(action).unlink(missing_ok=True)

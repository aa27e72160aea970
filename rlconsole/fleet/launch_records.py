"""What was launched from here: one small file each, which every console reads to hold the run to its contract."""

import contextlib
import json
import os
import posixpath
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.job import Job
from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.contracts import Contract
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import replace_private
from rlconsole.config.settings import Config
from rlconsole.storage.cluster_identity import is_same_cluster, name_in
from rlconsole.text import duration, plural
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.chains import Chain
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.contract import Term
from rlconsole.verdicts.findings import Findings

VERSION = 1
KEPT_SECONDS = 90 * 86400
SAME_JOB_SECONDS = 7 * 86400
SUBMIT_SECONDS = 2000
"""A launcher may take this long to reach sbatch."""
SAME = "the same as here"
SCALAR_STEPS = 50
"""Scalars of episodes appear only once one has ended."""


@dataclass(frozen=True)
class Launch:
    """The record of one launch: what was asked for, and which job it became."""

    id: str
    recipe: str
    cluster: str
    """The cluster's identity."""
    at: float
    given: dict[str, str] = field(default_factory=dict)
    waived: tuple[str, ...] = ()
    command: str = ""
    job: str = ""
    """Empty until it is known whether the submission went through."""
    name: str = ""
    contract: Contract | None = None
    long_wait: str = ""
    checkpoints: str = ""
    basis: str = ""
    """A digest of the recipe and the code, which an automatic retry must find unchanged."""
    retries: int = 0
    retry_note: str = ""
    """What came of its retry."""
    hashes: dict[str, str] = field(default_factory=dict)
    """By path. A deleted file has an empty one."""
    snapshot: str = ""
    below: tuple[str, ...] = (".",)
    compared: str = ""
    scalars: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    """While the job is not known: the ids that were there before it, and the last moment that it can be from."""
    until: float = 0
    version: int = VERSION
    task: str = ""
    """Set if the record is for one task of an array."""
    code: str = ""
    """Each checkout that it was launched from, with its commit and state."""
    ledger: str = ""
    """The folder of its project's ledger, if that is not the configured one."""
    ledger_is_remote: bool = False

    def made(self, job: Job) -> bool:
        is_own = self.job == job.base_id and self.task in ("", job.task)
        return is_own and -SAME_JOB_SECONDS < job.first_submitted - self.at < SAME_JOB_SECONDS

    def surely_made(self, job: Job) -> bool:
        """Its id, name and time all fit, which no job of another cluster would."""
        in_time = -SUBMIT_SECONDS < job.first_submitted - self.at < SUBMIT_SECONDS
        return self.made(job) and in_time and self.name in ("", job.name, job.first_name)

    def for_task(self, job: Job) -> "Launch":
        """Each task of an array is retried on its own, and so needs a record of its own."""
        if self.task or not job.task.isdecimal():
            return self
        return replace(self, id=f"{self.id}-task{job.task}", task=job.task)


@dataclass(frozen=True)
class Launched:
    """One cluster's launches by job id, the more specific and the newer first."""

    own: dict[str, list[Launch]] = field(default_factory=dict)
    possible: dict[str, list[Launch]] = field(default_factory=dict)
    """Those of a cluster that may be this one under another host, Slurm setting or name."""

    def of_job(self, job: Job) -> Launch | None:
        own = (launch for launch in self.own.get(job.base_id, ()) if launch.made(job))
        possible = (launch for launch in self.possible.get(job.base_id, ()) if launch.surely_made(job))
        return next(own, None) or next(possible, None)

    def of_attempt(self, chain: Chain, attempt: Attempt) -> Launch | None:
        """The launch of this attempt, or of an earlier job of its run whose own script has gone on under its name."""
        for earlier in reversed(chain[: chain.index(attempt) + 1]):
            launch = self.of_job(earlier.job) if earlier.job else None
            if launch and earlier.job and (earlier is attempt or launch.name == earlier.job.name):
                return launch
        return None


def hashes_there(connection: Connection, folder: str, paths: Iterable[str]) -> dict[str, str]:
    """SHA-256 by path. It is empty for a file that is not there."""
    whole = {posixpath.normpath(posixpath.join(connection.expand(folder), path)): path for path in paths}
    found = dict.fromkeys(whole.values(), "")
    listed = list(whole)
    for start in range(0, len(listed), 200):
        reply = connection.call("run", argv=["sha256sum", "--", *listed[start : start + 200]])
        for escaped, digest, name in re.findall(r"(?m)^(\\?)([0-9a-f]{64}) [ *](.*)$", reply["out"]):
            name = (
                re.sub(r"\\(.)", lambda match: {"n": "\n", "r": "\r"}.get(match[1], match[1]), name)
                if escaped
                else name
            )
            if name in whole:
                found[whole[name]] = digest
    return found


def compare_code(connection: Connection, folder: str, below: Iterable[str], hashes: Mapping[str, str]) -> str:
    tried = [hashes_there(connection, posixpath.join(folder, inner), hashes) for inner in below]
    there = max(tried, key=lambda found: sum(map(bool, found.values())))
    other = [path for path, digest in hashes.items() if there[path] != digest]
    return f"{plural(len(other), 'other file')} in {folder}: {', '.join(other[:3])}" if other else SAME


class Launches:
    """The launch records in the state folder."""

    def __init__(self, config: Config) -> None:
        self._folder = config.state / "launches"
        self._settings = config.settings.launch
        self._clusters = {cluster.name for cluster in config.clusters}
        self._read: dict[str, tuple[int, Launch]] = {}

    def path(self, launch: Launch, suffix: str = "json") -> Path:
        return self._folder / f"{launch.id}.{suffix}"

    def save(self, launch: Launch) -> Launch:
        replace_private(self.path(launch), json.dumps(asdict(launch)))
        return launch

    def _as_stored(self, launch: Launch) -> Launch:
        return next((stored for stored in self.all() if stored.id == launch.id), launch)

    def update(self, launch: Launch, **changes: object) -> Launch:
        """From the file as it is now, since another console may have added to it."""
        current = self._as_stored(launch)
        return self.save(replace(current, **changes))  # type: ignore[arg-type]

    def all(self) -> list[Launch]:
        """Oldest first. A damaged file, or one of a later release, is passed over."""
        read = {}
        written = {}
        with contextlib.suppress(OSError), os.scandir(self._folder) as entries:
            for entry in (entry for entry in entries if entry.name.endswith(".json")):
                with contextlib.suppress(OSError, ValueError, Invalid):
                    info = entry.stat()
                    old = self._read.get(entry.name)
                    stamp = hash((info.st_mtime_ns, info.st_ino, info.st_size))
                    written[entry.name] = info.st_mtime
                    if old and old[0] == stamp:
                        read[entry.name] = old
                    elif time.time() - info.st_mtime < KEPT_SECONDS:
                        read[entry.name] = stamp, build(Launch, json.loads(Path(entry.path).read_bytes()))
        # By the newest one's time too, so that a clock that is wrong removes nothing.
        oldest = min(time.time(), max(written.values(), default=0)) - KEPT_SECONDS
        for name in (name for name, at in written.items() if at < oldest):
            read.pop(name, None)
            for suffix in (".json", ".retried"):
                with contextlib.suppress(OSError):
                    (self._folder / name).with_suffix(suffix).unlink()
        self._read = read
        return sorted(
            (launch for _, launch in read.values() if launch.version == VERSION), key=lambda launch: launch.at
        )

    def on(self, cluster: ClusterConfig) -> Launched:
        launched = Launched()
        launches = [launch for launch in reversed(self.all()) if launch.job]
        identities = {launch.cluster for launch in launches}
        same = {identity for identity in identities if is_same_cluster(cluster, identity)}
        others = self._clusters - {cluster.name}
        possible = {identity for identity in identities - same if name_in(identity) not in others}
        for launch in sorted(launches, key=lambda launch: not launch.task):
            if launch.cluster in same:
                launched.own.setdefault(launch.job, []).append(launch)
            elif launch.cluster in possible:
                launched.possible.setdefault(launch.job, []).append(launch)
        return launched

    def _code(self, launch: Launch, connection: Connection, findings: Findings) -> Term:
        """Compared once: scratch is purged, and a workspace may be edited on purpose later."""
        folder = launch.snapshot or next((term.seen for term in findings.terms if term.name == "snapshot"), None)
        if not launch.compared and folder:
            launch = self._as_stored(launch)  # the tasks of an array share a launch, and one may just have compared it
        if not launch.compared and folder:
            launch = replace(launch, compared=compare_code(connection, folder, launch.below, launch.hashes))
            with contextlib.suppress(OSError):
                self.update(launch, compared=launch.compared)
        return Term("code", (SAME,), launch.compared or None)

    def _scalars(self, launch: Launch, attempt: Attempt, keys: Iterable[str]) -> list[Term]:
        keys = list(keys) if launch.scalars else []
        seen = {name for name in launch.scalars for key in keys if f"/{key}".endswith(f"/{name}")}
        if seen - set(launch.seen):
            with contextlib.suppress(OSError):
                self.update(launch, seen=tuple(sorted({*seen, *launch.seen})))
        steps = (attempt.facts.last_step or 0) - (attempt.facts.first_step or 0)
        due = steps >= SCALAR_STEPS or attempt.finished
        found = {name: name in seen or name in launch.seen for name in launch.scalars}
        return [
            Term(name, ("logged",) if due or there else (), "logged" if there else None)
            for name, there in found.items()
        ]

    def add_to(
        self,
        findings: Findings,
        launch: Launch,
        connection: Connection,
        attempt: Attempt,
        keys: Iterable[str],
        now: float,
    ) -> Findings:
        """What a launch asks of its run beyond the lines of its log."""
        job = attempt.job
        news = []
        assert job
        findings = replace(findings, contract=f"{launch.recipe}, launch {launch.id}")
        if job.has_run and not findings.unreadable:
            try:
                code = [self._code(launch, connection, findings)] if launch.hashes else []
                findings = replace(findings, terms=(*findings.terms, *code, *self._scalars(launch, attempt, keys)))
            except ProbeError as error:
                findings = replace(findings, terms=(), unreadable=f"cannot compare the code: {error.cause}")
        if advice := self.advice(launch, job, now):
            news.append(Concern("long_wait", advice))
        return replace(findings, milestones=tuple(news))

    def advice(self, launch: Launch, job: Job, now: float) -> str:
        limit = self._settings.long_wait_seconds
        queued = job.is_waiting and not job.dependency and "held" not in job.reason.lower()
        long = queued and launch.long_wait and now - job.submitted >= limit
        return f"It has waited over {duration(limit)}. {launch.long_wait}" if long else ""

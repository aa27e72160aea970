"""Decides whose each metric file is. Where the evidence fits several jobs, it is nobody's."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from rlconsole.fleet.ingest.discovery.clues import LONG_ID, PARTS, Clues, Naming, is_within, own_id
from rlconsole.fleet.ingest.discovery.in_folders import WANDB_RUNS
from rlconsole.fleet.ingest.discovery.nodes import ANOTHER_JOB, NOBODY
from rlconsole.fleet.ingest.discovery.sightings import SLACK_SECONDS, Sighting, is_outside, window
from rlconsole.storage.metric_source import TABLES

ROUNDS = 32


class Proof(IntEnum):
    """Why a file may be a job's, the weakest first."""

    OTHER_HOST = 0
    """The job's log names its folder, and its host is no known node, as in a container."""
    NEARBY = 1
    """It was made where, when and on the host that the job ran."""
    NAMED = 2
    ID_IN_PATH = 3
    WRITER = 4
    """The job's process writes it, or the file's own metadata names the job."""
    CHOSEN = 5


@dataclass(frozen=True)
class Claim:
    """One job's claim to one file."""

    clues: Clues
    proof: Proof
    on_time: bool = True
    named_depth: int = 0
    """The length of the deepest place above the file that the job names."""
    by_trainer: bool = False


def _is_part(name: str) -> bool:
    return re.sub(r"[-_]", "", name.lower()) in PARTS or bool(re.fullmatch(rf"{WANDB_RUNS}|rank[-_]?\d+", name))


def run_folder(file: Sighting) -> str:
    """Its folder, without the last names that only stand for a part of a run, such as `tensorboard/eval`."""
    folder = file.folder
    while _is_part(posixpath.basename(folder)) and not re.fullmatch(WANDB_RUNS, posixpath.basename(folder)):
        folder = posixpath.dirname(folder)
    return folder


def _is_directly_in(path: str, place: str) -> bool:
    return all(map(_is_part, path[len(place) :].split("/")[1:-1]))


def _may_be_in_time(file: Sighting, clues: Clues) -> bool:
    first, last = window(clues)
    if not first <= file.modified <= last:
        return False
    if file.created and clues.job.ended and file.created > clues.job.ended + SLACK_SECONDS:
        return False
    return file.kind in TABLES or (file.created or file.created_by) >= first  # a table may be written anew


def _is_on_time(file: Sighting, clues: Clues) -> bool:
    """With no allowance for clocks. Slurm's times are whole seconds."""
    job = clues.job
    made = file.created or min(file.created_by, file.modified)
    return (job.started or 0) <= made and not (job.ended and max(made, file.modified) > job.ended + 2)


def _is_another_users(file: Sighting, clues: Clues) -> bool:
    """A container may write as root, and a file server may call that nobody."""
    return bool(clues.job.user) and file.owner not in ("", "root", "nobody", clues.job.user)


def _has_id(path: str, clues: Clues) -> bool:
    job = clues.job
    if len(job.base_id) < LONG_ID or job.process:
        return False
    return any(name in path and re.search(rf"(?<!\d){re.escape(name)}(?!\d)", path) for name in {own_id(job), job.id})


@dataclass
class HostFacts:
    """What is known besides the files' and the jobs' own clues."""

    writers: dict[Sighting, str] = field(default_factory=dict)
    """The key of the job whose process was seen to write each."""
    known_hosts: Collection[str] = ()

    def unclaimed(self, clues: Clues) -> list[Sighting]:
        """The files that strangers were seen to write while this job ran."""
        strangers = (file for file, writer in self.writers.items() if writer in (NOBODY, ANOTHER_JOB))
        return [file for file in strangers if _may_be_in_time(file, clues)]


def _is_in_chosen(file: Sighting, clues: Clues) -> bool:
    return any(is_within(path, clues.chosen) for path in file.paths)


def _chosen_files(files: Sequence[Sighting], clues: Clues) -> list[Sighting]:
    """Other jobs may write to an attached folder too, before or after. The files that fit this job best are meant."""
    by_kind: dict[str, list[Sighting]] = {}
    for file in files:
        if _is_in_chosen(file, clues) and (file.created or 0) <= clues.chosen_at:
            by_kind.setdefault(file.kind, []).append(file)
    meant = []
    for alike in by_kind.values():
        in_time = [file for file in alike if _may_be_in_time(file, clues)]
        meant += [file for file in in_time if file.host in clues.hosts] or in_time or alike
    return meant


def _is_printed_run(file: Sighting, clues: Clues) -> bool:
    """W&B makes a folder for each run. One that the log names is the job's, though it was copied or touched since."""
    named = (clues.places.get(posixpath.dirname(path)) for path in file.paths)
    return file.kind == "wandb" and Naming.BY_TRAINER in named


def _claim(file: Sighting, clues: Clues, evidence: HostFacts) -> Claim | None:
    is_ruled_out = clues.chosen and not (_is_in_chosen(file, clues) and (file.created or 0) > clues.chosen_at)
    if is_ruled_out or not (_may_be_in_time(file, clues) or _is_printed_run(file, clues)):
        return None
    job = clues.job
    above = [
        (place, naming, _is_directly_in(path, place))
        for path in file.paths
        for place, naming in clues.places.items()
        if is_within(path, place)
    ]
    direct = max((naming for _, naming, is_direct in above if is_direct), default=Naming.MENTIONED)
    depth = max((len(place) for place, naming, _ in above if naming), default=0)
    on_time = _is_on_time(file, clues)

    def claim(proof: Proof) -> Claim:
        return Claim(clues, proof, on_time, depth, direct == Naming.BY_TRAINER)

    writer = evidence.writers.get(file)
    if writer or (file.job_id and not job.process):
        is_own = writer == job.key if writer else file.job_id in (job.raw_id, job.id)
        return claim(Proof.WRITER) if is_own else None
    of_earlier_life = job.restarts and (file.created or file.modified) < (job.started or 0)
    is_elsewhere = bool(file.host) and file.host not in clues.hosts and not of_earlier_life
    if any(naming == Naming.WITH_ITS_ID for _, naming, _ in above) or _has_id(file.path, clues):
        return claim(Proof.ID_IN_PATH)
    is_remembered = bool(clues.remembered and on_time and any(map(clues.remembered.match, file.paths)))
    if is_elsewhere:
        is_named = direct >= Naming.IN_LOG or is_remembered
        return claim(Proof.OTHER_HOST) if is_named and file.host not in evidence.known_hosts else None
    # A run that began a moment before this job may have been given the same folder.
    if direct >= Naming.IN_LOG or (direct and (on_time or of_earlier_life or file.kind in TABLES)):
        return claim(Proof.NAMED) if direct >= Naming.IN_LOG or not clues.does_only_chores else None
    is_near = above or any(is_within(path, folder) for path in file.paths for folder in clues.workdirs)
    if is_near and on_time and not (clues.does_only_chores or writer == NOBODY or _is_another_users(file, clues)):
        return claim(Proof.NEARBY)
    return None


def _not_contradicted(file: Sighting, claims: list[Claim]) -> list[Claim]:
    """Where the file's path mentions one job's seed or environment, a job with another value for it is out."""
    phrases = file.phrases(claims[0].clues.job.workdir)
    mentioned = [{key for key, own in claim.clues.phrases.items() if not phrases.isdisjoint(own)} for claim in claims]
    keys = set[str]().union(*mentioned)
    pairs = zip(claims, mentioned, strict=True)
    return [claim for claim, own in pairs if not (keys - own) & claim.clues.phrases.keys()] or claims


def _not_of_other_trainers(file: Sighting, claims: list[Claim]) -> list[Claim]:
    """Where the file's path shows one job's trainer, the jobs that are known to run another are out."""
    below = file.path.removeprefix(claims[0].clues.job.workdir)
    trainers = filter(None, (claim.clues.trainer for claim in claims))
    shown = {trainer.name for trainer in trainers if trainer.layout.path_mark and trainer.layout.path_mark in below}
    return [claim for claim in claims if not (shown and claim.clues.trainer) or claim.clues.trainer.name in shown]


def _best_claims(file: Sighting, jobs: Sequence[Clues], evidence: HostFacts) -> list[Claim]:
    claims = [claim for clues in jobs if (claim := _claim(file, clues, evidence))]
    best = max(((claim.proof, claim.on_time) for claim in claims), default=None)
    claims = [claim for claim in claims if (claim.proof, claim.on_time) == best]
    if file.kind in TABLES:  # one that is written anew keeps its date of birth
        claims = [claim for claim in claims if not is_outside(file, claim.clues)] or claims
    if len(claims) < 2:
        return claims
    # A job that names no folder may write to the same one by default.
    deepest = max(claim.named_depth for claim in claims)
    claims = [claim for claim in claims if claim.named_depth == deepest or not claim.clues.names_a_place]
    return _not_contradicted(file, _not_of_other_trainers(file, claims))


def _is_other_run(own: Sighting, file: Sighting) -> bool:
    if own.pid and (own.host, own.pid) == (file.host, file.pid):
        return False
    return own.kind == file.kind and (own.folder == file.folder or run_folder(own) != run_folder(file))


@dataclass
class Ownership:
    """Each job's files, by its key, and the files that could as well be another job's."""

    own: dict[str, dict[Sighting, Claim]] = field(default_factory=dict)
    disputed: dict[Sighting, list[Claim]] = field(default_factory=dict)

    @cached_property
    def disputes(self) -> dict[str, list[Sighting]]:
        """By job, once all is decided."""
        found: dict[str, list[Sighting]] = {}
        for file, claims in self.disputed.items():
            for claim in claims:
                found.setdefault(claim.clues.job.key, []).append(file)
        return found

    def _give(self, file: Sighting, claim: Claim) -> None:
        self.own.setdefault(claim.clues.job.key, {})[file] = claim

    def _last_without_a_file(self, file: Sighting, claims: list[Claim]) -> Claim | None:
        """The one job that is left, if each of the others has a run of its own."""
        left = []
        busy = []
        for claim in claims:
            others = [own for own in self.own.get(claim.clues.job.key, ()) if own.kind == file.kind]
            if others and all(_is_other_run(own, file) for own in others):
                busy.append((claim, others))
            else:
                left.append(claim)
            if len(left) > 1:
                return None
        for claim, others in busy if left else ():
            # A job of another script may have gone on to a second run, beside a job that trains nothing.
            was_still_writing = any(own.modified > (file.created or file.modified) for own in others)
            if claim.clues.script != left[0].clues.script and not was_still_writing:
                return None
        return left[0] if left else None

    def _eliminate(self) -> None:
        for _ in range(ROUNDS):
            left = {file: self._last_without_a_file(file, claims) for file, claims in self.disputed.items()}
            settled = {file: claim for file, claim in left.items() if claim}
            if not settled:
                return
            for file, claim in settled.items():
                del self.disputed[file]
                self._give(file, claim)

    def _follow_event_files(self, files: Sequence[Sighting]) -> None:
        """A table names no host. One in a run's folder is of whoever wrote the event files there."""
        owner_of = {file: key for key, own in self.own.items() for file in own}
        owners: dict[str, set[str | None]] = {}
        for file in files:
            if file.kind == "tensorboard":
                owners.setdefault(run_folder(file), set()).add(owner_of.get(file))
        for file in files:
            beside = owners.get(run_folder(file)) if file.kind in TABLES else None
            key = owner_of.get(file)
            if beside and key and key not in beside and self.own[key][file].proof == Proof.NEARBY:
                del self.own[key][file]
            elif beside and len(beside) == 1 and file in self.disputed:
                for claim in self.disputed[file]:
                    if claim.clues.job.key in beside:
                        del self.disputed[file]
                        self._give(file, claim)

    @classmethod
    def decide(cls, files: Sequence[Sighting], jobs: Sequence[Clues], evidence: HostFacts) -> "Ownership":
        found = cls()
        for clues in jobs:
            for file in _chosen_files(files, clues) if clues.chosen else ():
                found._give(file, Claim(clues, Proof.CHOSEN))
        attached = {file for own in found.own.values() for file in own}
        for file in files:
            claims = [] if file in attached else _best_claims(file, jobs, evidence)
            if len(claims) > 1:
                found.disputed[file] = claims
            elif claims:
                found._give(file, claims[0])
        found._eliminate()
        found._follow_event_files(files)
        return found

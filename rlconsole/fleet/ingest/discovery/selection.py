"""Which of a job's files make its curve. The files of several runs are offered, and never merged."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rlconsole.fleet.ingest.discovery.clues import Clues, is_within
from rlconsole.fleet.ingest.discovery.ownership import Claim, Proof, run_folder
from rlconsole.fleet.ingest.discovery.sightings import Sighting
from rlconsole.storage.metric_source import TABLES
from rlconsole.trainers.generic import names

MAX_CANDIDATES = 12
HEADER_BYTES = 100
"""An event file of up to this size holds nothing but its version."""


@dataclass
class Selection:
    """The files that one job gets, and the folders or files that it is only offered."""

    files: list[Sighting] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """The paths that it held and that were judged again. It loses those that are not among its `files`."""


def _overlap(first: Sighting, second: Sighting) -> bool:
    return (first.created or 0) < second.modified and (second.created or 0) < first.modified


def _is_one_run(first: Sighting, second: Sighting, claims: Mapping[Sighting, Claim]) -> bool:
    if first.kind != "tensorboard":
        return False
    if first.folder == second.folder:  # two writers at once may be two ranks, or this job and one that is not known
        is_proved = {claims[first].proof, claims[second].proof} <= {Proof.ID_IN_PATH, Proof.WRITER}
        return is_proved or not _overlap(first, second) or bool(first.pid and first.pid == second.pid)
    # A writer may make a subfolder for each of its tags, beside the file of its own.
    outer, inner = sorted((first, second), key=lambda file: len(file.folder))
    is_tag = is_within(inner.folder, outer.folder) and outer.pid == inner.pid and _overlap(outer, inner)
    return is_tag or run_folder(first) == run_folder(second)


def _runs(files: Iterable[Sighting], claims: Mapping[Sighting, Claim]) -> list[list[Sighting]]:
    runs: list[list[Sighting]] = []
    for file in sorted(files, key=lambda file: (len(file.folder), file.path)):
        run = next((run for run in runs[-MAX_CANDIDATES:] if _is_one_run(run[0], file, claims)), None)
        if run:
            run.append(file)
        else:
            runs.append([file])
    return runs


def _telling_tables(tables: list[Sighting]) -> list[Sighting]:
    """In each folder, the files that hold its likeliest reward. One of evaluations gives way to one of training."""
    by_folder: dict[str, list[Sighting]] = {}
    for table in tables:
        by_folder.setdefault(table.folder, []).append(table)
    kept = []
    for beside in by_folder.values():
        reward = names.pick_reward(name for table in beside for name in table.metrics)
        best = [table for table in beside if reward in table.metrics] or beside
        best = [table for table in best if not names.is_evaluation(posixpath.basename(table.path))] or best
        kept += [table for table in best if table.kind == "csv"] or best
    return [table for table in kept if names.pick_reward(table.metrics)] or kept


def _likeliest(runs: list[list[Sighting]], claims: Mapping[Sighting, Claim], clues: Clues) -> list[list[Sighting]]:
    def standing(run: list[Sighting]) -> tuple[bool, ...]:
        proof = max(claims[file].proof for file in run)
        return (
            proof > Proof.OTHER_HOST,
            any(claims[file].by_trainer for file in run),
            bool(clues.remembered and any(clues.remembered.match(file.path) for file in run)),
            clues.job.is_live or any(file.size > HEADER_BYTES for file in run),
            proof >= Proof.ID_IN_PATH,
            proof >= Proof.NAMED,
            any(claims[file].on_time for file in run),
        )

    best = max(map(standing, runs), default=None)
    return [run for run in runs if standing(run) == best]


def _offers(files: Iterable[Sighting], everything: Sequence[Sighting]) -> list[str]:
    """A folder, or the file itself where its folder has others of its kind."""
    found: dict[str, None] = {}
    for file in files:
        is_shared = any(
            other is not file and (other.folder, other.kind) == (file.folder, file.kind) for other in everything
        )
        found[file.path if is_shared or file.kind in TABLES else posixpath.dirname(file.path)] = None
        if len(found) == MAX_CANDIDATES:
            break
    return sorted(found)


def select(
    clues: Clues, claims: Mapping[Sighting, Claim], disputed: Sequence[Sighting], everything: Sequence[Sighting]
) -> Selection:
    job = clues.job
    files = list(claims)
    found = Selection()
    doubtful = list(disputed)
    for kinds in (("tensorboard",), ("wandb",), TABLES):
        alike = [file for file in files if file.kind in kinds]
        alike = _telling_tables(alike) if kinds == TABLES else alike
        earlier = [file for file in alike if job.restarts and file.modified < (job.started or 0)]
        runs = _likeliest(_runs((file for file in alike if file not in earlier), claims), claims, clues)
        if len(runs) > 1:
            doubtful += [run[0] for run in runs]
        else:
            found.files += earlier + [file for run in runs for file in run]
    # A table says little of its writer, so it does not stand in for event files that could not be told apart.
    if any(file.kind not in TABLES for file in doubtful):
        found.files = [file for file in found.files if file.kind not in TABLES or claims[file].proof > Proof.NEARBY]
        doubtful = [file for file in doubtful if file.kind not in TABLES]
    found.candidates = _offers(doubtful, everything)
    return found

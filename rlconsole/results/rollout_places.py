"""Where a run's rollouts may lie, from the surest place to the least sure."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from rlconsole.checkpoints import unnamed
from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.errors import Refused
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.targets import Target
from rlconsole.probe.dumps.dump_files import STEP, name_pattern
from rlconsole.probe.wire import Message
from rlconsole.storage import curves
from rlconsole.storage.metric_source import ON_DISK
from rlconsole.text import listed
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.layouts.named import Checkpoints
from rlconsole.trainers.layouts.plain import places_of
from rlconsole.verdicts.attempt import Attempt

FOR_EVER = 1e11


@dataclass(frozen=True)
class Places:
    """One guess at where rollouts lie: each kind of dump to look for, with its folders, oldest first."""

    kinds: Sequence[tuple[Dumps, Sequence[str]]]
    is_given: bool = False
    """They are meant for rollouts, so their files count whatever they are called."""
    is_one_of: bool = False
    """They are different runs' folders, of which only one may have any."""
    is_shared: bool = False
    """Other runs write there too, so only what was written while this one ran counts."""
    metrics: Sequence[str] = ()
    step_ends: Sequence[tuple[float, int]] = ()

    def for_probe(self) -> Message:
        kinds = [
            asdict(kind) | {"places": list(dict.fromkeys(places)), "parts": kind.reward_parts(self.metrics)}
            for kind, places in self.kinds
        ]
        return {"kinds": kinds, "is_given": self.is_given, "step_ends": self.step_ends}


def known_trainers(target: Target) -> list[Trainer]:
    return [trainer for trainer in run_layouts.trainers_of(target.attempts) if trainer.name != GENERIC]


def every_kind(catalog: Catalog) -> list[Dumps]:
    return [kind for trainer in catalog.values() for kind in trainer.rollouts]


def at_path(catalog: Catalog, path: str) -> Places:
    return Places([(kind, [path]) for kind in every_kind(catalog)], is_given=True)


def below(catalog: Catalog, connection: Connection, folder: str) -> Iterator[Places]:
    if children := folders.subfolders(connection, [folder], r"[^.].*"):
        yield Places([(kind, children) for kind in every_kind(catalog)], is_one_of=True)


def _step_ends(target: Target) -> list[tuple[float, int]]:
    """About when each step ended, counted back from each job's last. The step after them has not ended yet."""
    ends = []
    for attempt in target.attempts:
        if attempt.job and attempt.step_at:
            elapsed = curves.elapsed(
                target.store, curves.having([source for source in target.sources if source.owner == attempt.job.key])
            )
            ends += [(attempt.step_at - elapsed.values[-1] + seconds, step) for step, seconds in elapsed]
    return [*sorted(ends), (FOR_EVER, max(ends)[1] + 1)] if ends else []


def _candidates(attempt: Attempt, folder: str) -> list[str]:
    """Where a folder that a log names may be, the likeliest last."""
    beside = [posixpath.dirname(log.path) for log in attempt.logs[:1]]
    path = attempt.absolute(folder)
    if not posixpath.isabs(path):  # a log that has no job
        return [posixpath.normpath(posixpath.join(place, up, path)) for place in beside for up in ("..", ".")]
    return places_of(path, beside)[::-1]


def _note(kind: Dumps, attempt: Attempt) -> str | None:
    printed = attempt.notes.printed
    return next((printed[name] for name in kind.notes if name in printed), None)


def _is_off(kind: Dumps, attempts: Sequence[Attempt]) -> bool:
    return {_note(kind, attempt) for attempt in attempts} - {None} == {""}


def _noted(kind: Dumps, attempts: Sequence[Attempt]) -> list[str]:
    found = []
    for attempt in attempts:
        if folder := _note(kind, attempt):
            found += _candidates(attempt, folder)
    return found


def _own_folders(target: Target) -> list[str]:
    files = (source.path for source in target.sources if source.kind in ON_DISK and source.kind != "log")
    found = [posixpath.dirname(path) for path in files]
    for attempt in target.attempts:
        for folder in filter(None, (attempt.run_folder, attempt.notes.checkpoint_folder, attempt.notes.log_folder)):
            found += _candidates(attempt, folder)
    return found


def _unnamed(target: Target, kinds: Sequence[Dumps]) -> list[str]:
    """The folder that gained such files while the run's jobs ran, unless it could be a neighbour's."""
    names = [posixpath.basename(path) for kind in kinds for path in kind.files]
    patterns = tuple(dict.fromkeys(name_pattern(name) for name in names if STEP in name))
    found = unnamed.search(target, Checkpoints(patterns)) if patterns else None
    if found and found.offers:
        cause = f"its log does not say where its rollouts are, and they may be in {listed(found.offers, 5, ' or ')}"
        fixes = [
            "Give the right folder to 'rlconsole rollouts', as CLUSTER:/FOLDER.",
            *(kind.setting for kind in kinds),
        ]
        raise Refused(target.name, cause, " ".join(filter(None, fixes)))
    return [found.folder] if found else []


def _ran_together(first: Job, second: Job) -> bool:
    began = max(first.started or FOR_EVER, second.started or FOR_EVER)
    return began < min(first.ended or FOR_EVER, second.ended or FOR_EVER)


def _working_folders(target: Target) -> list[str]:
    """Those of its jobs and logs, unless another run of its trainer worked there at the same time."""
    own = {attempt.job.key: attempt.job for attempt in target.attempts if attempt.job}
    sources = target.store.by_owner()
    for key, other in list(target.store.jobs.items()) if own else []:
        is_alike = key not in own and any(source.facts.trainer == target.framework for source in sources.get(key, ()))
        if is_alike and any(other.workdir == job.workdir and _ran_together(other, job) for job in own.values()):
            return []
    beside = [posixpath.dirname(log.path) for attempt in target.attempts for log in attempt.logs[:1]]
    return [*filter(None, (job.workdir for job in own.values())), *beside]


def of_run(target: Target) -> Iterator[Places]:
    """Each is worked out only when those before it have found nothing."""
    kinds = [kind for trainer in known_trainers(target) for kind in trainer.rollouts] or every_kind(target.catalog)
    metrics = curves.keys(target.sources)
    step_ends = _step_ends(target) if any(kind.trials for kind in kinds) else []

    def guess(folders_of: Sequence[Sequence[str]], *, is_given: bool = False) -> Iterator[Places]:
        if pairs := [(kind, places) for kind, places in zip(kinds, folders_of, strict=True) if places]:
            yield Places(pairs, is_given, metrics=metrics, step_ends=step_ends)

    def in_all(places: Sequence[str], *, is_given: bool = False) -> Iterator[Places]:
        return guess([places] * len(kinds), is_given=is_given)

    yield from guess([_noted(kind, target.attempts) for kind in kinds], is_given=True)
    if kinds and _is_off(kinds[0], target.attempts):  # any that a search found would be another run's
        return
    yield from in_all(_own_folders(target))
    if (layout := run_layouts.own_layout(target.connection, target.attempts)) and layout.folder:
        yield from in_all([layout.folder, posixpath.join(layout.folder, layout.name)])
    yield from in_all(_unnamed(target, kinds), is_given=True)
    yield from (replace(places, is_shared=True) for places in in_all(_working_folders(target)))

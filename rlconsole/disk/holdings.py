"""The checkpoints that runs hold on disk, found through their layouts and measured. It changes nothing."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial

from rlconsole.checkpoints import unnamed
from rlconsole.cluster import folders, sizes
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.replay import read_in_batches
from rlconsole.cluster.sizes import Contents
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.runs import run_layouts
from rlconsole.results.references import RunReference
from rlconsole.text import listed
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.trainers.layouts.base import Layout, Save, Saves, run_name_of
from rlconsole.trainers.layouts.plain import PlainLayout

TRASH = ".rlconsole-pruning-"
"""Starts the name of what has been renamed for removal."""
USUAL_NAMES = "model_N.pt, global_step_N, step_N, checkpoint-N and NAME_N_steps.zip"


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


@lru_cache(20_000)
def _at_any_step(name: str) -> str:
    return re.sub(r"(?<=step)_?\d+|[0-9a-f]{32}", "N", name)


@dataclass(frozen=True)
class HeldCheckpoint:
    """One file or folder that a trainer saved at a step."""

    step: int
    path: str
    series: int
    """Which of its layout's series it is in. Series 0 is the one in which the best is sought."""
    save: Save
    contents: Contents

    @cached_property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def whole(self) -> str:
        """The file or folder that is named for its step. A checkpoint may be only a part of that."""
        return self.folder if posixpath.basename(self.path).isalpha() else self.path

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Its files and links, each by what it is called at any step."""
        start = "" if self.whole == self.path else f"{posixpath.basename(self.path)}/"
        return {_at_any_step(start + name): name for name in (*self.contents.sizes, *self.contents.links)}

    @cached_property
    def real_folder(self) -> str:
        return posixpath.dirname(self.contents.real)


@dataclass(frozen=True)
class Holdings:
    """One run's checkpoints."""

    reference: RunReference
    layout: Layout
    saves: Saves
    roots: tuple[str, ...] = ()
    """The run's own folders."""
    series: Sequence[Mapping[int, Save]] = ()
    resume_steps: frozenset[int] = frozenset()
    """Those that the trainer has noted down to resume from."""
    trash: Sequence[str] = ()
    trouble: UserError | None = None
    """Why the checkpoints could not all be listed."""
    checkpoints: Sequence[HeldCheckpoint] = ()
    """By step, once they are measured."""
    leftovers: Mapping[str, int] = field(default_factory=dict)
    """The bytes of each piece of trash, which a prune that was broken off has left."""

    @property
    def folder(self) -> str:
        return self.roots[-1] if self.roots else self.saves.folder if self.saves.is_known else ""

    @property
    def where(self) -> str:
        return f"{self.reference.cluster}:{self.folder}" if self.reference.cluster else self.folder

    @cached_property
    def paths(self) -> list[str]:
        return [save.path for series in self.series for save in series.values()]

    @cached_property
    def names(self) -> set[str]:
        """What a job or the ledger may call the run, whichever of its folders or jobs the user has named."""
        run = self.reference.target.run
        places = [*self.roots, *([] if self.layout.name else {checkpoint.folder for checkpoint in self.checkpoints})]
        jobs = (word for job in (run.jobs if run else ()) for word in (job.id, job.name))
        return {self.reference.name, self.layout.name, *map(run_name_of, places), *jobs} - {"", "checkpoints"}

    def root_of(self, path: str) -> str:
        """The outermost of the run's folders that holds it, or else the folder that it lies in."""
        return min((root for root in self.roots if is_within(path, root)), key=len, default=posixpath.dirname(path))

    @cached_property
    def by_series(self) -> list[list[HeldCheckpoint]]:
        numbers = range(len(self.series))
        return [[checkpoint for checkpoint in self.checkpoints if checkpoint.series == number] for number in numbers]

    @cached_property
    def trainer_is_known(self) -> bool:
        trainers = run_layouts.trainers_of(self.reference.target.attempts)
        return not isinstance(self.layout, PlainLayout) or any(trainer.name != GENERIC for trainer in trainers)

    @property
    def is_a_run(self) -> bool:
        """A name such as step_3 proves nothing by itself, so the folder must also be shown to be a run's."""
        sources = self.reference.target.sources
        return self.trainer_is_known or bool(self.resume_steps) or any(source.has_reward for source in sources)

    def check_known(self) -> None:
        target = self.reference.target
        if self.trouble:
            raise self.trouble
        if self.leftovers or (self.is_a_run and self.checkpoints):
            return
        if self.saves.offers:
            cause = (
                f"its log names no folder, and the checkpoints in {listed(self.saves.offers, 3)} may be another run's"
            )
            raise Refused(self.reference.name, cause, "Name the run's folder, as CLUSTER:/PATH.")
        if self.is_a_run and not self.saves.is_known:
            fix = "Name the folder that holds its checkpoints, as CLUSTER:/PATH."
            raise Refused(self.reference.name, "its log names no folder that exists, so no checkpoint is known", fix)
        if self.is_a_run:
            cause = f"no checkpoint was found in {self.folder}, by its trainer's layout or by names like {USUAL_NAMES}"
            raise Refused(self.reference.name, cause, "If they are elsewhere, name that folder.")
        trainers = listed(sorted(target.catalog.keys() - {GENERIC}), 30)
        cause = (
            f"no known layout, so nothing in it is removed. It was searched for the folders and logs of {trainers},"
            f" and for a log or metric file with a reward beside checkpoints like {USUAL_NAMES}"
        )
        raise Refused(self.folder or self.reference.name, cause, "Name the run's own folder, or its job.")


def _roots(reference: RunReference, layout: Layout, connection: Connection) -> tuple[str, ...]:
    if reference.given or not isinstance(layout, PlainLayout):
        return tuple(filter(None, [reference.given or layout.folder]))
    return tuple(run_layouts.existing(connection, reference.target.attempts, layout.roots))


def _named_below(reference: RunReference) -> list[str]:
    named = filter(None, (attempt.notes.checkpoint_folder for attempt in reference.target.attempts))
    paths = (posixpath.normpath(posixpath.join(reference.given, folder)) for folder in named)
    return [path for path in dict.fromkeys(paths) if is_within(path, reference.given)]


def _resume_steps(connection: Connection, layout: Layout, places: Iterable[str]) -> frozenset[int]:
    markers = [path for place in places for path in layout.resume_files(place)]
    texts = folders.texts(connection, markers, 32, strict=True).values()
    steps = (re.fullmatch(r"(?:global_step)?([0-9]{1,15})", text.strip()) for text in texts)
    return frozenset(int(found[1]) for found in steps if found)


def _locate(reference: RunReference, found: Saves | None, connection: Connection) -> Holdings:
    try:
        layout = run_layouts.find_layout(connection, reference.target.attempts, reference.given)
        saves = found or run_layouts.find_checkpoints(layout, reference.target.sources)
        if reference.given and not saves.by_step and isinstance(layout, PlainLayout):  # its logs may name a subfolder
            layout = replace(layout, roots=[reference.given, *_named_below(reference)])
            saves = run_layouts.find_checkpoints(layout, reference.target.sources)
        roots = _roots(reference, layout, connection)
        series = layout.on_disk(saves)
        places = sorted({posixpath.dirname(save.path) for saved in series for save in saved.values()})
        steps = _resume_steps(connection, layout, places) | set(filter(None, [saves.latest]))
        emptied = [*layout.checkpoint_folders(), *roots, *([saves.folder] if saves.is_known else [])]
        trash = folders.matching(connection, [*places, *emptied], rf"{re.escape(TRASH)}[0-9a-f]{{16}}")
    except UserError as error:
        roots = tuple(filter(None, [reference.given]))
        return Holdings(reference, Layout(reference.connection), Saves("", is_known=False), roots, trouble=error)
    return Holdings(
        reference, replace(layout, connection=reference.connection), saves, roots, series, steps, list(trash)
    )


def locate(connection: Connection, references: Sequence[RunReference]) -> list[Holdings]:
    """For any number of one cluster's runs, in a few requests. Nothing is measured yet."""
    readers = {str(index): partial(_locate, reference, None) for index, reference in enumerate(references)}
    found = read_in_batches(connection, readers)
    return [found[key] for key in readers]


def searched(held: Holdings) -> Holdings:
    """For a run whose logs do not say where it saves, with what a search around its files finds."""
    target = held.reference.target
    if held.paths or held.trouble or not (isinstance(held.layout, PlainLayout) and target.run and target.last_step):
        return held
    saves = unnamed.search(target)
    return _locate(held.reference, saves, target.connection) if saves else held


def _measured(held: Holdings, found: Mapping[str, Contents | ProbeError]) -> Holdings:
    checkpoints = [
        HeldCheckpoint(step, save.path, number, save, contents)
        for number, series in enumerate(held.series)
        for step, save in series.items()
        if isinstance(contents := found.get(save.path), Contents)
    ]
    checkpoints.sort(key=lambda checkpoint: (checkpoint.step, checkpoint.series))
    leftovers = {path: left.bytes for path in held.trash if isinstance(left := found.get(path), Contents)}
    unread = (
        Refused(path, f"cannot be read ({error.cause})", "Check its permissions.")
        for path in held.paths
        if isinstance(error := found.get(path), ProbeError)
    )
    return replace(held, checkpoints=checkpoints, leftovers=leftovers, trouble=held.trouble or next(unread, None))


def measure(connection: Connection, located: Sequence[Holdings]) -> list[Holdings]:
    tops = {path: held.root_of(path) for held in located for path in (*held.paths, *held.trash)}
    found = sizes.contents(connection, tops)
    return [_measured(held, found) for held in located]

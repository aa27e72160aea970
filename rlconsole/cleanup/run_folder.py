"""Makes sure that a folder is one run that can be published, and finds its parts through the trainer's layout."""

import contextlib
import json
import math
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cluster.local_files import edge, names, real
from rlconsole.errors import Refused, UserError
from rlconsole.fleet import path_targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.discovery import job_order
from rlconsole.fleet.runs import run_layouts
from rlconsole.storage import curves
from rlconsole.storage.metric_source import kind_of
from rlconsole.text import listed
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.layouts.publishable import LaunchFacts, PublishableLayout
from rlconsole.trainers.publishing.layout import DeclaredLayout

SFT_STATE = "trainer_state.json"
PLACES_LOOKED_AT = 50


@dataclass(frozen=True)
class RunFolder:
    """The folder that a cleanup is about, with the logs that it publishes."""

    trainer: str
    layout: PublishableLayout
    logs: list[Path]
    """Those of the run's jobs, which its curve is read from."""
    other_logs: tuple[Path, ...] = ()
    also_holds: tuple[str, ...] = ()
    shared_with: str = ""
    """Why the folder is never deleted, if it is more than the run's."""
    name: str = ""
    """Stands for the layout's, except in the queue: a name that is not the folder's may be a whole sweep's."""

    @property
    def path(self) -> Path:
        return self.layout.path

    @property
    def job(self) -> str:
        return self.name or self.layout.name

    @property
    def trainer_logs(self) -> list[Path]:
        return self.layout.trainer_logs(self.logs)

    @property
    def every_log(self) -> list[Path]:
        return [*self.logs, *self.trainer_logs, *self.other_logs]

    @property
    def job_ids(self) -> list[str]:
        return job_ids_in(self.logs)


def _is_supervised(folder: Path) -> bool:
    """Whether transformers' trainer wrote it, and its history has losses and no reward."""
    saves = [name for name in names(folder) if re.fullmatch(r"checkpoint-\d+", name)]
    states = (folder / name / SFT_STATE for name in (*sorted(saves, key=len, reverse=True), ""))
    history = next((edge(path) for path in states if path.is_file()), "")
    return '"loss"' in history and not re.search(r'"(reward|objective/scores)"', history)


def _unknown(catalog: Catalog, folder: Path) -> UserError:
    known = run_layouts.publishable(catalog)
    coded = " or ".join(layout.title or trainer.name for trainer, layout in reversed(known) if layout.finds_logs)
    shapes = "; ".join(f"{layout.shape} ({layout.title or trainer.name})" for trainer, layout in known)
    fix = (
        f"Name the folder that holds one of these, with its weights: {shapes}."
        " Describe any other under 'publish' in trainers/NAME.yaml."
    )
    return Refused(str(folder), f"not a {coded} run, nor one of any other known layout", fix)


def _read(fleet: Fleet, paths: Iterable[str]) -> tuple[str | None, int | None]:
    """The trainer that wrote these files, and the last step at which it logged a reward."""
    store = path_targets.store_for(fleet, fleet.here)
    sources = curves.having(path_targets.read(fleet, fleet.here, store, sorted(set(paths), key=job_order)))
    steps = curves.columns(store, sources).steps
    return (sources[-1].facts.trainer, steps[-1]) if steps else (None, None)


def _by_final_model(fleet: Fleet, folder: Path, named: list[str]) -> tuple[str, PublishableLayout] | None:
    """For a run that saved only at its end. Its logs must show that the trainer is the one."""
    for trainer, kind in run_layouts.publishable(fleet.catalog):
        if issubclass(kind, DeclaredLayout) and (layout := kind.at(fleet.here, str(folder))).final_model():
            name, step = _read(fleet, named or path_targets.files_in(fleet.catalog, fleet.here, str(folder)))
            if name == trainer.name and step is not None:
                return name, layout.ending_at(step)
    return None


def _recognised(fleet: Fleet, folder: Path, named: list[str]) -> tuple[str, PublishableLayout]:
    """The trainer's name, and its layout of this very folder."""
    for trainer, kind in run_layouts.publishable(fleet.catalog):
        try:
            layout = kind.recognise(fleet.here, str(folder))
        except UserError as error:
            raise Refused(error.where, error.cause, error.fix) from None
        if layout is None:
            continue
        if not layout.finds_logs and _is_supervised(layout.checkpoint_paths()[-1].parent):
            break
        if layout.path != folder:
            raise Refused(str(folder), "not the run's own folder", f"Name {layout.folder}.")
        # A deletion is confirmed by typing the name, and the staging folder is named for it.
        if not layout.name.strip() or "/" in layout.name:
            cause = f"the layout of {trainer.name} names the run {layout.name!r}"
            raise Refused(str(folder), cause, "It must give a name that is not empty and has no slash.")
        return trainer.name, layout
    if any(map(_is_supervised, (folder, *(folder / name for name in names(folder)[:PLACES_LOOKED_AT])))):
        raise Refused(str(folder), "an SFT run: its history has no reward", "Publish it by the SFT procedure.")
    if found := _by_final_model(fleet, folder, named):
        return found
    raise _unknown(fleet.catalog, folder)


def _is_a_run(fleet: Fleet, folder: Path) -> bool:
    kinds = (kind for _, kind in run_layouts.publishable(fleet.catalog))
    with contextlib.suppress(UserError):
        return any(kind.recognise(fleet.here, str(folder)) for kind in kinds)
    return True


def _other_trainers_saves(fleet: Fleet, layout: PublishableLayout) -> list[Path]:
    kinds = (kind for _, kind in run_layouts.publishable(fleet.catalog) if issubclass(kind, DeclaredLayout))
    others = filter(None, (kind.recognise(fleet.here, layout.folder) for kind in kinds))
    return sorted({path for other in others for path in other.checkpoint_paths()} - {*layout.checkpoint_paths()})


def _sharing(fleet: Fleet, layout: PublishableLayout, logs: Collection[Path]) -> str:
    """Why the folder is more than the run's. It raises instead if the run has a folder of its own within it."""
    why = layout.shared_with(logs)
    if not why and (others := [path for path in layout.foreign_folders() if _is_a_run(fleet, path)]):
        why = f"it holds another run, in {others[0].relative_to(layout.path)}"
    if not why and not layout.finds_logs and (theirs := _other_trainers_saves(fleet, layout)):
        why = f"it holds another trainer's checkpoints, such as {theirs[0].relative_to(layout.path)}"
    if why and (own := layout.checkpoint_paths()[-1].parent) != layout.path:
        raise Refused(layout.folder, f"a shared folder: {why}", f"Name the run's own folder, {own}.")
    return why


def _logs_in(fleet: Fleet, layout: PublishableLayout, *, is_shared: bool, has_others: bool) -> list[str]:
    """Of a shared folder, or one with several runs' metrics, only what the checkpoints themselves hold."""
    runs = path_targets.runs_in(fleet.catalog, fleet.here, layout.folder)
    found = [path for paths in runs.values() for path in paths]
    if is_shared or len(runs) > 1:
        saves = layout.checkpoint_paths()
        found = [path for path in found if Path(path).parent in saves]
    if len(runs) > 1 and not (found or has_others):
        cause = f"it holds the metrics of several runs: {listed([os.path.basename(run) for run in runs], 5)}"
        raise Refused(layout.folder, cause, "Name this run's with --logs.")
    # W&B's own file describes the machine and the environment, so it is published only for want of any other.
    return [path for path in found if kind_of(path) != "wandb"] or ([] if has_others else found)


def survey(fleet: Fleet, request: CleanupRequest) -> RunFolder:
    folder = real(request.folder)
    if not folder.is_dir():
        raise UserError(request.folder, "not a folder", "Name the experiment's folder.")
    named = path_targets.expand(fleet, request.logs)
    trainer, layout = _recognised(fleet, folder, named)
    why = _sharing(fleet, layout, list(map(Path, named)))
    own = layout.logs if layout.finds_logs else _logs_in(fleet, layout, is_shared=bool(why), has_others=bool(named))
    logs = {real(log): log for log in (*named, *own)}
    if not why and layout.final_model() and (last_step := _read(fleet, logs.values())[1]) is not None:
        layout = layout.ending_at(last_step)
    run = RunFolder(trainer, layout, [Path(log) for log in sorted(logs.values(), key=job_order)], shared_with=why)
    if layout.name != folder.name and re.fullmatch(r"\w[\w.-]*", request.name):
        run = replace(run, name=request.name)
    layout.check_owns_folder(run.logs)
    run = replace(run, other_logs=tuple(layout.other_logs(run.every_log)))
    given = [real(path) for path in (request.trials, request.launch_config) if path]
    return replace(run, also_holds=tuple(layout.not_owned([*run.every_log, *given])))


def job_ids_in(logs: Iterable[Path]) -> list[str]:
    matches = (re.search(r"[_-](\d{1,9})\.(?:out|err)$", log.name) for log in logs)
    return list(dict.fromkeys(match[1] for match in matches if match))


def trial_places(run: RunFolder, launch: LaunchFacts) -> list[Path]:
    """Wherever the run itself has left trials."""
    places = dict.fromkeys([*map(real, run.layout.trial_folders()), *map(real, launch.trial_folders)])
    return [place for place in places if place.is_dir() and _holds_something(place)]


def trials_folder(run: RunFolder, request: CleanupRequest, launch: LaunchFacts) -> Path | None:
    if request.trials and not real(request.trials).is_dir():
        raise UserError(request.trials, "not a folder", "Check the path given to --trials.")
    if not request.trials and (image := run.layout.trial_image()):
        fix = f"Mount it with 'fuse2fs -o ro {image.name} DIR', and pass --trials DIR/trace_jobs."
        raise Refused(str(image), "the trials are inside this image", fix)
    places = trial_places(run, launch)
    chosen = real(request.trials) if request.trials else next(iter(places), None)
    if other := next((place for place in places if place != chosen and place.is_relative_to(run.path)), None):
        cause = f"it holds trials besides those in {chosen}, and they would be deleted unpublished"
        raise Refused(str(other), cause, "Put all the trials in one folder, or move these out.")
    return chosen


def _holds_something(folder: Path) -> bool:
    with os.scandir(folder) as entries:
        return any(entry.is_dir() for entry in entries)


def parameter_count(shards: list[Path]) -> int:
    count = 0
    for shard in shards:
        with shard.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        count += sum(math.prod(tensor.get("shape", [0])) for name, tensor in header.items() if name != "__metadata__")
    return count

"""Makes sure that a folder is one run that can be published, and finds its parts through the trainer's layout."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cluster.local_files import names, real
from rlconsole.errors import Refused, UserError
from rlconsole.fleet import path_targets, run_layouts
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.discovery import job_order
from rlconsole.trainers.catalog import Catalog
from rlconsole.trainers.layouts.publishable import LaunchFacts, PublishableLayout


@dataclass(frozen=True)
class RunFolder:
    """The folder that a cleanup is about, with the logs that it publishes."""

    trainer: str
    layout: PublishableLayout
    logs: list[Path]
    """Those of the run's jobs, which its curve is read from."""
    other_logs: tuple[Path, ...] = ()
    also_holds: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return self.layout.path

    @property
    def job(self) -> str:
        return self.layout.name

    @property
    def trainer_logs(self) -> list[Path]:
        return self.layout.trainer_logs(self.logs)

    @property
    def every_log(self) -> list[Path]:
        return [*self.logs, *self.trainer_logs, *self.other_logs]

    @property
    def job_ids(self) -> list[str]:
        return job_ids_in(self.logs)


def _unknown(catalog: Catalog, folder: Path) -> UserError:
    titles = run_layouts.publishable_titles(catalog)
    places = [folder, *(folder / name for name in names(folder)[:50])]
    if any(re.fullmatch(r"checkpoint-\d+|trainer_state\.json", name) for place in places for name in names(place)):
        return Refused(str(folder), f"an SFT run, not a {titles} one", "Publish it by the SFT procedure.")
    shapes = ", or ".join(layout.shape for _, layout in run_layouts.publishable(catalog))
    return Refused(str(folder), f"not a {titles} run", f"Name the folder that holds {shapes}.")


def _recognised(fleet: Fleet, folder: Path) -> tuple[str, PublishableLayout]:
    """The trainer's name, and its layout of this very folder."""
    for trainer, kind in run_layouts.publishable(fleet.catalog):
        try:
            layout = kind.recognise(fleet.here, str(folder))
        except UserError as error:
            raise Refused(error.where, error.cause, error.fix) from None
        if layout is None:
            continue
        if layout.path != folder:
            raise Refused(str(folder), "not the run's own folder", f"Name {layout.folder}.")
        # A deletion is confirmed by typing the name, and the staging folder is named for it.
        if not layout.name.strip() or "/" in layout.name:
            cause = f"the layout of {trainer.name} names the run {layout.name!r}"
            raise Refused(str(folder), cause, "It must give a name that is not empty and has no slash.")
        return trainer.name, layout
    raise _unknown(fleet.catalog, folder)


def survey(fleet: Fleet, request: CleanupRequest) -> RunFolder:
    folder = real(request.folder)
    if not folder.is_dir():
        raise UserError(request.folder, "not a folder", "Name the experiment's folder.")
    trainer, layout = _recognised(fleet, folder)
    logs = {real(log): log for log in (*path_targets.expand(fleet, request.logs), *layout.logs)}
    run = RunFolder(trainer, layout, [Path(log) for log in sorted(logs.values(), key=job_order)])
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

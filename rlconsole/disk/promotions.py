"""Which checkpoints the ledger promotes. Its cells are written by hand, and often name a copy on another machine."""

import posixpath
import re
from dataclasses import dataclass

from rlconsole.cluster import folders
from rlconsole.disk import holdings
from rlconsole.disk.holdings import HeldCheckpoint, Holdings, is_within
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import files
from rlconsole.ledger.projects import Projects
from rlconsole.ledger.rows import rows, sheets
from rlconsole.results import references


@dataclass(frozen=True)
class Promotion:
    """One line of latest.md."""

    text: str
    checkpoint: str
    """Its cell, or the whole line where it is in no table."""
    condition: str = ""
    has_run: bool = False
    """Whether a cell says which run it is of."""


def read(fleet: Fleet) -> list[Promotion]:
    """Of every project's ledger. It raises if there is one that cannot be read."""
    projects = Projects(fleet)
    places = [*projects.all_of(list(fleet.views.values())), projects.current]
    return [promotion for place in places if place for promotion in _in_ledger(files.read(place))]


def _in_ledger(ledger: files.Ledger) -> list[Promotion]:
    if ledger.latest.original is None:
        _ = ledger.sheets  # raises if running.md is missing too, so that a wrong path is not taken for no promotions
    tables = sheets(ledger.latest, ledger.place.settings.columns, "checkpoint")
    by_index = {row.index: row for row in rows(ledger.latest, tables)}
    found = []
    for index, line in enumerate(ledger.latest.lines):
        text = line.replace("\\_", "_")
        if row := by_index.get(index):
            cell = row["checkpoint"].replace("\\_", "_")
            found.append(Promotion(text, cell, row.says("condition"), bool(row.says("name") or row.ids)))
        elif re.search(r"\d", text):
            found.append(Promotion(text, text))
    return found


def _has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


def _has_path(promotion: Promotion, checkpoint: HeldCheckpoint) -> bool:
    """As an absolute path, or as the end of one. A name alone says too little if the row is of some other run."""
    for word in re.findall(r"[^\s`*|()\[\]<>,;:]+", promotion.checkpoint):
        start = re.match(rf"(?:~?/|\.\.?/)*((?:.*/)?{re.escape(posixpath.basename(checkpoint.whole))})(?:/|\.?$)", word)
        paths = (checkpoint.whole, checkpoint.contents.real)
        if (
            start
            and ("/" in start[1] or not promotion.has_run)
            and any(path.endswith(f"/{start[1]}") for path in paths)
        ):
            return True
    return False


def _has_step(promotion: Promotion, checkpoint: HeldCheckpoint) -> bool:
    """As in `model_900`, `run@900` or `step 900`. In a path, only the checkpoint's own name says the step."""
    name = posixpath.basename(checkpoint.whole)
    if _has_word(promotion.text, name) or _has_word(promotion.text, posixpath.splitext(name)[0]):
        return True
    return bool(re.search(rf"(?:^|[\s@`(*]|step_)0*{checkpoint.step}(?![\w/-]|\.\d)", promotion.checkpoint))


def promoted(held: Holdings, names: set[str], promotions: list[Promotion]) -> dict[str, str]:
    """Why each is kept, by its path."""
    found = {}
    for promotion in promotions:
        names_run = any(_has_word(promotion.text, name) for name in names)
        for checkpoint in held.checkpoints:
            is_named = posixpath.basename(checkpoint.whole) in promotion.checkpoint and _has_path(promotion, checkpoint)
            if is_named or (names_run and _has_step(promotion, checkpoint)):
                condition = f" for {promotion.condition}" if promotion.condition else ""
                found[checkpoint.path] = f"the ledger promotes it{condition}"
    return found


def lost_with(fleet: Fleet, cluster: str, folder: str, name: str) -> list[str]:
    """Warnings for a cleanup that would delete this run's folder. Its worker cannot give them: it sees no ledger."""
    connection = fleet.watchers[cluster].connection if cluster else fleet.here
    try:
        promotions = read(fleet)
        if not promotions or not folders.listings(connection, [folder], ""):
            return []
        located = holdings.locate(connection, [references.of_folder(fleet, cluster, folder)])
        (held,) = holdings.measure(connection, located)
        if held.trouble:
            raise held.trouble
    except UserError as error:
        return [f"The ledger may promote a checkpoint here, which could not be checked: {error.where}: {error.cause}."]
    found = promoted(held, {name, *held.names}, promotions)
    inside = (path for path in found if is_within(path, folder))
    return [f"{posixpath.relpath(path, folder)} goes with the folder, but {found[path]}." for path in inside]

"""A launch's row: written at submit, and kept true while its start is followed."""

from collections.abc import Callable, Collection, Mapping

from rlconsole.errors import Refused
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import edits, files, service
from rlconsole.ledger.files import Ledger, LedgerChanged, Place
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.reconcile import Change, reconcile
from rlconsole.text import inert

TRIES = 5


def check(place: Place) -> str:
    """Where a row would go. Raises if none could be written."""
    _ = files.read(place).sheets
    folder = place.connection.expand(place.folder)
    if place.connection.call("run", argv=["test", "-w", folder, "-a", "-w", f"{folder}/{files.RUNNING}"])["status"]:
        raise Refused(place.where(files.RUNNING), "it cannot be written", "Check its permissions, and its folder's.")
    return place.where(files.RUNNING)


def edit(fleet: Fleet, place: Place, make: Callable[[Ledger], list[Document]]) -> None:
    """Made again if someone else wrote in between."""
    for left in reversed(range(TRIES)):
        ledger = files.read(place)
        try:
            if documents := make(ledger):
                files.write(fleet, ledger, documents)
            return
        except LedgerChanged:
            if not left:
                raise


def add(fleet: Fleet, place: Place, job: str, cluster: str, values: Mapping[str, str], note: str) -> None:
    def make(ledger: Ledger) -> list[Document]:
        if job and any((cluster, job) in row.ids and note in row.line for row in ledger.rows):
            return []
        columns = next((sheet for sheet in ledger.sheets if "state" in sheet.columns), ledger.sheets[0]).columns
        cells = dict.fromkeys(("name", "task", "wandb_run", "wandb_url", "artifacts", "log"), "NA")
        cells |= {name: inert(value) for name, value in values.items() if value}
        prefix = f"{inert(cluster)}:" if "cluster" not in columns and len(fleet.watchers) > 1 else ""
        cells |= {"job": prefix + job if job else "NA", "cluster": inert(cluster), "notes": inert(note)}
        cells["state"] = "PENDING" if "notes" in columns else f"PENDING; {inert(note)}"
        return service.documents(fleet, ledger, [Change("add", job, values.get("name", ""), "", cells)])

    edit(fleet, place, make)


def close_local(fleet: Fleet, place: Place, note: str, label: str, evidence: str) -> None:
    """A run on this machine has no job, so its row is found by its note."""

    def make(ledger: Ledger) -> list[Document]:
        rows = [row for row in ledger.rows if note in row.line]
        moves = [Change("move", "", row.says("name"), evidence, {}, label, row) for row in rows]
        return service.documents(fleet, ledger, moves) if moves else []

    edit(fleet, place, make)


def settle(fleet: Fleet, place: Place, view: ClusterView, keys: Collection[str]) -> None:
    """Brings the rows of these runs up to date, and no others."""

    def make(ledger: Ledger) -> list[Document]:
        changes = [
            change
            for change in reconcile(ledger, [view]).changes
            if change.row and change.run and change.run.key in keys
        ]
        return service.documents(fleet, ledger, changes) if changes else []

    if keys:
        edit(fleet, place, make)


def note(fleet: Fleet, place: Place, view: ClusterView, key: str, text: str) -> None:
    def make(ledger: Ledger) -> list[Document]:
        row = reconcile(ledger, [view]).rows.get(key)
        return edits.note(ledger, row, text) if row and inert(text) not in row.line else []

    edit(fleet, place, make)

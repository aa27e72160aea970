"""The ledger's files, here or on a cluster."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.control.job_control import check_writable
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.rows import LedgerRow, Sheet, rows, sheets
from rlconsole.probe.writes import digest

RUNNING = "running.md"
DONE = "done.md"
LATEST = "latest.md"
ARCHIVE = "archive"
MAX_BYTES = 8 << 20


class LedgerChanged(Refused):
    """A file is no longer what the diff was made from."""


@dataclass(frozen=True)
class Place:
    """The ledger's folder, and the connection that reaches it."""

    connection: Connection
    folder: str
    settings: LedgerSettings
    is_found: bool = False
    """It is a worktree's own, and not the configured one."""

    def where(self, name: str) -> str:
        path = posixpath.join(self.folder, name)
        return f"{self.settings.cluster}:{path}" if self.settings.cluster else path

    def git(self, *words: str) -> tuple[int, str]:
        script = [
            "sh",
            "-c",
            'cd "$0" && exec git "$@"' if not self.folder.startswith("~/") else 'cd "$HOME/${0#??}" && exec git "$@"',
        ]
        reply = self.connection.call("run", argv=[*script, self.folder, *words], repeatable=False)
        return reply["status"], reply["err" if reply["status"] else "out"].strip()


def place(fleet: Fleet) -> Place:
    settings = fleet.config.settings.ledger
    if not settings.path:
        where = str(fleet.config.folder / "config.yaml")
        fix = "Add 'ledger: {path: FOLDER}', or run 'rlconsole ledger init --ledger docs/experiments'."
        raise UserError(where, "no ledger is configured", fix)
    if settings.cluster:
        return Place(
            fleet.watchers[fleet.config.cluster(settings.cluster).name].connection, settings.path.rstrip("/"), settings
        )
    return Place(fleet.here, os.path.abspath(os.path.expanduser(settings.path)), settings)


@dataclass(frozen=True)
class Ledger:
    """As it was when it was read."""

    place: Place
    running: Document
    done: Document
    latest: Document
    archived: frozenset[str]

    @cached_property
    def sheets(self) -> list[Sheet]:
        where = self.place.where(RUNNING)
        document = self.running
        if document.original is None:
            raise UserError(where, "no such file", "Check 'ledger.path', or run 'rlconsole ledger init'.")
        if found := sheets(document, self.place.settings.columns):
            return found
        fix = "Add a table with a Job column, or name yours in config.yaml: 'ledger: {columns: {job: TITLE}}'."
        line = document.tables[0].header + 1 if document.tables else 1
        raise UserError(
            f"{where}, line {line}", "this table has no job column" if document.tables else "it has no table", fix
        )

    @cached_property
    def rows(self) -> list[LedgerRow]:
        return list(rows(self.running, self.sheets))

    @cached_property
    def git_prefix(self) -> str:
        """A patch names its files from the repository's root."""
        status, prefix = self.place.git("rev-parse", "--show-prefix")
        return "" if status else prefix


def read(place: Place) -> Ledger:
    paths = {name: posixpath.join(place.folder, name) for name in (RUNNING, DONE, LATEST)}
    try:
        replies = place.connection.call("read", paths=list(paths.values()), limit=MAX_BYTES)
        archived = folders.matching(place.connection, [posixpath.join(place.folder, ARCHIVE)], ".*", strict=True)
    except ProbeError as error:
        raise UserError(place.where(ARCHIVE), f"cannot be read ({error.cause})", "Check its permissions.") from None
    documents = []
    for name, reply in zip(paths, replies, strict=True):
        reply = reply or {"error": "no answer in time", "missing": False}
        if "error" in reply and not reply["missing"]:
            raise UserError(place.where(name), f"cannot be read ({reply['error']})", "Check it and its permissions.")
        if reply.get("size", 0) > MAX_BYTES:
            raise UserError(place.where(name), f"it is over {MAX_BYTES >> 20} MB", "Move the old rows to another file.")
        documents.append(Document(name, reply.get("text")))
        documents[-1].check(place.where(name))
    running, done, latest = documents
    return Ledger(place, running, done, latest, frozenset(map(posixpath.basename, archived)))


def write(fleet: Fleet, ledger: Ledger, documents: Iterable[Document]) -> None:
    """In the order given. An unedited document is only compared."""
    check_writable(fleet)
    folder = ledger.place.folder
    files = [
        {
            "path": posixpath.join(folder, document.name),
            "was": digest(document.original),
            "text": document.text if document.edits else None,
        }
        for document in documents
    ]
    reply = ledger.place.connection.call("rewrite", lock=posixpath.join(folder, RUNNING), files=files, repeatable=False)
    if "changed" in reply:
        raise LedgerChanged(
            reply["changed"], "it has changed since the diff was made, so nothing was written", "Look at the new diff."
        )
    if "refused" in reply:
        raise UserError(
            reply["refused"], f"cannot be written ({reply['cause']})", "Check its folder's permissions and space."
        )


def commit(ledger: Ledger, documents: Iterable[Document], message: str) -> None:
    """These files alone, whatever else is staged."""
    names = [document.name for document in documents if document.edits]
    for words in (["add"], ["commit", "-m", message]):
        status, said = ledger.place.git(*words, "--", *names)
        if status:
            raise Refused(
                ledger.place.where(""), f"the files are written, but git failed: {said[-200:]}", "Commit them by hand."
            )

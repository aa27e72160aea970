"""The files that a lint reads and repairs, on this machine or on a cluster."""

import contextlib
import os
import shutil
import stat
from argparse import Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from rlconsole.cli import places
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import warn
from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.config.formats.drafts import replacing
from rlconsole.config.formats.files import read_file
from rlconsole.errors import Refused, UserError
from rlconsole.probe.wire import Message, to_bytes
from rlconsole.probe.writes import digest

_MAKE_ROOM = "Check the folder's permissions and your quota."


def _backup_names(name: str) -> Iterator[str]:
    return (f"{name}.bak{f'.{number}' if number else ''}" for number in count())


class LocalFiles:
    """This machine's files."""

    def shown(self, path: Path) -> str:
        return str(path)

    def read(self, path: Path, most: int) -> bytes:
        return read_file(path, most)

    def names_in(self, folder: Path, fix: str) -> set[str]:
        try:
            return {path.name for path in folder.iterdir() if path.is_file()}
        except OSError as error:
            raise UserError(str(folder), f"cannot be listed ({error.strerror})", fix) from None

    def replace(self, path: Path, old: str | None, text: str) -> None:
        note = ""
        try:
            with replacing(path, durable=True) as file:
                file.write(text.encode())
                file.flush()  # a full disk then leaves no backup behind
                if old is not None:
                    os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
                    note = f" The old one is {self._back_up(path).name}."
        except OSError as error:
            raise UserError(str(path), f"cannot be written ({error.strerror})", _MAKE_ROOM) from None
        warn(f"Wrote {path}.{note}")

    def _back_up(self, path: Path) -> Path:
        backup = next(name for name in map(path.with_name, _backup_names(path.name)) if not os.path.lexists(name))
        with backup.open("xb") as file:
            shutil.copymode(path, backup)
            file.write(path.read_bytes())
        return backup


class ClusterFiles:
    """A cluster's files, through its probe."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def shown(self, path: Path) -> str:
        return f"{self._connection.config.name}:{path}"

    def _ask(self, op: str, path: Path, verb: str, fix: str, **args: Any) -> Message:
        (answer,) = self._connection.call(op, paths=[str(path)], **args)
        reply: Message = answer or {"error": "The file system is too slow"}
        if "error" in reply:
            raise UserError(self.shown(path), f"cannot be {verb} ({reply['error']})", fix)
        return reply

    def read(self, path: Path, most: int) -> bytes:
        if self._ask("read", path, "read", "Check the path.", limit=0)["size"] > most:
            cause = f"is larger than the limit of {most >> 20} MB"
            raise UserError(self.shown(path), cause, "Check that it is the right file.")
        return to_bytes(self._ask("read", path, "read", "Check the path.", limit=most)["text"])

    def names_in(self, folder: Path, fix: str) -> set[str]:
        listing = self._ask("listing", folder, "listed", fix, pattern="(?s).*", limit=folders.MAX_ENTRIES)
        if listing["cut"]:
            raise folders.ListingCut(self._connection, str(folder))
        return set(listing["entries"])

    def replace(self, path: Path, old: str | None, text: str) -> None:
        files = [{"path": str(path), "was": digest(old), "text": text}]
        note = ""
        if old is not None:
            taken = self.names_in(path.parent, _MAKE_ROOM)
            backup = next(name for name in _backup_names(path.name) if name not in taken)
            files.insert(0, {"path": str(path.with_name(backup)), "was": None, "text": old})
            note = f" The old one is {backup}."
        reply = self._connection.call("rewrite", lock=str(path), files=files, repeatable=False)
        if "refused" in reply:
            raise UserError(self.shown(path), f"cannot be written ({reply['cause']})", _MAKE_ROOM)
        if reply:
            raise Refused(self.shown(path), "changed since it was read, and was left", "Run the command again.")
        warn(f"Wrote {self.shown(path)}.{note}")


Files = LocalFiles | ClusterFiles


@contextlib.contextmanager
def files_at(args: Namespace, word: str) -> Iterator[tuple[Files, Path]]:
    """A path on this machine needs no configuration."""
    if not places.names_a_cluster(word):
        yield LocalFiles(), Path(word)
        return
    with open_fleet(args) as fleet:
        cluster, path = places.split(fleet.config, word)
        connection = fleet.watchers[cluster].connection
        yield ClusterFiles(connection), Path(connection.expand(path))

"""A ledger that is configured and has no file yet is started by the first launch."""

import contextlib
import posixpath

from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import edits, files


def is_due(fleet: Fleet) -> bool:
    """Not if a part of it is there, or if even the folder above is missing: then something else is wrong."""
    with contextlib.suppress(UserError):
        ledger = files.read(place := files.place(fleet))
        if not ledger.archived and all(
            document.original is None for document in (ledger.running, ledger.done, ledger.latest)
        ):
            folder = place.connection.expand(place.folder)
            test = 'at=$0; [ -e "$at" ] || at=$1; [ -d "$at" ] && [ -w "$at" ]'
            reply = place.connection.call("run", argv=["sh", "-c", test, folder, posixpath.dirname(folder)])
            return not reply["status"]
    return False


def start(fleet: Fleet) -> None:
    if is_due(fleet):
        ledger = files.read(files.place(fleet))
        with contextlib.suppress(files.Changed):  # another launch was first
            files.write(fleet, ledger, edits.start(ledger))

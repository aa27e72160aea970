"""The detached process that empties what a cleanup has renamed for deletion. It imports little, to start at once."""

import contextlib
import sys
from pathlib import Path

from rlconsole.cleanup.request import DEFAULT_ROOT, cleanup_id
from rlconsole.cleanup.state.journal import Journal
from rlconsole.errors import from_os
from rlconsole.probe.disk.removal import remove_tree


def trash_for(folder: Path, cleanup: str) -> Path:
    """A folder is renamed before it is emptied, so that a half-deleted run never passes for a whole one."""
    return folder.with_name(f".rlconsole-deleting-{cleanup_id(f'{folder}-{cleanup[-10:]}')}")


def _remove(path: Path) -> None:
    remove_tree(path)
    if path.parent.name == DEFAULT_ROOT:
        with contextlib.suppress(OSError):
            path.parent.rmdir()


def main(folder: str, *paths: str) -> None:
    failure = None
    try:
        for path in paths:
            _remove(Path(path))
    except OSError as error:
        failure = from_os(error, paths[0])
    journal = Journal(Path(folder))
    if failure:
        journal.add("step", name="delete", status="failed", detail=f"{failure.where}: {failure.cause}", fix=failure.fix)
    else:
        run = journal.status.folder
        with_run = str(trash_for(Path(run), journal.folder.name)) in paths
        detail = f"removed {run} and its staging" if with_run else f"removed the staging; {run} was no longer there"
        journal.add("step", name="delete", status="done", detail=detail)


if __name__ == "__main__":
    main(*sys.argv[1:])

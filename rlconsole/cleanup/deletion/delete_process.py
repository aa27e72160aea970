"""The detached process that empties what a cleanup has renamed for deletion. It imports little, to start at once."""

import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from rlconsole.cleanup.request import DEFAULT_ROOT, cleanup_id
from rlconsole.cleanup.state.journal import Journal
from rlconsole.errors import from_os


def trash_for(folder: Path, cleanup: str) -> Path:
    """A folder is renamed before it is emptied, so that a half-deleted run never passes for a whole one."""
    return folder.with_name(f".rlconsole-deleting-{cleanup_id(f'{folder}-{cleanup[-10:]}')}")


def _remove(path: Path) -> None:
    tried: set[str] = set()

    def unlock(_: object, name: str, info: Any) -> None:
        """Read-only folders are opened up, but only those inside."""
        if isinstance(info[1], FileNotFoundError):
            return
        if name in tried or not isinstance(info[1], PermissionError):
            raise OSError(info[1].errno, info[1].strerror, name)
        tried.add(name)
        for folder in (Path(name).parent, Path(name)):
            if folder.is_relative_to(path) and not folder.is_symlink() and folder.is_dir():
                with contextlib.suppress(OSError):
                    folder.chmod(0o700)
        if Path(name).is_dir() and not Path(name).is_symlink():
            shutil.rmtree(name, onerror=unlock)
        else:
            os.unlink(name)

    shutil.rmtree(path, onerror=unlock)  # it works on descriptors, and follows no link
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

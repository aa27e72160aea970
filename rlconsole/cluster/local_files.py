"""Looking at files on this machine, for work that runs on the cluster itself."""

import os
from pathlib import Path

from rlconsole.text import strip_escapes

EDGE_BYTES = 4 << 20


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def inside(folder: Path) -> list[Path]:
    """What a link leads to is not deleted, so it does not count."""
    return [] if folder.is_symlink() else [folder / name for name in names(folder)]


def edge(path: Path, *, end: bool = False) -> str:
    """The start or the end of a log, without its colours."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - EDGE_BYTES) if end else 0)
        return strip_escapes(file.read(EDGE_BYTES).decode(errors="replace"))

"""What a job folder holds besides the run: others' data, further logs, and what would go unpublished."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from rlconsole.errors import Refused
from rlconsole.fleet.ingest.discovery import LOG_FILES
from rlconsole.fleet.skyrl_folder import CONFIG, EXPORT

SAVES = ("checkpoints", "exports")
LAUNCHERS = ("configs", "sbatch", "ray_logs", "wandb")
TRIALS = "trace_jobs"
MARKER = r"latest_ckpt_global_step\.txt|latest_checkpointed_iteration\.txt"
_DUMP = r"dumped_(evals|data)"


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _inside(folder: Path) -> list[Path]:
    """What a link leads to is not deleted, so it does not count."""
    return [] if folder.is_symlink() else [folder / name for name in names(folder)]


def is_named_for(folder: Path, job: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(job)}(_\d{{1,3}})?", folder.name))


def _is_a_run(folder: Path) -> bool:
    return any(
        name in (*SAVES, "trainer_state.json") or re.fullmatch(r"checkpoint-\d+", name)
        for place in (folder, folder / folder.name)
        for name in names(place)
    ) or any(name.endswith(CONFIG) for name in names(folder / "configs"))


def _foreign(folder: Path, job: str, logs: Collection[Path]) -> Iterator[Path]:
    for below, pattern in (("logs", r"(.+)[_-]\d+\.(?:out|err)"), ("sbatch", r"(.+)_rl\.sbatch")):
        for name in names(folder / below):
            if (found := re.fullmatch(pattern, name)) and found[1] != job and folder / below / name not in logs:
                yield folder / below / name
    for path in _inside(folder):
        if path.name in SAVES:
            yield from (one for one in _inside(path) if not re.fullmatch(f"{EXPORT}|{MARKER}|{_DUMP}", one.name))
        elif path.name not in (*LAUNCHERS, "logs", TRIALS, job) and not path.is_symlink() and _is_a_run(path):
            yield path


def check_unshared(folder: Path, job: str, logs: Collection[Path]) -> None:
    """An explicit --experiments_dir is used as it is given, so only a root with the job's name is the job's."""
    inner = folder / job if (folder / job).is_dir() else None
    if not is_named_for(folder, job):
        fix = f"Name the run's own folder, {inner}." if inner else f"If all of it is this run's, rename it to {job}."
        raise Refused(str(folder), f"it is not named for {job}, so it may be a shared folder", fix)
    if foreign := [str(path.relative_to(folder)) for path in _foreign(folder, job, logs)]:
        fix = f"Move that out, or name the run's own folder, {inner}." if inner else "Move that out first."
        raise Refused(str(folder), f"a shared folder: besides {job} it holds {listed(foreign, 3)}", fix)


def _entries(folder: Path, inner: Path) -> Iterator[Path]:
    """The root's and the trainer's folder, and one level into those parts of them whose contents are known."""
    for path in _inside(folder):
        if inner.is_relative_to(path):
            yield from _entries(path, inner)
        elif path.name in ("logs", *SAVES) and path.is_dir():
            yield from _inside(path)
        else:
            yield path


def other_logs(folder: Path, inner: Path, known: Collection[Path]) -> list[Path]:
    found = (one for one in _entries(folder, inner) if re.fullmatch(LOG_FILES, one.name) and one not in known)
    return [one for one in found if one.is_file() and not one.is_symlink() and not one.name.startswith(".")]


def extras(folder: Path, inner: Path, published: Collection[Path]) -> list[str]:
    """All that is neither published, nor the launcher's, nor one of the trainer's saves."""

    def is_usual(path: Path) -> bool:
        if path.parent.name in SAVES:
            return path.parent.parent == inner and bool(re.fullmatch(f"{EXPORT}|{MARKER}", path.name))
        return path.name == TRIALS or (path.parent == folder and path.name in LAUNCHERS)

    found = (one for one in _entries(folder, inner) if one not in published and not is_usual(one))
    kept = (one for one in found if not one.is_symlink() and (not one.is_dir() or names(one)))
    return [f"{one.relative_to(folder)}{'/' * one.is_dir()}" for one in kept]


def listed(items: Collection[str], most: int, between: str = ", ") -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(list(items)[:most]) + more

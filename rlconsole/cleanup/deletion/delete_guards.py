"""The deletion's guards, and its start."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from rlconsole.cleanup.deletion import delete_process
from rlconsole.cleanup.hubs.base import Repo
from rlconsole.cleanup.hubs.folder import FolderHub
from rlconsole.cleanup.state.journal import Journal
from rlconsole.cluster.local_files import real
from rlconsole.config.paths import expanded
from rlconsole.config.publish import PublishSettings
from rlconsole.config.settings import Config
from rlconsole.errors import Refused

HUB = "the hub"


def precious(config: Config, settings: PublishSettings, repos: Iterable[Repo]) -> list[tuple[str, Path]]:
    found = [("your home", Path.home()), ("rlconsole's state", config.state), ("the configuration", config.folder)]
    found += [("rlconsole itself", Path(__file__)), ("Python", Path(sys.prefix))]
    if settings.hub.kind == "folder":
        hub = FolderHub(expanded(settings.hub.path, "publish.hub.path"))
        found += [(HUB, hub.root), *((HUB, hub.folder(repo)) for repo in repos)]
    if settings.registry.kind == "sqlite":
        found.append(("the registry", expanded(settings.registry.path, "publish.registry.path")))
    return found


def check_apart(folder: Path, places: Iterable[tuple[str, Path]]) -> None:
    for what, path in places:
        # Each link on the way counts, since removing one would cut the way to what it leads to.
        way = [real(path), *(real(one.parent) / one.name for one in (path.absolute(), *path.absolute().parents))]
        if any(one.is_relative_to(folder) for one in way):
            raise Refused(str(folder), f"it holds {what}, {path}", "Move that out of the folder first.")
        if (
            what == HUB
            and folder.is_relative_to(real(path))
            and folder.relative_to(real(path)).parts[0] in ("models", "datasets")
        ):
            raise Refused(str(folder), f"it is inside the hub, {path}", "Keep the two apart.")


def mount_points() -> Iterator[Path]:
    with contextlib.suppress(FileNotFoundError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            yield Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), line.split()[1])))


def check_unmounted(folder: Path) -> None:
    for point in mount_points():
        if point.is_relative_to(folder):
            raise Refused(str(folder), f"a file system is mounted at {point}", "Unmount it first.")


def remove_detached(journal: Journal, paths: list[Path]) -> None:
    """Waits for it, but it goes on if this process is killed. It writes its own outcome to the journal."""
    argv = [sys.executable, "-P", "-m", delete_process.__name__, str(journal.folder), *map(str, paths)]
    quiet = subprocess.DEVNULL
    subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, cwd=journal.folder, start_new_session=True).wait()
    journal.reload()
    if not journal.status.cleaned:
        step = journal.status.steps["delete"]
        raise Refused(str(paths[0]), step.detail if step.status == "failed" else "the removal was stopped", step.fix)

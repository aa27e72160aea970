"""The deletion's guards, and its start."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rlconsole.cleanup.deletion import delete_process
from rlconsole.cleanup.hubs.base import Repo
from rlconsole.cleanup.hubs.folder import FolderHub
from rlconsole.cleanup.state.journal import Journal
from rlconsole.cluster.local_files import real
from rlconsole.config.parts.publish import PublishSettings
from rlconsole.config.paths import expanded
from rlconsole.config.settings import Config
from rlconsole.errors import Refused
from rlconsole.probe.disk.removal import mount_points, way_to
from rlconsole.probe.disk.sizes import LINK_DEPTH, LISTINGS_BESIDE_A_RUN, links_below

LINK_SECONDS = 120


class Protected(NamedTuple):
    """A path that no deletion may take, and what a message calls it."""

    what: str
    path: Path
    is_hub: bool = False


def protected_paths(config: Config, settings: PublishSettings, repos: Iterable[Repo]) -> list[Protected]:
    found = [
        Protected("your home", Path.home()),
        Protected("rlconsole's state", config.state),
        Protected("the configuration", config.folder),
        Protected("rlconsole itself", Path(__file__)),
        Protected("Python", Path(sys.prefix)),
    ]
    if settings.hub.kind == "folder":
        hub = FolderHub(expanded(settings.hub.path, "publish.hub.path"))
        found += [Protected("the hub", path, is_hub=True) for path in (hub.root, *map(hub.folder, repos))]
    if settings.registry.kind == "sqlite":
        found.append(Protected("the registry", expanded(settings.registry.path, "publish.registry.path")))
    return found


def check_apart(folder: Path, places: Iterable[Protected]) -> None:
    for what, path, is_hub in places:
        if folder in way_to(path):
            raise Refused(str(folder), f"it holds {what}, {path}", "Move that out of the folder first.")
        if (
            is_hub
            and folder.is_relative_to(real(path))
            and folder.relative_to(real(path)).parts[0] in ("models", "datasets")
        ):
            raise Refused(str(folder), f"it is inside the hub, {path}", "Keep the two apart.")


def check_unmounted(folder: Path) -> None:
    for point in mount_points():
        if point.is_relative_to(folder):
            raise Refused(str(folder), f"a file system is mounted at {point}", "Unmount it first.")


def shared_by_link(folder: Path, checkpoints: Sequence[Path], going: Sequence[Path]) -> str:
    """Names a link that stays and needs a checkpoint. One to the whole folder is only another name for it."""
    (found,) = links_below(LINK_SECONDS, [str(folder.parent)], LINK_DEPTH, LISTINGS_BESIDE_A_RUN)
    for link, target in sorted((found or {}).get("links", {}).items()):
        place = Path(target)
        if folder not in place.parents or any(map(Path(link).is_relative_to, going)):
            continue
        if any(place.is_relative_to(saved) or saved.is_relative_to(place) for saved in checkpoints):
            return f"the link {link} leads to {place.relative_to(folder)}"
    return ""


def remove_detached(journal: Journal, paths: list[Path]) -> None:
    """Waits for it, but it goes on if this process is killed. It writes its own outcome to the journal."""
    argv = [sys.executable, "-P", "-m", delete_process.__name__, str(journal.folder), *map(str, paths)]
    quiet = subprocess.DEVNULL
    subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, cwd=journal.folder, start_new_session=True).wait()
    journal.reload()
    if not journal.status.cleaned:
        step = journal.status.steps["delete"]
        raise Refused(str(paths[0]), step.detail if step.status == "failed" else "the removal was stopped", step.fix)

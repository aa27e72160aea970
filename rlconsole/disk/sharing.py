"""Checkpoints that are not one run's alone: another run has them too, or a link leads to them or through them."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from rlconsole.cluster import sizes
from rlconsole.cluster.connection import Connection
from rlconsole.disk.holdings import HeldCheckpoint, Holdings, is_within
from rlconsole.probe.disk.sizes import LINK_DEPTH, LISTINGS_BESIDE_A_RUN
from rlconsole.text import listed

LISTINGS_IN_A_RUN = 60


class Links:
    """The links in and near some runs' folders, by where they lead."""

    def __init__(self, connection: Connection, runs: Sequence[Holdings]) -> None:
        roots = sorted({held.root_of(checkpoint.path) for held in runs for checkpoint in held.checkpoints})
        parents = sorted(set(map(posixpath.dirname, roots)))
        found: dict[str, str] = {}
        self._real: dict[str, str] = {}
        for paths, listings in ((roots, LISTINGS_IN_A_RUN), (parents, LISTINGS_BESIDE_A_RUN)):
            replies = sizes.answers(connection, "links_below", "paths", paths, depth=LINK_DEPTH, listings=listings)
            for path, reply in zip(paths, replies, strict=True):
                found |= reply.get("links", {})
                self._real[path] = reply.get("real", path)
        for contents in (checkpoint.contents for held in runs for checkpoint in held.checkpoints):
            found |= {f"{contents.real}/{name}".rstrip("/"): target for name, target in contents.links.items()}
        self._to: dict[str, list[str]] = {}
        self._into: dict[str, list[str]] = {}
        for link, target in found.items():
            self._to.setdefault(target, []).append(link)
            for place in (target, *map(str, PurePosixPath(target).parents)):
                self._into.setdefault(place, []).append(link)

    def leading_to(self, checkpoint: HeldCheckpoint, root: str) -> str:
        """Also one by which another run shares its folder. A link to the whole run is only another name for it."""
        real = checkpoint.contents.real
        top = self._real.get(root, root)
        links = [link for link in self._into.get(real, ()) if not is_within(link, real)]
        folder = checkpoint.real_folder
        while folder != top and is_within(folder, top):
            links += [link for link in self._to.get(folder, ()) if not is_within(link, top)]
            folder = posixpath.dirname(folder)
        return min(links, default="")


def _before_step(path: str, step: int) -> str:
    """The start of its name, which is the same at every step of one run."""
    name = re.split(r"(?<![a-z])ep(?:och)?_?\d", posixpath.basename(path))[0]
    places = [found.start() for found in re.finditer(r"\d+", name) if found[0].lstrip("0") == str(step).lstrip("0")]
    return name[: places[-1]] if places else re.sub(r"\d+$", "", name)


def _mixture(held: Holdings, series: Sequence[HeldCheckpoint]) -> list[str]:
    """The names, if one folder holds several families of them, or one root several folders of checkpoints."""
    families: dict[str, dict[tuple[str, str], str]] = {}
    numbered = (checkpoint for checkpoint in series if checkpoint.save.written is None)
    steps = {path: saved.step for saved in numbered for path in (saved.whole, *saved.save.doubles)}
    for path, step in steps.items():
        start = _before_step(path, step)
        innermost = max((root for root in held.roots if is_within(path, root)), key=len, default="")
        families.setdefault(innermost, {}).setdefault((posixpath.dirname(path), start), path)
    return next((sorted(family.values()) for family in families.values() if len(family) > 1), [])


def owners_by_path(table: Sequence[Holdings]) -> dict[str, list[Holdings]]:
    """The runs of the table that have trained, by the path and the real path of each of their checkpoints."""
    owners: dict[str, list[Holdings]] = {}
    for held in table:
        if held.reference.target.last_step is not None:
            for path in {*held.paths, *(checkpoint.contents.real for checkpoint in held.checkpoints)}:
                owners.setdefault(path, []).append(held)
    return owners


def others_with(held: Holdings, checkpoint: HeldCheckpoint, owners: Mapping[str, list[Holdings]]) -> list[Holdings]:
    found = [*owners.get(checkpoint.path, ()), *owners.get(checkpoint.contents.real, ())]
    return list(
        {other.reference.where: other for other in found if other.reference.where != held.reference.where}.values()
    )


def owners_of(held: Holdings, owners: Mapping[str, list[Holdings]]) -> list[Holdings]:
    """Itself, and the table's runs that have any of its checkpoints."""
    others = (other for checkpoint in held.checkpoints for other in others_with(held, checkpoint, owners))
    return [held, *{other.reference.where: other for other in others}.values()]


def _reasons(held: Holdings, checkpoint: HeldCheckpoint, links: Links, others: Sequence[Holdings]) -> Iterator[str]:
    contents = checkpoint.contents
    given = held.reference.given
    if contents.link:
        yield "it is a link" if contents.link == checkpoint.path else f"it is reached through the link {contents.link}"
    if link := links.leading_to(checkpoint, held.root_of(checkpoint.path)):
        yield f"it is shared: the link {link} leads to it"
    if contents.has_hard_links:
        yield "it is shared: a file of it has a hard link elsewhere"
    # A folder stands for the jobs that trained in it, so it is shared only if those were of different runs.
    if len({other.reference.name for other in others}) > (1 if given else 0):
        yield "it is shared by " + listed([f"{other.reference.name} ({other.reference.where})" for other in others], 3)
    if given and not is_within(checkpoint.path, given):
        yield "it lies outside the folder that you named"
    if contents.is_anothers:
        yield "it is another user's, whose jobs may need it"


def shared(held: Holdings, links: Links, owners: Mapping[str, list[Holdings]]) -> dict[str, str]:
    """Why each is kept, by its path."""
    found = {}
    for series in held.by_series:
        mixed = [posixpath.relpath(path, held.root_of(path)) for path in _mixture(held, series)]
        otherwise = f"its folder may be shared by several runs: it has {listed(mixed, 3, ' and ')}" if mixed else ""
        for checkpoint in series:
            if why := next(_reasons(held, checkpoint, links, others_with(held, checkpoint, owners)), otherwise):
                found[checkpoint.path] = why
    return found

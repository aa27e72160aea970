"""Sums up any number of files in a few lines. Each file counts in exactly one line, and memory is bounded."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rlconsole.text import byte_size, plural

MOST_CHILDREN = 24
MOST_GROUPS = 10_000
ANY = "*"


@dataclass
class Amount:
    """A number of files, and their size."""

    files: int = 0
    size: int = 0

    def add(self, size: int) -> None:
        self.files += 1
        self.size += size

    def line(self, what: str) -> str:
        count = f" ({plural(self.files, 'file')})" if self.files > 1 else ""
        return f"{byte_size(self.size):>7}  {what}{count}"


@dataclass
class _Group:
    """The files in a folder, those of one kind in a folder, or one file."""

    first: Sequence[str]
    shown: list[str]
    """A part stays as it is while all the files agree on it."""
    is_folder: bool
    amount: Amount = field(default_factory=Amount)
    children: dict[str, "_Group"] = field(default_factory=dict)
    is_whole: bool = True
    """False once it has a file that none of its children has."""

    @property
    def label(self) -> str:
        if self.amount.files == 1:
            return "/".join(self.first)
        return "/".join(self.shown) + ("/" if self.is_folder else "")

    def narrowest(self) -> "_Group":
        group = self
        while group.is_whole and len(group.children) == 1:
            (group,) = group.children.values()
        return group


def _numberless(name: str) -> str:
    return re.sub(r"^(global_step_|episode-)\d+$", rf"\1{ANY}", name)


def _kind(name: str) -> str:
    return ANY + os.path.splitext(name)[1]


class FileGroups:
    """Files by folder and by kind, told as finely as a number of lines allows."""

    def __init__(self) -> None:
        self._root = _Group((), [], is_folder=True)
        self._count = 0

    def _child(self, parent: _Group, key: str, path: Sequence[str], depth: int) -> tuple[str, _Group | None]:
        """A crowded folder gets one group for its further folders, and one for its further kinds of file."""
        is_folder = depth < len(path)
        if key not in parent.children and len(parent.children) >= MOST_CHILDREN:
            if not parent.is_folder:
                return key, None
            key = f"{ANY}/" if is_folder else ANY
        if key not in parent.children and (self._count < MOST_GROUPS or parent is self._root):
            parent.children[key] = _Group(path, list(path[:depth]), is_folder)
            self._count += 1
        return key, parent.children.get(key)

    def add(self, path: Sequence[str], size: int, alike: int | None = None) -> None:
        """`alike` is the place in the path of a folder that is one of many, such as a trial."""
        folders = [ANY if place == alike else _numberless(name) for place, name in enumerate(path[:-1])]
        keys = [*(f"{name}/" for name in folders), _kind(path[-1]), path[-1]]
        parent = self._root
        pattern = list[str]()
        for depth, wanted in enumerate(keys, 1):
            key, group = self._child(parent, wanted, path, min(depth, len(path)))
            if group is None:
                parent.is_whole = False
                return
            pattern[min(depth, len(path)) - 1 :] = [key.removesuffix("/")]
            group.shown = [
                shown if shown == name else general
                for shown, name, general in zip(group.shown, path, pattern, strict=False)
            ]
            group.amount.add(size)
            parent = group

    def summary(self, most_lines: int) -> list[tuple[str, Amount]]:
        """Splits first the groups that take the fewest further lines. Only a crowded top level can exceed the limit."""
        groups = [group.narrowest() for group in self._root.children.values()]
        while splittable := [group for group in groups if group.is_whole and group.children]:
            chosen = min(splittable, key=lambda group: (len(group.children), group.label))
            if len(groups) - 1 + len(chosen.children) > most_lines:
                break
            groups = [group for group in groups if group is not chosen]
            groups += [child.narrowest() for child in chosen.children.values()]
        return sorted(((group.label, group.amount) for group in groups), key=lambda pair: pair[0])

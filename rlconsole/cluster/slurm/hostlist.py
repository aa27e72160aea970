"""Slurm's short form for a list of nodes, such as `gpu[01-03,07],login2`."""

import itertools
import re
from collections.abc import Iterator

MAX_NODES = 20_000
_ENTRY = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)


def _numbers(ranges: str) -> Iterator[str]:
    for part in ranges.split(","):
        if found := _RANGE.fullmatch(part):
            for number in range(int(found[1]), int(found[2] or found[1]) + 1):
                yield str(number).zfill(len(found[1]))


def _names(entry: str) -> Iterator[str]:
    parts = re.split(r"\[([^\]]*)\]", entry)
    choices = [
        list(itertools.islice(_numbers(part), MAX_NODES)) if index % 2 else [part] for index, part in enumerate(parts)
    ]
    return map("".join, itertools.product(*choices))


def node_names(nodes: str) -> list[str]:
    """What Slurm says in place of a list, such as `None assigned`, names no node."""
    names = itertools.islice(itertools.chain.from_iterable(map(_names, _ENTRY.findall(nodes))), MAX_NODES)
    return [name for name in names if _NAME.fullmatch(name)]

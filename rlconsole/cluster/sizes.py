"""How much room checkpoints and folders take, by bounded looks that follow no link."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.errors import Unreachable
from rlconsole.probe.wire import Message

AT_ONCE = 500
FOLDER_ENTRIES = 2000


@dataclass(frozen=True)
class Contents:
    """What a checkpoint holds, at one moment."""

    real: str
    sizes: Mapping[str, int]
    """Of its files, by their names below it. The name of a checkpoint that is one file is empty."""
    links: Mapping[str, str]
    """Where each link in it leads."""
    written: float
    mark: str
    """Changes whenever anything in it does."""
    is_cut: bool
    has_hard_links: bool
    is_anothers: bool
    link: str
    """The link through which it is reached, if any."""

    @cached_property
    def bytes(self) -> int:
        return sum(self.sizes.values())


def answers(connection: Connection, op: str, name: str, items: Sequence[Any], **args: Any) -> list[Message]:
    """One for each item. Those whose turn did not come in time are sent again."""
    found: dict[int, Message] = {}
    while due := [index for index in range(len(items)) if index not in found][:AT_ONCE]:
        args[name] = [items[index] for index in due]
        replies = connection.call(op, **args)
        answered = {index: reply for index, reply in zip(due, replies, strict=True) if reply is not None}
        if not answered:
            raise Unreachable(connection.config.name, "the file system is too slow", "Try again later.")
        found |= answered
    return [found[index] for index in range(len(items))]


def contents(connection: Connection, tops: Mapping[str, str]) -> dict[str, Contents | ProbeError]:
    """Of each path that exists. Its top is the highest folder that counts if it is a link."""
    replies = answers(connection, "contents", "places", [{"path": path, "top": top} for path, top in tops.items()])
    return {
        path: ProbeError(path, reply) if "error" in reply else Contents(**reply)
        for path, reply in zip(tops, replies, strict=True)
        if not reply.get("missing")
    }


def totals(connection: Connection, folders: Mapping[str, Collection[str]]) -> dict[str, tuple[int, bool]]:
    """Each folder's bytes without some of its paths, and whether it has more than was counted."""
    places = [{"path": folder, "without": list(without)} for folder, without in folders.items()]
    replies = answers(connection, "total", "places", places, limit=FOLDER_ENTRIES)
    return {
        folder: (reply.get("bytes", 0), reply.get("is_cut", not reply.get("missing")))
        for folder, reply in zip(folders, replies, strict=True)
    }

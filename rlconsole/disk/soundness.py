"""Whether a checkpoint is fit to be the one that stays: first by its files' names, and then by their bytes."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from rlconsole.cluster import sizes
from rlconsole.cluster.connection import Connection
from rlconsole.disk.holdings import HeldCheckpoint, Holdings
from rlconsole.errors import Refused
from rlconsole.probe.disk.weights import SAFETENSORS
from rlconsole.text import byte_size, listed

SPAN_BYTES = 64 << 20
SPANS_AT_ONCE = 8
LEAST_SHARE = 0.9
"""Of the same file's size in the checkpoint before, for a format that does not show where it ends."""
_SHARD = re.compile(r"-(?P<index>\d+)-of-(?P<count>\d{1,6})\.|world_size_(?P<world>\d{1,6})_rank_\d+\.")
OnRead = Callable[[int], object]


@dataclass(frozen=True)
class Reading:
    """What a checkpoint's bytes showed."""

    flaw: str = ""
    unchecked: tuple[str, ...] = ()
    """Its files of weights whose numbers could not be looked at."""


@lru_cache(20_000)
def _matches(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, name))


def _named(checkpoint: HeldCheckpoint, name: str) -> str:
    return name or posixpath.basename(checkpoint.path)


def weights_of(held: Holdings, checkpoint: HeldCheckpoint) -> list[str]:
    """A single file counts whatever its suffix, if a known trainer calls it a checkpoint."""
    names = [*checkpoint.contents.sizes, *checkpoint.contents.links]
    if names == [""] and held.trainer_is_known:
        return names
    return [name for name in names if _matches(held.layout.weight_files, _named(checkpoint, name))]


def optimizer_of(held: Holdings, names: Iterable[str]) -> set[str]:
    return {name for name in names if _matches(held.layout.optimizer_files, name)}


def _missing_shard(names: Iterable[str]) -> str:
    matches = filter(None, map(_SHARD.search, names))
    shards = Counter((found.string[: found.start()], int(found["count"] or found["world"])) for found in matches)
    lacking = (f"it has {has} of {count} shards of {start}…" for (start, count), has in shards.items() if has < count)
    return next(lacking, "")


def flaws_by_names(held: Holdings) -> dict[str, str]:
    """By path. Nothing lists what a checkpoint should hold, so the run's others show it."""
    found = {}
    for series in held.by_series:
        counts = Counter(kind for checkpoint in series for kind in checkpoint.kinds)
        usual = {kind for kind, count in counts.items() if 2 * count >= len(series)}
        optional = optimizer_of(held, usual)  # an earlier prune may have taken it
        for checkpoint in series:
            names = checkpoint.kinds.keys()
            is_resumable = checkpoint is series[-1] or names & optional
            lacking = sorted(usual - names - (set() if is_resumable else optional) - {""})
            weights = weights_of(held, checkpoint)
            empty = [name for name in weights if checkpoint.contents.sizes.get(name) == 0]
            flaws = [
                checkpoint.save.problem,
                "" if weights else "it holds no weights",
                f"{_named(checkpoint, empty[0])} is empty" if empty else "",
                _missing_shard(weights),
                f"it lacks {listed(lacking, 2)}, which the other checkpoints have" if lacking else "",
            ]
            if flaw := next(filter(None, flaws), ""):
                found[checkpoint.path] = flaw
    return found


def strange_files(held: Holdings) -> dict[str, list[str]]:
    """By path, what somebody has put there: weights that no other checkpoint has, and other files that most lack."""
    found = {}
    for series in held.by_series:
        counts = Counter(kind for checkpoint in series for kind in checkpoint.kinds)
        for checkpoint in series if len(series) > 2 else ():
            rare = {name: counts[kind] for kind, name in checkpoint.kinds.items() if 2 * counts[kind] < len(series)}
            own = {name for name, count in rare.items() if count == 1 or not _matches(held.layout.weight_files, name)}
            if strange := own - {"", *checkpoint.contents.links, *optimizer_of(held, own)}:
                found[checkpoint.path] = sorted(strange)
    return found


def _shrunk(held: Holdings, checkpoint: HeldCheckpoint, name: str) -> str:
    earlier = [saved.contents.sizes for saved in held.by_series[checkpoint.series] if saved.step < checkpoint.step]
    before = min((sized[name] for sized in earlier[-3:] if sized.get(name)), default=0)
    size = checkpoint.contents.sizes.get(name, before)
    if size >= LEAST_SHARE * before:
        return ""
    return f"{_named(checkpoint, name)} seems cut: {byte_size(size)}, and {byte_size(before)} in earlier checkpoints"


def _spans(checkpoint: HeldCheckpoint, names: Iterable[str]) -> list[dict[str, str | int]]:
    spans: list[dict[str, str | int]] = []
    for name in names:
        path = posixpath.join(checkpoint.path, name) if name else checkpoint.path
        size = checkpoint.contents.sizes.get(name, 0) if path.endswith(SAFETENSORS) else 0
        starts = range(0, max(1, size), SPAN_BYTES)
        ends = [*starts[1:], 1 << 62]  # a link's size is not known
        spans += [
            {"name": name, "path": path, "start": start, "end": end} for start, end in zip(starts, ends, strict=True)
        ]
    return spans


def read(connection: Connection, held: Holdings, checkpoint: HeldCheckpoint, on_read: OnRead) -> Reading:
    """On the cluster, a piece at a time, so that no request is long and no weights travel."""
    spans = _spans(checkpoint, weights_of(held, checkpoint))
    unchecked = []
    for first in range(0, len(spans), SPANS_AT_ONCE):
        batch = spans[first : first + SPANS_AT_ONCE]
        for span, reply in zip(batch, sizes.answers(connection, "soundness", "spans", batch), strict=True):
            name = str(span["name"])
            if "error" in reply and not reply["missing"]:
                raise Refused(str(span["path"]), f"cannot be read ({reply['error']})", "Check it, and try again.")
            if "proved" not in reply:
                return Reading(f"{_named(checkpoint, name)} {reply.get('flaw', 'is missing')}")
            if reply["proved"] == "nothing" and (flaw := _shrunk(held, checkpoint, name)):
                return Reading(flaw)
            if reply["proved"] != "finite":
                unchecked.append(_named(checkpoint, name))
        on_read(100 * (first + len(batch)) // len(spans))
    return Reading(unchecked=tuple(dict.fromkeys(unchecked)))

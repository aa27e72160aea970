"""How a step's metrics are stored: each key once in its source, and the values packed by index."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from rlconsole.probe.metrics.records import MAX_KEY
from rlconsole.probe.wire import Message
from rlconsole.storage.cluster_store import PointRow, Update
from rlconsole.storage.metric_source import Cursor, Source
from rlconsole.trainers.base import Record
from rlconsole.trainers.catalog import Catalog, version_of
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState

MAX_KEYS = 5000
MAX_RESTARTS = 200
_VALUE = struct.Struct("<d")


class _Packer:
    """Gives each key its index. Most steps have the keys of an earlier one, so that is done once for each list."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.index = {key: number for number, key in enumerate(keys)}
        self._beginnings: dict[tuple[str, ...], bytes] = {}

    def pack(self, metrics: dict[str, float]) -> bytes:
        keys = tuple(metrics)
        beginning = self._beginnings.get(keys)
        if beginning is None:
            index = self.index
            for key in keys:
                if key not in index and len(index) < MAX_KEYS and len(key) <= MAX_KEY:
                    index[key] = len(index)
            if not index.keys() >= metrics.keys():
                return self.pack({key: value for key, value in metrics.items() if key in index})
            beginning = self._beginnings[keys] = struct.pack(f"<{len(keys)}H", *map(index.get, keys))
        return beginning + struct.pack(f"<{len(keys)}d", *metrics.values())


def unpack(packed: bytes) -> list[tuple[int, float]]:
    count = len(packed) // 10
    values = struct.unpack(f"<{count}H{count}d", packed)
    return list(zip(values[:count], values[count:], strict=True))


@lru_cache(maxsize=256)
def _offset(beginning: bytes, wanted: int) -> int | None:
    """Where a key's value lies. Most steps begin with the same keys."""
    indexes = struct.unpack(f"<{len(beginning) // 2}H", beginning)
    return len(beginning) + 8 * indexes.index(wanted) if wanted in indexes else None


def unpack_one(packed: bytes, wanted: int) -> float | None:
    count = len(packed) // 10
    offset = _offset(packed[: 2 * count], wanted)
    return None if offset is None else _VALUE.unpack_from(packed, offset)[0]


def unpack_column(steps: Sequence[int], rows: Sequence[bytes], wanted: int) -> dict[int, float]:
    """One metric of many points, by step. They are unpacked in one call."""
    beginnings = [packed[: size // 5] for packed, size in zip(rows, map(len, rows), strict=True)]
    offsets = {beginning: _offset(beginning, wanted) for beginning in set(beginnings)}
    cells = {
        step: packed[offset : offset + _VALUE.size]
        for step, packed, beginning in zip(steps, rows, beginnings, strict=True)
        if (offset := offsets[beginning]) is not None
    }
    return dict(zip(cells, struct.unpack(f"<{len(cells)}d", b"".join(cells.values())), strict=True))


def may_have_key(index: int) -> str:
    """SQL that holds for the points with this key, and for a few others."""
    return f"instr(substr(metrics, 1, length(metrics) / 5), x'{struct.pack('<H', index).hex()}')"


def update_after_read(
    source: Source,
    reply: Message,
    digest: ParseState,
    facts: Facts,
    records: Sequence[Record],
    provisional: Sequence[Record],
    catalog: Catalog,
    restarts: Sequence[int] | None = None,
) -> Update:
    """The source after a read, and the points that the read adds. `restarts` are given if the records hide them."""
    packer = _Packer(source.keys[: source.lasting_keys])
    index = packer.index
    trainer = catalog.get(facts.trainer or "")
    reward_keys = trainer.reward_keys if trainer else ()
    if source.picks.reward:
        reward_keys = (source.picks.reward,)
    elif source.axes.reward in reward_keys:  # another of them may count its steps otherwise
        reward_keys = (source.axes.reward,)
    if restarts is None:
        restarts = _restart_steps(source, records)
    rows: list[PointRow] = []
    lasting_keys = len(index)
    for seq, record in enumerate([*records, *provisional], source.count):
        reward = next((record.metrics[key] for key in reward_keys if key in record.metrics), None)
        stored = "nan" if reward is not None and math.isnan(reward) else reward  # SQLite would make it NULL
        rows.append((record.step, seq, stored, record.seconds, packer.pack(record.metrics)))
        lasting_keys = len(index) if len(rows) <= len(records) else lasting_keys
    source = replace(
        source,
        cursor=Cursor(reply["offset"], reply["fingerprint"], reply.get("carry", {})),
        digest=digest,
        facts=facts,
        size=reply["size"],
        modified=reply["mtime"],
        error="",
        missing=False,
        caught_up=not reply["more"],
        keys=tuple(index),
        lasting_keys=lasting_keys,
        count=source.count + len(records),
        provisional=tuple(record.step for record in provisional),
        has_reward=source.has_reward or any(row[2] is not None for row in rows),
        reward_key=next((key for key in reward_keys if key in index), ""),
        restarts=(*source.restarts, *restarts)[-MAX_RESTARTS:],
        read_as=version_of(catalog),
    )
    return Update(source, rows)


def _restart_steps(source: Source, records: Sequence[Record]) -> list[int]:
    """Where the count went back, or began anew in a file that was emptied."""
    steps = []
    last_step = source.digest.facts.last_step
    emptied = source.digest.facts.proof is None
    for record in records:
        if record.trained:
            if last_step is not None and (emptied or record.step < last_step):
                steps.append(record.step)
            last_step = record.step
            emptied = False
    return steps

"""How a step's metrics are stored: each key once in its source, and the values packed by index."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace

from rlconsole.probe.records import MAX_KEY
from rlconsole.probe.wire import Message
from rlconsole.storage.cluster_store import PointRow, Update
from rlconsole.storage.metric_source import Cursor, Source
from rlconsole.trainers.base import Record
from rlconsole.trainers.catalog import Catalog, version_of
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState

MAX_KEYS = 5000
MAX_RESTARTS = 200


def _pack(metrics: dict[str, float], index: dict[str, int]) -> bytes:
    for key in metrics:
        if key not in index and len(index) < MAX_KEYS and len(key) <= MAX_KEY:
            index[key] = len(index)
    kept = [key for key in metrics if key in index]
    return struct.pack(f"<{len(kept)}H{len(kept)}d", *map(index.get, kept), *map(metrics.get, kept))


def unpack(packed: bytes) -> list[tuple[int, float]]:
    count = len(packed) // 10
    values = struct.unpack(f"<{count}H{count}d", packed)
    return list(zip(values[:count], values[count:], strict=True))


def unpack_one(packed: bytes, wanted: int) -> float | None:
    count = len(packed) // 10
    indexes = struct.unpack_from(f"<{count}H", packed)
    return struct.unpack_from("<d", packed, 2 * count + 8 * indexes.index(wanted))[0] if wanted in indexes else None


def update_after_read(
    source: Source,
    reply: Message,
    digest: ParseState,
    facts: Facts,
    records: Sequence[Record],
    provisional: Sequence[Record],
    catalog: Catalog,
) -> Update:
    """The source after a read, and the points that the read adds."""
    index = {key: number for number, key in enumerate(source.keys[: source.lasting_keys])}
    trainer = catalog.get(facts.trainer or "")
    reward_keys = trainer.reward_keys if trainer else ()
    rows: list[PointRow] = []
    lasting_keys = len(index)
    for seq, record in enumerate([*records, *provisional], source.count):
        reward = next((record.metrics[key] for key in reward_keys if key in record.metrics), None)
        stored = "nan" if reward is not None and math.isnan(reward) else reward  # SQLite would make it NULL
        rows.append((record.step, seq, stored, record.seconds, _pack(record.metrics, index)))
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
        restarts=_restart_steps(source, records),
        read_as=version_of(catalog),
    )
    return Update(source, rows)


def _restart_steps(source: Source, records: Sequence[Record]) -> tuple[int, ...]:
    """Where the count went back, or began anew in a file that was emptied."""
    steps = list(source.restarts)
    last_step = source.digest.facts.last_step
    emptied = source.digest.facts.proof is None
    for record in records:
        if record.trained:
            if last_step is not None and (emptied or record.step < last_step):
                steps.append(record.step)
            last_step = record.step
            emptied = False
    return tuple(steps[-MAX_RESTARTS:])

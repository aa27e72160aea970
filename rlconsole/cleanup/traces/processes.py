"""Spreads an export's shards over the cores that it was given."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from rlconsole.errors import Refused

T = TypeVar("T")
SHARED_NODE_CORES = 4
"""A login node's cores are everyone's."""


def cores_given() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Not every site binds a job to its cores.
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return max(1, min(usable, int(allotted) if allotted.isdecimal() else SHARED_NODE_CORES))


def _end_with_parent() -> None:
    """The cleanup may be killed at any moment, and the next one must not meet a writer that it left."""
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def each_shard(export: Callable[[int], T], indexes: Sequence[int], processes: int) -> Iterator[T]:
    """In order. With fewer than two processes, this one does the work."""
    if processes < 2:
        yield from map(export, indexes)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _end_with_parent) as pool:
        try:
            yield from pool.map(export, indexes)
        except BrokenProcessPool:
            fix = "If memory ran out, give it more, or fewer cores. A retry exports the rest."
            raise Refused("the trace export", "one of its processes was killed", fix) from None

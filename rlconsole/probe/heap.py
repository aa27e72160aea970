"""Keeps the memory of a console or a probe that runs for weeks level, where the C library is glibc."""

import contextlib
import functools
import threading
import time
from typing import Any

TRIM_SECONDS = 20
_M_ARENA_MAX = -8


def _trim_for_ever(libc: Any) -> None:
    while True:
        time.sleep(TRIM_SECONDS)
        libc.malloc_trim(0)


@functools.lru_cache(maxsize=None)
def keep_heap_small() -> None:
    """Call it before any thread starts. By itself glibc gives each thread a heap, and keeps what each has freed.

    Without this, the soak's week ended 12 MB higher, and was still growing. After 5,000 runs have been read, it
    saves 13 MB in the console, and 15 MB in the probe.
    """
    with contextlib.suppress(ImportError, OSError):
        import ctypes  # here, because some Pythons are built without it

        libc = ctypes.CDLL(None)
        if hasattr(libc, "malloc_trim"):
            libc.mallopt(_M_ARENA_MAX, 1)
            threading.Thread(target=_trim_for_ever, args=(libc,), daemon=True).start()

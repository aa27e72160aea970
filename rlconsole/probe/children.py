"""Work that is done in a child process, which answers through a pipe."""

import contextlib
import os
from typing import BinaryIO, Callable, Iterator


@contextlib.contextmanager
def forked(work: Callable[[int], object]) -> Iterator[BinaryIO]:
    """Gives what the child writes to the descriptor that `work` gets. Leaving waits for the child."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        try:
            child = os.fork()
            if not child:
                try:
                    work(writing)
                finally:
                    os._exit(0)
        finally:
            os.close(writing)
        try:
            yield pipe
        finally:
            os.waitpid(child, 0)

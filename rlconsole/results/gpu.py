"""Runs one benchmark command at a time on this machine, whichever console asks."""

import atexit
import contextlib
import fcntl
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from rlconsole.config.paths import make_private
from rlconsole.errors import UserError
from rlconsole.results.fetching.transfer import Stopped

TICK_SECONDS = 0.1
GRACE_SECONDS = 5


@contextlib.contextmanager
def turn(state: Path, stop: threading.Event, waiting: Callable[[], object]) -> Iterator[int]:
    """Machines that share a home have a lock each. The kernel frees it, so none is ever stale."""
    make_private(state)
    lock = os.open(state / f"benchmark.{os.uname().nodename}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        while not stop.is_set():
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            waiting()
            stop.wait(TICK_SECONDS)
        else:
            raise Stopped
        yield lock
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)
        os.close(lock)


def run(
    argv: Sequence[str],
    cwd: Path,
    variables: Mapping[str, str],
    output: Path,
    lock: int,
    stop: threading.Event,
    seconds: float,
) -> str:
    """Why it failed, if it did. The command inherits the lock: it keeps its turn even if its console is killed."""
    with (output / "stdout.log").open("xb") as out, (output / "stderr.log").open("xb") as err:
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**os.environ, "PYTHONUNBUFFERED": "1", **variables},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                pass_fds=[lock],
                start_new_session=True,
            )
        except OSError as error:
            fix = "Correct 'results.benchmark.command' in config.yaml."
            raise UserError(argv[0], f"cannot be started in {cwd} ({error.strerror})", fix) from None

    def end() -> None:
        """Its children too, which would keep the GPU."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(OSError):
                os.killpg(process.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)

    atexit.register(end)
    deadline = time.monotonic() + seconds
    try:
        while (status := process.poll()) is None:
            if stop.wait(TICK_SECONDS):
                raise Stopped
            if time.monotonic() > deadline:
                return "over the time limit"
    finally:
        end()
        atexit.unregister(end)
    if status < 0:
        return f"signal {-status}"
    return f"exit {status}" if status else ""

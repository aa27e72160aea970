"""The lock on a cleanup, which is also its heartbeat.

File locks do not reach across the nodes of every cluster. Creating a file does: a worker takes lease N + 1 by creating
its file, and may try only once the holder of lease N has left or died.
"""

import contextlib
import json
import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rlconsole.cleanup.state.journal import VERSION
from rlconsole.config.paths import make_private
from rlconsole.errors import Refused
from rlconsole.text import byte_size, duration

TURNS = r"turn-(\d+)\.json"
BEAT_SECONDS = 0.5
DEAD_SECONDS = 60
WIDTH = 1024
RATE_BEATS = 60


@dataclass(frozen=True)
class StepProgress:
    """What the running step is doing, and how much of that is done."""

    doing: str = ""
    done: int = 0
    total: int = 0
    unit: str = ""
    """Empty for bytes."""
    rate: float = 0

    def __str__(self) -> str:
        if not self.total:
            return self.doing
        amount = f"{self.done:,} of {self.total:,} {self.unit}"
        if not self.unit:
            amount = f"{byte_size(self.done)} of {byte_size(self.total)}"
            if self.rate > 0:
                amount += f", {byte_size(self.rate)}/s"
        left = f", {duration((self.total - self.done) / self.rate)} left" if self.rate > 0 else ""
        return f"{self.doing}: {amount}{left}"


@dataclass(frozen=True)
class Heartbeat:
    """A worker's latest sign of life."""

    host: str = ""
    pid: int = 0
    born: str = ""
    """The process's start time, since pids come round again."""
    at: float = 0
    left: bool = False
    progress: StepProgress = StepProgress()

    @classmethod
    def parse(cls, text: str, modified: float) -> "Heartbeat":
        try:
            data = json.loads(text)
            return cls(
                data["host"], data["pid"], data["born"], data["at"], data["left"], StepProgress(**data["progress"])
            )
        except (ValueError, KeyError, TypeError):  # caught between its creation and its first beat
            return cls(at=modified)

    @property
    def stat_path(self) -> str:
        return f"/proc/{self.pid}/stat"

    def is_alive(self, now: float, host: str, stat: str) -> bool:
        """On its own host the process decides. From any other, its silence does."""
        if self.left:
            return False
        return born(stat) == self.born if self.born and host == self.host else now - self.at < DEAD_SECONDS


def born(stat: str) -> str:
    fields = stat.rpartition(") ")[2].split()
    return fields[19] if len(fields) > 19 and fields[0] != "Z" else ""


def latest(paths: Iterable[str]) -> tuple[int, str]:
    return max(((int(found[1]), path) for path in paths if (found := re.search(f"{TURNS}$", path))), default=(0, ""))


def _text(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


class Busy(Refused):
    """Another worker holds the cleanup's lease."""


class Lease:
    """One worker's sole right to carry out a cleanup."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._over = threading.Event()
        self._beat = Heartbeat(os.uname().nodename, os.getpid(), born(_text("/proc/self/stat")))
        self._counting = threading.Lock()
        self.begin()

    def __enter__(self) -> "Lease":
        try:
            make_private(self._folder)
            self._number = self._free_number()
            self._file = os.open(self._path(0), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise Busy(str(self._folder), "another cleanup of this folder has just started", "Let it run.") from None
        except OSError as error:
            raise Refused(str(self._folder), f"cannot be written ({error.strerror})", "Make room there.") from None
        self._write()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()
        return self

    def _path(self, later: int) -> Path:
        return self._folder / f"turn-{self._number + later}.json"

    def _free_number(self) -> int:
        number, path = latest(map(str, self._folder.iterdir()))
        if number:
            beat = Heartbeat.parse(_text(path), os.stat(path).st_mtime)
            if beat.is_alive(time.time(), self._beat.host, _text(beat.stat_path)):
                cause = f"a cleanup of this folder is running, as process {beat.pid} on {beat.host}"
                fix = f"Follow it with 'rlconsole cleanup status'. It counts as dead after {DEAD_SECONDS} s of silence."
                raise Busy(str(self._folder), cause, fix)
        return number + 1

    def _write(self, *, left: bool = False) -> None:
        # In place and of one size, so that it needs no free block and no fresh listing on another node.
        beat = asdict(replace(self._beat, at=time.time(), left=left, progress=self.progress))
        with contextlib.suppress(OSError):
            os.pwrite(self._file, json.dumps({"version": VERSION, **beat}).ljust(WIDTH).encode(), 0)
            os.fsync(self._file)

    def _keep_beating(self) -> None:
        while not self._over.wait(BEAT_SECONDS):
            self.measure(time.monotonic())
            self._write()

    def leave(self) -> None:
        """For a signal handler. It may have interrupted the counting, which the beats wait for."""
        self._over.set()
        self._thread.join(5)
        self._write(left=True)

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()
        self._write(left=True)
        os.close(self._file)

    def check(self) -> None:
        """A worker that was frozen for long enough has been replaced."""
        if self._path(1).exists():
            raise Busy(str(self._folder), "another worker has taken this cleanup over", "Let it run.")

    def begin(self, doing: str = "", total: int = 0, unit: str = "") -> None:
        with self._counting:
            self.progress = StepProgress(doing[:100], 0, total, unit)
            self._done = 0
            self._moved = 0
            self._samples = deque([(time.monotonic(), 0)], maxlen=RATE_BEATS)

    def advance(self, amount: int, *, moved: bool = True) -> None:
        with self._counting:
            self._done = self._done + amount
            self._moved = self._moved + amount * moved
            self.progress = replace(self.progress, done=min(self._done, self.progress.total))

    def skip(self, amount: int) -> None:
        """For what was there already or, if negative, must be sent again. It does not count towards the rate."""
        self.advance(amount, moved=False)

    def measure(self, now: float) -> None:
        """Bytes go by the last half minute, so that a stall shows. Trials and tasks come in lumps, so they do not."""
        with self._counting:
            since, before = self._samples[0]
            if not self.progress.unit:
                self._samples.append((now, self._moved))
            if now - since > 0.2:
                self.progress = replace(self.progress, rate=(self._moved - before) / (now - since))

    def say(self, doing: str) -> None:
        with self._counting:
            self.progress = replace(self.progress, doing=doing[:100])

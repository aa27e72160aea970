"""Measures a terminal program from outside: when it draws a text, and what it costs while idle."""

import fcntl
import os
import pty
import re
import select
import shutil
import signal
import struct
import termios
import time
from pathlib import Path

ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]")


def count_slurm_calls(folder: Path) -> Path:
    calls = folder / "calls"
    calls.touch()
    for name in ("squeue", "sacct", "scontrol", "sinfo", "sstat", "sprio", "sshare"):
        if real := shutil.which(name):
            (folder / name).write_text(f'#!/bin/sh\necho {name} >>{calls}\nexec {real} "$@"\n')
            (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    return calls


def tree_usage(root: int) -> tuple[float, float]:
    """CPU seconds (reaped children included) and resident MB of a process and its descendants."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            stats[int(path.parent.name)] = path.read_text().rsplit(")", 1)[1].split()
        except OSError:
            continue
    family = [root]
    for parent in family:
        family += [pid for pid, fields in stats.items() if int(fields[1]) == parent]
    rows = [stats[pid] for pid in family if pid in stats]
    ticks = sum(int(value) for fields in rows for value in fields[11:15])
    pages = sum(int(fields[21]) for fields in rows)
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def read_until(terminal: int, seconds: float, text: bytes | None = None) -> bool:
    deadline = time.monotonic() + seconds
    seen = b""
    while (left := deadline - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            try:
                chunk = os.read(terminal, 1 << 16)
            except OSError:
                return False
            if b"\x1b[6n" in chunk:
                os.write(terminal, b"\x1b[1;1R")
            seen = seen[-4096:] + chunk
            if text and text in ESCAPES.sub(b"", seen):
                return True
    return False


class Program:
    def __init__(self, argv, **variables):
        self.started = time.monotonic()
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
            os.execvpe(argv[0], argv, {**os.environ, "TERM": "xterm-256color", **variables})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.terminal)

    def seconds_until(self, text, keys=""):
        """From the keys if there are any, else from the program's start."""
        since = time.monotonic() if keys else self.started
        os.write(self.terminal, keys.encode())
        if not read_until(self.terminal, 60, text.encode()):
            raise SystemExit(f"{text!r} was never drawn")
        return time.monotonic() - since

    def wait(self, seconds):
        read_until(self.terminal, seconds)

    def usage(self):
        return tree_usage(self.pid)


def drain(programs, seconds):
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        for terminal in select.select([program.terminal for program in programs], [], [], left)[0]:
            os.read(terminal, 1 << 16)

"""Runs a program on this machine, and hands its output over line by line, with secrets masked."""

import contextlib
import os
import re
import select
import signal
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from rlconsole.errors import UserError
from rlconsole.launch.planning.plan import Call
from rlconsole.secrets import LineMasker
from rlconsole.text import strip_escapes

MAX_LINE = 4000


@dataclass
class ProgressCallbacks:
    """How a launch talks to whoever started it."""

    step: Callable[[str], object] = lambda text: None
    output: Callable[[str], object] = lambda line: None
    stop: threading.Event = field(default_factory=threading.Event)
    terminal: bool = False
    """A launcher's ssh may ask questions on it."""
    watched: bool = False
    """The fleet's own threads keep its views current, as in a console."""


def _expanded(word: str) -> str:
    return os.path.expanduser(word) if word == "~" or word.startswith("~/") else word


def run(call: Call, each: Callable[[str], object], *, stop: threading.Event | None, terminal: bool = False) -> int:
    """Its exit status. A child that it leaves in the background is not waited for."""
    try:
        process = subprocess.Popen(
            list(map(_expanded, call.argv)),
            cwd=_expanded(call.folder) or None,
            env={"PYTHONUNBUFFERED": "1", **os.environ, **{name: _expanded(value) for name, value in call.env.items()}},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=not terminal,
        )
    except OSError as error:
        fix = "Check that it is there, and the keys that name its folder."
        raise UserError(str(error.filename or call.argv[0]), f"cannot be run ({error.strerror})", fix) from None
    assert process.stdout
    rest = b""
    masker = LineMasker()

    def hand_over(line: bytes) -> None:
        if line.strip():
            each(masker.mask(strip_escapes(line.decode(errors="replace")))[:MAX_LINE].rstrip())

    try:
        while not (stop and stop.is_set()):
            over = process.poll() is not None
            if select.select([process.stdout], [], [], 0 if over else 0.2)[0]:
                if not (data := os.read(process.stdout.fileno(), 1 << 16)):
                    process.wait()
                    break
                *lines, rest = re.split(rb"[\r\n]", rest[:MAX_LINE] + data)
                for line in lines:
                    hand_over(line)
            elif over:
                break
        hand_over(rest)
    finally:
        process.stdout.close()
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                if terminal:
                    process.terminate()
                else:
                    os.killpg(process.pid, signal.SIGTERM)
    return process.wait()

"""What the console does to its terminal that Textual does not."""

import contextlib
import os
import signal
import subprocess
import termios
from collections.abc import Callable
from typing import Any

from textual.app import App, SuspendNotSupported

from rlconsole.errors import Refused, UserError
from rlconsole.storage.database import holding_off_transactions


def copy_through_tmux(text: str) -> None:
    """By default tmux ignores a program's OSC 52. With -w, from 3.2 on, it sends one of its own to the terminal."""
    data = text.encode(errors="replace")
    for flags in (["-w"], []):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            argv = ["tmux", "load-buffer", *flags, "-"]
            if subprocess.run(argv, input=data, capture_output=True, timeout=10).returncode == 0:
                return


def _stop_as_job() -> None:
    ours = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGTSTP, signal.SIGCONT)}
    try:
        os.killpg(0, signal.SIGTSTP)
        with contextlib.suppress(termios.error):
            termios.tcdrain(0)  # after `bg`, this stops us again until `fg`
    finally:
        for number, handler in ours.items():
            signal.signal(number, handler)


def suspend(app: App[Any]) -> None:
    """What the terminal does on Ctrl-Z. Textual's way would not stop a `make` above us, and hangs with no shell."""
    with contextlib.suppress(SuspendNotSupported), app.suspend(), holding_off_transactions():
        _stop_as_job()


def hand_over(app: App[Any], work: Callable[[], object]) -> None:
    """Gives the terminal to another program. The clusters are still watched meanwhile."""
    problem: UserError | None = None
    ours = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is then the other program's alone
    try:
        with app.suspend(), contextlib.suppress(EOFError):
            try:
                work()
            except UserError as error:
                problem = error  # raised here, it would keep Textual from taking the terminal back
    except SuspendNotSupported:
        problem = Refused("terminal", "it cannot be handed over here")
    finally:
        signal.signal(signal.SIGINT, ours)
    if problem:
        raise problem

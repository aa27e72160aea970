"""Finds the ssh agent again. A forwarded agent's socket dies with its login, and tmux outlives that."""

import contextlib
import os
import socket
import subprocess

VARIABLE = "SSH_AUTH_SOCK"
WAIT_SECONDS = 3
_LIST_KEYS = b"\0\0\0\1\x0b"


def _answers(path: str) -> bool:
    """A login whose network has gone still accepts connections to its socket."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as agent:
        agent.settimeout(WAIT_SECONDS)
        agent.connect(path)
        agent.sendall(_LIST_KEYS)
        return bool(agent.recv(1 << 16))
    return False


def _of_last_attach() -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        argv = ["tmux", "show-environment", VARIABLE]
        said = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=WAIT_SECONDS).stdout
        return os.fsdecode(said).removesuffix("\n").partition("=")[2]
    return ""


def find_agent() -> str:
    """Sets the variable, so that both ssh clients and an IdentityAgent line treat it as they always do."""
    current = os.environ.get(VARIABLE, "")
    newer = _of_last_attach() if os.environ.get("TMUX") else ""
    if newer not in ("", current) and not _answers(current) and _answers(newer):
        current = newer
        os.environ[VARIABLE] = current
    return current

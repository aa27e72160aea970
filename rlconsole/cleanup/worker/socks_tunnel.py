"""A SOCKS tunnel through a login node, for a compute node that has no internet."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator, Sequence

from rlconsole.cluster.transports.local import ProcessChannel
from rlconsole.errors import Unreachable

OPTIONS = "BatchMode=yes ExitOnForwardFailure=yes ServerAliveInterval=15 ConnectTimeout=30 ControlPath=none"
START_SECONDS = 45
# It ends with its input, so that a killed worker leaves no tunnel behind.
_UNTIL_INPUT_ENDS = 'exec 3<&0; "$@" & pid=$!; (read -r _ <&3; kill $pid) >/dev/null 2>&1 & wait $pid; echo ended >&2'


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _failure(target: Sequence[str], said: str) -> Unreachable:
    cause = (said.removesuffix("ended\n").strip().splitlines() or ["no answer"])[-1]
    fix = "Check 'worker.tunnel' in the cluster's file, and that this ssh works there without a prompt."
    if "Permission denied" in said:
        fix = "Renew the key or certificate in the cluster's ~/.ssh: 'ssh-keygen -L -f CERT' shows its expiry."
    return Unreachable(f"ssh {' '.join(target)}", f"the tunnel did not open ({cause})", fix)


@contextlib.contextmanager
def through(target: Sequence[str]) -> Iterator[None]:
    """Sends every HTTP client of this process through it. It listens on loopback only."""
    port = _free_port()
    deadline = time.monotonic() + START_SECONDS
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name == "LD_PRELOAD"]:
        del os.environ[name]
    ssh = ["ssh", "-N", "-D", f"127.0.0.1:{port}", *(f"-o{option}" for option in OPTIONS.split()), *target]
    channel = ProcessChannel(["sh", "-c", _UNTIL_INPUT_ENDS, "sh", *ssh])
    try:
        while not _listens(port):
            if (said := channel.complaint()).endswith("ended\n") or time.monotonic() > deadline:
                raise _failure(target, said)
        os.environ["ALL_PROXY"] = f"socks5h://127.0.0.1:{port}"
        yield
    finally:
        channel.close()

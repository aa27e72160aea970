"""Reads what /proc knows of the user's own processes: their commands, folders and logs."""

import contextlib
import os
import re
import stat
from typing import Dict, Iterator, List, Optional, Set

from rlconsole.probe.keeper import ProcessTable, started_at
from rlconsole.probe.wire import Message, to_bytes, to_text

MAX_COMMAND = 32 << 10
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


def _path(pid: int, name: str) -> bytes:
    return to_bytes("/proc/{}/{}".format(pid, name))


def read_entry(pid: int, name: str, limit: int = 1 << 20) -> str:
    with contextlib.suppress(OSError), open(_path(pid, name), "rb") as file:
        return to_text(file.read(limit))
    return ""


def read_link(pid: int, name: str) -> str:
    with contextlib.suppress(OSError):
        return to_text(os.readlink(_path(pid, name)))
    return ""


def is_own(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return os.stat(_path(pid, "")).st_uid == os.geteuid()
    return False


def argv_of(pid: int) -> List[str]:
    return read_entry(pid, "cmdline", MAX_COMMAND).rstrip("\0").split("\0")


def _file(pid: int, descriptor: str) -> Optional[str]:
    """The name must still be that file's: it may be deleted, or be a container's own."""
    path = read_link(pid, "fd/" + descriptor)
    with contextlib.suppress(OSError):
        info = os.stat(_path(pid, "fd/" + descriptor))
        if stat.S_ISREG(info.st_mode) and os.path.samestat(info, os.stat(to_bytes(path))):
            return path
    return None


def _log(table: ProcessTable, pid: int, descriptor: str) -> Optional[str]:
    """The file that it writes to, directly or through tee."""
    pipe = read_link(pid, "fd/" + descriptor)
    if not pipe.startswith("pipe:"):
        return _file(pid, descriptor)
    readers = (
        other for other in table.stats if read_link(other, "fd/0") == pipe and read_entry(other, "comm") == "tee\n"
    )
    return next(filter(None, (_file(reader, number) for reader in readers for number in ("3", "1"))), None)


def _service(pid: int) -> str:
    """Its systemd unit, unless that is only the one that its login came through."""
    unit = re.search(r"/([^/\n]+\.service)$", read_entry(pid, "cgroup"), re.MULTILINE)
    return unit.group(1) if unit and not re.match(r"(ssh|user@|cron|.*(getty|terminal))", unit.group(1)) else ""


def gpu_variables(environment: Dict[str, str]) -> Dict[str, str]:
    return {name: environment[name] for name in GPU_VARIABLES if name in environment}


def describe_process(table: ProcessTable, pid: int) -> Message:
    """Of its environment, which holds tokens, only the choice of GPUs leaves the host."""
    pairs = (entry.partition("=") for entry in read_entry(pid, "environ").split("\0"))
    return {
        "process": table.identity(pid),
        "at": started_at(table.stats[pid].ticks),
        "argv": argv_of(pid),
        "folder": read_link(pid, "cwd"),
        "logs": [_log(table, pid, "1"), _log(table, pid, "2")],
        "cuda": gpu_variables({name: value for name, _, value in pairs}),
        "service": _service(pid),
    }


def matching(table: ProcessTable, patterns: List[str], taken: Set[int]) -> Iterator[int]:
    """The topmost processes whose command lines match. Their descendants are their workers."""
    wanted = [re.compile(pattern) for pattern in patterns]
    spoken_for = taken | {os.getpid()}
    lines = ((pid, " ".join(argv_of(pid))) for pid in table.stats if wanted and pid not in spoken_for and is_own(pid))
    found = [pid for pid, line in lines if any(pattern.search(line) for pattern in wanted)]
    for pid in found:
        spoken_for.update(table.family([table.identity(pid)])[1:])
    return (pid for pid in found if pid not in spoken_for)

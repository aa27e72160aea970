"""What must outlive a connection to a plain host: waiting for a run's exit status, and the KILL after a cancel.

This file is also run by itself, detached, so it imports no other part of the probe.
A process is a list: boot id, pid, start time in ticks. A pid alone may be another process's by now.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import time
from typing import Any, Dict, Iterable, List, NamedTuple, Optional

VERSION = 1
PR_SET_CHILD_SUBREAPER = 36
CLOCK_BOOTTIME = 7
Identity = List[Any]
Stat = NamedTuple("Stat", [("state", str), ("parent", int), ("ticks", int)])


def raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def started_at(ticks: int) -> float:
    return time.time() - time.clock_gettime(CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def parse_stat(data: bytes) -> Stat:
    cells = data.rpartition(b")")[2].split()  # the name before it can hold anything
    return Stat(cells[0].decode(), int(cells[1]), int(cells[19]))


def stat_of(pid: int) -> Optional[Stat]:
    """None only if it is gone or hidden. Any other error must not pass for an end."""
    try:
        with open("/proc/{}/stat".format(pid), "rb") as file:
            data = file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    return parse_stat(data) if data else None


class ProcessTable:
    """The living processes at one moment."""

    def __init__(self) -> None:
        self.boot = boot_id()
        found = ((int(name), stat_of(int(name))) for name in os.listdir("/proc") if name.isdigit())
        self.stats = {pid: stat for pid, stat in found if stat and stat.state not in "ZX"}
        self._children: Dict[int, List[int]] = {}
        for pid, stat in self.stats.items():
            self._children.setdefault(stat.parent, []).append(pid)

    def identity(self, pid: int) -> Identity:
        return [self.boot, pid, self.stats[pid].ticks]

    def has(self, process: Identity) -> bool:
        return process[1] in self.stats and self.identity(process[1]) == process

    def family(self, roots: Iterable[Identity]) -> List[int]:
        """Those of these processes that still live, and their descendants."""
        pids = sorted({root[1] for root in roots if self.has(root)})
        seen = set(pids)
        for pid in pids:
            pids += [child for child in self._children.get(pid, ()) if child not in seen]
            seen.update(self._children.get(pid, ()))
        return pids


def send(process: Identity, number: int) -> None:
    """Where there is a pidfd, it is opened before the check, so that the pid cannot change hands after it."""
    boot, pid, ticks = process
    handle = None
    with contextlib.suppress(AttributeError, OSError):
        handle = os.pidfd_open(pid)
    try:
        stat = stat_of(pid)
        if stat and (boot_id(), stat.ticks) == (boot, ticks):
            with contextlib.suppress(ProcessLookupError):
                if handle is None:
                    os.kill(pid, number)
                else:
                    signal.pidfd_send_signal(handle, number)
    finally:
        if handle is not None:
            os.close(handle)


def save(path: str, record: Dict[str, Any]) -> None:
    draft = raw("{}.{}.draft".format(path, os.urandom(4).hex()))
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            json.dump(dict(record, version=VERSION), file)
        os.replace(draft, raw(path))
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def _reply(**message: Any) -> None:
    with contextlib.suppress(OSError):  # the connection may have dropped
        os.write(1, json.dumps(message).encode())
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)


def _identity(pid: int) -> Identity:
    stat = stat_of(pid)
    assert stat
    return [boot_id(), pid, stat.ticks]


def _spawn(order: Dict[str, Any]) -> "subprocess.Popen[bytes]":
    record = order["record"]
    os.chdir(raw(record["folder"]))
    log = raw(record["logs"][0])
    os.makedirs(os.path.dirname(log), exist_ok=True)
    environment = dict(os.environb)
    environment.update((raw(name), raw(value)) for name, value in order["env"].items())
    with open(log, "ab") as file:
        if file.tell():  # an older run's steps would pass this one's gate
            raise OSError(0, "Already holds a log", log)
        argv = [raw(word) for word in record["argv"]]
        return subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=environment, start_new_session=True
        )


def _wait(command: int) -> int:
    """A launcher may exit well and leave its trainer behind. The run then lasts as long as that does."""
    status = None
    with contextlib.suppress(ChildProcessError):
        while not status:
            pid, ending = os.wait()
            if pid == command or status is not None:
                status = ending
    if status is None:
        raise ChildProcessError
    return status


def keep(order: Dict[str, Any]) -> None:
    """The record is claimed before the command starts, and under a lock, so one token never starts two."""
    base = order["base"]
    record = order["record"]
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes  # here, because some Pythons are built without it

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # not SIG_IGN, which the command would inherit
    with open(os.open(raw(os.path.dirname(base) + "/lock"), os.O_WRONLY | os.O_CREAT, 0o600), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(raw(base + ".run")):
            return _reply()
        save(base + ".run", record)
        try:
            command = _spawn(order)
        except (OSError, ValueError):
            os.unlink(raw(base + ".run"))
            raise
        process = _identity(command.pid)
        with contextlib.suppress(OSError):  # the claim stands, and says that it may have started
            save(base + ".run", dict(record, process=process, keeper=_identity(os.getpid()), at=started_at(process[2])))
    _reply()
    os.chdir("/")
    status = _wait(command.pid)
    return save(base + ".end", {"status": status, "at": time.time()})


def enforce(order: Dict[str, Any]) -> None:
    _reply()
    deadline = time.monotonic() + order["seconds"]
    while time.monotonic() < deadline and any(stat_of(process[1]) for process in order["members"]):
        time.sleep(0.2)
    table = ProcessTable()
    for pid in table.family(order["members"] + order["spared"]):
        if table.identity(pid) not in order["spared"]:
            with contextlib.suppress(PermissionError):
                send(table.identity(pid), signal.SIGKILL)


def main(order: Dict[str, Any]) -> None:
    if os.fork():
        os._exit(0)
    try:
        {"keep": keep, "enforce": enforce}[order["task"]](order)
    except (OSError, ValueError) as error:
        about = getattr(error, "filename", None) or b""
        _reply(refused=getattr(error, "strerror", None) or str(error), about=os.fsdecode(about))

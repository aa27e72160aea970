"""The runs of a host without a scheduler: starting, adopting, listing and signalling them.

A run that was started, adopted or cancelled has files in the state folder, each written once it is true:
NAME.run (what it is), NAME.cancel and NAME.end. A run that was only found has none.
"""

import contextlib
import errno
import json
import os
import signal
import subprocess
import sys
import time
from typing import Dict, List, Optional

from rlconsole.probe.commands import state_folder
from rlconsole.probe.files import real_path
from rlconsole.probe.keeper import VERSION, Identity, ProcessTable, save, send
from rlconsole.probe.logs.limited import run_limited
from rlconsole.probe.processes import describe_process, gpu_variables, is_own, matching
from rlconsole.probe.wire import Message, to_bytes, to_text

KEPT_SECONDS = 180 * 86400
# The order travels on stdin, so that no value of the environment is in an argument list.
_KEEPER = "import json, sys; order = json.load(sys.stdin); exec(order['program']); main(order)  # rlconsole"
_FIELDS = {"run": {"argv", "folder", "logs", "cuda"}, "cancel": {"members"}, "end": {"status", "at"}}


def _folder() -> str:
    """By host, since several may share a home."""
    return os.path.join(state_folder(), "hosts", os.uname().nodename)


def _new_base(name: str) -> str:
    for folder in (state_folder(), os.path.dirname(_folder()), _folder()):
        os.makedirs(to_bytes(folder), 0o700, exist_ok=True)
    return os.path.join(_folder(), name)


def _load(base: str, kind: str) -> Message:
    """Empty if it is absent, damaged or of another version."""
    with contextlib.suppress(FileNotFoundError, ValueError), open(to_bytes(base + "." + kind)) as file:
        record = json.load(file)
        if isinstance(record, dict) and record.get("version") == VERSION and _FIELDS[kind] <= set(record):
            return record
    return {}


def _records() -> Dict[str, Message]:
    names: List[str] = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(map(to_text, os.listdir(to_bytes(_folder()))))
    bases = (os.path.join(_folder(), name[:-4]) for name in names if name.endswith(".run"))
    return {base: record for base, record in ((base, _load(base, "run")) for base in bases) if "process" in record}


def _roots(base: str, record: Message) -> List[Identity]:
    roots = [record["process"], record.get("keeper"), *_load(base, "cancel").get("members", [])]
    return [root for root in roots if root]


def _detach(program: str, seconds: float, **order: object) -> Message:
    pipe = subprocess.PIPE
    argv = [sys.executable, "-ISc", _KEEPER]
    process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True)
    out, err = process.communicate(json.dumps(dict(order, program=program, seconds=seconds)).encode())
    if not out:
        raise OSError(errno.EIO, to_text(err).strip().rpartition("\n")[2] or "Its keeper died")
    return dict(json.loads(to_text(out)))


def _prune() -> None:
    for base in _records():
        if time.time() - _load(base, "end").get("at", time.time()) > KEPT_SECONDS:
            for kind in _FIELDS:
                with contextlib.suppress(OSError):
                    os.unlink(to_bytes(base + "." + kind))


def start(seconds: float, program: str, token: str, record: Message, env: Dict[str, str]) -> Message:
    folder = to_text(os.path.abspath(real_path(record["folder"])))
    log = os.path.join(folder, to_text(real_path(record["log"])))
    record = dict(record, folder=folder, logs=[log, log], cuda=gpu_variables(dict(os.environ, **env)))
    try:
        base = _new_base(token)
    except OSError as error:
        return {"refused": error.strerror, "about": _folder()}
    _prune()
    return _detach(program, seconds, task="keep", base=base, record=record, env=env) or _load(base, "run")


def _enrol(table: ProcessTable, pid: int, given: Message) -> str:
    base = _new_base("-".join(map(str, table.identity(pid))))
    save(base + ".run", dict(describe_process(table, pid), **given))
    return base


def adopt(seconds: float, pid: int, record: Message) -> Message:
    table = ProcessTable()
    if pid not in table.stats or not is_own(pid):
        return {"refused": "No process of yours has this pid"}
    for base, known in _records().items():
        if pid in table.family(_roots(base, known)):
            return known
    if record["log"]:
        folder = describe_process(table, pid)["folder"]
        log = os.path.join(folder, to_text(real_path(record["log"])))
        record = dict(record, logs=[log, log])
    _prune()
    try:
        return _load(_enrol(table, pid, record), "run")
    except OSError as error:
        return {"refused": error.strerror, "about": _folder()}


def _with_state(table: ProcessTable, record: Message, members: List[int]) -> Message:
    stopped = table.has(record["process"]) and table.stats[record["process"][1]].state == "T"
    return dict(record, members=members, stopped=stopped)


def _end_of(base: str, table: ProcessTable, record: Message, members: List[int]) -> Optional[Message]:
    """The table was read first, so a keeper that it lacks has already written all that it ever will."""
    end = _load(base, "end")
    if not end and not members:
        end = {"status": None, "at": time.time(), "rebooted": record["process"][0] != table.boot}
        with contextlib.suppress(OSError):
            save(base + ".end", end)
    return end or None


def runs(seconds: float, patterns: List[str], known: List[Identity], history: float) -> Message:
    """The recent recorded runs, those of `known` that live, whatever they call themselves now, and those that match."""
    # In this order, or a run that has just started would look ended.
    records = _records()
    table = ProcessTable()
    found: List[Message] = []
    for base, record in records.items():
        members = table.family(_roots(base, record))
        end = _end_of(base, table, record, members)
        cancelled = bool(_load(base, "cancel"))
        if not end or time.time() - end["at"] < history or record["process"] in known:
            found.append(dict(_with_state(table, record, members), end=end, cancelled=cancelled))
    taken = {pid for run in found for pid in run["members"]}
    pids = [process[1] for process in known if table.has(process) and process[1] not in taken]
    taken.update(table.family(map(table.identity, pids)))
    taken.add(os.getpid())
    for pid in pids + run_limited(patterns, lambda: list(matching(table, patterns, taken))):
        found.append(_with_state(table, describe_process(table, pid), table.family([table.identity(pid)])))
    about = {"boot": table.boot, "host": os.uname().nodename, "now": time.time()}
    return dict(about, runs=found, pids=list(table.stats), alive=[process for process in known if table.has(process)])


def kill(seconds: float, program: str, process: Identity, name: str, tree: bool, cancel: Optional[Message]) -> Message:
    """With `cancel`, which has the run's `record` and the `grace` before KILL, its end is put down to that."""
    records = _records()
    table = ProcessTable()
    base = next((base for base, record in records.items() if record["process"] == process), "")
    spared = [records[base]["keeper"]] if base and "keeper" in records[base] else []
    family = table.family(_roots(base, records[base]) if base and tree else [process])
    members = [member for member in map(table.identity, family if tree else family[:1]) if member not in spared]
    if not members:
        return {"refused": "It has already ended, so nothing was signalled"}
    if os.getpid() in family:
        return {"refused": "This connection runs under it, so it is no run. Narrow 'processes.match'"}
    own = [member for member in members if is_own(member[1])]
    if not own:
        return {"refused": "Its processes are another user's"}
    if cancel:
        with contextlib.suppress(OSError):  # a full disk must not keep a run from being cancelled
            save((base or _enrol(table, members[0][1], cancel["record"])) + ".cancel", {"members": own})
    numbers = [signal.Signals["SIG" + name]]
    if cancel:
        numbers.append(signal.SIGCONT)  # a stopped process would not act on the first
    for member in own:
        for number in numbers:
            with contextlib.suppress(PermissionError):
                send(member, number)
    return _detach(program, cancel["grace"], task="enforce", members=own, spared=spared) if cancel else {}

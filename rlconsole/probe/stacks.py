"""Takes the stacks of one job's processes on this node. It runs by itself, since no probe runs on a compute node.

py-spy reads a process without pausing it, and is never asked for local variables.
"""

import base64
import json
import os
import re
import subprocess
import sys
import threading
import time
import zlib
from typing import Any, Callable, Dict, List, Mapping, Optional

from rlconsole.probe.keeper import ProcessTable
from rlconsole.probe.processes import argv_of, is_own, read_entry, read_link
from rlconsole.probe.wire import Message, to_bytes, to_text

VARIABLE = "RLCONSOLE_STACKS"
"""It holds this program's source, and so marks its processes."""
MARKER = "rlconsole-stacks"
CHUNK = 600
"""srun keeps the nodes' lines apart only if they are short."""
MAX_PROCESSES = 96
MAX_THREADS = 32
MAX_FRAMES = 60
MAX_WORDS = 60
AT_ONCE = 4
LISTING_SECONDS = 5
DUMP_SECONDS = 8
ALL_SECONDS = 25
ATTEMPTS = 3


def _in_time(work: Callable[[int], Any], pids: List[int], seconds: float) -> Dict[int, Any]:
    """What could be done by the deadline. Even /proc hangs, for a process that waits on a dead file system."""
    waiting = pids[::-1]
    done: Dict[int, Any] = {}
    deadline = time.monotonic() + seconds

    def take_turns() -> None:
        while time.monotonic() < deadline:
            try:
                pid = waiting.pop()
            except IndexError:
                return
            done[pid] = work(pid)

    threads = [threading.Thread(target=take_turns, daemon=True) for _ in range(AT_ONCE)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return dict(done)


def _environment(pid: int) -> Dict[str, str]:
    return {
        name: value for name, _, value in (entry.partition("=") for entry in read_entry(pid, "environ").split("\0"))
    }


def _cluster(environment: Mapping[str, str]) -> str:
    """A step that was started from outside its job has only the second variable, or neither."""
    return environment.get("SLURM_CLUSTER_NAME") or environment.get("SLURM_WORKING_CLUSTER", "").partition(":")[0]


def _is_in_job(pid: int, environment: Dict[str, str], job: str) -> bool:
    """A process that sets its title, as Ray's do, loses its environment, and is found by its cgroup or its parent."""
    if read_entry(pid, "comm").startswith("slurm"):
        return False
    if re.search("/job_{}(/|$)".format(job), read_entry(pid, "cgroup"), re.MULTILINE):
        return True
    # One machine may play several nodes, of several clusters.
    clusters = {_cluster(environment), _cluster(os.environ)} - {""}
    nodes = {environment.get("SLURMD_NODENAME"), os.environ.get("SLURMD_NODENAME")} - {None}
    return environment.get("SLURM_JOB_ID") == job and len(clusters) <= 1 and len(nodes) <= 1


def _members(table: ProcessTable, environments: Dict[int, Dict[str, str]], whose: Any) -> List[int]:
    """`whose` is a Slurm job's id, or the identity of a plain host's process."""
    if isinstance(whose, str):
        whose = [table.identity(pid) for pid in environments if _is_in_job(pid, environments[pid], whose)]
    else:
        whose = [whose]
    return [pid for pid in table.family(whose) if is_own(pid) and VARIABLE not in environments.get(pid, {})]


def _describe(pid: int) -> Message:
    program = read_link(pid, "exe")
    is_python = os.path.basename(program).startswith("python") or "/libpython" in read_entry(pid, "maps")
    return {"argv": argv_of(pid), "program": program, "python": is_python}


def _find_spy(processes: List[Message], environments: Dict[int, Dict[str, str]]) -> Optional[str]:
    """Beside the job's own Python, which may be in a container, or on its PATH or the user's."""
    folders = []
    for process in processes:
        pid = process["pid"]
        environment = environments.get(pid, {})
        own = [
            os.path.dirname(os.path.join(read_link(pid, "cwd"), word)) for word in process["argv"][:1] if "/" in word
        ]
        own += [os.path.dirname(process["program"]), *environment.get("PATH", "").split(os.pathsep)]
        own = [folder for folder in own if folder.startswith("/")]
        folders += own + ["/proc/{}/root{}".format(pid, folder) for folder in own[:2]]
    folders += [*os.environ.get("PATH", "").split(os.pathsep), os.path.expanduser("~/.local/bin")]
    paths = (os.path.join(folder, "py-spy") for folder in folders if folder.startswith("/"))
    return next((path for path in paths if os.access(to_bytes(path), os.X_OK)), None)


def _thread(thread: Message) -> Message:
    frames = [
        [frame["name"][:200], frame["filename"][-300:], (frame.get("short_filename") or "")[-200:], frame["line"]]
        for frame in thread["frames"][:MAX_FRAMES]
    ]
    return {"name": (thread.get("thread_name") or "")[:100], "frames": frames}


def _dump(spy: str, pid: int) -> Message:
    """The main thread comes first. A process that is not paused can change while it is read, so try again."""
    error = ""
    for _ in range(ATTEMPTS):
        try:
            done = subprocess.run(
                [to_bytes(spy), b"dump", b"--json", b"--nonblocking", b"--pid", b"%d" % pid],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=DUMP_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return {"error": "it gave no answer in time"}
        except OSError as failure:
            return {"error": "it does not start ({})".format(failure.strerror)}
        try:
            # Python lists the newest thread first.
            threads = json.loads(to_text(done.stdout))[::-1]
            threads.sort(key=lambda thread: thread.get("thread_name") != "MainThread")
            return {"threads": [_thread(thread) for thread in threads[:MAX_THREADS]]}
        except (ValueError, TypeError, KeyError, AttributeError):
            error = " ".join(to_text(done.stderr or done.stdout).split())[:300] or "it printed nothing"
    return {"error": error}


def _processes(table: ProcessTable, pids: List[int], environments: Dict[int, Dict[str, str]]) -> List[Message]:
    """Shells and launchers only wait for their children, so they are left out if there is anything else."""
    described = _in_time(_describe, pids, LISTING_SECONDS)
    processes = []
    for pid in pids:
        environment = environments.get(pid, {})
        process = described.get(pid) or {"argv": [read_entry(pid, "comm").strip()], "program": "", "python": False}
        task = environment.get("SLURM_PROCID", "") if "SLURM_STEP_ID" in environment else ""
        rank = environment.get("RANK", task)
        process.update(pid=pid, state=table.stats[pid].state, waits_in=read_entry(pid, "wchan").strip())
        process["rank"] = int(rank) if re.fullmatch("[0-9]{1,9}", rank) else None
        processes.append(process)
    telling = [process for process in processes if process["python"] or process["state"] in "DTt"]
    return sorted(telling or processes, key=lambda process: process["argv"][0].startswith("ray::IDLE"))


def take(whose: Any) -> Message:
    table = ProcessTable()
    environments = _in_time(_environment, [pid for pid in table.stats if is_own(pid)], LISTING_SECONDS)
    found = _processes(table, _members(table, environments, whose), environments)
    processes = found[:MAX_PROCESSES]
    pythons = [process for process in processes if process["python"]]
    spy = _in_time(lambda _: _find_spy(pythons, environments), [0], LISTING_SECONDS).get(0)
    if spy:
        dumps = _in_time(lambda pid: _dump(spy, pid), [process["pid"] for process in pythons], ALL_SECONDS)
        for process in pythons:
            process.update(dumps.get(process["pid"], {"error": "time ran out"}))
    for process in processes:
        process["argv"] = process["argv"][:MAX_WORDS]
    return {"processes": processes, "left_out": len(found) - len(processes), "has_spy": bool(spy)}


def main() -> None:
    node = os.environ.get("SLURMD_NODENAME") or os.uname().nodename
    text = base64.b64encode(zlib.compress(json.dumps(take(json.loads(sys.argv[1]))).encode()))
    for start in range(0, len(text), CHUNK):
        os.write(1, b" ".join([MARKER.encode(), to_bytes(node), text[start : start + CHUNK]]) + b"\n")
    os._exit(0)  # a thread may still hang in /proc

"""A folder that plays a GPU host: real processes, a small trainer, and a stand-in for nvidia-smi."""

import contextlib
import os
import re
import signal
from pathlib import Path

from rlconsole.probe.keeper import ProcessTable, send
from tests.support import until
from tests.support.texts import logs

NVIDIA_SMI = """#!/bin/sh
cd "$(dirname "$0")/.."
case "$1" in
--query-gpu=index*) cat devices ;;
--query-gpu=utilization*) echo "$3" >sampled; echo "70, 1000, 4000" ;;
--query-compute-apps=*) cat holders ;;
esac
"""
# It steps, has a child take the GPU that `take` names, and exits with what appears in NAME.exit.
TRAINER = """cd "$(dirname "$0")"
sleep 600 &
echo $! >"$2.child"
[ -z "$take" ] || echo "GPU-$take, $!" >>holders
cat steps
echo $$ >"$2.pid"
until [ -s "$2.exit" ]; do sleep 0.1; done
kill $!
exit "$(cat "$2.exit")"
"""


def is_running(pid):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


class Box:
    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        (folder / "bin").chmod(0o755)
        self.write("bin/nvidia-smi", NVIDIA_SMI)
        self.write("train.sh", TRAINER)
        self.write("devices", "0, GPU-a, 3, NVIDIA L40S\n1, GPU-b, 3, NVIDIA L40S\n")
        self.write("holders", "")
        self.write("steps", "".join(logs.rsl_rl(step, step / 2) for step in range(3)))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o777)

    def settings(self, **processes):
        """Only this folder's trainers are found, and nothing is written outside it."""
        setup = f"export PATH={self.folder}/bin:$PATH XDG_STATE_HOME={self.folder}/state"
        match = rf"^sh {re.escape(str(self.folder))}/train\.sh"
        return {"scheduler": "none", "setup": setup, "processes": {"match": match, **processes}}

    def trainer(self, name):
        return ["sh", str(self.folder / "train.sh"), "--run_name", name]

    def pid(self, name, which="pid"):
        path = self.folder / f"{name}.{which}"
        return int(until(lambda: path.exists() and path.read_text()))

    def end(self, name, status):
        pid = self.pid(name)
        self.write(f"{name}.exit", str(status))
        until(lambda: not is_running(pid))

    def clear(self):
        table = ProcessTable()
        for pid in table.stats:
            with contextlib.suppress(OSError):
                if pid != os.getpid() and Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(self.folder):
                    send(table.identity(pid), signal.SIGKILL)

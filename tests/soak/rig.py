"""The console in tmux, and the levers round it: its clock, its disk and its webhook."""

import contextlib
import json
import mmap
import os
import resource
import shutil
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import yaml

from tests.soak import shim
from tests.support import ROOT
from tests.support.driving.tmux import Pane
from tests.support.servers.webhook import Webhook

LOG_BYTES = 1000


class Rig:
    def __init__(self, work):
        self.work = work
        self.state = work / "state" / "rlconsole"
        self.config = work / "rlconsole"
        for folder in (self.state, self.config / "cluster_configs", work / "probes"):
            folder.mkdir(parents=True)
        (work / "probes").chmod(0o777)
        shutil.copy(shim.__file__, work)
        (work / "clock").write_bytes(shim.CLOCK.pack(0, 0))
        with open(work / "clock", "r+b") as file:
            self._clock = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self.webhook = Webhook()
        self.views = {}

    def now(self):
        return time.time() + self._clock[0]

    def console_now(self):
        return self.now() + self._clock[1]

    def skip(self, seconds):
        self._clock[0] += seconds

    def set_wrong(self, seconds):
        self._clock[1] = seconds

    def script(self, path, python, *words):
        path.write_text(f'#!/bin/sh\nexec {python} -IS {self.work}/shim.py {self.work} {" ".join(words)} "$@"\n')
        path.chmod(0o755)
        return str(path)

    def _listen(self, cluster, check):
        with open(self.work / f"{cluster}.views") as pipe:
            for line in pipe:
                check(view := json.loads(line))
                self.views[cluster] = view

    @contextlib.contextmanager
    def running(self, clusters, settings, kept_seconds, check):
        """`check` gets every view that the console draws from, as it is made."""
        alerts = {"webhooks": [{"url": self.webhook.url}], "retry_seconds": 0.2, **settings.get("alerts", {})}
        # The machine's own disk may be nearly full, which is no part of the story.
        health = {"ignore": ["disk"], **settings.get("health", {})}
        settings = settings | {"alerts": alerts, "health": health, "wandb": {"enabled": False}}
        # Several of the stories' stalls can fall together, and nobody would answer the pause.
        settings |= {"policies": [{"when": "stalled", "runs": "*-swept", "then": "cancel"}], "pause_policies_at": 1000}
        (self.config / "config.yaml").write_text(yaml.safe_dump(settings))
        for name, values in clusters.items():
            (self.config / "cluster_configs" / f"{name}.yaml").write_text(yaml.safe_dump(values))
            os.mkfifo(self.work / f"{name}.views")
            threading.Thread(target=self._listen, args=(name, check), daemon=True).start()
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "soak", self.state]
        self.mounted = subprocess.run(mount, capture_output=True).returncode == 0
        argv = [sys.executable, self.work / "shim.py", self.work, "console", kept_seconds, LOG_BYTES]
        places = {"RLCONSOLE_CONFIG": str(self.config), "XDG_STATE_HOME": str(self.state.parent)}
        try:
            with Pane(argv, (160, 45), PYTHONPATH=str(ROOT), **places) as self.pane:
                self.pane.see("rlconsole", "quit")
                self.pid = self.pane.pid
                yield
        finally:
            self.webhook.shutdown()
            if self.mounted:
                subprocess.run(["umount", "--lazy", self.state], check=True)

    def fill(self):
        if not self.mounted:
            resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
            return
        with contextlib.suppress(OSError), open(self.state / "filler", "ab", 0) as file:
            while True:
                file.write(bytes(1 << 20))

    def make_room(self):
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        (self.state / "filler").unlink(missing_ok=True)

    def probes(self):
        """The live ones. An id counts only while its command line still names this folder."""
        live = []
        for mark in (self.work / "probes").iterdir():
            with contextlib.suppress(OSError):
                if f"{self.work}\0probe".encode() in Path(f"/proc/{mark.name}/cmdline").read_bytes():
                    live.append(int(mark.name))
        return live

    def measure(self):
        found = {}
        for who, pids in (("console", [self.pid]), ("probes", self.probes())):
            for pid in pids:
                with contextlib.suppress(OSError):
                    size = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() >> 10
                    files, threads = (len(os.listdir(f"/proc/{pid}/{name}")) for name in ("fd", "task"))
                    for name, value in (("memory, kB", size), ("open files", files), ("threads", threads)):
                        found[f"{who}: {name}"] = found.get(f"{who}: {name}", 0) + value
        for path in self.state.rglob("*"):
            with contextlib.suppress(OSError):
                if path.is_file() and path.name != "filler":
                    name = f"state: {path.relative_to(self.state).parts[0].partition('.')[0].partition('-')[0]}, B"
                    found[name] = found.get(name, 0) + path.stat().st_size
        # That file keeps room in reserve, which would hide a week of growth.
        with contextlib.suppress(OSError, struct.error), open(self.state / "alerts.sqlite", "rb") as file:
            size, pages, free = struct.unpack(">16xH10xI4xI", file.read(40))
            found["state: alerts in use, B"] = size * (pages - free)
        return found

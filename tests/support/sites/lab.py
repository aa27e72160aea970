"""The clusters that `.ci/slurm-lab up` starts."""

import contextlib
import itertools
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.support import ROOT, until


@contextlib.contextmanager
def own_lab(port):
    """A folder with a lab in it, and with the configuration and state of whatever runs meanwhile."""
    if os.geteuid():
        raise SystemExit("This starts a Slurm lab of its own, which needs root on Debian.")
    with tempfile.TemporaryDirectory() as folder:
        work, script = Path(folder), ROOT / ".ci" / "slurm-lab"
        work.chmod(0o755)
        os.environ.setdefault("SLURM_LAB_PORT", str(port))
        os.environ |= {"XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": f"{folder}/state"}
        os.environ.pop("RLCONSOLE_CONFIG", None)
        try:
            subprocess.run([script, "up", work / "lab"], check=True, stdout=subprocess.DEVNULL)
            yield work
        finally:
            subprocess.run([script, "down", work / "lab"], check=True)


class Cluster:
    """Reached as a user would: over ssh as the lab's account, or locally as whoever runs the tests."""

    def __init__(self, lab, name, transport):
        self.lab, self.name, self.transport = Path(lab), name, transport
        self.folder = Path(tempfile.mkdtemp(dir=self.lab / name / "scratch"))
        self.folder.chmod(0o777)
        self._setup = f"export SLURM_CONF={self.lab / name / 'slurm.conf'}"
        self._submitted, self._files = [], itertools.count()

    @property
    def keeps_submit_lines(self):
        return "SubmitLine" in self.run("sacct", "--helpformat")

    def unique(self, name):
        return f"{name}-{self.folder.name[-6:]}"

    def configure(self, folder, **more):
        where = (
            {"setup": self._setup}
            if self.transport == "local"
            else {"host": self.name, "ssh_config": str(self.lab / "ssh_config")}
        )
        values = {"transport": self.transport, "poll_seconds": 0.5, "log_seconds": 0.3, **where, **more}
        (folder / "cluster_configs").mkdir(parents=True, exist_ok=True)
        (folder / "cluster_configs" / f"{self.name}.yaml").write_text(yaml.safe_dump(values))

    def run(self, *argv):
        user = None if self.transport == "local" else "rllab"
        script = f"{self._setup}; exec {shlex.join(map(str, argv))}"
        environment = {"PATH": "/usr/bin:/bin"}
        done = subprocess.run(
            ["sh", "-c", script], cwd=self.folder, user=user, group=user, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def file(self, text):
        path = self.folder / f"file{next(self._files)}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(0o644)
        return path

    def submit(self, name, *options, prints="", then="sleep 600"):
        script = self.file(f"#!/bin/bash\ncat {self.file(prints)}\n{then}\n")
        return self.sbatch("-J", name, *options, script)

    def sbatch(self, *words):
        self._submitted.append(self.run("sbatch", "--parsable", *words))
        return self._submitted[-1]

    def state(self, job):
        return self.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T")

    def wait_for(self, job, state):
        until(lambda: self.state(job) == state, describe=lambda: self.state(job))

    def start_soon(self, job):
        """A requeued job waits two minutes. Not at once: a node kills a job that is back in the second it left."""
        self.run("scontrol", "update", f"JobId={job}", "StartTime=now+3")

    @contextlib.contextmanager
    def without(self, daemon):
        script = ROOT / ".ci" / "slurm-lab"
        subprocess.run([script, "stop", self.lab, self.name, daemon], check=True)
        try:
            yield
        finally:
            subprocess.run([script, "start", self.lab, self.name, daemon], check=True)

    def clear(self):
        if self._submitted:
            self.run("scancel", *self._submitted)

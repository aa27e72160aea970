"""A folder with one of everything that a release stores, and the commands that are run on it."""

import contextlib
import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import rlconsole
from rlconsole.demo import slurm

HERE = Path(__file__).parent
CLUSTERS = ("aster", "birch")
SECONDS_A_COMMAND = 10


class Site:
    """Its folder is fixed, because stored data is keyed by paths."""

    def __init__(self, release):
        self.release, self.folder = release, Path(f"/tmp/rlconsole-{release}")
        self.archive, self.seconds_behind = HERE / release / "stored.tar.xz", 0

    @contextlib.contextmanager
    def taken(self):
        turn = os.open(self.folder.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            fcntl.flock(turn, fcntl.LOCK_EX)
            shutil.rmtree(self.folder, ignore_errors=True)
            yield self
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
            os.close(turn)

    def add_programs(self):
        python = self.folder / "bin" / "python"
        programs = {python: [sys.executable, str(HERE / "as_of.py")]}
        for cluster in CLUSTERS:
            for name in slurm.COMMANDS:
                programs[self.folder / cluster / "bin" / name] = [python, slurm.__file__, self.folder / cluster, name]
        for path, words in programs.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
            path.chmod(0o755)

    def pack(self):
        def anonymous(member):
            member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
            return member

        for parent in ("", *CLUSTERS):
            shutil.rmtree(self.folder / parent / "bin")
        (self.folder / "recorded_at").write_text(str(time.time()))
        with tarfile.open(self.archive, "w:xz") as archive:
            archive.add(self.folder, ".", filter=anonymous)

    def unpack(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        subprocess.run(["tar", "-x", "--no-same-owner", "-f", self.archive, "-C", self.folder], check=True)
        self.add_programs()

    def set_clock(self, seconds_since_recording):
        recorded_at = float((self.folder / "recorded_at").read_text())
        self.seconds_behind = time.time() - recorded_at - seconds_since_recording

    def python(self, *words):
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.folder / "home"),
            "XDG_STATE_HOME": str(self.folder / "state"),
            "RLCONSOLE_CONFIG": str(self.folder),
            "MPLCONFIGDIR": os.environ.get("MPLCONFIGDIR", f"{self.folder}.fonts"),
            "PYTHONPATH": str(Path(rlconsole.__file__).parents[1]),
            "SECONDS_BEHIND": str(self.seconds_behind),
            "TZ": "UTC",
            "LANG": "C.UTF-8",
        }
        argv = [self.folder / "bin" / "python", *map(str, words)]
        return subprocess.run(argv, env=environment, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)

    def ask(self, line):
        """The exit code and the JSON of one command."""
        done = self.python("-m", "rlconsole", *shlex.split(line), "--json")
        assert done.stdout, done.stderr.decode()
        return {"exit": done.returncode, "json": json.loads(done.stdout)}

    def play(self, lines):
        """A line is a command, `down CLUSTER`, or a first `today`, which leaves the clock as it is."""
        self.unpack()
        answers, self.seconds_behind = [], 0
        for number, line in enumerate(lines, 1):
            if lines[0] != "today":
                self.set_clock(number * SECONDS_A_COMMAND)
            if line == "today":
                answers.append({"line": line})
            elif line.startswith("down "):
                (self.folder / line.removeprefix("down ") / "down").touch()
                answers.append({"line": line})
            else:
                answers.append({"line": line, **self.ask(line)})
        return answers

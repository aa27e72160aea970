"""A real terminal, on a tmux server of its own."""

import os
import shlex
import subprocess

from tests.support import until


class Pane:
    def __init__(self, argv, size=(140, 30), **variables):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-L", f"rlconsole-test-{os.urandom(4).hex()}"]
        command = f"{shlex.join(map(str, argv))}; echo exited $?; exec cat"
        environment = {**os.environ, "SHELL": "/bin/sh", "LANG": "C.UTF-8", **variables}
        for name in ("TMUX", "COLUMNS", "LINES"):
            environment.pop(name, None)
        session = ["new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), command]
        subprocess.run([*self._tmux, *session], env=environment, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run("kill-server")

    def _run(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, encoding="utf-8").stdout

    def text(self, colours=False):
        return self._run("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    def see(self, *texts):
        def showing():
            screen = self.text()
            return all(text in screen for text in texts) and screen

        return until(showing, describe=self.text)

    def see_any(self, *texts):
        def showing():
            screen = self.text()
            return any(text in screen for text in texts) and screen

        return until(showing, describe=self.text)

    @property
    def pid(self):
        """Of the program, which is the shell's child."""
        shell = self._run("display-message", "-p", "#{pane_pid}").strip()
        return int(subprocess.run(["pgrep", "-P", shell], capture_output=True).stdout)

    def press(self, *keys):
        self._run("send-keys", *keys)

    def type(self, text):
        self._run("send-keys", "-l", text)
        self.press("Enter")

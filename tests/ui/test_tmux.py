"""The console as it is really kept: in tmux, reached over ssh, and left alone."""

import base64
import contextlib
import os
import pty
import select
import shlex
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from tests.support import RLCONSOLE, program, until
from tests.support.driving.tmux import Pane
from tests.support.servers.sshd import Sshd

TEXT = "sbatch 'naïve job' $HOME\nsecond line"
COPIER = f"""
from rlconsole.config.paths import config_folder
from rlconsole.config.settings import load_config
from rlconsole.ui.base_app import ThemedApp
from textual.widgets import Static
class Copier(ThemedApp):
    def compose(self):
        yield Static("ready to copy")
    def on_key(self):
        self.copy_to_clipboard({TEXT!r})
Copier(load_config(config_folder())).run()
"""


@pytest.fixture(autouse=True)
def _tmux():
    program("tmux")


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self._shown = descriptor, b""

    def see(self, data):
        def has_come():
            while select.select([self.descriptor], [], [], 0)[0]:
                self._shown += os.read(self.descriptor, 1 << 16)
            return data in self._shown

        until(has_come, describe=lambda: repr(self._shown[-2000:]))


@contextlib.contextmanager
def terminal(argv, size=(100, 30)):
    """Leaving it is a connection that drops."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, size[::-1])
    environment = {**os.environ, "TERM": "xterm-256color", "TMUX": ""}
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def fits(pane, width, height):
    def is_drawn():
        lines = pane.text().splitlines()
        return len(lines) == height and "quit" in lines[-1] and width - 3 <= len(lines[-1]) <= width

    until(is_drawn, describe=pane.text)


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "T"


def test_it_outlasts_a_reattach_at_another_size_and_a_suspend(configure_alerts, home):
    with Pane([program("bash"), "--norc", "-i"], (120, 30), PS1="prompt> ") as pane:
        pane._run("set-option", "status", "off")
        # Under a parent, as with `make demo`: the shell gets its turn only if that stops too.
        inner = shlex.join(["sh", "-c", 'echo $$ >"$0"; exec "$@"', str(home / "pid"), *RLCONSOLE])
        pane.type(shlex.join(["sh", "-c", f"{inner}; echo status $?"]))
        pane.see("need you")
        for size in ((80, 24), (160, 45)):
            with terminal([*pane._tmux, "attach"], size) as attached:
                attached.see(b"need you")
                fits(pane, *size)
            until(lambda: not pane._run("list-clients"))

        pane.press("/")
        pane.see("╭")
        pane.press("C-z")
        pane.see("Stopped")
        assert pane._run("display-message", "-p", "#{cursor_flag} #{mouse_any_flag} #{alternate_on}") == "1 0 0\n"
        pane._run("resize-window", "-x", "100", "-y", "30")
        pane.type("bg; echo in the $((1 + 1))nd row")
        pane.see("in the 2nd row")
        until(lambda: is_stopped(int((home / "pid").read_text())))
        pane.type("fg")
        pane.see("need you", "╭")
        pane.type("grpo_async")
        pane.see("1/1")
        fits(pane, 100, 30)
        pane.press("q")
        pane.see("status 0")


def test_a_suspend_with_no_shell_to_go_to_does_not_hang(configure_alerts):
    with Pane(RLCONSOLE) as pane:
        pane.see("need you")
        pane.press("C-z")
        until(lambda: pane.press("q") or "exited 0" in pane.text(), describe=pane.text)


def test_a_copy_reaches_tmuxs_buffer_and_the_terminal_at_the_far_end_of_ssh(home):
    server = Sshd(home / "site")
    (home / "ssh_config").write_text(server.host_entry("site"))
    with contextlib.ExitStack() as stack:
        stack.callback(server.stop)
        pane = stack.enter_context(Pane([sys.executable, "-c", COPIER]))
        assert pane._run("show-options", "-gv", "set-clipboard") == "external\n"
        socket = pane._run("display-message", "-p", "#{socket_path}").strip()
        attach = shlex.join([program("tmux"), "-S", socket, "attach"])
        laptop = stack.enter_context(terminal([program("ssh"), "-F", home / "ssh_config", "-tt", "site", attach]))
        laptop.see(b"ready to copy")
        os.write(laptop.descriptor, b"c")
        laptop.see(b";" + base64.b64encode(TEXT.encode()))
        assert pane._run("show-buffer") == TEXT

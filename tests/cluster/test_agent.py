"""A console that is left in tmux outlives the login, and so the agent, that it was started under."""

import contextlib
import os
import pty
import signal
import subprocess
import sys

import pytest

from rlconsole.cluster.transports import agent
from tests.support import program, until
from tests.support.driving.tmux import Pane
from tests.support.servers.sshd import Sshd

# It does what a poll does, for each line typed.
WATCH = """
import sys
from rlconsole.cluster.connection import Connection
from rlconsole.config.clusters import ClusterConfig
from rlconsole.errors import Unreachable
connection = Connection(ClusterConfig("site", "site", *sys.argv[1:]), needs="")
for line in sys.stdin:
    connection.retry()
    try:
        print(line.strip(), "over", connection.call("run", argv=["true"]) and connection.route, flush=True)
    except Unreachable as error:
        print(line.strip(), error.cause, flush=True)
"""


@contextlib.contextmanager
def running(argv, **options):
    with subprocess.Popen(argv, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def login(socket, key):
    with running([program("ssh-agent"), "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
        environment = {**os.environ, "SSH_AUTH_SOCK": str(socket)}
        until(lambda: subprocess.run(["ssh-add", "-q", key], env=environment, capture_output=True).returncode == 0)
        yield process


@contextlib.contextmanager
def attached(pane, socket):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "SSH_AUTH_SOCK": str(socket), "TERM": "xterm", "TMUX": ""}
    try:
        with running([*pane._tmux, "attach"], stdin=theirs, stdout=theirs, env=environment):
            until(lambda: str(socket) in pane._run("show-environment", "SSH_AUTH_SOCK"))
            yield
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.fixture
def server(home):
    started = Sshd(home / "site")
    yield started
    started.stop()


@pytest.mark.parametrize("transport", ["auto", "asyncssh", "openssh"])
def test_a_refused_login_is_tried_again_with_the_agent_of_the_next_attach(home, server, transport):
    program("tmux")
    entry = server.host_entry("site").replace(f"IdentityFile {server.key}", f"IdentityFile {home / 'none'}")
    (home / "ssh_config").write_text(entry)
    with login(home / "old", server.key):
        pane = Pane([sys.executable, "-c", WATCH, transport, home / "ssh_config"], SSH_AUTH_SOCK=str(home / "old"))
    with pane:
        for word in ("detached", "still"):
            pane.type(word)
            pane.see(f"{word} login needed")
        assert until(server.refusals) == 1
        with login(home / "new", server.key), attached(pane, home / "new"):
            pane.type("back")
            pane.see(f"back over {transport.replace('auto', 'openssh')}")
    assert server.logins() == 1


def test_an_agent_is_kept_while_it_answers_and_left_once_it_hangs(home, server, monkeypatch):
    monkeypatch.setenv("TMUX", "set")
    monkeypatch.setenv("SSH_AUTH_SOCK", str(home / "old"))
    monkeypatch.setattr(agent, "_of_last_attach", lambda: str(home / "new"))
    assert agent.find_agent() == str(home / "old")  # neither answers
    with login(home / "old", server.key) as old, login(home / "new", server.key):
        assert agent.find_agent() == str(home / "old")
        old.send_signal(signal.SIGSTOP)
        monkeypatch.setattr(agent, "WAIT_SECONDS", 0.5)
        until(lambda: agent.find_agent() == os.environ["SSH_AUTH_SOCK"] == str(home / "new"))

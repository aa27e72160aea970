"""A user's machine, with an ssh config, servers on loopback, and both the real ssh and rlconsole to reach them."""

import contextlib
import os
import subprocess
import sys

from rlconsole.cluster.connection import Connection
from rlconsole.config.clusters import ClusterConfig
from tests.support import program, until
from tests.support.servers.sshd import Sshd


class Laptop(contextlib.ExitStack):
    def __init__(self, home):
        super().__init__()
        self.home, self.config = home, home / "ssh_config"

    def server(self, name="site", settings="", **options):
        """Its logins skip the start-up files of whoever runs the tests, which can take seconds."""
        apart = f'PermitUserRC no\nSetEnv "HOME={self.home}" "PATH={os.path.dirname(sys.executable)}:{os.defpath}"'
        started = Sshd(self.home / name, settings=f"{apart}\n{settings}", **options)
        self.callback(started.stop)
        return started

    def configure(self, *entries):
        """The last block keeps ssh from the files of whoever runs the tests."""
        elsewhere = f"GlobalKnownHostsFile /dev/null\nUserKnownHostsFile {self.home}/known\nIdentityFile {self.home}/id"
        self.config.write_text("\n".join([*entries, "Match final all", elsewhere, ""]))

    def run(self, argv):
        process = self.enter_context(subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL))
        self.callback(process.terminate)
        return process

    def agent(self, key):
        socket = self.home / "agent"
        self.run([program("ssh-agent"), "-D", "-a", socket])
        environment = {**os.environ, "SSH_AUTH_SOCK": str(socket)}
        until(lambda: subprocess.run(["ssh-add", "-q", key], env=environment, capture_output=True).returncode == 0)
        return socket

    def script(self, name, text):
        path = self.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def ssh(self, *flags):
        """What a user gets from `ssh site`, typing one command."""
        argv = [program("ssh"), "-F", self.config, *flags, "site"]
        typed = "echo rea''ched; exit\n"
        return subprocess.run(argv, input=typed, capture_output=True, text=True, start_new_session=True, timeout=60)

    def ssh_reaches(self):
        return "reached" in self.ssh().stdout

    def connection(self, ask=lambda question: None, **settings):
        config = ClusterConfig("site", **{"host": "site", "ssh_config": str(self.config), **settings})
        return self.enter_context(contextlib.closing(Connection(config, ask, needs="")))


def answers(connection):
    return connection.call("run", argv=["echo", "reached"])["out"] == "reached\n"

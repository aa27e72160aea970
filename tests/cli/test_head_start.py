"""A command logs in while it is imported, but only where it is sure to need the login."""

import os
import signal
import subprocess
from contextlib import closing

import pytest

from rlconsole.cli import head_start
from rlconsole.cli.configured import configuration
from rlconsole.cli.parser import make_parser
from rlconsole.errors import UserError
from tests.support import RLCONSOLE, program, until
from tests.support.driving.tmux import Pane
from tests.support.sites.laptop import Laptop


@pytest.fixture
def laptop(home):
    with Laptop(home) as opened:
        yield opened


def add_hosts(laptop, cli, *names, **options):
    servers = {name: laptop.server(name, **options) for name in names}
    laptop.configure(*(server.host_entry(name) for name, server in servers.items()))
    for name in names:
        cli("cluster", "add", name, "--no-slurm", "--ssh-config", laptop.config)
    return servers


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["runs"], {"one", "two"}),
        (["jobs", "--cluster", "two"], {"two"}),
        (["sync", "one:/runs/a"], {"one"}),
        (["metrics", "one"], set()),  # a run's name, or a mistake
        (["logs", "two:1"], set()),  # a file of that name comes first
        ([], set()),  # the console, with no terminal
    ],
)
def test_only_the_clusters_that_it_must_ask_are_connected_early(laptop, cli, folder, monkeypatch, words, expected):
    servers = add_hosts(laptop, cli, "one", "two")
    monkeypatch.chdir(folder)
    (folder / "two:1").touch()
    args = make_parser().parse_args(words)
    clusters = configuration(args).clusters
    with closing(head_start.connect(args)) as connections:
        assert {cluster.name for cluster in clusters if connections.to(cluster).route} == expected
        for name in expected:
            until(servers[name].logins)


def test_a_mistake_in_the_flags_costs_no_login(laptop, cli):
    server = add_hosts(laptop, cli, "one")["one"]
    with pytest.raises(UserError, match="nobody else is watched"):
        head_start.connect(make_parser().parse_args(["--alert-others", "runs"]))
    assert server.logins() == 0


def test_the_command_uses_the_early_login_and_asks_its_question_once(laptop, cli):
    program("tmux")
    server = add_hosts(laptop, cli, "one", passphrase="sesame")["one"]
    with Pane([*RLCONSOLE, "runs"]) as pane:
        pane.see("Enter passphrase")
        pane.type("sesame")
        assert pane.see("exited 0").count("Enter passphrase") == 1
    assert server.logins() == 1


def test_the_terminal_echoes_again_after_a_command_that_ended_at_a_prompt(laptop, cli):
    program("tmux")
    add_hosts(laptop, cli, "one", passphrase="sesame")
    line = 'before=$(stty -g); "$@" runs; [ "$before" = "$(stty -g)" ] && echo restored'
    with Pane(["sh", "-c", line, "sh", *RLCONSOLE]) as pane:
        pane.see("Enter passphrase")
        os.kill(int(subprocess.check_output(["pgrep", "-P", str(pane.pid)])), signal.SIGINT)
        pane.see("restored")

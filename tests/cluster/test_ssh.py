import contextlib
import os
import signal
import socket
import subprocess

import asyncssh
import pytest

from rlconsole.cluster.connection import Connection
from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.settings import Config, Settings
from rlconsole.errors import NeedsUser, Unreachable
from tests.support import RLCONSOLE, program, until
from tests.support.driving.screen import console
from tests.support.driving.tmux import Pane
from tests.support.servers.sshd import Sshd, make_key

every_client = pytest.mark.parametrize("transport", ["auto", "asyncssh", "openssh"])
asking_clients = pytest.mark.parametrize("transport", ["auto", "asyncssh"])


@pytest.fixture
def stack():
    with contextlib.ExitStack() as opened:
        yield opened


@pytest.fixture
def sshd(home, stack):
    def start(name="site", **options):
        server = Sshd(home / name, **options)
        stack.callback(server.stop)
        return server

    return start


@pytest.fixture
def cluster(home):
    def configure(entries, transport="asyncssh", **options):
        (home / "ssh_config").write_text(entries)
        return ClusterConfig("site", "site", transport, str(home / "ssh_config"), poll_seconds=0.2, **options)

    return configure


@pytest.fixture
def connection(cluster, stack):
    def connect(entries, transport="asyncssh", ask=lambda question: None, **options):
        return stack.enter_context(
            contextlib.closing(Connection(cluster(entries, transport, **options), ask, needs=""))
        )

    return connect


def echo(connection):
    return connection.call("run", argv=["printf", "%s", "a b; $(c)"])["out"] == "a b; $(c)"


def only(cluster, home):
    return Config(home, home / "state", Settings(), (cluster,))


@every_client
def test_a_tcsh_login_with_a_banner_and_one_session_survives_a_killed_probe(sshd, connection, transport):
    shell = f'ForceCommand echo Welcome; exec {program("tcsh")} -fc "$SSH_ORIGINAL_COMMAND"'
    server = sshd(settings=f"MaxSessions 1\n{shell}")
    line = connection(server.host_entry("site"), transport)
    assert echo(line)
    os.kill(line.about["pid"], signal.SIGKILL)
    assert echo(line)
    assert server.logins() == 1


@every_client
@pytest.mark.parametrize(
    ("ours", "theirs", "chosen"),
    [
        ("", "", "aes256-gcm"),
        ("", "Ciphers aes128-ctr", "aes128-ctr"),
        ("Ciphers chacha20-poly1305@openssh.com,aes128-ctr", "", "chacha20"),
        ("Ciphers aes256-ctr,aes256-gcm@openssh.com", "", "aes256-ctr"),
    ],
)
def test_the_fast_cipher_is_preferred_only_where_both_sides_allow_it(sshd, connection, transport, ours, theirs, chosen):
    server = sshd(settings=f"LogLevel DEBUG1\n{theirs}")
    assert echo(connection(server.host_entry("site", ours), transport))
    assert f"server->client cipher: {chosen}" in server.log.read_text()


@every_client
def test_proxy_jump_is_honoured(sshd, connection, transport):
    gate, site = sshd("gate"), sshd()
    assert echo(connection(gate.host_entry("Gate") + site.host_entry("site", "ProxyJump Gate"), transport))
    assert (gate.logins(), site.logins()) == (1, 1)


@every_client
def test_a_changed_host_key_is_refused_without_asking(sshd, connection, home, transport):
    server = sshd()
    stranger = make_key(home / "stranger").with_suffix(".pub").read_text()
    server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {stranger}")
    with pytest.raises(NeedsUser, match="host key changed"):
        echo(connection(server.host_entry("site"), transport, ask=pytest.fail))
    assert server.logins() == 0


@every_client
def test_a_refused_login_is_not_tried_again_until_the_user_asks(sshd, connection, transport):
    server = sshd()
    authorized = server.key.with_suffix(".pub")
    key = authorized.read_text()
    authorized.write_text("")
    line = connection(server.host_entry("site"), transport)
    for _ in range(5):
        line.retry()
        with pytest.raises(NeedsUser, match="login needed"):
            echo(line)
    assert until(server.refusals) == 1
    authorized.write_text(key)
    line.retry(login=True)
    assert echo(line)


@every_client
def test_a_host_that_never_answers_meets_the_deadline(connection, transport):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="site"):
        echo(
            connection(
                f"Host site\n HostName 127.0.0.1\n Port {silent.getsockname()[1]}\n", transport, timeout_seconds=1
            )
        )


def test_auto_takes_the_users_master_if_it_lives(sshd, connection, home, stack, tmp_path_factory):
    server, path = sshd(), tmp_path_factory.mktemp("s") / "m"
    entries = server.host_entry("site", f"ControlPath {path}")
    direct = connection(entries, "auto")
    assert echo(direct)
    master = stack.enter_context(subprocess.Popen(["ssh", "-F", home / "ssh_config", "-M", "-N", "site"]))
    stack.callback(master.terminate)
    until(path.exists)
    shared = connection(entries, "auto")
    assert echo(shared)
    assert (direct.route, shared.route, server.logins()) == ("openssh", "openssh", 2)


@asking_clients
async def test_an_unknown_host_key_and_a_passphrase_are_asked_in_modals(sshd, cluster, home, transport):
    server = sshd(passphrase="sesame")
    before = "# comment" if transport == "asyncssh" else "# comment\n"  # OpenSSH 9.2 adds no missing newline
    server.known_hosts.write_text(before)
    async with console(only(cluster(server.host_entry("site"), transport), home), size=(80, 24)) as screen:
        await screen.see("Unknown host key", "SHA256:")
        await screen.press("enter")
        await screen.see("unknown host key (L)")
        assert server.known_hosts.read_text() == before

        await screen.press("L")
        await screen.see("Unknown host key")
        await screen.press("y")
        await screen.see("assphrase for")
        await screen.press(*"wrong", "enter")
        await screen.see("That was not it")
        await screen.press(*"sesame")
        assert "sesame" not in screen.text()
        await screen.press("enter")
        await screen.wait(server.logins)
    assert server.known_hosts.read_text().startswith(f"# comment\n[127.0.0.1]:{server.port} ssh-ed25519 ")


def test_openssh_logs_in_on_the_real_terminal(sshd, folder, home):
    program("tmux")
    server = sshd(passphrase="sesame")
    (home / "ssh_config").write_text(server.host_entry("site"))
    (folder / "cluster_configs").mkdir()
    (folder / "cluster_configs" / "site.yaml").write_text(
        f"host: site\ntransport: openssh\nssh_config: {home}/ssh_config"
    )
    with Pane(RLCONSOLE) as pane:
        pane.see("login needed (L)")
        pane.press("L")
        pane.see("Enter passphrase")
        pane.type("sesame")
        until(lambda: "rlconsole" in pane.text() and "login needed" not in pane.text(), describe=pane.text)
    with contextlib.closing(Connection(ClusterConfig("site", "site", "openssh", f"{home}/ssh_config"))) as line:
        socket_path = line._openssh.live_master()
        subprocess.run(["ssh", "-F", home / "ssh_config", "-S", socket_path, "-O", "exit", "site"], check=True)
    assert server.logins() == 1


class CodeGate(asyncssh.SSHServer):
    """A jump host that wants a one-time code. sshd would need PAM for that."""

    connections = []

    def connection_made(self, connection):
        self.connections.append(connection)

    def kbdint_auth_supported(self):
        return True

    def get_kbdint_challenge(self, username, lang, submethods):
        return "", "", "", [("One-time [/code]:", False)]

    def validate_kbdint_response(self, username, responses):
        return responses == ["123456"]

    def connection_requested(self, dest_host, dest_port, orig_host, orig_port):
        return dest_host == "127.0.0.1"


@asking_clients
async def test_a_jump_hosts_code_is_asked_once_each_time_the_login_expires(sshd, cluster, home, transport):
    CodeGate.connections.clear()
    site, key = sshd(), asyncssh.generate_private_key("ssh-ed25519")
    gate = await asyncssh.listen("127.0.0.1", 0, server_factory=CodeGate, server_host_keys=[key])
    (home / "known").write_text(f"[127.0.0.1]:{gate.get_port()} {key.export_public_key().decode()}")
    entry = f"Host gate\n HostName 127.0.0.1\n Port {gate.get_port()}\n UserKnownHostsFile {home}/known\n"
    entry += f" IdentityFile {home}/none\n" + site.host_entry("site", "ProxyJump gate")
    async with gate, console(only(cluster(entry, transport), home)) as screen:
        await screen.see("One-time [/code]:")
        await screen.press(*"123456", "enter")
        await screen.wait(lambda: site.logins() and screen.fleet.watchers["site"].connection.about)

        CodeGate.connections[0].abort()
        await screen.see("One-time [/code]:")
        await screen.press(*"000000", "enter")
        await screen.see("login needed (L)")
        watcher = screen.fleet.watchers["site"]
        for _ in range(3):
            failures = watcher._failures
            await screen.press("r")
            await screen.wait(lambda: watcher._failures > failures)  # noqa: B023
        assert len(CodeGate.connections) == 2

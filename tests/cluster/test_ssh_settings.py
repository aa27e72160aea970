"""Whatever `ssh HOST` reaches, the default transport reaches with no setting. What ssh refuses, it refuses."""

import getpass
import os
import shutil
import socket

import pytest

from rlconsole.errors import NeedsUser, Unreachable
from tests.support import program, until
from tests.support.servers.sshd import free_port, make_key, sign
from tests.support.sites.laptop import Laptop, answers

BREV = ("StrictHostKeyChecking no", "UserKnownHostsFile /dev/null")


@pytest.fixture
def laptop(home):
    with Laptop(home) as opened:
        yield opened


def entry(server, *lines, alias="site", without=()):
    """The server's entry. The given lines come first, so they win."""
    usual = [line for line in server.host_entry(alias).splitlines()[1:] if line.split()[0] not in without]
    return "\n".join([f"Host {alias}", *lines, *usual])


def public(key):
    return key.with_suffix(".pub").read_text()


def forget_host(server):
    server.known_hosts.write_text("")


def change_host_key(laptop, server):
    server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {public(make_key(laptop.home / 'stranger'))}")


REACHED, REFUSED = [], []


def reached(case):
    REACHED.append(case)


def refused(cause):
    return lambda case: REFUSED.append(pytest.param(case, cause, id=case.__name__))


@reached
def what_brev_writes(laptop):
    more = ("IdentitiesOnly yes", "ServerAliveInterval 30", "PasswordAuthentication no", "RequestTTY yes")
    return entry(laptop.server(), *BREV, *more, "ForwardAgent yes", "AddKeysToAgent yes")


@reached
def accept_new(laptop):
    forget_host(server := laptop.server())
    return entry(server, "StrictHostKeyChecking accept-new")


@reached
def a_changed_key_with_checking_off(laptop):
    change_host_key(laptop, server := laptop.server())
    return entry(server, "StrictHostKeyChecking no")


@reached
def a_host_certificate_from_a_trusted_authority(laptop):
    server = laptop.server(host_ca=(authority := make_key(laptop.home / "ca")))
    server.known_hosts.write_text(f"@cert-authority * {public(authority)}")
    return entry(server)


@reached
def a_new_host_with_a_certificate_from_an_unknown_authority(laptop):
    forget_host(server := laptop.server(host_ca=make_key(laptop.home / "ca")))
    return entry(server, "StrictHostKeyChecking accept-new")


@reached
def tokens_in_the_known_hosts_path(laptop):
    server = laptop.server()
    server.known_hosts.rename(laptop.home / "known_127.0.0.1")
    return entry(server, f"UserKnownHostsFile {laptop.home}/known_%h")


@reached
def known_hosts_command(laptop):
    server = laptop.server()
    return entry(server, "UserKnownHostsFile /dev/null", f"KnownHostsCommand {program('cat')} {server.known_hosts}")


@reached
def host_key_alias(laptop):
    server = laptop.server()
    server.known_hosts.write_text(f"any-login-node {public(server.folder / 'host')}")
    return entry(server, "HostKeyAlias any-login-node")


@reached
def an_agents_key_named_by_its_public_file(laptop):
    server = laptop.server()
    lines = (f"IdentityAgent {laptop.agent(server.key)}", f"IdentityFile {server.key}.pub", "IdentitiesOnly yes")
    return entry(server, *lines, without=["IdentityFile"])


@reached
def an_agents_key_with_only_its_public_file_on_disk(laptop):
    server = laptop.server()
    agent = laptop.agent(server.key)
    server.key.unlink()
    return entry(server, f"IdentityAgent {agent}", "IdentitiesOnly yes")


@reached
def a_user_certificate(laptop):
    authority = make_key(laptop.home / "ca")
    server = laptop.server(settings=f"TrustedUserCAKeys {authority}.pub")
    certificate = sign(key := make_key(laptop.home / "daily"), authority, getpass.getuser())
    lines = (f"IdentityFile {key}", f"CertificateFile {certificate.rename(laptop.home / 'today')}")
    return entry(server, *lines, without=["IdentityFile"])


@reached
def match_final(laptop):
    server = laptop.server()
    return entry(server, without=["IdentityFile"]) + f"\nMatch final host 127.0.0.1\nIdentityFile {server.key}"


@reached
def match_exec_with_tokens(laptop):
    server = laptop.server()
    return entry(server, without=["Port"]) + f'\nMatch exec "test %h = 127.0.0.1"\nPort {server.port}'


@reached
def times_with_units(laptop):
    return entry(laptop.server(), "ConnectTimeout 1m", "ServerAliveInterval 1h30m", "RekeyLimit 1G 1h")


@reached
def included_files_and_unknown_keywords(laptop):
    (laptop.home / "site.conf").write_text(entry(laptop.server(), "UseKeychain yes"))
    return f"IgnoreUnknown UseKeychain\nInclude {laptop.home}/*.conf"


@reached
def a_jump_host_with_such_settings(laptop):
    gate = entry(laptop.server("gate"), *BREV, "ConnectTimeout 1m", alias="gate")
    return f"{gate}\n{entry(laptop.server(), 'ProxyJump gate')}"


@reached
def a_proxy_command_that_needs_a_shell_and_talks(laptop):
    gate = entry(laptop.server("gate"), *BREV, alias="gate")
    proxy = laptop.script("proxy", f'printf "Waking it:" >&2; sleep 0.5; exec ssh -F {laptop.config} -W "$1" gate')
    return f"{gate}\n{entry(laptop.server(), f'ProxyCommand env A=$HOME {proxy} %h:%p')}"


@reached
def a_remote_command_a_terminal_and_a_local_command(laptop):
    local = ("PermitLocalCommand yes", "LocalCommand echo hello:")
    return entry(laptop.server(), "RemoteCommand cd /tmp; exec sh", "RequestTTY force", *local)


@reached
def a_forward_whose_port_is_taken(laptop):
    taken = laptop.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    return entry(laptop.server(), f"LocalForward 127.0.0.1:{taken} 127.0.0.1:{free_port()}")


@reached
def a_banner_that_looks_like_a_prompt(laptop):
    (laptop.home / "banner").write_text("See https://example.invalid if you get Permission denied (publickey).\nNote:")
    return entry(laptop.server(settings=f"Banner {laptop.home}/banner"))


@reached
def algorithms_of_openssh_alone(laptop):
    exchange = "KexAlgorithms sntrup761x25519-sha512@openssh.com"
    return entry(laptop.server(settings=exchange), exchange)


@reached
def a_locked_key_before_a_plain_one(laptop):
    server = laptop.server()
    locked = make_key(laptop.home / "locked", "sesame")
    with server.key.with_suffix(".pub").open("a") as authorized:
        authorized.write(public(locked))
    return entry(server, f"IdentityFile {locked}")


@refused("chmod 600")
def a_key_that_others_can_read(laptop):
    (server := laptop.server()).key.chmod(0o644)
    return entry(server)


@refused("host key changed")
def a_changed_key(laptop):
    change_host_key(laptop, server := laptop.server())
    return entry(server)


@refused("host key changed")
def a_changed_key_under_accept_new_in_silence(laptop):
    change_host_key(laptop, server := laptop.server())
    return entry(server, "StrictHostKeyChecking accept-new", "LogLevel QUIET")


@refused("host key changed")
def a_changed_key_from_known_hosts_command(laptop):
    change_host_key(laptop, server := laptop.server())
    return entry(server, "UserKnownHostsFile /dev/null", f"KnownHostsCommand {program('cat')} {server.known_hosts}")


@refused("host key changed")
def a_changed_key_on_the_jump_host(laptop):
    change_host_key(laptop, gate := laptop.server("gate"))
    return f"{entry(gate, 'LogLevel QUIET', alias='gate')}\n{entry(laptop.server(), 'ProxyJump gate', *BREV)}"


@refused("host key revoked")
def a_revoked_key(laptop):
    server = laptop.server()
    return entry(server, f"RevokedHostKeys {server.folder}/host.pub")


@refused("unknown host key")
def an_unknown_key_under_strict_checking(laptop):
    forget_host(server := laptop.server())
    return entry(server, "StrictHostKeyChecking yes")


@refused("login needed")
def a_key_that_the_jump_host_turns_down(laptop):
    gate = entry(laptop.server("gate"), "LogLevel QUIET", alias="gate", without=["IdentityFile"])
    return f"{gate}\n{entry(laptop.server(), 'ProxyJump gate')}"


@pytest.mark.parametrize("case", REACHED)
def test_what_ssh_reaches_is_reached_with_one_login(laptop, case):
    laptop.configure(case(laptop))
    assert answers(laptop.connection())
    assert (laptop.home / "site" / "log").read_text().count("Accepted ") == 1
    assert laptop.ssh_reaches()


@pytest.mark.parametrize("transport", ["auto", "openssh"])
@pytest.mark.parametrize(("case", "cause"), REFUSED)
def test_what_ssh_refuses_is_refused_without_a_question(laptop, case, cause, transport):
    laptop.configure(case(laptop))
    asked = []
    with pytest.raises(NeedsUser, match=cause):
        answers(laptop.connection(asked.append, transport=transport))
    assert not laptop.ssh_reaches()
    assert not asked and "Accepted " not in (laptop.home / "site" / "log").read_text()


def test_a_key_that_accept_new_recorded_is_held_to(laptop):
    forget_host(server := laptop.server())
    laptop.configure(entry(server, "StrictHostKeyChecking accept-new", "HostKeyAlias site"))
    assert answers(laptop.connection())
    rebuilt = laptop.server("rebuilt")
    laptop.configure(entry(rebuilt, "HostKeyAlias site", f"UserKnownHostsFile {server.known_hosts}"))
    with pytest.raises(NeedsUser, match="host key changed"):
        answers(laptop.connection())


def test_settings_that_only_ssh_finds_need_no_ssh_config(laptop, monkeypatch, cli):
    """The wrapper stands for the system-wide file, which a test cannot write."""
    laptop.configure(entry(laptop.server(), *BREV))
    wrapper = laptop.script("bin/ssh", f'exec {program("ssh")} -F {laptop.config} "$@"')
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    (laptop.home / ".ssh").mkdir()
    assert cli("cluster", "add", "site", "--no-slurm").status == 0
    connection = cli("doctor", "--json").json["clusters"][0]["checks"][0]
    assert (connection["status"], "over openssh" in connection["detail"]) == ("ok", True)


@pytest.mark.parametrize("ssh", ["missing", "broken", "blind to HOME"])
def test_asyncssh_logs_in_where_ssh_cannot(laptop, monkeypatch, ssh):
    (laptop.home / ".ssh").mkdir()
    (laptop.home / ".ssh" / "config").write_text(entry(laptop.server(), "GlobalKnownHostsFile /dev/null"))
    scripts = {"broken": "exit 255", "blind to HOME": f'exec {program("ssh")} -F /dev/null "$@"'}
    if ssh in scripts:
        laptop.script("bin/ssh", scripts[ssh])
    monkeypatch.setenv("PATH", str(laptop.home / "bin"))
    connection = laptop.connection(ssh_config="")
    assert answers(connection) and connection.route == "asyncssh"
    assert bool(shutil.which("ssh")) == (ssh != "missing")


def test_a_question_that_ssh_would_ask_after_the_login_does_not_hang_it(laptop):
    server = laptop.server(settings=f"HostKey {make_key(laptop.home / 'second')}")
    laptop.configure(entry(server, "UpdateHostKeys ask", "PermitLocalCommand yes", "LocalCommand read x </dev/tty"))
    assert answers(laptop.connection())


@pytest.mark.parametrize(
    ("host", "route"),
    [("ssh://127.0.0.1:{}", "openssh"), ("gpu/a%1", "openssh"), ("127.0.0.1:{}", "asyncssh")],
)
def test_a_host_may_be_spelt_in_any_way_that_either_client_takes(laptop, host, route):
    server = laptop.server()
    laptop.config.write_text(entry(server, "GlobalKnownHostsFile /dev/null", alias="127.0.0.1 gpu/*"))
    connection = laptop.connection(host=host.format(server.port))
    assert answers(connection) and connection.route == route


def test_a_full_master_of_the_users_is_passed_over_as_ssh_does(laptop, tmp_path_factory):
    server, path = laptop.server(settings="MaxSessions 1"), tmp_path_factory.mktemp("s") / "m"
    laptop.configure(entry(server, f"ControlPath {path}"))
    laptop.run(["ssh", "-F", laptop.config, "-M", "site", f"touch {path}.busy; while [ -e {path} ]; do sleep 1; done"])
    until(path.with_suffix(".busy").exists)
    assert answers(laptop.connection()) and laptop.ssh_reaches()


def test_a_login_is_shared_where_the_users_settings_keep_masters(laptop, tmp_path_factory):
    gate, server, folder = laptop.server("gate"), laptop.server(), tmp_path_factory.mktemp("s")
    keep = ("ControlMaster auto", f"ControlPath {folder}/%p", "ControlPersist 1m", "ProxyJump gate")
    laptop.configure(entry(gate, alias="gate"), entry(server, *keep))
    laptop.callback(laptop.ssh, "-O", "exit")
    first = laptop.connection()
    assert answers(first)
    first.close()
    assert laptop.ssh_reaches() and answers(laptop.connection())
    assert server.logins() == 1


def test_a_closed_port_behind_a_jump_host_is_named_and_tried_again(laptop):
    gate = entry(laptop.server("gate"), alias="gate")
    laptop.configure(gate, entry(laptop.server(), "ProxyJump gate", f"Port {free_port()}"))
    with pytest.raises(Unreachable, match="Connection refused") as caught:
        answers(laptop.connection())
    assert not isinstance(caught.value, NeedsUser)


def a_key_with_windows_line_ends(laptop):
    server = laptop.server()
    server.key.write_bytes(server.key.read_bytes().replace(b"\n", b"\r\n"))
    return entry(server)


def a_server_with_only_an_old_key_exchange(laptop):
    return entry(laptop.server(settings="KexAlgorithms diffie-hellman-group14-sha1"))


def a_control_path_in_a_missing_folder(laptop):
    return entry(laptop.server(), "ControlMaster auto", "ControlPersist 1m", f"ControlPath {laptop.home}/no/%p")


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (a_key_with_windows_line_ends, "cannot read your key"),
        (a_server_with_only_an_old_key_exchange, "algorithms"),
        (a_control_path_in_a_missing_folder, "control socket"),
    ],
)
def test_a_host_that_only_asyncssh_reaches_is_refused_with_that_as_the_fix(laptop, case, cause):
    laptop.config.write_text(f"{case(laptop)}\nGlobalKnownHostsFile /dev/null\nIdentitiesOnly yes\n")
    with pytest.raises(NeedsUser, match=cause) as caught:
        answers(laptop.connection())
    assert "transport: asyncssh" in caught.value.fix
    assert answers(laptop.connection(transport="asyncssh"))

"""What the system's ssh asks on its hidden terminal reaches the user, and its login lasts as long as the console."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import asyncssh
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlconsole.cluster.transports import openssh_login
from rlconsole.cluster.transports.transcript import KEPT_BYTES, Transcript
from rlconsole.config.settings import Config, Settings
from rlconsole.errors import NeedsUser, Unreachable
from tests.support import RLCONSOLE, program, until
from tests.support.driving.screen import console
from tests.support.driving.tmux import Pane
from tests.support.servers.sshd import make_key
from tests.support.sites.laptop import Laptop, answers


@pytest.fixture
def laptop(home):
    with Laptop(home) as opened:
        yield opened


class User:
    """Gives these answers in turn, and then declines."""

    def __init__(self, *replies):
        self.replies, self.asked = list(replies), []

    def __call__(self, question):
        self.asked.append(question)
        return self.replies.pop(0) if self.replies else None


class Gate(asyncssh.SSHServer):
    """A jump host that wants a password, or the answers to its rounds. sshd would need PAM for that."""

    def __init__(self, rounds, received, logins):
        self._rounds = rounds
        self._received = received
        self._logins = logins
        self._round = 0

    def connection_made(self, conn):
        self._logins.append(conn)

    def password_auth_supported(self):
        return not self._rounds

    def validate_password(self, username, password):
        self._received.append(password)
        return password == "sesame"

    def kbdint_auth_supported(self):
        return bool(self._rounds)

    def _challenge(self):
        return "", "1. Push to phone", "", [(self._rounds[self._round][0], False)]

    def get_kbdint_challenge(self, username, lang, submethods):
        self._round = 0
        return self._challenge()

    def validate_kbdint_response(self, username, responses):
        self._received.extend(responses)
        if responses != [self._rounds[self._round][1]]:
            return False
        self._round += 1
        return self._round == len(self._rounds) or self._challenge()

    def connection_requested(self, dest_host, dest_port, orig_host, orig_port):
        return dest_host == "127.0.0.1"


@pytest.fixture
async def gate(laptop):
    servers = []
    logins = []

    async def start(*rounds, via="ProxyJump gate"):
        """Returns the answers that the gate has received."""
        received, key = [], asyncssh.generate_private_key("ssh-ed25519")
        server = await asyncssh.listen(
            "127.0.0.1", 0, server_factory=lambda: Gate(rounds, received, logins), server_host_keys=[key]
        )
        servers.append(server)
        entry = f"Host gate\nHostName 127.0.0.1\nPort {server.get_port()}\nStrictHostKeyChecking accept-new"
        laptop.configure(entry, laptop.server().host_entry("site", via))
        return received

    yield start
    for opened in (*servers, *logins):
        opened.close()
    for opened in (*logins, *servers):
        await opened.wait_closed()


def nested(laptop):
    return f"ProxyCommand ssh -F {laptop.config} -W %h:%p gate"


def command_lines_and_environments():
    """Of the processes that this test started."""
    for pid in family():
        with contextlib.suppress(OSError):
            yield Path(f"/proc/{pid}/cmdline").read_bytes() + Path(f"/proc/{pid}/environ").read_bytes()


def family():
    listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    pairs, found = [line.split() for line in listed.splitlines()], {str(os.getpid())}
    while more := {pid for pid, parent in pairs if parent in found} - found:
        found |= more
    return found - {str(os.getpid())}


@pytest.mark.parametrize(
    "rounds",
    [
        [("Password: ", "sesame"), ("Code: ", "123456")],
        [("Password: ", "sesame"), ("Password: ", "123456")],
        [("Passcode, or Enter for a push ", "")],
    ],
    ids=["two factors", "two factors under one name", "an empty answer"],
)
async def test_each_round_of_a_login_is_asked_with_its_instructions(laptop, gate, rounds):
    received, user = await gate(*rounds), User(*(answer for _, answer in rounds))
    assert await asyncio.to_thread(answers, laptop.connection(user))
    assert received == [answer for _, answer in rounds]
    for question, (prompt, _) in zip(user.asked, rounds, strict=True):
        assert question.kind == "secret"
        assert question.text.startswith("1. Push to phone\n") and question.text.endswith(prompt.strip())


async def test_a_password_reaches_no_argument_list_environment_or_file(laptop, gate):
    await gate()
    assert await asyncio.to_thread(answers, laptop.connection(User("sesame")))
    seen = [*command_lines_and_environments(), *(p.read_bytes() for p in laptop.home.rglob("*") if p.is_file())]
    assert any(b"-W" in one for one in seen) and not any(b"sesame" in one for one in seen)


@pytest.mark.parametrize("through", ["ProxyJump", "ProxyCommand"])
@pytest.mark.parametrize("rounds", [(), (("Code: ", "123456"),)], ids=["password", "code"])
@pytest.mark.parametrize("replies", [("wrong",), ()], ids=["wrong", "declined"])
async def test_a_refused_or_declined_secret_is_not_tried_again(laptop, gate, through, rounds, replies):
    received = await gate(*rounds, via=nested(laptop) if through == "ProxyCommand" else "ProxyJump gate")
    user = User(*replies)
    connection = laptop.connection(user)
    for _ in range(2):
        connection.retry()
        with pytest.raises(NeedsUser, match="login needed"):
            await asyncio.to_thread(answers, connection)
    assert (received, len(user.asked)) == (list(replies), 1)


def test_an_unknown_host_with_a_certificate_is_asked_about(laptop):
    server = laptop.server(host_ca=make_key(laptop.home / "ca"))
    server.known_hosts.write_text("")
    laptop.configure(server.host_entry("site"))
    user = User("yes")
    assert answers(laptop.connection(user)) and laptop.ssh_reaches()
    assert [(question.kind, "SHA256:" in question.text) for question in user.asked] == [("yes_no", True)]


def behind_proxy(laptop, script):
    gate, server = laptop.server("gate"), laptop.server()
    proxy = laptop.script("proxy", f'{script}\nexec ssh -F {laptop.config} -W "$1" gate')
    laptop.configure(gate.host_entry("gate"), server.host_entry("site", f"ProxyCommand {proxy} %h:%p"))
    return server


def test_a_proxy_commands_own_prompt_is_asked_and_its_echo_is_not_shown_again(laptop):
    ask = 'printf "{}: " >&2; read -r word </dev/tty; [ "$word" = {} ] || exit 1'
    behind_proxy(laptop, f"{ask.format('Token', '123456')}\n{ask.format('Role', 'admin')}")
    user = User("123456", "admin")
    assert answers(laptop.connection(user))
    assert [(question.kind, question.text) for question in user.asked] == [("open", "Token:"), ("open", "Role:")]


def test_secrets_that_a_proxy_command_asks_on_one_line_are_each_asked(laptop):
    ask = 'stty -echo </dev/tty; printf "{}: " >&2; read -r word </dev/tty; stty echo </dev/tty'
    behind_proxy(laptop, f"{ask.format('Password')}\n{ask.format('Code')}")
    user = User("sesame", "123456")
    assert answers(laptop.connection(user))
    assert [(question.kind, question.text) for question in user.asked] == [("secret", "Password:"), ("secret", "Code:")]


@pytest.mark.parametrize("request_", ["Confirm user presence for key ED25519-SK", "Visit https://sso.invalid/a1"])
async def test_a_request_to_act_elsewhere_is_shown_until_it_is_met(laptop, home, request_):
    server = behind_proxy(laptop, f"echo {request_} >&2; until [ -e {home}/done ]; do sleep 0.1; done")
    async with console(Config(home, home / "state", Settings(), (laptop.connection().config,))) as screen:
        await screen.see(request_)
        (home / "done").touch()
        await screen.wait(server.logins)
        await screen.lose(request_)


def test_the_users_own_askpass_is_used(laptop, monkeypatch):
    laptop.configure(laptop.server(passphrase="sesame").host_entry("site"))
    monkeypatch.setenv("SSH_ASKPASS", str(laptop.script("askpass", "echo sesame")))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    user = User()
    assert answers(laptop.connection(user)) and laptop.ssh_reaches() and not user.asked


@pytest.mark.parametrize("ending", ["waited too long", "closed"])
def test_a_question_that_nobody_answers_is_withdrawn(laptop, monkeypatch, ending):
    laptop.configure(laptop.server(passphrase="sesame").host_entry("site"))
    withdrawn = threading.Event()

    def ask(question):
        if ending == "closed":
            connection.close()
        question.closed.wait()
        withdrawn.set()

    if ending != "closed":
        monkeypatch.setattr(openssh_login, "LOGIN_SECONDS", 0)
    connection = laptop.connection(ask, timeout_seconds=3)
    with pytest.raises(NeedsUser, match="login needed"):
        answers(connection)
    until(withdrawn.is_set)


def test_the_shell_key_uses_the_login_that_polling_made(laptop):
    server = laptop.server(passphrase="sesame")
    taken = f"LocalForward 127.0.0.1:{server.port} 127.0.0.1:{server.port}"
    laptop.configure(server.host_entry("site", "RemoteCommand exit 9", taken, "ControlMaster yes"))
    connection = laptop.connection(User("sesame"))
    assert answers(connection)
    shell = subprocess.run(
        connection.terminal_command("echo inside"), input=b"", capture_output=True, start_new_session=True
    )
    assert (shell.stdout.strip(), server.logins()) == (b"inside", 1), shell


HOLD = """
import signal, sys
from rlconsole.cluster.connection import Connection
from rlconsole.config.clusters import ClusterConfig
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, ssh would ignore hang-ups too
connection = Connection(ClusterConfig("site", "site", ssh_config=sys.argv[1]), needs="")
print(connection.place("host"), flush=True)
sys.stdin.readline()
connection.close()
print("closed", flush=True)
sys.stdin.readline()
"""


@pytest.mark.parametrize("ending", ["closed", "killed"])
def test_the_login_ends_with_the_console(laptop, ending):
    gate, server = laptop.server("gate", settings="LogLevel VERBOSE"), laptop.server(settings="LogLevel VERBOSE")
    laptop.configure(gate.host_entry("gate"), server.host_entry("site", "ProxyJump gate"))
    argv = [sys.executable, "-c", HOLD, laptop.config]
    with subprocess.Popen(argv, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        if ending == "killed":
            holder.send_signal(signal.SIGKILL)
        else:
            holder.stdin.write(b"\n")
            assert holder.stdout.readline() == b"closed\n"
        for one in (gate, server):
            ends = ("Disconnected from", "Connection closed by", "Connection reset", "Read error")
            until(lambda: any(end in one.log.read_text() for end in ends), describe=one.log.read_text)  # noqa: B023


def test_doctor_asks_on_the_real_terminal(laptop, cli):
    program("tmux")
    laptop.configure(laptop.server(passphrase="sesame").host_entry("site"))
    cli("cluster", "add", "site", "--no-slurm", "--ssh-config", laptop.config)
    with Pane([*RLCONSOLE, "doctor"]) as pane:
        pane.see("Enter passphrase")
        pane.type("sesame")
        pane.see("over openssh")
        assert "sesame" not in pane.text()


_PIECES = st.sampled_from([b"debug1: ", b"debug1: Server host key: a\r\n", b"\r\n", b"\n", b"Code: ", b"\x1b[1m"])


@given(st.lists(_PIECES | st.binary(max_size=20)), st.booleans())
def test_any_output_gives_a_failure_and_a_prompt_that_do_not_depend_on_how_it_arrived(pieces, echoes):
    whole, pieced = Transcript(b"".join(pieces)), Transcript()
    for piece in pieces:
        pieced.add(piece)
    assert pieced.prompt(echoes=echoes) == whole.prompt(echoes=echoes)
    assert isinstance(failure := pieced.failure("site"), Unreachable) and failure.cause


def test_a_prompt_is_found_among_debug_lines_after_any_amount_of_output():
    transcript = Transcript(b"x\n" * KEPT_BYTES)
    transcript.add(b"debug1: Authentications that can continue: password\r\ndebug1: No credentials\nin cache\n\r\n")
    transcript.add(b"me@site's password: debug1: client_input_global_request: keepalive\r\n")
    assert transcript.prompt(echoes=False) == "me@site's password:"

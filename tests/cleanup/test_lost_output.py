"""A closed pipe, a full disk and Ctrl-C, on real processes."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from tests.support import RLCONSOLE
from tests.support.texts import logs

# Sends itself Ctrl-C as it imports the module that its first argument names. An import can turn that into anything.
INTERRUPTING = """
import runpy, signal, sys
module, manner = sys.argv.pop(1), sys.argv.pop(1)
def interrupt(event, args):
    if event == "import" and args[0] == module:
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if manner == "converted": raise ImportError("initialization failed")
            if manner == "raised": raise
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
runpy.run_module("rlconsole", run_name="__main__")
"""


@contextlib.contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        yield pipe


def full_disk():
    return open("/dev/full", "wb")


def run(*words, stdout, stderr=subprocess.PIPE):
    argv = [*RLCONSOLE, *map(str, words)]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, text=True, timeout=200)


@pytest.fixture
def leaky(home):
    """Its findings are more than a buffer holds, so printing fails while the command is still at work."""
    (home / "a.out").write_text(("hf_" + "Zq7" * 12 + "\n") * 500)
    return home / "a.out"


def test_a_closed_pipe_leaves_the_exit_code_as_it_is(home, leaky):
    with closed_pipe() as pipe:
        for words, status in [(["scan", leaky], 1), (["scan", "--json", home / "missing"], 2), (["--help"], 0)]:
            assert run(*words, stdout=pipe, stderr=pipe).returncode == status
        assert run("scan", leaky, stdout=pipe).stderr == ""


@pytest.mark.parametrize("lost", [closed_pipe, full_disk])
def test_a_cleanup_goes_on_to_its_real_end_without_its_output(site, lost):
    with lost() as stream:
        assert run(*site.words("--delete", "another-run"), stdout=stream, stderr=stream).returncode == 2
        assert not site.published
        status = run(*site.words("--delete", site.job), stdout=stream, stderr=stream).returncode
    assert (status, bool(site.published), site.root.exists()) == (0 if lost is closed_pipe else 2, True, False)


def test_a_question_that_cannot_be_shown_is_declined(site):
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"y\ny\ny\n{site.job}\n".encode())
    words = [str(word) for word in site.words() if word != "--yes"]
    with closed_pipe() as pipe, open(keyboard), open(terminal) as typed:
        status = subprocess.run([*RLCONSOLE, *words], stdin=typed, stdout=pipe, stderr=pipe, timeout=200).returncode
    assert (status, site.published, site.log.exists()) == (1, {}, True)


def test_a_full_stdout_is_said_plainly_and_is_no_success(home, leaky):
    (home / "b.out").write_text(logs.skyrl([0.1, 0.2]))
    with full_disk() as full:
        for words, status in [(["--version"], 2), (["logs", "--json", home / "b.out"], 2), (["scan", leaky], 1)]:
            done = run(*words, stdout=full)
            (said,) = done.stderr.splitlines()
            assert (done.returncode, "standard output: cannot be written (No space left" in said) == (status, True)


def test_streams_that_the_shell_has_closed_are_no_fault(leaky):
    done = subprocess.run(["sh", "-c", '"$@" <&- >&-', "sh", *RLCONSOLE, "scan", leaky], capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")


def test_following_a_quiet_log_ends_when_its_reader_leaves(home):
    (home / "a.out").write_text("first\n")
    with subprocess.Popen([*RLCONSOLE, "logs", "-f", home / "a.out"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"first\n"
            process.stdout.close()
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("module", "manner"),
    [("rlconsole.secrets", "raised"), ("argparse", "converted"), ("shutil", "swallowed"), ("re2", "converted")],
)
def test_ctrl_c_during_an_import_ends_quietly(leaky, module, manner):
    done = subprocess.run([sys.executable, "-c", INTERRUPTING, module, manner, "scan", leaky], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (128 + signal.SIGINT, b"", b"")

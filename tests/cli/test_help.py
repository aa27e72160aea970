import json
import shlex
import stat
import subprocess
import sys

import pytest

from rlconsole.cli.commands import listing
from rlconsole.cli.flags.examples import EXAMPLES
from rlconsole.cli.main import main
from rlconsole.cli.parser import make_parser
from tests.support import RLCONSOLE, ROOT, program
from tests.support.driving.tmux import Pane
from tests.support.servers.hub_server import TOKEN


def commands(parser):
    below = [one for action in parser._actions if isinstance(action.choices, dict) for one in action.choices.values()]
    return [leaf for one in below for leaf in commands(one)] if below else [parser]


def test_every_command_has_an_example_that_parses_and_a_line_in_the_manual():
    manual = (ROOT / "docs" / "commands.md").read_text()
    for command in commands(make_parser()):
        assert f"\n  {command.prog}" in command.format_help().partition("examples:")[2]
        assert command.prog.split()[-1] in manual
    for line in EXAMPLES.strip().splitlines():
        assert make_parser().parse_args(shlex.split(line)).handler


@pytest.mark.parametrize("words", [["--help"], ["status"]])
def test_help_and_status_import_no_library(words):
    said = subprocess.run([sys.executable, "-X", "importtime", *RLCONSOLE[1:], *words], capture_output=True, text=True)
    imported = {line.split()[-1] for line in said.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"yaml", "textual", "asyncssh", "sqlite3", "asyncio"}


def test_bash_completes_commands_flags_and_paths(cli, home):
    (home / "complete.sh").write_text(cli("completion", "bash").out)
    (home / "a-training.out").touch()
    program("tmux")
    with Pane(["bash", "--norc"], PS1="> ") as pane:
        pane.type("cd; . complete.sh; clear")
        pane.press("rlconsole cle", "Tab", "pl", "Tab", "--base", "Tab")
        pane.see("rlconsole cleanup plan --base-model")
        pane.press("C-u", "rlconsole gate a-t", "Tab")
        pane.see("rlconsole gate a-training.out")


def test_a_fault_in_a_command_leaves_a_private_report_without_secrets(home, monkeypatch, capsys):
    def broken(args):
        passphrase = "correct horse"
        raise KeyError(f"{TOKEN} \x1b[2J {len(passphrase)}")

    monkeypatch.setattr(listing, "jobs", broken)
    assert main(["jobs", "--json"]) == 70
    (report,), (out, err) = home.rglob("faults/*.txt"), capsys.readouterr()
    assert str(report) in json.loads(out)["error"] and "Traceback" not in err
    assert "in broken" in (text := report.read_text()) and not any(one in text for one in (TOKEN, "horse", "\x1b"))
    assert stat.S_IMODE(report.stat().st_mode) == 0o600


SEARCHING = """
import threading
from rlconsole.secrets import bulk_finder

def search_for_ever(finder=bulk_finder({}), data=b"x" * 10_000):
    while True:
        finder.spans(data)

threading.Thread(target=search_for_ever, daemon=True).start()
from rlconsole import __main__
"""


@pytest.mark.parametrize(("word", "status"), [("--version", 0), ("no-such-command", 2)])
def test_a_command_ends_with_its_own_status_while_a_thread_searches_for_secrets(word, status):
    ended = subprocess.run([sys.executable, "-c", SEARCHING, word], capture_output=True, text=True)
    assert ended.returncode == status and "rlconsole" in ended.stdout + ended.stderr


def test_a_fault_in_the_console_restores_the_terminal(home):
    program("tmux")
    broken = (
        "from rlconsole.ui.main.screen import MainScreen; MainScreen.action_zoom = lambda self: 1 / 0;"
        "from rlconsole import __main__"
    )
    line = f"before=$(stty -g); echo earlier; {shlex.join([sys.executable, '-c', broken, 'demo'])}; echo status $?"
    with Pane(["sh", "-c", f'{line}; [ "$before" = "$(stty -g)" ] && echo restored']) as pane:
        pane.see("need you")
        pane.press("z")
        screen = pane.see("earlier", "a fault of its own", "status 70", "restored")
    assert "need you" not in screen and "Traceback" in next(home.rglob("faults/*.txt")).read_text()

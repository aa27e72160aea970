"""The fleet that a command works on, and the questions that it may ask."""

import atexit
import getpass
import sys
import termios
import threading
from argparse import Namespace
from dataclasses import replace
from functools import partial

from rlconsole.cli import streams
from rlconsole.cli.configured import configuration, query_of
from rlconsole.cluster.transports.base import LoginQuestion
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import visible

_one_at_a_time = threading.Lock()


def open_fleet(args: Namespace) -> Fleet:
    return Fleet(configuration(args), _ask, query_of(args), args.connections)


def open_with_ledger(args: Namespace) -> Fleet:
    """For a command that takes --ledger."""
    fleet = open_fleet(args)
    if args.ledger:
        settings = fleet.config.settings
        fleet.config = replace(
            fleet.config, settings=replace(settings, ledger=replace(settings.ledger, path=args.ledger, cluster=""))
        )
    return fleet


def read_answer(prompt: str) -> str:
    print(prompt, end=" ", file=sys.stderr, flush=True)
    if streams.is_lost(sys.stderr):  # nobody has seen the question
        return ""
    return sys.stdin.readline().strip()


def _read_secret(prompt: str) -> str:
    # The command may end while this thread waits, and the terminal must echo again then.
    restore = atexit.register(partial(termios.tcsetattr, sys.stdin, termios.TCSANOW, termios.tcgetattr(sys.stdin)))
    try:
        return getpass.getpass(f"{prompt} ")
    finally:
        atexit.unregister(restore)


def confirmed(prompt: str) -> bool:
    return sys.stdin.isatty() and read_answer(f"{prompt} [y/N]").lower() in ("y", "yes")


def _ask(question: LoginQuestion) -> str | None:
    text = "\n".join(map(visible, f"{question.host}: {question.text}".splitlines()))
    if question.kind == "notice":
        print(text, file=sys.stderr, flush=True)
        return None
    if not sys.stdin.isatty():
        return None
    with _one_at_a_time:
        if question.kind == "yes_no":
            return "yes" if confirmed(text) else None
        try:
            return _read_secret(text) if question.kind == "secret" else read_answer(text)
        except EOFError:
            return None

"""The configuration and the fleet that a command works on, and the questions that it may ask."""

import getpass
import sys
import threading
from argparse import Namespace
from dataclasses import replace

from rlconsole.cli import streams
from rlconsole.cluster.run_query import RunQuery, names_in
from rlconsole.cluster.transports.base import LoginQuestion
from rlconsole.config.paths import config_folder
from rlconsole.config.settings import Config, load_config
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import visible

_one_at_a_time = threading.Lock()


def configuration(args: Namespace) -> Config:
    folder = config_folder(args.config)
    if args.config and not folder.is_dir():
        raise UserError(args.config, "no such configuration folder", "Check the path given to --config.")
    return load_config(folder, read_only=args.read_only)


def query_of(args: Namespace) -> RunQuery:
    users = names_in(",".join(args.users), "user") if args.users else ()
    accounts = names_in(",".join(args.accounts), "account") if args.accounts else ()
    query = RunQuery(users, accounts, args.history, args.alert_others)
    if query != RunQuery() and not args.takes_query:
        raise UserError("rlconsole", "this command works only on your own recent runs", "See its --help.")
    if query.alerts and not query.has_others:
        raise UserError("--alert-others", "nobody else is watched", "Add --user NAME or --account NAME.")
    return query


def open_fleet(args: Namespace) -> Fleet:
    return Fleet(configuration(args), _ask, query_of(args))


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
            return getpass.getpass(f"{text} ") if question.kind == "secret" else read_answer(text)
        except EOFError:
            return None

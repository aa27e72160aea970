"""The manual's tables of commands, keys and settings, made from the code."""

import argparse
import ast
import dataclasses
import inspect
import typing
from itertools import groupby, pairwise

import yaml

from rlconsole.cli.parser import make_parser
from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.settings import Settings
from rlconsole.ui.actions import ACTIONS
from tests.support import ROOT

FOLDER = ROOT / "docs" / "reference"
NOTICE = "<!-- `make reference` writes this page from the code. -->"
EVERYWHERE = ("--help", "--config", "--read-only", "--json")
LONGEST_DEFAULT = 60


def table(titles, rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (titles, *rows)]
    return "\n".join([lines[0], "|---" * len(titles) + "|", *lines[1:]])


def page(title, *parts):
    return "\n\n".join([f"# {title}", NOTICE, *parts]) + "\n"


def leaves(parser):
    """Each command that does something, with its parser."""
    if parser.get_default("handler") and parser.prog != "rlconsole cluster":  # that is `cluster list`
        yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from leaves(command)


def usage(parser):
    shown = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    words = [parser.prog.removeprefix("rlconsole ")]
    for action in shown:
        if not action.option_strings and not isinstance(action, argparse._SubParsersAction):
            name = action.metavar or action.dest.upper()
            words.append({"?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(action.nargs, name))
    flags = [action.option_strings[-1] for action in shown if action.option_strings]
    if "--account" in flags:
        flags = [flag for flag in flags if flag not in ("--user", "--history")]
    return f"`{' '.join(words)}`", " ".join(f"`{flag}`" for flag in flags if flag not in EVERYWHERE)


def commands():
    rows = []
    for parser in leaves(make_parser()):
        words, flags = usage(parser)
        rows.append((words, parser.description[0].upper() + parser.description[1:].rstrip("."), flags))
    about = (
        "`rlconsole COMMAND --help` explains each flag, with examples. Every command also takes `--config DIR`,\n"
        "`--read-only` and `--json`. [Scripts](../commands.md) explains targets, the JSON and the exit codes.\n"
        "A command that takes `--account` also takes `--user`, and `--history` or `--since`."
    )
    return page("Commands", about, table(("Command", "Does", "Flags"), rows))


def keys():
    parts = [
        "To change a key, give its action's id under `keys` in [`config.yaml`](settings.md).\n"
        "A key that you give to one action is taken from the others on the same screen.\n"
        "`:` finds an action by name, also one that has no key."
    ]
    by_topic = sorted(ACTIONS, key=lambda action: [other.topic for other in ACTIONS].index(action.topic))
    for topic, actions in groupby(by_topic, key=lambda action: action.topic):
        rows = [(" ".join(f"`{key}`" for key in action.keys), f"`{action.id}`", action.about) for action in actions]
        parts += [f"## {topic}", table(("Keys", "Id", "Action"), rows)]
    return page("Keys", *parts)


def meanings(kind):
    """The string below each field of a class."""
    [definition] = ast.parse(inspect.getsource(kind)).body
    return {
        field.target.id: " ".join(after.value.value.split())
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def default_of(field):
    if field.default is dataclasses.MISSING or field.default in ("", (), None):
        return ""
    value = list(field.default) if isinstance(field.default, tuple) else field.default
    text = yaml.safe_dump(value, default_flow_style=True, width=1000).removesuffix("...\n").strip()
    return f"`{text}`" if len(text) <= LONGEST_DEFAULT else ""


def setting_rows(kind, prefix=""):
    hints = typing.get_type_hints(kind)
    for field in dataclasses.fields(kind):
        hint = hints[field.name]
        key = prefix + field.name
        inner = next(filter(dataclasses.is_dataclass, typing.get_args(hint)), None)
        if dataclasses.is_dataclass(hint):
            yield from setting_rows(hint, f"{key}.")
        elif inner:
            yield from setting_rows(inner, f"{key}.NAME." if typing.get_origin(hint) is dict else f"{key}[].")
        elif (kind, field.name) != (ClusterConfig, "name"):  # that is the file's name
            meaning = meanings(kind).get(field.name)
            assert meaning, f"say what {kind.__name__}.{field.name} means, in a string below it"
            if typing.get_origin(hint) is typing.Literal:
                meaning = f"{', '.join(f'`{choice}`' for choice in typing.get_args(hint))}. {meaning}"
            yield f"`{key}`", default_of(field), meaning


def settings():
    about = (
        "Both kinds of file are in the [configuration folder](../configuration.md). Only `host` is needed.\n"
        "`a.b` is the key `b` inside `a`, and `a[]` is each item of the list `a`."
    )
    titles = ("Key", "Default", "Meaning")
    clusters = table(titles, setting_rows(ClusterConfig))
    general = table(titles, setting_rows(Settings))
    return page("Settings", about, "## `cluster_configs/NAME.yaml`", clusters, "## `config.yaml`", general)


def pages():
    return {FOLDER / f"{write.__name__}.md": write() for write in (commands, keys, settings)}

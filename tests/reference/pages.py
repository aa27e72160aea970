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
from rlconsole.ui.actions import DIALOG_ACTIONS, MAIN_ACTIONS
from tests.support import ROOT

FOLDER = ROOT / "docs" / "reference"
NOTICE = "<!-- `make reference` writes this page from the code. -->"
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
    words = [parser.prog.removeprefix("rlconsole ")]
    for action in parser._actions:
        if not action.option_strings and not isinstance(action, argparse._SubParsersAction):
            name = action.metavar or action.dest.upper()
            words.append({"?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(action.nargs, name))
    return f"`{' '.join(words)}`"


def commands():
    rows = [
        (usage(parser), parser.description[0].upper() + parser.description[1:].rstrip("."))
        for parser in leaves(make_parser())
    ]
    about = (
        "`rlconsole COMMAND --help` explains a command's flags, with examples. [Scripts](../commands.md) explains\n"
        "targets, the JSON and the exit codes."
    )
    return page("Commands", about, table(("Command", "Does"), rows))


def by_topic(actions):
    topics = {}
    for action in actions:
        topics.setdefault(action.topic, []).append(action)
    return topics.items()


def keys_of(action):
    return " ".join(f"`{key}`" for key in action.keys)


def ids_and_keys(actions):
    return ", ".join(f"`{action.id}` ({keys_of(action)})" for action in actions)


def keys():
    about = (
        "To change a key, give its action's id under `keys` in [`config.yaml`](settings.md).\n"
        "A key that you give to one action is taken from the others on the same screen."
    )
    parts = [about]
    for topic, actions in by_topic(MAIN_ACTIONS):
        rows = [(keys_of(action), f"`{action.id}`", action.about) for action in actions]
        ids_say_it_all = topic == "Moving"
        parts += [f"## {topic}", ids_and_keys(actions) if ids_say_it_all else table(("Keys", "Id", "Action"), rows)]
    dialogs = [(topic, ids_and_keys(actions)) for topic, actions in by_topic(DIALOG_ACTIONS)]
    parts += ["## Dialogs", "Each dialog's footer explains its keys.", table(("Where", "Ids and keys"), dialogs)]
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
    """What follows the key in YAML, if it has a default."""
    if field.default is dataclasses.MISSING or field.default in ("", (), None):
        return ""
    value = list(field.default) if isinstance(field.default, tuple) else field.default
    text = yaml.safe_dump(value, default_flow_style=True, width=1000).removesuffix("...\n").strip()
    return f": {text}" if len(text) <= LONGEST_DEFAULT else ""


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
            yield f"`{key}{default_of(field)}`", meaning


def settings_table(kind):
    """Neighbours that mean the same share a row."""
    alike = groupby(setting_rows(kind), key=lambda row: row[1])
    return table(("Key and default", "Meaning"), [(", ".join(key for key, _ in rows), text) for text, rows in alike])


def settings():
    about = (
        "Both kinds of file are in the [configuration folder](../configuration.md). Only `host` is needed.\n"
        "`a.b` is the key `b` inside `a`, and `a[]` is each item of the list `a`."
    )
    clusters = settings_table(ClusterConfig)
    general = settings_table(Settings)
    return page("Settings", about, "## `cluster_configs/NAME.yaml`", clusters, "## `config.yaml`", general)


def pages():
    return {FOLDER / f"{write.__name__}.md": write() for write in (commands, keys, settings)}

"""The names that programs and configuration files rely on, each as one line of text."""

import contextlib
import dataclasses
import inspect
import io
import re
import typing

from rlconsole import trainers
from rlconsole.cli.main import main
from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.contracts import Contract
from rlconsole.config.paths import shipped
from rlconsole.config.recipes import Recipe
from rlconsole.config.settings import Settings
from rlconsole.config.themes import ThemeConfig
from rlconsole.trainers.from_yaml import TrainerConfig
from rlconsole.ui.actions import ACTIONS
from rlconsole.ui.table.columns import COLUMNS

FILES = {
    "config": Settings,
    "cluster": ClusterConfig,
    "contract": Contract,
    "recipe": Recipe,
    "theme": ThemeConfig,
    "trainer": TrainerConfig,
}


def commands(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([*words, "--help"])
    text, command = printed.getvalue(), " ".join(["rlconsole", *words])
    yield command
    for flags in re.findall(r"(?m)^  (-\S.*?)(?:  |$)", text):
        takes_value = re.search(r" [A-Z{]", flags)
        for flag in re.findall(r"(?:^|, )(--?[\w-]+)", flags):
            yield f"{command} {flag} VALUE" if takes_value else f"{command} {flag}"
            for choice in "".join(re.findall(r"\{(.*?)\}", flags)[:1]).split(","):
                yield from [f"{command} {flag} {choice}"] if choice else []
    for name in re.findall(r"(?m)^    ([a-z][\w-]*)(?:  |$)", text):
        yield from commands(*words, name)


def keys(hint, at):
    if dataclasses.is_dataclass(hint):
        for name, inner in typing.get_type_hints(hint).items():
            yield f"{at} {name}"
            yield from keys(inner, f"{at} {name}")
    elif typing.get_origin(hint) is typing.Literal:
        yield from (f"{at} = {choice}" for choice in typing.get_args(hint))
    else:
        for inner in typing.get_args(hint):
            yield from keys(inner, at)


def python_names():
    for name in trainers.__all__:
        cls = getattr(trainers, name)
        if inspect.ismodule(cls):
            yield name
            continue
        for place, parameter in enumerate(inspect.signature(cls).parameters.values()):
            yield f"{name} argument {place} {parameter.name}"
            if parameter.default is not parameter.empty:
                yield f"{name} optional {parameter.name}"
    for name in ("markers", "feed", "peek", "is_whole"):
        yield f"Parser.{name}({', '.join(inspect.signature(getattr(trainers.Parser, name)).parameters)})"


def presets():
    package = shipped("themes").parent / "rlconsole" / "presets"
    for folder in (shipped("themes"), shipped("cluster_configs"), *package.iterdir()):
        yield from (f"{folder.name} {path.stem}" for path in folder.glob("*.yaml"))


def surface():
    return {
        "commands": sorted(set(commands())),
        "keys": sorted({key for name, cls in FILES.items() for key in keys(cls, name)}),
        "actions": sorted(f"{action.id} {key}" for action in ACTIONS for key in action.keys),
        "columns": sorted(COLUMNS),
        "python": sorted(python_names()),
        "presets": sorted(presets()),
    }

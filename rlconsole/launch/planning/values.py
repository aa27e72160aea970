"""A launch's keys: what was given, checked, and everything that a recipe can ask about them."""

import fnmatch
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping

from rlconsole.cluster.slurm.parse import parse_duration
from rlconsole.config.formats import phrases
from rlconsole.config.recipes import COMMON_KEYS, VARIABLE, Key, Recipe
from rlconsole.config.settings import Config
from rlconsole.errors import UserError, suggest
from rlconsole.launch.planning import arrays
from rlconsole.secrets import mask
from rlconsole.text import parse_span, visible

MAX_RETRIES = 5
REMOTE = "cluster:"
_SECRET_NAME = re.compile(r"(?i)(^|_)(TOKEN|SECRET|PASSWORD|API_?KEY|ACCESS_KEY)$")
_SWITCH = dict.fromkeys(phrases.NO, "no") | dict.fromkeys(("yes", "true", "on", "1"), "yes")


def pairs(words: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words:
        key, sign, value = word.partition("=")
        if not (key and sign):
            raise UserError(repr(word), "not KEY=VALUE", "Write it as seed=7, with no spaces around the '='.")
        if key in found:
            raise UserError(key, "it is given twice", "Give it once. For several runs, use --sweep KEY=A,B.")
        found[key] = value
    return found


def axes(words: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """From KEY=A,B. A comma inside brackets is part of its value."""
    found = {key: tuple(re.split(r",(?![^(\[]*[)\]])", text)) for key, text in pairs(words).items()}
    if gap := next((key for key, values in found.items() if not all(values)), None):
        raise UserError(gap, "one of its values is empty", "Write a sweep as KEY=A,B.")
    return found


def _time(name: str, text: str) -> str:
    # YAML reads an unquoted 1:00:00 as 3600, which must not pass for minutes.
    seconds = None if text.isdecimal() and int(text) >= 3600 else parse_span(text) or parse_duration(text)
    if not seconds:
        raise UserError(name, f"{text!r} is not a time limit", "Write it as 24h, 90m or 1-00:00:00.")
    minutes = -(-seconds // 60)
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"


def cleaned(name: str, key: Key, text: str) -> str:
    """In the one form that rules compare."""
    if mask(f"{name}={text}") != f"{name}={text}" or (text and _SECRET_NAME.search(name.removeprefix("env."))):
        raise UserError(name, "it looks like a secret, and would be shown and logged", "Export it where the job runs.")
    if visible(text) != text:
        raise UserError(name, "it holds a control character", "Give it as one line of text.")
    if key.choices and text not in key.choices:
        raise UserError(name, f"it cannot be {text!r}", suggest(text, key.choices))
    if key.type == "switch":
        if text.strip().lower() not in _SWITCH:
            raise UserError(name, f"it cannot be {text!r}", "Give yes or no.")
        return _SWITCH[text.strip().lower()]
    if not text:
        return text
    if key.type == "count":
        if not re.fullmatch(r"\d{1,18}|\d{1,3}([,_]\d{3}){1,5}", text.strip(), re.ASCII):
            raise UserError(name, f"{text!r} is not a whole number", "Write it in digits, such as 40000.")
        if name == "retries" and int(re.sub("[,_]", "", text)) > MAX_RETRIES:
            raise UserError(name, f"it cannot be over {MAX_RETRIES}", "A run that fails so often needs a person.")
        return str(int(re.sub("[,_]", "", text)))
    if key.type == "number" and not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text, re.ASCII):
        raise UserError(name, f"{text!r} is not a number", "Write it as 0.0003 or 3e-4.")
    if key.type == "words":
        try:
            shlex.split(text)
        except ValueError:
            raise UserError(name, "a quote in it is never closed", "Close it.") from None
    if key.type == "folder" or (key.type == "file" and os.path.isfile(os.path.expanduser(text))):
        return os.path.abspath(os.path.expanduser(text))
    if key.type == "file" and not text.startswith(REMOTE):
        return REMOTE + text
    return _time(name, text.strip()) if key.type == "time" else text


def checked(recipe: Recipe, given: Mapping[str, str]) -> dict[str, str]:
    known = {*recipe.keys, *COMMON_KEYS, arrays.KEY}
    for name in given:
        if name.startswith("env.") and not VARIABLE.fullmatch(name[4:]):
            raise UserError(name, "not a variable's name", "Write it as env.NAME=VALUE.")
        if name not in known and not name.startswith("env."):
            fix = f"{suggest(name, known)} --keys lists them all."
            raise UserError(name, f"{recipe.name} has no such key", fix)
    return {name: cleaned(name, recipe.keys.get(name, Key()), text) for name, text in given.items()}


def configured(config: Config, recipe: Recipe) -> dict[str, str]:
    """A pattern may cover recipes that lack a key. A recipe's exact name may not."""
    found: dict[str, str] = {}
    for pattern, values in config.settings.launch.defaults.items():
        if fnmatch.fnmatchcase(recipe.name, pattern):
            own = (key for key in values if pattern == recipe.name or key in recipe.keys or key.startswith("env."))
            try:
                found |= checked(recipe, {key: str(values[key]) for key in own})
            except UserError as error:
                where = f"{config.folder / 'config.yaml'}, launch.defaults.{pattern}.{error.where}"
                raise UserError(where, error.cause, error.fix) from None
    return found


class Values:
    """Each is worked out when it is first asked for, since a default may depend on other keys."""

    def __init__(self, recipe: Recipe, chosen: Mapping[str, str], facts: Mapping[str, Callable[[], str]]) -> None:
        self._recipe = recipe
        self._chosen = chosen
        self._facts = facts
        self._known: dict[str, str] = {}
        self._asked: set[str] = set()

    def __call__(self, name: str) -> str:
        if name not in self._known:
            if name in self._asked:
                raise UserError(self._recipe.name, f"'{name}' depends on itself", "Change its default in the recipe.")
            self._asked.add(name)
            self._known[name] = self._work_out(name)
        return self._known[name]

    def own(self, name: str) -> str:
        """A key's value before the launch has adapted it."""
        key = self._recipe.keys.get(name, Key())
        return self._chosen[name] if name in self._chosen else cleaned(name, key, phrases.first(key.default, self))

    def environment(self) -> dict[str, str]:
        """What the command sets. An empty value that was asked for is set too, to hide the shell's."""
        own = {name: phrases.first(entries, self) for name, entries in self._recipe.env.items()}
        asked = {name[4:]: text for name, text in self._chosen.items() if name.startswith("env.")}
        return {name: text for name, text in own.items() if text} | asked

    def _work_out(self, name: str) -> str:
        head, _, tail = name.partition(".")
        if name in self._facts:
            return self._facts[name]()
        if head == "given":
            return "yes" if self._chosen.get(tail) else ""
        if head == "shell":
            return "" if f"env.{tail}" in self._chosen else os.environ.get(tail, "")
        if head == "env":
            inherited = self._recipe.runs_on != "cluster" or self("cluster.here")
            own = phrases.first(self._recipe.env.get(tail, ()), self)
            return self._chosen.get(name, own or (os.environ.get(tail, "") if inherited else ""))
        if tail == "slurm":
            minutes = (parse_span(self(head)) or 0) // 60
            return f"{minutes // 60:02}:{minutes % 60:02}:00" if minutes else ""
        return self.own(name) if name in self._recipe.keys else ""

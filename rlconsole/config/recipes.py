"""`recipes/NAME.yaml`: how a team launches one kind of run."""

import copy
import functools
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from rlconsole.config.formats import phrases
from rlconsole.config.formats.files import VERSION, explain, parse_yaml, read_file
from rlconsole.config.formats.schema import Invalid, build, check_choice, check_pattern
from rlconsole.config.paths import yaml_files
from rlconsole.errors import UserError, suggest

PRESETS = Path(__file__).parent.parent / "presets" / "recipes"
ROOT = "_base"
Entries = tuple[str, ...]
COMMON_KEYS = ("task", "worlds", "gpu", "time", "seed", "script")
"""Every recipe takes these, if only to say that it has no use for them."""
FACTS = ("id", "command", "job_script", "cluster.plain", "cluster.here", "changed.python")
VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Key:
    """A value that a recipe asks for."""

    about: str = ""
    type: Literal["text", "count", "number", "time", "switch", "words", "folder", "file"] = "text"
    default: Entries = ()
    choices: tuple[str, ...] = ()
    required: bool = False
    matches: tuple[str, ...] = ()
    """Where a W&B run has this value."""


@dataclass(frozen=True)
class RecipeRule:
    """A condition on a recipe's keys, which blocks a launch or warns of it."""

    require: str
    message: str
    when: str = ""
    prefer: bool = False
    across: tuple[str, ...] = ()
    """Recent launches that differ only in these keys may be the same sweep."""


@dataclass(frozen=True)
class RecipeCheck:
    """A command that must succeed before a launch."""

    command: Entries
    folder: Entries = ()
    env: dict[str, Entries] = field(default_factory=dict)
    prints: str = ""
    trains: bool = False
    when: str = ""

    def __post_init__(self) -> None:
        check_pattern("prints", self.prints)


@dataclass(frozen=True)
class RecipeLint:
    """A check of a file before a launch, made without running it."""

    kind: Literal["script", "demo-buffer", "overrides", "exists", "missing", "absent", "present"]
    path: Entries
    words: Entries = ()
    ranks: Entries = ("1",)
    min_size: Entries = ("1",)
    pattern: str = ""
    message: str = ""

    def __post_init__(self) -> None:
        check_pattern("pattern", self.pattern)
        if self.kind in ("absent", "present") and not (self.pattern and self.message):
            raise Invalid("kind", f"is '{self.kind}', which needs 'pattern' and 'message'", "Add them.")


@dataclass(frozen=True)
class RecipeCode:
    """The code that a launch copies to the cluster, or compares with what is there."""

    trees: dict[str, Entries] = field(default_factory=dict)
    files: Entries = ()
    sync_to: Entries = ()
    shared: str = ""
    compare: Entries = ()
    below: tuple[str, ...] = (".",)


@dataclass(frozen=True)
class Recipe:
    """How one kind of run is launched: its keys, its checks and its command."""

    name: str
    command: Entries
    about: str = ""
    runs_on: Literal["cluster", "launcher", "here"] = "cluster"
    hosts: Literal["slurm", "plain", "any"] = "slurm"
    keys: dict[str, Key] = field(default_factory=dict)
    folder: Entries = ()
    env: dict[str, Entries] = field(default_factory=dict)
    script: str = ""
    script_path: Entries = ()
    job_name: Entries = ()
    job_pattern: str = ""
    log_pattern: str = ""
    rules: dict[str, RecipeRule] = field(default_factory=dict)
    checks: dict[str, RecipeCheck] = field(default_factory=dict)
    lints: dict[str, RecipeLint] = field(default_factory=dict)
    code: RecipeCode = RecipeCode()
    needs_ledger: str = ""
    artifacts: Entries = ()
    checkpoints: Entries = ()
    contract: str = ""
    expect: dict[str, Entries] = field(default_factory=dict)
    scalars: Entries = ()
    effective: dict[str, Entries] = field(default_factory=dict)
    long_wait: Entries = ()
    # A launch stores a hash of this class's repr, which its retry must match after an upgrade too.
    trains: bool = field(default=True, repr=False)
    makes: Entries = field(default=(), repr=False)
    results: dict[str, RecipeLint] = field(default_factory=dict, repr=False)
    first_keys: tuple[str, ...] = field(default=(), repr=False)
    """The keys that the launch form asks for first, where the recipe has them."""

    def __post_init__(self) -> None:
        check_pattern("job_pattern", self.job_pattern, groups=1)
        check_pattern("log_pattern", self.log_pattern, groups=1)
        for name in (*self.env, *(name for check in self.checks.values() for name in check.env)):
            if not VARIABLE.fullmatch(name):
                raise Invalid(f"env.{name}", "is not a variable's name", "Use letters, digits and '_'.")
        for name in ("cluster", "purpose", "retries"):
            if name not in self.keys:
                raise Invalid(f"keys.{name}", "is part of every recipe", "Do not remove it.")
        for name in (*self.keys, *self.code.trees):
            if not re.fullmatch(r"\w[\w-]*|\.", name) or name in ("env", *FACTS):
                raise Invalid(f"keys.{name}", "cannot be a name", "Choose another, of letters, digits and '_'.")
        for name, rule in self.rules.items():
            for key in rule.across:
                check_choice(f"rules.{name}.across", key, self.keys)
        if line := phrases.exposed(self.script):
            raise Invalid("script", f"has a value inside quotes on line {line}", "Assign it to a variable first.")
        for at, text, condition in self._phrases():
            try:
                for name in phrases.names(text, condition):
                    self._check_name(at, name)
                if at.endswith(("command", "words")):
                    _check_words(at, shlex.split(text))
            except ValueError as error:
                raise Invalid(at, f"cannot be read: {error}", "See docs/recipes.md.") from None

    def _check_name(self, at: str, name: str) -> None:
        head, _, tail = name.partition(".")
        key = tail if head in ("given", "sweep", "all") else head if tail in ("slurm", "text") else name
        if not (name in FACTS or (head in ("env", "shell") and tail) or key in self.keys):
            raise Invalid(at, f"refers to '{name}', which is not a key", suggest(key, {*self.keys, *FACTS}))

    def _phrases(self) -> Iterator[tuple[str, str, str]]:
        def walk(at: str, value: Any) -> Iterator[tuple[str, str, str]]:
            last = at.rpartition(".")[2]
            if isinstance(value, dict) or hasattr(value, "__dataclass_fields__"):
                for name, item in (value if isinstance(value, dict) else vars(value)).items():
                    yield from walk(f"{at}.{name}".lstrip("."), item)
            elif isinstance(value, tuple) and last not in ("choices", "matches", "below", "across", "first_keys"):
                yield from ((at, *phrases.parts(entry)) for entry in value)
            elif last in ("when", "require", "shared", "needs_ledger"):
                yield at, "", value
            elif last in ("message", "script"):
                yield at, value, ""

        return walk("", self)


def _check_words(at: str, words: list[str]) -> None:
    shell = any(re.fullmatch(r"(.*/)?(ba|z|da)?sh", word) for word in words)
    if shell and any(re.fullmatch(r"-\w*c", flag) and "{{" in text for flag, text in pairwise(words)):
        raise Invalid(at, "puts a value into a shell's command", 'Pass it as an argument, and use "$1".')


def _merged(base: Any, own: Any) -> Any:
    """Mappings merge, `null` removes, and anything else replaces."""
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    merged = {key: _merged(base.get(key), own[key]) if key in own else base[key] for key in base | own}
    return {key: value for key, value in merged.items() if value is not None}


@functools.lru_cache(64)
def _parsed(path: Path, data: bytes) -> Any:
    return parse_yaml(data, path)


def _read(path: Path) -> Any:
    """Several recipes build on one file, and parsing it is most of the work."""
    return copy.deepcopy(_parsed(path, read_file(path)))


def _data(path: Path, own: dict[str, Path], shipped: dict[str, Path], seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    data = _read(path)
    if not isinstance(data, dict):
        raise Invalid("", "must be a mapping", "Write 'key: value' lines, with a space after the colon.")
    if (version := data.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise Invalid("version", f"is {version}, and this release reads {VERSION}", "Upgrade rlconsole.")
    if isinstance(keys := data.get("keys"), dict):  # `seed: 7` is short for `seed: {default: 7}`
        for name, key in keys.items():
            key = key if isinstance(key, dict) or key is None else {"default": key}
            keys[name] = key
            if key and isinstance(key.get("default"), bool):
                key["default"] = "yes" if key["default"] else "no"
    if path == shipped[ROOT]:
        return data
    parent = data.pop("based_on", ROOT)
    # A team's file may take a shipped recipe's name and build on it. Shipped ones then build on the team's.
    choices = shipped | {name: file for name, file in own.items() if file not in (*seen, path)}
    check_choice("based_on", parent, choices)
    if choices[parent] in (*seen, path):
        raise Invalid("based_on", "leads back to this recipe", "Base it on another.")
    try:
        base = _data(choices[parent], own, shipped, (*seen, path))
    except Invalid as error:
        raise explain(choices[parent], error) from None
    return dict(_merged(base, data))


def recipe_names(folder: Path) -> list[str]:
    """A file whose name starts with `_` is only there to be built on."""
    return sorted(name for name in yaml_files(PRESETS) | yaml_files(folder / "recipes") if not name.startswith("_"))


def load_recipe(folder: Path, name: str) -> Recipe:
    if name not in (known := recipe_names(folder)):
        raise UserError(name, "no such recipe", suggest(name, known))
    own = yaml_files(folder / "recipes")
    shipped = yaml_files(PRESETS)
    path = (shipped | own)[name]
    try:
        return build(Recipe, _data(path, own, shipped), name=name)
    except Invalid as error:
        raise explain(path, error) from None


def describe_recipes(folder: Path) -> dict[str, str]:
    """One broken file does not hide the others."""
    found = {}
    paths = yaml_files(PRESETS) | yaml_files(folder / "recipes")
    for name in recipe_names(folder):
        try:
            data = _read(paths[name])  # most say it themselves, which saves reading what they build on
            found[name] = str((isinstance(data, dict) and data.get("about")) or load_recipe(folder, name).about)
        except UserError as error:
            found[name] = f"broken: {error.cause}"
    return found

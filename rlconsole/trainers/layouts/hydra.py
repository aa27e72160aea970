"""Hydra's KEY=VALUE arguments: read from a log's launch line, and written as the config that they make."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from rlconsole.cluster.local_files import edge
from rlconsole.config.formats.files import MAX_DEPTH, BoundedLoader

_KEY = re.compile(r"(?:^|\s)\+{0,2}([A-Za-z_][\w.@/-]*)=")


def _is_open(seen: Counter[str]) -> bool:
    return seen["{"] > seen["}"] or seen["["] > seen["]"] or seen["'"] % 2 == 1


def parse_arguments(line: str) -> dict[str, str]:
    """Nothing was escaped, so a value runs up to the next key that is outside its quotes and brackets."""
    line = re.split(r"\s-m \S+", line, maxsplit=1)[-1]
    _, *parts = _KEY.split(line)
    found: dict[str, list[str]] = {}
    last = ""
    seen = Counter[str]()
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        if _is_open(seen):
            found[last].append(f" {key}={value}")
        else:
            last = key
            found[key] = [value]
            seen = Counter()
        seen.update(value)
    return {key: "".join(pieces).strip().strip("'\"") for key, pieces in found.items()}


def logged_arguments(logs: Sequence[Path], launch_line: str) -> dict[str, str]:
    """Of the newest job that printed its launch."""
    if not launch_line:
        return {}
    lines = (line for log in reversed(logs) for line in sorted(re.findall(launch_line, edge(log)), key=len)[-1:])
    return parse_arguments(next(lines, ""))


def typed(text: str) -> Any:
    if re.fullmatch(r"-?\d+(\.\d*)?[eE][-+]?\d+", text):
        return float(text)
    if re.fullmatch(r"(?i)true|false|null|-?(0|[1-9]\d{0,17})(\.\d+)?|[\[{][^&*!]*[\]}]", text):
        with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError):
            return yaml.load(text, BoundedLoader)
    return text


def listed(text: str) -> list[str]:
    value = typed(text)
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


def config_text(arguments: Mapping[str, str], hide: Callable[[str], str] = str) -> str:
    """`hide` sees each argument as it was typed, since YAML moves a value away from the name that gives it away."""
    tree: dict[str, Any] = {}
    for key, _, text in (hide("=".join(pair)).partition("=") for pair in arguments.items()):
        *parents, name = key.split(".", MAX_DEPTH)
        branch = tree
        for parent in parents:
            if not isinstance(branch.get(parent), dict):  # a config group's choice, which is then overridden in part
                branch[parent] = {"defaults": [branch[parent]]} if parent in branch else {}
            branch = branch[parent]
        if isinstance(branch.get(name), dict) and not isinstance(typed(text), dict):
            branch[name]["defaults"] = [typed(text)]
        else:
            branch[name] = typed(text)
    return yaml.safe_dump(tree, sort_keys=False, width=1 << 20)

"""The secrets that a run was launched with. Its logs and traces can show them with no telling name in front."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from rlconsole.secrets import found_in
from rlconsole.text import hash_of
from rlconsole.trainers.layouts import hydra

MOST_BYTES = 4 << 20
_PLAIN = r"[A-Z]?[a-z]+(?:[ _.-][a-z]+)*|[A-Z_]+|\d+"


def _phrases(node: Any, name: str, seen: set[int]) -> Iterator[str]:
    """Each value beside the name that it stands under or after, however the file lays the two out."""
    if isinstance(node, str):
        yield node
        yield from (f'{name}="{line.strip()}"' for line in node.splitlines() if name)
    elif isinstance(node, dict | list) and id(node) not in seen:  # an alias can repeat a node without end
        seen.add(id(node))
        if isinstance(node, dict):
            pairs = [(name if key == "value" else key, value) for key, value in node.items()]
            pairs.append((node.get("name"), node.get("value")))
        else:
            flagged = [(flag, value) for flag, value in pairwise(node) if isinstance(flag, str) and flag[:2] == "--"]
            pairs = [*((name, value) for value in node), *flagged]
        for key, value in pairs:
            yield from _phrases(value, key if isinstance(key, str) else "", seen)


def _texts(configs: Iterable[Path], logs: Iterable[Path], launch_line: str) -> Iterator[str]:
    for path in configs:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES).decode("utf-8-sig", "replace")
        yield text
        with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError):  # a script, or a template
            trees = [json.loads(text)] if path.suffix == ".json" else list(yaml.load_all(text, yaml.BaseLoader))
            yield from _phrases(trees, "", set())
    for log in logs:
        yield from (f"{key}={value}" for key, value in hydra.logged_arguments([log], launch_line).items())


def values(configs: Iterable[Path], logs: Iterable[Path], launch_line: str) -> list[str]:
    """Not the short and plain ones: to hide `postgres` everywhere would spoil the traces."""
    found = {value for text in _texts(configs, logs, launch_line) for value in found_in(text)}
    return sorted(value for value in found if len(value) >= (12 if re.fullmatch(_PLAIN, value) else 8))


def checksum(secrets: Sequence[str]) -> str:
    """Enough to notice a change, and too short to confirm a guess."""
    return hash_of(list(secrets))[:6]

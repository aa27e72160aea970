"""A run's settings by dotted name, from its config files and its logs. What cannot be read is left out."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlconsole.cluster.local_files import edge
from rlconsole.config.formats import patterns
from rlconsole.config.formats.foreign_files import parsed
from rlconsole.trainers.layouts import hydra
from rlconsole.trainers.publishing import torch_files
from rlconsole.trainers.publishing.pickles import UnreadablePickle

MAX_BYTES = 4 << 20
MAX_PRINTED_LINES = 3000
MAX_UNCLOSED = 8
_FLAG = re.compile(r"(?:^|\s)--([A-Za-z][\w.-]*)(?:[ =]+(?!--)(\S+))?")


def _flat(data: object, name: str) -> Iterator[tuple[str, str]]:
    if not isinstance(data, dict):
        yield name, data if isinstance(data, str) else json.dumps(data, default=str, skipkeys=True)
    elif ":serialized:" not in data:  # a pickled object, in an archive's JSON
        for key, value in data.items():
            yield from _flat(value, f"{name}.{key}" if name else str(key))


def _data_of(path: Path) -> object:
    if path.suffix == ".zip":
        with torch_files.opened(path) as archive:
            return parsed(".json", torch_files.small_member(archive, "data").decode("utf-8", "replace"))
    if path.name.endswith(torch_files.SUFFIXES):
        return torch_files.plain_values(path)
    with path.open("rb") as file:
        text = file.read(MAX_BYTES).decode("utf-8-sig", "replace")
    if path.suffix == ".md":
        front_matter = re.match(r"(?s)---\s*\n(.*?)\n---", text)
        text = front_matter[1] if front_matter else ""
    return parsed(path.name, text)


def of_file(path: Path, under: str = "") -> dict[str, str]:
    """YAML, JSON, a card's front matter, a saved object, or an archive's member `data`."""
    with contextlib.suppress(UnreadablePickle, OSError, RecursionError):
        if isinstance(data := _data_of(path), dict):
            return dict(_flat(data, under))
    return {}


def _of_launch_line(text: str, launch_line: str) -> dict[str, str]:
    joined = re.sub(r"\\\r?\n", " ", text)
    matches = (patterns.search(launch_line, line) for line in joined.splitlines() if "=" in line or "--" in line)
    words = max((match[1] or "" for match in matches if match), key=len, default="")
    if words.lstrip().startswith("--"):
        return {name: value.strip("'\"") or "true" for name, value in _FLAG.findall(words)}
    return hydra.parse_arguments(words)


def _of_printed(text: str, start: str) -> dict[str, str]:
    """Other processes' lines may lie between the dict's own, which share a prefix. A damaged dict gives its start."""
    before, found, after = text.partition(start)
    prefix = before.rpartition("\n")[2]
    if not found:
        return {}
    first, *rest = (start + after).splitlines()[:MAX_PRINTED_LINES]
    own = [line.removeprefix(prefix) for line in rest if line.startswith(f"{prefix} ")]
    printed = ""
    for line in (line.rstrip() for line in (first, *own)):
        if not line.endswith((",", "}", "'")) or " pid=" in line:  # another's output has broken into it
            break
        printed += f"{line}\n"
        if line.endswith("}"):
            break
    for unclosed in range(MAX_UNCLOSED):
        with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return dict(_flat(ast.literal_eval(printed + "}" * unclosed), ""))
    return {}


def of_logs(logs: Sequence[Path], launch_line: str, printed_config: str) -> dict[str, str]:
    """Of the newest job that printed any."""
    for log in reversed(logs):
        text = edge(log)
        found = _of_printed(text, printed_config) if printed_config else {}
        if not found and launch_line:
            found = _of_launch_line(text, launch_line)
        if found:
            return found
    return {}

"""Tells a CSV or JSON file of metrics from a data set, a dump of rollouts or a config, by its start."""

import posixpath
import re
from itertools import islice

from rlconsole.probe.metrics import csv_rows
from rlconsole.probe.metrics.tables import metric_of
from rlconsole.probe.wire import to_bytes
from rlconsole.storage.metric_source import kind_of
from rlconsole.trainers.generic import names

HEAD_BYTES = 32 << 10
SAMPLE_ROWS = 50
_NUMBER = r"(?:-?\d|NaN|-?Infinity)"
_NUMBER_KEY = re.compile(rf'"([^"\n]{{1,200}})"\s*:\s*"?{_NUMBER}')
_LIST_KEY = re.compile(rf'"([^"\n]{{1,200}})"\s*:\s*\[\s*{_NUMBER}')
_SERIES_KEY = re.compile(r'"([^"\n]{1,200})"\s*:\s*(?:\[\s*\[\s*\d|\{\s*"(?:steps|timestamps|values)"\s*:\s*\[)')
_NESTED_KEY = re.compile(r'"([^"\n]{1,100})": ?\{([^{}]*)')
_NAMED_METRIC = re.compile(rf'"(?:{"|".join(csv_rows.NAME_COLUMNS)})"\s*:\s*"([^"\n]{{1,200}})"')
_TEXTS = "prompts?|completions?|responses?|messages|question|answer"
_TRANSITIONS = r"(?:next_)?(?:obs|observations?|actions?)(?:_?\d+)?"
_SAMPLE_COLUMN = re.compile(rf"(?i){_TEXTS}|{_TRANSITIONS}|input|output|text")
_SAMPLE_FIELD = re.compile(
    rf'(?i)"(?:{_TEXTS}|generation|{_TRANSITIONS}|\w+_(?:tokens|ids))": ?["\[]|"(?:input|output|text)": ?"[^"]*[ \\]'
    r'|"input": ?"[^"]*", ?"output": ?"|"action": ?\d'
)
_SETTINGS_FILE = re.compile(r"config|param|args|summary|metadata")
_EPISODE_LIST = frozenset("rlt")
"""Gym's monitor writes each episode's return, length and time."""


def _in_csv(path: str, head: str) -> list[str]:
    """Its columns. A table of one metric a row has its metrics' names in its cells."""
    data = to_bytes(head)
    notation = csv_rows.find_notation(data)
    if notation is None:
        return []
    lines = list(islice(csv_rows.whole_lines(data[notation.start :], notation.separator), SAMPLE_ROWS))
    reader = csv_rows.LineReader(notation, next(iter(lines), b""), metric_of(path))
    columns = reader.names
    if any(_SAMPLE_COLUMN.fullmatch(name) for name in columns):
        return []
    rows = lines if "value" in map(str.lower, columns) else []
    return [*columns, *(name for line in rows for name in reader.read(line)[0])]


def _in_json(path: str, head: str) -> list[str]:
    if _SAMPLE_FIELD.search(head):
        return []
    keys = _NUMBER_KEY.findall(head)
    if path.lower().endswith(".json"):
        if _SETTINGS_FILE.search(posixpath.basename(path)):
            return []
        # A config or a summary has each name once. A history has it in every row, or has a list under it.
        if keys.count(names.pick_step(keys) or names.pick_reward(keys) or "") < 2:
            series = _SERIES_KEY.findall(head)
            return [*series, "step"] if series else _LIST_KEY.findall(head)
    nested = [f"{outer}/{key}" for outer, inner in _NESTED_KEY.findall(head) for key in _NUMBER_KEY.findall(inner)]
    return keys + nested + (_NAMED_METRIC.findall(head) if "value" in keys else [])


def metric_names(path: str, head: str, *, needs_step: bool = True) -> frozenset[str]:
    """Empty unless it holds a reward or a loss, or is a list of episodes.

    In a folder that the user has named, the rows' numbers may stand for a step. Elsewhere that would let data in.
    """
    keys = frozenset(_in_json(path, head) if kind_of(path) == "json" else _in_csv(path, head))
    if keys >= _EPISODE_LIST:
        return keys
    has_measure = names.pick_reward(keys) or any("loss" in key.lower() for key in keys)
    may_count_rows = not needs_step and not _SETTINGS_FILE.search(posixpath.basename(path))
    return keys if has_measure and (names.pick_step(keys) or may_count_rows) else frozenset()


def is_csv(path: str, head: str) -> bool:
    """Whether a file whose name does not say so is a table of metrics. A log may hold a table, but also holds more."""
    data = to_bytes(head)
    notation = csv_rows.find_notation(data)
    if notation is None or not metric_names(path, head, needs_step=False):
        return False
    header, *rows = [line for line in data[notation.start :].splitlines(True) if line.strip()]
    reader = csv_rows.LineReader(notation, header, metric_of(path))
    is_named = len(reader.names) > 1 and not re.search(r"[:=]", "".join(reader.names))
    return is_named and bool(rows) and all(any(reader.read(line)) for line in rows[:-1] or rows)

"""Tells a CSV or JSON file of metrics from a data set, a dump of rollouts or a config, by its start."""

import re

from rlconsole.storage.metric_source import kind_of
from rlconsole.trainers.generic import names

HEAD_BYTES = 32 << 10
_NUMBER_KEY = re.compile(r'"([^"\n]{1,200})": ?"?(?:-?\d|NaN|-?Infinity)')
_NESTED_KEY = re.compile(r'"([^"\n]{1,100})": ?\{([^{}]*)')
_TEXTS = "prompts?|completions?|responses?|messages|question|answer|generation"
_TRANSITIONS = r"(?:next_)?(?:obs|observations?|actions?)(?:_?\d+)?"
_SAMPLE_COLUMN = re.compile(rf"(?i){_TEXTS}|{_TRANSITIONS}|input|output|text")
_SAMPLE_FIELD = re.compile(
    rf'(?i)"(?:{_TEXTS}|{_TRANSITIONS}|\w+_(?:tokens|ids))": ?["\[]|"(?:input|output|text)": ?"[^"]*[ \\]'
    r'|"input": ?"[^"]*", ?"output": ?"|"action": ?\d'
)
_NAME_CELL = re.compile(r"[A-Za-z][\w/.-]{0,200}")
_EPISODE_LIST = frozenset("rlt")
"""Gym's monitor writes each episode's return, length and time."""


def _columns(head: str) -> list[str]:
    header = next((line for line in head.splitlines() if line.strip() and not line.startswith("#")), "")
    columns = [name.strip(' "') for name in re.split(r"[,;\t|]", header)]
    return [] if any(_SAMPLE_COLUMN.fullmatch(name) for name in columns) else columns


def _fields(path: str, head: str) -> list[str]:
    if _SAMPLE_FIELD.search(head):
        return []
    keys = _NUMBER_KEY.findall(head)
    # A config or a summary has each name once, and a history has its step in every row.
    if path.lower().endswith(".json") and keys.count(names.pick_step(keys) or "") < 2:
        return []
    return keys + [f"{outer}/{key}" for outer, inner in _NESTED_KEY.findall(head) for key in _NUMBER_KEY.findall(inner)]


def _names_in_rows(columns: list[str], head: str) -> list[str]:
    """A table of one metric a row has the metrics' names in its cells."""
    return _NAME_CELL.findall(head) if "value" in map(str.lower, columns) else []


def metric_names(path: str, head: str) -> frozenset[str]:
    """Empty unless it holds a step, and a reward or a loss, or is a list of episodes."""
    columns = _columns(head) if kind_of(path) == "csv" else _fields(path, head)
    keys = frozenset([*columns, *_names_in_rows(columns, head)])
    if keys >= _EPISODE_LIST:
        return keys
    measures = names.pick_reward(keys) or any("loss" in key.lower() for key in keys)
    return keys if measures and names.pick_step(keys) else frozenset()

"""Other programs' YAML and JSON, as flat dictionaries of plain values."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rlconsole.secrets import mask

MAX_VALUES = 20_000
MAX_DEPTH = 12
MAX_ITEMS = 1000
_BOOKKEEPING = re.compile(r"_wandb\b|wandb_version$|email$|username$")
Flat = dict[str, Any]


def flat(data: object, joint: str = ".") -> Flat:
    """Nested keys are joined, lists stay lists, and a credential is masked. YAML's aliases cannot make it endless."""
    budget = iter(range(10 * MAX_VALUES))

    def plain(value: Any, depth: int) -> Any:
        if next(budget, None) is None or depth > MAX_DEPTH:
            return "…"
        if isinstance(value, list | tuple):
            return [plain(item, depth + 1) for item, _ in zip(value[:MAX_ITEMS], budget, strict=False)]
        if isinstance(value, dict):
            return {str(key): plain(value[key], depth + 1) for key, _ in zip(value, budget, strict=False)}
        return value if value is None or isinstance(value, bool | int | float) else mask(str(value))

    def walk(key: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict) and (value or not key):
            for name, item in value.items():
                yield from walk(f"{key}{joint}{name}" if key else name, item)
        elif isinstance(value, str) and (said := mask(f"{key}={value}")) != f"{key}={value}":
            yield mask(key), said.partition("=")[2]  # only its key shows that it is one
        else:
            yield mask(key), value

    return dict(islice(walk("", plain(data, 0)), MAX_VALUES)) if isinstance(data, dict) else {}


def as_number(value: Any) -> Any:
    """YAML takes 3e-4 for text, and W&B writes NaN and large counts as text."""
    try:
        return float(value) if isinstance(value, str) and "_" not in value and len(value) < 16 else value
    except ValueError:
        return value


def same(value: Any, other: Any) -> bool:
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(same, value, other))
    if not (isinstance(value, str) and isinstance(other, str)):
        value = as_number(value)
        other = as_number(other)
    if isinstance(value, float) and isinstance(other, float) and math.isnan(value) and math.isnan(other):
        return True
    return bool(value == other) and isinstance(value, bool) == isinstance(other, bool)


def shown(value: Any, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.{digits}g}"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def effective(config: Flat) -> Flat:
    """The config as the trainer used it: a key `X_override` that is set takes the place of `X`."""
    overrides = {key: value for key, value in config.items() if key.endswith("_override")}
    rest = {key: value for key, value in config.items() if key not in overrides}
    return rest | {key.removesuffix("_override"): value for key, value in overrides.items() if value is not None}


def unwrapped(config: dict[Any, Any]) -> dict[Any, Any]:
    """W&B's config.yaml puts each value under `value`."""
    return {key: entry.get("value", entry) if isinstance(entry, dict) else entry for key, entry in config.items()}


def without_bookkeeping(values: Flat) -> Flat:
    return {key: value for key, value in values.items() if not _BOOKKEEPING.match(key)}

"""Builds dataclasses from YAML or JSON data, and names the key that is wrong."""

import dataclasses
import functools
import re
import types
import typing
from collections.abc import Collection
from typing import Any, Literal, TypeVar

from rlconsole.errors import suggest

T = TypeVar("T")
_KINDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


class Invalid(Exception):
    """A key of some data has a value that its dataclass cannot take."""

    def __init__(self, key: str, cause: str, fix: str = "") -> None:
        super().__init__(key, cause, fix)
        self.key = key
        self.cause = cause
        self.fix = fix


@functools.cache
def _hints(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls)


def build(cls: type[T], data: object, at: str = "", /, **given: object) -> T:
    """`given` fields come from the caller and are not valid keys. A class may raise Invalid itself."""
    if not isinstance(data, dict):
        raise Invalid(at, "must be a mapping", "Write 'key: value' lines, with a space after the colon.")
    hints = _hints(typing.cast(type, cls))
    values = dict(given)
    for key, value in data.items():
        if key not in hints or key in given:
            raise Invalid(_join(at, key), "is not a known key", suggest(str(key), hints.keys() - given))
        if value is not None or types.NoneType in typing.get_args(hints[key]):
            values[key] = _convert(hints[key], value, _join(at, key))
    for field in dataclasses.fields(typing.cast(Any, cls)):
        if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise Invalid(_join(at, field.name), "is missing", "Add it.")
    try:
        return cls(**values)
    except Invalid as error:
        raise Invalid(_join(at, error.key), error.cause, error.fix) from None


def _join(at: str, key: object) -> str:
    return f"{at}.{key}" if at else str(key)


def _convert(hint: Any, value: Any, at: str) -> Any:
    if hint is Any or type(value) is hint:
        return value
    origin = typing.get_origin(hint)
    args = typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(args[0], value, at)
    if origin is Literal:
        check_choice(at, value, args)
        return value
    if origin in (tuple, list):
        items = value if isinstance(value, list) else [value]
        return origin(_convert(args[0], item, f"{at}[{index}]") for index, item in enumerate(items))
    if origin is dict:
        if not isinstance(value, dict):
            raise Invalid(at, "must be a mapping", "Write indented 'key: value' lines below it.")
        return {str(key): _convert(args[1], item, _join(at, key)) for key, item in value.items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return build(hint, value, at)
    if hint is float and (type(value) is int or (type(value) is str and re.fullmatch(r"-?\d+[eE][-+]?\d+", value))):
        return float(str(value))  # YAML takes 1e-5 for text, and a huge whole number becomes infinite
    if hint is str and type(value) in (int, float):
        return str(value)
    fix = "Put it in quotes." if hint is str else "Write it without quotes or units."
    raise Invalid(at, f"must be {_KINDS[hint]}, not {repr(value)[:60]}", fix)


def check_choice(key: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise Invalid(key, f"cannot be {repr(value)[:60]}", suggest(str(value), choices))


def check_positive(config: object, *keys: str) -> None:
    for key in keys:
        value = getattr(config, key)
        if not 0 < value <= 1e6:
            raise Invalid(key, f"cannot be {float(str(value)):g}", "Give a number above 0 and at most a million.")


def check_pattern(key: str, pattern: str, *, groups: int = 0) -> None:
    try:
        found = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise Invalid(
            key, f"is not a regular expression ({error})", "Put it in single quotes, and escape ( [ and *."
        ) from None
    if found < groups:
        raise Invalid(key, "captures nothing", "Put parentheses round the value, as in 'step (\\d+)'.")

"""Reads a user's file within limits, and a YAML file into its dataclass."""

import os
import re
import stat
from pathlib import Path
from typing import Any, TypeVar

import yaml

from rlconsole.config.formats.schema import Invalid, build
from rlconsole.errors import UserError

T = TypeVar("T")
VERSION = 1
MAX_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_VALUES = 100_000
MAX_DIGITS = 100


def read_file(path: Path, most: int = MAX_BYTES) -> bytes:
    """A pipe is read, but one that has no writer is not waited for."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            data = file.read(most + 1)
            if not data and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                raise UserError(str(path), "is an empty pipe", "Check the path.")
    except OSError as error:
        raise UserError(str(path), f"cannot be read ({error.strerror})", "Check the path.") from None
    if len(data) > most:
        raise UserError(str(path), f"is larger than the limit of {most >> 20} MB", "Check that it is the right file.")
    return data


class PastLimit(yaml.MarkedYAMLError):
    """A YAML file is larger or deeper than is safe to load."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(None, None, problem, mark)


class BoundedLoader(yaml.SafeLoader):
    """An alias counts as all that it stands for, so whatever loads can also be walked and printed."""

    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)
        self._depth = 0
        self._values = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        before = self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise PastLimit(f"nests more than {MAX_DEPTH} deep", event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            if node not in self._sizes:
                raise PastLimit("has an alias inside its own anchor", event.start_mark)
            self._values += self._sizes[node]
        else:
            self._values += 1 + len(getattr(event, "value", "")) // 1000
            self._sizes[node] = self._values - before
        if self._values > MAX_VALUES:
            raise PastLimit(f"has more than {MAX_VALUES:,} values, with its aliases written out", event.start_mark)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.endswith((":int", ":float")) and len(node.value) > MAX_DIGITS:
            raise PastLimit(f"has a number of more than {MAX_DIGITS} digits", node.start_mark)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):  # as PyYAML meets 2026-13-01, or `!!bool x`
            problem = f"this is no {node.tag.rpartition(':')[2]}"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark) from None


class _Loader(BoundedLoader):
    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        text = super().construct_scalar(node)
        if re.search("[\0\ud800-\udc7f\udd00-\udfff]", str(text)):  # no path or argument can hold these
            raise yaml.MarkedYAMLError(None, None, "an escape stands for no character", node.start_mark)
        if not getattr(node, "style", None) and "\xa0" in text:
            raise yaml.MarkedYAMLError(None, None, "an unquoted value has a no-break space", node.start_mark)
        return text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would let the last of two equal keys win in silence.
        seen = set()
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        for key, _ in pairs:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(data: bytes, name: object) -> Any:
    try:
        return yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as error:
        where = f"{name}, line {error.problem_mark.line + 1}" if error.problem_mark else str(name)
        if isinstance(error, PastLimit):
            raise UserError(where, str(error.problem), "Check that it is the right file, or simplify it.") from None
        fix = "Indent with spaces, and quote odd values."
        if b"\xc2\xa0" in data:
            fix = "The file has no-break spaces, as pasted text often does: type them again as plain ones."
        raise UserError(where, f"not valid YAML: {error.problem}", fix) from None
    except yaml.reader.ReaderError as error:
        if error.encoding == "unicode" and error.character:
            cause = f"has the control character U+{error.character:04X} at position {error.position}"
            raise UserError(str(name), cause, "Remove it, and save the file as UTF-8.") from None
        raise UserError(str(name), "not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise UserError(str(name), f"not valid YAML: {error}", "Put odd values in quotes.") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_file(path), path)


def load(cls: type[T], path: Path, **given: object) -> T:
    data = read_yaml(path)
    if isinstance(data, dict) and (version := data.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise UserError(str(path), f"'version' is {version}, and this release reads {VERSION}", "Upgrade rlconsole.")
    try:
        return build(cls, {} if data is None else data, "", **given)
    except Invalid as error:
        raise explain(path, error) from None


def explain(where: object, error: Invalid) -> UserError:
    subject = f"'{error.key}'" if error.key else "the file"
    return UserError(str(where), f"{subject} {error.cause}", error.fix)

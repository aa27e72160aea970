"""A recipe's lints, on the files where the job will find them."""

import posixpath
from collections.abc import Iterable, Mapping

import yaml

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.config.formats import patterns
from rlconsole.config.formats.files import BoundedLoader
from rlconsole.launch.planning.plan import PlannedLint, Violation
from rlconsole.lint import demo_buffer, overrides, script
from rlconsole.lint.finding import Finding

MAX_BYTES = 16 << 20


def _worded(finding: Finding) -> str:
    said = f"{finding.rule}: {finding.message}"
    return f"line {finding.line}: {said}" if finding.line else said


def _of_text(lint: PlannedLint, text: str) -> list[str]:
    if lint.kind == "script":
        return [_worded(finding) for finding in script.check(text)]
    if lint.kind in ("absent", "present"):
        is_present = bool(patterns.search(lint.pattern, text))
        return [] if is_present == (lint.kind == "present") else [lint.message]
    try:
        return [
            f"{finding.rule}: {finding.message}"
            for finding in overrides.check(yaml.load(text, BoundedLoader), lint.words)
        ]
    except (yaml.YAMLError, ValueError, RecursionError):
        return ["It is not valid YAML, or is past the limits in docs/limits.md."]


def _messages(connection: Connection, lint: PlannedLint, path: str) -> list[str]:
    if lint.kind == "demo-buffer":
        try:
            names = [posixpath.basename(entry) for entry in folders.matching(connection, [path], ".*", strict=True)]
        except folders.ListingCut as error:
            return [f"It cannot be checked: {error.cause}."]
        wanted = [f"{path}/{name}" for name in (demo_buffer.METADATA, demo_buffer.INDEX)]
        texts = folders.texts(connection, wanted, MAX_BYTES, strict=True)
        metadata, index = map(texts.get, wanted)
        found = demo_buffer.check(metadata, index, names, ranks=lint.ranks, min_size=lint.min_size)
        return [f"{finding.rule}: {finding.message}" for finding in found]
    if lint.kind == "exists":
        return []
    if lint.kind == "missing":
        return [lint.message or "It is there already."]
    return _of_text(lint, folders.texts(connection, [path], MAX_BYTES, strict=True).get(path, ""))


def run(connection: Connection, lints: Iterable[PlannedLint], folder: str, *, strict: bool) -> list[Violation]:
    """A file that is not there is passed over, unless `strict`."""
    found: list[Violation] = []
    missing: dict[str, Violation] = {}
    for lint in lints:
        path = posixpath.join(connection.expand(folder), connection.expand(lint.path))
        if not connection.call("run", argv=["test", "-e", path])["status"]:
            found += [Violation(lint.name, f"{lint.path}: {message}") for message in _messages(connection, lint, path)]
        elif strict and lint.kind != "missing":
            fix = lint.message if lint.kind == "exists" else "Check the path."
            missing.setdefault(
                path, Violation(lint.name, f"{lint.path} is not on {connection.config.name}. {fix}".strip())
            )
    return [*missing.values(), *found]


def of_texts(lints: Iterable[PlannedLint], texts: Mapping[str, str]) -> tuple[list[Violation], tuple[PlannedLint, ...]]:
    """What can be said from the scripts in hand, and the lints that remain."""
    lints = list(lints)
    known = [lint for lint in lints if lint.kind not in ("exists", "missing") and lint.path in texts]
    found = [Violation(lint.name, message) for lint in known for message in _of_text(lint, texts[lint.path])]
    return found, tuple(lint for lint in lints if lint not in known)

"""Scans what is about to be published, keeps the record of findings, and asks about them before anything is sent."""

import os
import re
from dataclasses import asdict, replace
from pathlib import Path

from rlconsole.cleanup.hubs.base import LocalFile
from rlconsole.cleanup.steps.context import Declined, StepContext
from rlconsole.cleanup.steps.overwrite_policy import PAYLOAD
from rlconsole.cleanup.steps.staging import Staging
from rlconsole.config.paths import expanded
from rlconsole.redaction.redactor import FoundSecrets, SecretFinding
from rlconsole.redaction.secret_values import Keeping, Value, add_value
from rlconsole.text import plural

SHOWN = 200
# In the journal's memory. Values are there by their ids alone.
SALT = "salt"
KEPT = "kept"
KEPT_BY_FILE = "kept by file"
REDACTED = "redacted"
UNLISTED = "redacted unlisted"
ADVICE = "Revoke these keys. The originals stay as they are. A value that you keep is published unredacted, everywhere."


def _places(values: list[Value]) -> int:
    return sum(value.count for value in values)


def _secrets(values: list[Value], unlisted: int) -> str:
    return f"over {plural(len(values), 'secret')}" if unlisted else plural(len(values), "secret")


class SecretReview:
    """What the scans of one attempt have found, and what the user has decided about it."""

    def __init__(self, context: StepContext, staging: Staging) -> None:
        self._context = context
        self._journal = context.journal
        self._staging = staging
        self._found: dict[str, FoundSecrets] = {}

    @property
    def keeping(self) -> Keeping:
        memory = self._journal.status.memory
        return Keeping(memory[SALT], tuple(sorted({*memory.get(KEPT, ()), *memory.get(KEPT_BY_FILE, ())})))

    def open(self) -> None:
        """Takes in the choices that were made in advance."""
        journal = self._journal
        request = self._context.request
        if SALT not in journal.status.memory:
            journal.remember(SALT, os.urandom(16).hex())
        if request.ask_again:
            for key in (KEPT, KEPT_BY_FILE, REDACTED):
                journal.remember(key, [])
            journal.remember(UNLISTED, 0)
        if request.keep_file:
            journal.remember(KEPT_BY_FILE, self.keeping.ids_in_file(expanded(request.keep_file, "--keep-file")))

    def forget(self) -> None:
        self._found.clear()

    def note(self, key: str, found: FoundSecrets) -> None:
        self._found[key] = found

    def note_hidden(self, name: str, text: str, found: FoundSecrets) -> None:
        """For a draft that was made of redacted parts, which knew nothing of their lines."""
        findings = tuple(
            SecretFinding(mark[1], name, number, line[max(0, mark.start() - 40) : mark.end()])
            for number, line in enumerate(text.split("\n"), 1)
            for mark in re.finditer(r"<redacted:(\w+)>", line)
        )
        self.note(f"draft of {name}", replace(found, findings=findings))

    def scan(self, sources: dict[str, Path], root: Path | None = None) -> dict[str, LocalFile]:
        staging = self._staging
        self._context.lease.begin("scanning", sum(path.stat().st_size for path in sources.values()))
        staging.redactor.learn([path for name, path in sources.items() if not name.endswith(PAYLOAD)])
        try:
            return {name: staging.add(name, path, root) for name, path in staging.renamed(sources).items()}
        finally:
            self._found |= staging.found
            staging.found.clear()
            self._record()

    @property
    def _count(self) -> int:
        return sum(found.count for found in self._found.values())

    def _values(self) -> tuple[list[Value], list[Value]]:
        """Those that are redacted, the commonest first, and those that are kept."""
        kept_ids = set(self.keeping.kept)
        redacted: dict[str, Value] = {}
        kept: dict[str, Value] = {}
        for value in (value for found in self._found.values() for value in found.values):
            add_value(kept if value.id in kept_ids else redacted, value)
        return sorted(redacted.values(), key=lambda value: -value.count), list(kept.values())

    def _record(self) -> None:
        redacted, kept = self._values()
        self._journal.save(
            "secrets.json",
            scanners=self._staging.redactor.scanners,
            count=self._count,
            findings=[asdict(finding) for found in self._found.values() for finding in found.findings],
            redacted=[{"id": value.id, "shape": value.shape, "count": value.count} for value in redacted],
            kept=[{"id": value.id, "shape": value.shape} for value in kept],
        )

    def _unlisted(self, redacted: list[Value]) -> int:
        """The findings of the values that came after MOST_VALUES others."""
        return self._count - _places(redacted)

    def summary(self) -> str:
        redacted, kept = self._values()
        said = []
        if self._count:
            said.append(f"{_secrets(redacted, self._unlisted(redacted))} redacted in {plural(self._count, 'place')}")
        if kept:
            said.append(f"{plural(len(kept), 'value')} kept unredacted")
        return ", ".join(said) or "no secret"

    def review(self) -> bool:
        """Asks, unless all is as the user has agreed. True if a value was kept, so that the copies are stale."""
        journal = self._journal
        memory = self._journal.status.memory
        self._record()
        values = self._values()[0]
        agreed = set(memory.get(REDACTED, ()))
        new = [value for value in values if value.id not in agreed]
        unlisted = self._unlisted(values)
        if not new and unlisted <= memory.get(UNLISTED, 0):
            return False
        lines = [ADVICE]
        if earlier := len(values) - len(new):
            lines.append(f"You have already agreed to the redaction of {plural(earlier, 'other secret')}.")
        if hidden := unlisted + _places(new[SHOWN:]):
            lines.append(f"Other values, in {plural(hidden, 'place')}, are redacted too and not listed here.")
        title = f"Publish with {_secrets(new, unlisted)} redacted?"
        kept = self._context.choose("secrets", title, lines, {value.id: value.lines() for value in new[:SHOWN]})
        if kept is None:
            raise Declined.at(title)
        journal.remember(KEPT, sorted({*memory.get(KEPT, ()), *kept}))
        journal.remember(REDACTED, sorted({*agreed, *(value.id for value in values)} - kept))
        journal.remember(UNLISTED, unlisted)
        return bool(kept)

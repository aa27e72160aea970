"""A cleanup's journal: JSON lines that are only ever added to, and the state that they add up to."""

import contextlib
import json
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlconsole.cleanup.request import STEPS, CleanupRequest
from rlconsole.config.formats.drafts import sync_to_disk
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import append_private, replace_private
from rlconsole.errors import Refused, UserError
from rlconsole.secrets import mask

VERSION = 1
CLEANUPS = "cleanups"
JOURNAL = "journal.jsonl"
REQUEST = "request.json"
YES = "yes"
LINKS = "links"
"""In the memory of a cleanup that has been verified: where each thing was published."""
Event = dict[str, Any]


@dataclass(frozen=True)
class StepStatus:
    """How far one step has come, and what it said."""

    status: str = "pending"
    """Or `running`, `done`, `skipped`, `failed`."""
    detail: str = ""
    fix: str = ""
    optional: bool = False
    declined: bool = False
    """It failed because the user did not say yes."""


@dataclass(frozen=True)
class CleanupQuestion:
    """What a cleanup asks before it goes on."""

    kind: str
    title: str
    lines: list[str]
    typed: str = ""
    """What must be typed, where a yes is not enough."""
    id: str = field(default="", compare=False)
    choices: dict[str, list[str]] = field(default_factory=dict)
    """What a yes may pick from: the lines of each, by its id."""


@dataclass
class Status:
    """What a journal's events add up to."""

    folder: str = ""
    host: str = ""
    job: str = ""
    cluster: str = ""
    logs: list[str] = field(default_factory=list)
    steps: dict[str, StepStatus] = field(default_factory=lambda: dict.fromkeys(STEPS, StepStatus()))
    question: CleanupQuestion | None = None
    unanswered: CleanupQuestion | None = None
    """What an earlier attempt was asking when it ended."""
    artifacts: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each has `state`, `detail` and `url`."""
    complete: bool = False
    memory: dict[str, Any] = field(default_factory=dict)
    """What one attempt leaves for the next."""
    at: float = 0

    @property
    def cleaned(self) -> bool:
        return self.steps["delete"].status == "done"

    @property
    def failure(self) -> tuple[str, StepStatus] | None:
        return next(((name, step) for name, step in self.steps.items() if step.status == "failed"), None)

    def apply(self, event: Event) -> None:
        kind = event["event"]
        if kind == "turn":  # a new worker: what the last one was doing or asking is over
            if self.cleaned and event["folder_exists"]:
                vars(self).update(vars(Status()))
            over = [name for name, step in self.steps.items() if step.status in ("running", "failed")]
            self.steps |= dict.fromkeys(over, StepStatus())
            self.unanswered = self.question or self.unanswered
            self.question = None
        elif kind == "begin":
            if self.cleaned and not event.get("resumed"):  # another run has taken the folder's path
                self.memory = {}
            self.folder = event["folder"]
            self.host = event["host"]
            self.job = event["job"]
            self.cluster = event["cluster"]
            self.logs = event["logs"]
            self.unanswered = self.question or self.unanswered
            self.question = None
            if not event.get("resumed"):
                self.steps = {name: StepStatus(detail=event["intentions"].get(name, "")) for name in STEPS}
                self.artifacts = {}
                self.complete = False
        elif kind == "step":
            step = StepStatus(
                event["status"],
                event["detail"],
                event.get("fix", ""),
                event.get("optional", False),
                # The first release's journals have no such field, and say it only in words.
                event.get("declined", event["detail"].startswith("not confirmed")),
            )
            self.steps[event["name"]] = step
            self.question = None if step.status == "failed" else self.question
        elif kind == "question" and re.fullmatch("[0-9a-f]+", event["id"]):
            asked = (event[key] for key in ("kind", "title", "lines", "typed", "id"))
            self.question = replace(CleanupQuestion(*asked), choices=event.get("choices", {}))
        elif kind == "answer":
            self.question = None
            self.unanswered = None if self.unanswered and self.unanswered.id == event["id"] else self.unanswered
        elif kind == "verified":
            self.artifacts = event["artifacts"]
            self.complete = event["complete"]
        elif kind == "remember":
            self.memory[event["key"]] = event["value"]
        self.at = event["at"]


def yes_with(picked: Iterable[str]) -> str:
    """The answer that agrees, and picks these of the question's choices."""
    return " ".join([YES, *sorted(picked)])


def answer_name(question: CleanupQuestion) -> str:
    return f"answer-{int(question.id, 16):016x}.json"


def check_version(data: Event, where: object) -> None:
    if data.get("version") != VERSION:
        cause = f"its format is version {data.get('version')}, and this release reads {VERSION}"
        raise UserError(str(where), cause, "Upgrade rlconsole.")


def fold(text: str, where: object) -> Status:
    status = Status()
    for line in text.split("\n"):
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):  # cut by a kill
            event = json.loads(line)
            check_version(event, where)
            status.apply(event)
    return status


def record_text(**fields: Any) -> str:
    return json.dumps({"version": VERSION, **fields}, indent=1) + "\n"


def parse_request(text: str, where: object) -> CleanupRequest:
    try:
        data = json.loads(text)
        check_version(data, where)
        return build(CleanupRequest, data["request"])
    except (ValueError, KeyError, AttributeError, RecursionError, Invalid) as error:
        raise UserError(str(where), f"not a cleanup's request ({error})", "Start the cleanup again.") from None


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    return mask(value) if isinstance(value, str) else list(map(_masked, value)) if isinstance(value, list) else value


class Journal:
    """A cleanup's record of events, which is only ever added to."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / JOURNAL
        self.reload()

    def reload(self) -> None:
        try:
            text = self.path.read_text("utf-8", "replace")
        except FileNotFoundError:
            text = ""
        except OSError as error:
            raise UserError(str(self.path), f"cannot be read ({error.strerror})", "Check its permissions.") from None
        self.status = fold(text, self.path)
        self._torn = not text.endswith("\n") and bool(text)

    def add(self, event: str, /, **fields: Any) -> None:
        said = {key: _masked(fields[key]) for key in ("detail", "fix", "lines", "intentions", "logs") if key in fields}
        line = json.dumps({"version": VERSION, "at": time.time(), "event": event, **fields, **said})
        try:
            torn = self._torn
            self._torn = True
            append_private(self.path, f"\n{line}\n" if torn else f"{line}\n")
            self._torn = False
            sync_to_disk(self.path)
        except OSError as error:
            raise Refused(str(self.path), f"cannot be written ({error.strerror})", "Make room there.") from None
        self.status.apply(json.loads(line))

    def remember(self, key: str, value: Any) -> None:
        if self.status.memory.get(key) != value:
            self.add("remember", key=key, value=value)

    def save(self, name: str, **fields: Any) -> Path:
        """A record beside the journal."""
        replace_private(self.folder / name, record_text(**fields))
        return self.folder / name

    def load(self, name: str) -> Event:
        """Empty if it is missing or damaged."""
        try:
            data: Event = json.loads((self.folder / name).read_bytes())
            check_version(data, self.folder / name)
        except (OSError, ValueError, AttributeError):
            return {}
        return data

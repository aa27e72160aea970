"""What a trainer is to rlconsole: how to recognise it, its startup stages, and a parser for its steps."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple

from rlconsole.cluster.job import Job
from rlconsole.probe.metrics.records import numbers
from rlconsole.trainers.ages import AgeSettings
from rlconsole.trainers.layouts.base import Layout
from rlconsole.trainers.layouts.dumps import Dumps
from rlconsole.trainers.layouts.named import Checkpoints
from rlconsole.trainers.publishing.rules import PublishRules
from rlconsole.trainers.roles import Roles
from rlconsole.trainers.stalls import StallChecks

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b)"
STEP = r"\d{1,15}(?!\d)"
TQDM = rf"\| *({STEP})/({STEP}) \[((?:\d{{1,6}}:)?\d\d:\d\d)<"
"""A progress bar's count, total and elapsed time."""
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")


class Record(NamedTuple):
    """The metrics of one step. An evaluation on its own is not `trained`."""

    step: int
    metrics: dict[str, float]
    line: str
    seconds: float | None = None
    trained: bool = True
    is_bare: bool = False
    """The line that gave it holds metrics and nothing else, so no sign or problem is sought there."""


@dataclass(frozen=True)
class Marker:
    """Text by which the probe picks out a line, or a block of up to `lines` more that ends at the pattern `until`."""

    text: str
    pattern: str = ""
    lines: int = 0
    until: str = ""
    width: int = 0


@dataclass(frozen=True)
class Sign:
    """A line that means something. `text` finds it, and `pattern` confirms it and captures its value."""

    name: str
    text: str
    pattern: str = ""
    from_workers: bool = False
    """A worker's line counts too. Never for what would prove a step, an end, a total or a time."""

    def find(self, line: str) -> str | None:
        if self.text not in line:
            return None
        match = re.search(self.pattern or re.escape(self.text), line)
        return match and (match[match.lastindex or 0] or "")


@dataclass
class Parser:
    """Fed the lines that its markers select, among others. Its fields are stored between reads, as JSON."""

    total: int | None = None
    skipped: int = 0
    closed_line: ClassVar[str] = r"(?!)"

    def is_whole(self, line: str) -> bool:
        """Whether a last line is plainly finished, though its newline has not come."""
        return bool(re.search(self.closed_line, line))

    def markers(self) -> tuple[Marker, ...]:
        raise NotImplementedError

    def feed(self, actor: str, line: str) -> Record | None:
        raise NotImplementedError

    def peek(self) -> Record | None:
        """A step that looks finished, though the line that would prove it has not come."""
        return None


class DriverLog:
    """A file to which a launcher sends the trainer's output. Any job may have one: its own log names no trainer."""

    file_name = ""
    notes: tuple[Sign, ...] = ()
    """The launcher's lines, which are sought in every log."""

    def folders_of(self, job: Job, notes: Mapping[str, str]) -> list[str]:
        """Where it may be. A relative folder starts from the job's."""
        raise NotImplementedError

    def folders_beside(self, log_path: str) -> list[str]:
        """The same, when all that is known of the job is the path of its log."""
        return []


@dataclass(frozen=True)
class Trainer:
    """All that is particular to one training framework."""

    name: str
    parser: type[Parser]
    reward_keys: tuple[str, ...]
    signatures: tuple[Sign, ...]
    """Any of these identifies the trainer. Those named `step` are also sought deep inside a large log."""
    stages: tuple[Sign, ...] = ()
    """In order. Reaching one of `ready` means that the run is initialized."""
    ready: tuple[str, ...] = ()
    notes: tuple[Sign, ...] = ()
    tags: tuple[str, ...] = ()
    """Keys that identify it in TensorBoard or W&B, besides its reward keys."""
    step_key: str = ""
    """The key that holds the step in W&B, where `_step` does not."""
    tag_step_offset: int = 0
    """What to add to a TensorBoard or W&B step to get the printed one."""
    age_keys: tuple[str, str] = ("", "")
    """The average and the maximum trajectory age."""
    prints_reward: bool = True
    version: str = "1"
    """Logs are read again when this changes."""
    drivers: tuple[str, ...] | None = None
    """Text in the names of the Ray actors that drive it. Empty if its driver has no prefix, and None if unknown."""
    counts_from: int | None = None
    """The number of a new run's first step. Counted from 0, the last step is one below the total."""
    roles: Roles = field(default_factory=dict, hash=False)
    """What its metrics are for. The reward is in `reward_keys`."""
    fixes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """What to do about a failure, by a pattern for its headline or by the name of its cause."""
    stage_causes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The cause to give for a crash in one of its `stages`."""
    stall_checks: StallChecks | None = None
    driver_log: DriverLog | None = None
    age_settings: Callable[[Mapping[str, str]], AgeSettings] | None = None
    """From its `notes`. Without it, the note `age_limit` is the limit."""
    run_folder: Callable[[Mapping[str, str]], str | None] | None = None
    """From its `notes`, if the log has no note `run_folder`."""

    @property
    def metric_roles(self) -> Roles:
        return {**self.roles, "reward": self.reward_keys}

    layout: type[Layout] = Layout
    """Where its runs keep their files."""
    checkpoints: Checkpoints | None = None
    """What its checkpoints are called, if it has no layout."""
    foreign_tags: tuple[str, ...] = ()
    """Keys that show a metric file to be another trainer's, which has borrowed this one's names."""
    rollouts: tuple[Dumps, ...] = ()
    """The kinds of rollouts that it can dump. The first that a run has is shown."""
    publish: PublishRules | None = field(default=None, hash=False)
    """How a cleanup publishes its runs, if it has no `PublishableLayout`."""


def stamp(line: str) -> float | None:
    """A line's own time. It has no zone, so only differences within one log mean anything."""
    found = _STAMP.search(line, 0, 60)
    try:
        return datetime.fromisoformat(found[0]).replace(tzinfo=UTC).timestamp() if found else None
    except ValueError:
        return None


def json_numbers(text: str) -> dict[str, float] | None:
    """The numbers in the JSON object that the text starts with. None if it is damaged."""
    try:
        return numbers(json.JSONDecoder().raw_decode(text)[0])
    except (ValueError, RecursionError):
        return None


def whole(value: float | None) -> int | None:
    return int(value) if value is not None and 0 <= value < 1e15 else None


def clock_seconds(text: str) -> float:
    """From MM:SS or HH:MM:SS."""
    return sum(int(part) * unit for part, unit in zip(reversed(text.split(":")), (1, 60, 3600), strict=False))


_PAIR = re.compile(rf"""['"]([^'"\n]{{1,200}})['"]: (?:np\.\w+\(|tensor\()?['"]?({NUMBER})['"]?(?=[,}})]|$)""")


def repr_numbers(text: str) -> dict[str, float]:
    """The numbers in a printed Python dict, which is never evaluated."""
    return {key: float(value) for key, value in _PAIR.findall(text)}

"""One file that a run writes, or its W&B run, and how far it has been read."""

import json
import re
from dataclasses import dataclass, field
from typing import Literal

from rlconsole.trainers.generic.picks import Picks
from rlconsole.trainers.layouts.base import LOG_FILES
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState
from rlconsole.trainers.parsing.step_axes import StepAxes
from rlconsole.verdicts.attempt import Log

Kind = Literal["log", "tensorboard", "wandb", "csv", "json", "api", "samples"]
TABLES = ("csv", "json")
ON_DISK = ("log", "tensorboard", "wandb", *TABLES)
SAMPLES = "samples:"
API = "wandb:"
ORIGINS: dict[Kind, str] = {
    "log": "the log",
    "tensorboard": "TensorBoard",
    "wandb": "the .wandb file",
    "csv": "the CSV file",
    "json": "the JSON file",
    "api": "the W&B API",
}
"""In order of preference."""


def kind_of(path: str) -> Kind:
    if path.startswith(API):
        return "api"
    if path == SAMPLES:
        return "samples"
    name = path.rpartition("/")[2]
    if re.fullmatch(LOG_FILES, name):
        return "log"
    if name.endswith(".wandb"):
        return "wandb"
    if name.lower().endswith((".csv", ".tsv")) or name == "progress.txt":
        return "csv"
    if name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return "json"
    return "tensorboard" if "tfevents" in name else "log"


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a file has been read, with a checksum that shows whether it was rewritten."""

    offset: int = 0
    fingerprint: int = 0
    carry: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Start:
    """Where a job's part of a file begins, and what was read of the job before the file was last emptied."""

    cursor: Cursor = Cursor()
    points: int = 0
    restarts: tuple[int, ...] = ()
    after_other_runs: bool = False
    """It is a table that may be older than the job, which then adds its rows to those of earlier runs."""


@dataclass(frozen=True)
class Purge:
    """A writer's word that of its file's first `points`, and of all in earlier files, those from `step` on are void."""

    step: int
    points: int


@dataclass(frozen=True, slots=True)
class Source:
    """A file or a W&B run that gives a job's metrics, with the state of its reading."""

    owner: str
    """The job's key. Empty for a file that was given by its path."""
    path: str
    id: int = 0
    revision: int = 0
    cursor: Cursor = Cursor()
    digest: ParseState = field(default_factory=ParseState)
    """The parser's state. Its name is a key in the caches that releases have written."""
    facts: Facts = field(default_factory=Facts)
    """The digest's facts, with its unfinished last line and step taken into account."""
    size: int = 0
    modified: float | None = None
    error: str = ""
    missing: bool = False
    caught_up: bool = False
    settled_for: float | None = None
    """The job's end, once the file has been read well after it."""
    keys: tuple[str, ...] = ()
    lasting_keys: int = 0
    """How many of the keys come from points that are not provisional."""
    count: int = 0
    provisional: tuple[int, ...] = ()
    """The steps of the stored points that follow `count` and are written again by each read."""
    has_reward: bool = False
    chosen_reward: str = ""
    """The metric that the user wants in the reward's place. Only `curves.with_reward` sets it."""
    restarts: tuple[int, ...] = ()
    read_as: str = ""
    """The version of the trainers that it was read with."""
    start: Start = Start()
    purges: tuple[Purge, ...] = ()
    void_from: int | None = None
    """The lowest step that a later file has purged. Only `purges.applied` sets it."""
    skimmed_to: int = 0
    """Where the last stretch ends that was read for steps alone."""
    search: Cursor | None = None
    """How far a second look at what follows the last step has got."""
    axes: StepAxes = field(default_factory=StepAxes)
    """Of an event file."""
    picks: Picks = Picks()
    reward_key: str = ""
    """The metric that its rewards come from."""
    true_kind: Kind | None = None
    """What its content shows it to be, where its name says otherwise."""

    @property
    def kind(self) -> Kind:
        return self.true_kind or kind_of(self.path)

    @property
    def key(self) -> str:
        return json.dumps([self.owner, self.path])

    @property
    def log(self) -> Log:
        return Log(self.path, self.facts, self.size, self.modified, self.error, self.missing, self.caught_up)

"""What is known of where one job writes, before any folder has been listed."""

import math
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from rlconsole.cluster.job import Job
from rlconsole.fleet.ingest.discovery import script_words
from rlconsole.fleet.ingest.discovery.choices import MetricChoice, folder_for, script_of
from rlconsole.fleet.ingest.discovery.script_words import UNKNOWN, ScriptWords
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.generic.names import GENERIC
from rlconsole.verdicts.attempt import Attempt

MAX_PLACES = 8
LONG_ID = 5
"""From this many digits on, a number in a path is not a job's id by chance."""
NAMING_LINES = (
    r"(?i)(?<![a-z])(?:logging|logs?|tensorboard|tb|outputs?|results?|metrics|events|writing|saving|run|experiment|save)"
    r"(?:[-_ ]?(?:dir|directory|folder|path|log|file|root)|(?: [a-z]{1,12}){0,3}? (?:to|in|at|under)(?: directory)?)"
    r"""["']?[:= ]{1,3} ?["']?[\w./~][^\s"',;]{0,500}"""
)
"""How a log says where its trainer writes, as in `Logging to runs/a` or `output_dir='runs/a'`."""
_OUTPUT = re.compile(r"(?i)(?<![a-z])(?:log|out|tb|tensorboard|wandb|run|exp|result|save|metric|summar|work)")
_INPUT = re.compile(r"(?i)load|resum|restor|init|pretrain|from|input|data|conf|cache|level|interval|freq|every|step")
_PLACE = re.compile(r"(?i)dir|path|folder|root|file|logs?$|out(put)?$|^tb$|tensorboard$|csv|json")
_TOKEN = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?|[a-z]+")
PARTS = frozenset(
    "tensorboard tb tblogs summaries summary events log logs wandb all train training eval evaluation test val valid"
    " validation metrics".split()
)
"""Names of folders that hold a part of one run."""


class Naming(IntEnum):
    """How surely a place is one that the job writes to."""

    MENTIONED = 0
    """It is worth a look, and proves nothing."""
    IN_SCRIPT = 1
    IN_LOG = 2
    BY_TRAINER = 3
    """A known line of its log names it."""
    WITH_ITS_ID = 4


@dataclass
class Clues:
    """Where one job may write, and what tells its files from a neighbour's."""

    job: Job
    workdirs: list[str]
    places: dict[str, Naming] = field(default_factory=dict)
    phrases: dict[str, set[str]] = field(default_factory=dict)
    """For each of its settings, how a folder's name would mention the value."""
    script: str = ""
    does_only_chores: bool = False
    buffers_output: bool = False
    chosen: str = ""
    """The folder or file that the user attached to this very job."""
    chosen_at: float = math.inf
    remembered: re.Pattern[str] | None = None
    """What its folder is called, going by the one that the user attached to an earlier job."""
    hosts: frozenset[str] = frozenset()
    trainer: Trainer | None = None
    """Only one that its logs have named."""

    @property
    def begun(self) -> float:
        return self.job.first_submitted if self.job.restarts else self.job.started or 0

    @property
    def names_a_place(self) -> bool:
        return any(self.places.values())


def is_within(path: str, folder: str) -> bool:
    return path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def own_id(job: Job) -> str:
    """One task of an array has the array's id as its own, so that id names no task."""
    return job.id if job.task and job.raw_id == job.base_id else job.raw_id


def _phrases(job: Job, settings: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    found = {"job id": {f"job {own_id(job)}", f"slurm {own_id(job)}"}}
    if job.task:
        found["array task"] = {f"task {job.task}", f"{job.base_id} {job.task}"}
    elif re.fullmatch(r"(?!19|20)\d{4}", job.raw_id):
        found["job id"].add(job.raw_id)
    for key, value in settings:
        words = tokens(re.sub(r"\.[a-z]+$", "", posixpath.basename(value.rstrip("/"))))
        name = tokens(key)[-1:]
        if UNKNOWN in value or not words or not name or "__" in key or PARTS.issuperset(words):
            continue
        text = " ".join(words)
        phrases = {f"{name[0]} {text}"}
        if name == ["seed"]:
            phrases.add(f"s {text}")
        elif re.search(r"[a-z]{3}", text) and text not in ("true", "false", "none", "null"):
            phrases.add(text)
        found[" ".join(tokens(key))] = phrases
    return found


def _has_id(path: str, job: Job) -> bool:
    return any(re.search(rf"(?<!\d){re.escape(name)}(?!\d)", path) for name in {own_id(job), job.id})


def _in_script(job: Job, words: ScriptWords, without_id: ScriptWords) -> list[tuple[str, Naming]]:
    found = []
    for key, value in words.settings:
        if _OUTPUT.search(key) and not _INPUT.search(key) and (_PLACE.search(key) or "/" in value):
            found.append((value, Naming.IN_SCRIPT))
    for word, other in zip(words.words, without_id.words, strict=False):
        path = word.rpartition("=")[2]
        if word != other and "/" in path and not re.search(r"\s", path):
            is_own = _has_id(path, job) or (job.task and re.search(rf"{job.base_id}\D{{1,8}}{job.task}(?!\d)", path))
            found.append((path, Naming.WITH_ITS_ID if is_own else Naming.MENTIONED))
    return found


def _beside_log(job: Job) -> list[tuple[str, Naming]]:
    """submitit keeps its logs in a hidden folder of the sweep, and many scripts keep theirs in the run's folder."""
    folders = (posixpath.dirname(log).partition("/.submitit")[0] for log in job.logs)
    return [(folder, Naming.MENTIONED) for folder in folders]


def _in_log(attempt: Attempt, lines: Sequence[str]) -> list[tuple[str, Naming]]:
    noted = (attempt.run_folder, attempt.notes.log_folder, attempt.notes.wandb_folder)
    found = [(folder, Naming.BY_TRAINER) for folder in noted if folder]
    for line in lines:
        path = re.split(r"""[\s"'=:]""", line)[-1].rstrip(".)")
        if "/" in path or re.search(r"(?i)^logging to|dir|folder", line):
            found.append((path, Naming.IN_LOG))
    return found


def _places(named: Iterable[tuple[str, Naming]], workdirs: list[str], home: str) -> dict[str, Naming]:
    places: dict[str, Naming] = {}
    for path, naming in named:
        if UNKNOWN in path:  # only the folder above the unknown part can be looked into
            path = path.partition(UNKNOWN)[0].rpartition("/")[0]
            naming = Naming.MENTIONED
        for workdir in workdirs[-2:] if path else ():
            place = script_words.absolute(path, workdir, home)
            is_broad = place in ("/", "/dev/null", "/tmp") or any(is_within(folder, place) for folder in workdirs)
            if not is_broad or naming == Naming.BY_TRAINER:
                places[place] = max(naming, places.get(place, naming))
    return dict(sorted(places.items(), key=lambda item: -item[1])[:MAX_PLACES])


def gather(attempt: Attempt, script: str, lines: Sequence[str], home: str, choice: MetricChoice) -> Clues:
    """`lines` are what `NAMING_LINES` found in its logs."""
    job = attempt.job
    assert job
    words = script_words.read(job, script, home)
    without_id = script_words.read(job, script, home, hide_ids=True)
    workdirs = list(dict.fromkeys(filter(None, [job.workdir.rstrip("/"), *words.entered])))[:3]
    named = [*_in_log(attempt, lines), *_in_script(job, words, without_id), *_beside_log(job)]
    clues = Clues(job, workdirs, phrases=_phrases(job, words.settings), script=script_of(job))
    clues.places = _places(named, workdirs or ["/"], home)
    if choice.folder and choice.job == job.key:
        clues.chosen = choice.folder
        clues.chosen_at = choice.at
        clues.places = {choice.folder: Naming.MENTIONED}
    elif choice.folder:
        root, clues.remembered = folder_for(choice, job)
        for place in (choice.folder, root):
            clues.places.setdefault(place, Naming.MENTIONED)
    clues.trainer = attempt.trainer if attempt.trainer and attempt.trainer.name != GENERIC else None
    clues.does_only_chores = words.does_only_chores
    clues.buffers_output = words.buffers_output
    return clues

"""What a job was asked to do, as opposed to when and where: two jobs of one name may be quite different work."""

import functools
import posixpath
import re
from dataclasses import dataclass
from enum import Enum, auto

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts.resuming import without_resuming

WRAP = "--wrap"
SPOOLED = "slurm_script"
"""What a script is called when it resubmits `$0`."""
_WORK_OPTIONS = ("--export", "--export-file", "--input", "-i")
# Every other option takes a value, which may be the next word.
_SWITCH = re.compile(
    r"-[HkOQsvW]+|--(?:contiguous|exclusive|get-user-env|hold|ignore-pbs|nice|no-kill|no-requeue|overcommit"
    r"|oversubscribe|parsable|propagate|pty|quiet|reboot|requeue|spread-job|stepmgr|use-min-nodes|verbose|wait)"
)
# Accounting drops the quotes, so options that follow a wrapped command look like its own. These cannot be.
_SCHEDULING = re.compile(
    r" (?:--(?:account|begin|constraint|deadline|dependency|exclude|gres|job-name|mem|nodelist|partition|qos"
    r"|reservation|time)[= ]\S+|-d ?(?:after\w*:|singleton)\S*|--(?:hold|nice\S*|parsable|(?:no-)?requeue))(?!\S)"
)
_SEED = re.compile(r"(?i)(?<![a-z])seed[= ](-?\d+)")


@dataclass(frozen=True)
class Work:
    """A job's script and what was passed to it."""

    script: str
    arguments: tuple[str, ...] = ()
    exports: frozenset[str] | None = None
    """None if the submit line is not known."""

    @property
    def words(self) -> set[str]:
        return {self.script, *self.arguments, *(self.exports or ())}


class Likeness(Enum):
    """How the work of two jobs compares."""

    SAME = auto()
    UNKNOWN = auto()
    OTHER_SCRIPT = auto()
    """Launchers write a script for each job of a run, and also for each member of a sweep."""
    OTHER_ARGUMENTS = auto()


def _from_submit_line(line: str, name: str, workdir: str) -> Work:
    for flag in ("-J ", "-J", "--job-name=", "--job-name "):  # a name may hold spaces
        line = f"{line.rstrip()} ".replace(f" {flag}{name} ", " ", 1)
    words = iter(line.split()[1:])
    exports = set[str]()
    for word in words:
        option, equals, value = word.partition("=")
        if option == WRAP:
            command = _SCHEDULING.sub("", " ".join(["", value, *words]))
            return Work(WRAP, tuple(command.split()), frozenset(exports))
        if word == ":" or _SWITCH.fullmatch(word):
            continue
        if not word.startswith("-"):
            return Work(posixpath.normpath(posixpath.join(workdir, word)), tuple(words), frozenset(exports))
        if not equals and (word.startswith("--") or len(word) == 2):
            value = next(words, "")
        if option in _WORK_OPTIONS:
            exports |= set(value.split(",")) - {"ALL"}
    return Work("", (), frozenset(exports))


@functools.lru_cache(maxsize=256)
def _parse(line: str, command: str, name: str, workdir: str, *, is_process: bool) -> Work | None:
    if is_process:
        return Work("process", tuple(line.split()), frozenset())
    if line:
        return _from_submit_line(line, name, workdir)
    words = command.split()
    return Work(posixpath.normpath(posixpath.join(workdir, words[0])), tuple(words[1:])) if words else None


def work_of(job: Job) -> Work | None:
    """From accounting's submit line, else from the queue's command, which newer versions give without arguments."""
    return _parse(job.submit_line, job.command, job.first_name or job.name, job.workdir, is_process=bool(job.process))


def likeness(earlier: Job, later: Job) -> Likeness:
    old = work_of(earlier)
    new = work_of(later)
    if old is None or new is None:
        return Likeness.UNKNOWN
    if (old.script == WRAP) != (new.script == WRAP):
        return Likeness.OTHER_SCRIPT
    arguments_known = all(side.arguments or side.exports is not None for side in (old, new))
    exports_known = old.exports is not None and new.exports is not None
    if (arguments_known and old.arguments != new.arguments) or (exports_known and old.exports != new.exports):
        return Likeness.OTHER_ARGUMENTS
    if old.script != new.script and SPOOLED not in map(posixpath.basename, (old.script, new.script)):
        return Likeness.OTHER_SCRIPT
    exports_unmatched = not exports_known and (old.exports or new.exports)
    return Likeness.SAME if arguments_known and old.script and not exports_unmatched else Likeness.UNKNOWN


def script_kind(job: Job) -> str:
    """Its script's file name without numbers, which the jobs of a run share. Empty if it is not known."""
    work = work_of(job)
    return re.sub(r"\d+", "", posixpath.basename(work.script)) if work else ""


def distance(earlier: Job, later: Job) -> int:
    """How many words only one of the two was submitted with."""
    old = work_of(earlier)
    new = work_of(later)
    return len(old.words ^ new.words) if old and new else 0


def is_same_but_for_resuming(earlier: Job, later: Job) -> bool:
    old = work_of(earlier)
    new = work_of(later)
    if old is None or new is None or likeness(earlier, later) != Likeness.OTHER_ARGUMENTS:
        return likeness(earlier, later) == Likeness.SAME
    arguments_agree = without_resuming(" ".join(old.arguments)) == without_resuming(" ".join(new.arguments))
    return arguments_agree and (old.script, old.exports) == (new.script, new.exports)


def _seeds(job: Job) -> set[str]:
    work = work_of(job)
    return set(_SEED.findall(" ".join([*work.arguments, *(work.exports or ())]))) if work else set()


def has_other_seed(earlier: Job, later: Job) -> bool:
    """Members of a sweep may all start from one checkpoint, at a step that another member has passed."""
    old = _seeds(earlier)
    new = _seeds(later)
    return bool(old and new) and old != new

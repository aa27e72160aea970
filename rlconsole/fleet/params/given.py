"""The parameters that a job was given: by its launch record, on its submit line, and in its script."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts.likeness import WRAP, script_kind, work_of
from rlconsole.fleet.ingest.discovery import script_words
from rlconsole.fleet.ingest.discovery.script_words import UNKNOWN, ScriptWords
from rlconsole.fleet.launch_records import Launch
from rlconsole.fleet.params.differences import Params
from rlconsole.fleet.params.keys import is_incidental, may_be_one
from rlconsole.fleet.params.values import Flat, flat
from rlconsole.secrets import mask
from rlconsole.trainers.layouts.hydra import typed

_HOW_IT_IS_RUN = frozenset(
    "array cluster finalists folder gpu name options output partition purpose retries script shared"
    " time workspace worktree".split()
)
"""A recipe's keys that set nothing in the trainer."""
_PAIR = re.compile(r"(?:--|\+{1,2})?([A-Za-z_][\w./@-]*)=(.*)", re.DOTALL)
_NUMBERED = re.compile(r"arg\d+")
_OPTION = re.compile(r"--[A-Za-z][\w.-]*|-[A-Za-z][\w-]*")
_STARTER = re.compile(rf"(?i)python|run|launch|deepspeed|isaaclab|{UNKNOWN}")
_REDIRECTION = re.compile(r"\d?[<>].*")
_ALL_ARGUMENTS = re.compile(r'"?\$(?:[@*]|\{[@*](?::\d+)?\})"?')
"""They are taken from the submit line."""
_RUNS_HYDRAS_TASK = "submitit.core._submit"


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """From `--lr 1e-3`, `--lr=1e-3`, `lr=1e-3`, `--sizes 64 64` and `--headless`. Other words are numbered."""
    option = ""
    values: list[str] = []
    position = 0
    for word in [*words, ">"]:
        pair = _PAIR.fullmatch(word)
        is_last = bool(_REDIRECTION.fullmatch(word))
        if option and (pair or is_last or _OPTION.fullmatch(word)):
            yield option, " ".join(values) or "true"
            option = ""
        if is_last:
            return
        if pair:
            yield pair[1], pair[2]
        elif _OPTION.fullmatch(word):
            option = word.lstrip("-")
            values = []
        elif option:
            values.append(word)
        elif word != "--":
            position += 1
            yield f"arg{position}", word


def masked(texts: dict[str, str]) -> Flat:
    return flat({key: typed(text.strip("'\"")) for key, text in texts.items()})


def _program_at(command: Sequence[str]) -> int | None:
    """Where a Python program or module is named, after whatever starts it."""
    for index, (before, word) in enumerate(pairwise(["", *command])):
        if (word.endswith(".py") and "=" not in word) or (before == "-m" and "." in word and "torch." not in word):
            is_started = index == 0 or _STARTER.search(" ".join(command[:index]))
            return index if is_started and command[0] != "echo" else None
    return None


def _either_way(words: ScriptWords) -> set[str]:
    """The values of variables that are set more than once, as in the branches of a `case`."""
    values: dict[str, set[str]] = {}
    for command in words.commands:
        if assigned := re.fullmatch(r"(\w+)=(.*)", command[-1], re.DOTALL):
            values.setdefault(assigned[1], set()).add(assigned[2])
    return {value for found in values.values() if len(found) > 1 for value in found}


def _in_script(words: ScriptWords) -> tuple[str, dict[str, str]]:
    """The program that it gives the most options, and those. One that differs between its calls is unknown."""
    calls: dict[str, dict[str, str]] = {}
    doubtful = _either_way(words)
    for command in words.commands:
        if (at := _program_at(command)) is None or command[at] == _RUNS_HYDRAS_TASK:
            continue
        options = calls.setdefault(posixpath.basename(command[at]), {})
        for key, text in dict(_options(command[at + 1 :])).items():
            options[key] = text if options.get(key, text) == text and text not in doubtful else UNKNOWN
    return max(reversed(calls.items()), key=lambda call: len(call[1]), default=("", {}))


def _of_launch(launch: Launch) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, text in launch.given.items():
        if key == "args":
            found |= _options(text.split())
        elif key not in _HOW_IT_IS_RUN and text:
            found[key.removeprefix("env.")] = text
    return found


def _submitted(job: Job) -> dict[str, str]:
    work = work_of(job)
    if work is None:
        return {}
    exports = dict(export.split("=", 1) for export in sorted(work.exports or ()) if "=" in export)
    return exports if is_own_script(job) else exports | dict(_options(work.arguments))


def is_own_script(job: Job) -> bool:
    """Its submit line is all of its script."""
    work = work_of(job)
    return bool(job.process or (work and work.script == WRAP))


def of_job(job: Job, launch: Launch | None, script: str) -> Params:
    """`script` is empty unless it is known to be what was submitted."""
    program, in_script = _in_script(script_words.read(job, _ALL_ARGUMENTS.sub("", script), "~"))
    outside = _submitted(job) | (_of_launch(launch) if launch else {})
    known = {key: text for key, text in in_script.items() if UNKNOWN not in text}
    # What the script only passes on goes by the name that the trainer knows.
    for key, text in outside.items():
        is_passed_on = any(
            text == value and (_NUMBERED.fullmatch(key) or may_be_one(key, name)) for name, value in known.items()
        )
        if not is_passed_on:
            known[key] = text
    unknown = (key for key in in_script if not (is_incidental(key) or any(may_be_one(key, name) for name in known)))
    if "submission_file" in (kind := script_kind(job)):  # submitit names the job after its program
        kind = job.name
    is_unseen = not (script or is_own_script(job))
    return Params(masked(known), {}, mask(program or kind), tuple(map(mask, unknown)), is_unseen)

"""What a job's script and submit line pass to its programs, with the job's own values in place of the variables."""

import functools
import posixpath
import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts.likeness import WRAP, work_of

UNKNOWN = "\0"
"""Stands for a variable's value or a command's output that is not known."""
MAX_COMMANDS = 400
MAX_WORD = 1024
_SUBSTITUTION = re.compile(r"\$\(\([^()]*\)\)|\$\([^()]*\)|`[^`]*`")
_LIST = re.compile(r"\b(\w+)=\(([^()]*)\)")
_ITEM = re.compile(r"\$\{(\w+)\[\$?\{?(\w+)\}?\]\}")
_VARIABLE = re.compile(r"\$\{(\w+|[@*])(?::?[-=]([^{}]*)|(:?\?)[^{}]*)?\}|\$([A-Za-z_]\w*|[\d@*])|\$\{[^{}]*\}")
_SETTING = re.compile(r"[-+]{0,2}([A-Za-z_][\w.-]*)=(.*)", re.DOTALL)
_PREFIXES = frozenset("if then else elif do while until ! { } time exec srun nohup env export local readonly".split())
_CHORES = frozenset(
    "fi done for true false : [ [[ test exit wait set trap cd sleep echo printf date hostname pwd cat ls du df mkdir rm"
    " touch tar gzip zip unzip wget curl module nvidia-smi tensorboard".split()
)
"""Programs that train nothing."""


@dataclass
class ScriptWords:
    """What one job's commands say."""

    settings: list[tuple[str, str]] = field(default_factory=list)
    """Options and variables with their values, in order."""
    words: list[str] = field(default_factory=list)
    commands: list[list[str]] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)
    """The folders that it changes to."""
    does_only_chores: bool = False
    buffers_output: bool = False
    """It starts Python, and nothing in it turns Python's buffer off."""


@functools.lru_cache(maxsize=256)
def _commands(text: str) -> list[list[str]]:
    text = re.sub(r"\$\(pwd\)|`pwd`", "${PWD}", text.replace("\r\n", "\n").replace("\\\n", " "))
    for _ in range(3):
        text = _SUBSTITUTION.sub(UNKNOWN, text)
    text = _LIST.sub(_as_items, text)
    commands: list[list[str]] = []
    for line in text.splitlines():
        reader = shlex.shlex(line[: 16 * MAX_WORD], posix=True, punctuation_chars=";&|()")
        reader.whitespace_split = True
        try:
            words = list(reader)
        except ValueError:  # a quote that closes on a later line
            words = line.split()
        commands.append([])
        for word in words:
            if word.strip(";&|()"):
                commands[-1].append(word)
            elif not (commands[-1] and commands[-1][-1].endswith(">")):  # 2>&1 is no new command
                commands.append([])
    return [command for command in commands if command][:MAX_COMMANDS]


def _as_items(found: re.Match[str]) -> str:
    """`SEEDS=(4 7)` becomes a variable for each item."""
    return " ".join(f"{found[1]}__{index}={item}" for index, item in enumerate(found[2].split()))


def _given_by_slurm(job: Job) -> dict[str, str]:
    variables = {"SLURM_JOB_ID": job.raw_id, "SLURM_JOBID": job.raw_id, "SLURM_JOB_NAME": job.first_name or job.name}
    variables |= {"USER": job.user, "SLURM_JOB_USER": job.user, "SLURM_SUBMIT_DIR": job.workdir, "PWD": job.workdir}
    if job.task:
        variables |= {"SLURM_ARRAY_JOB_ID": job.base_id, "SLURM_ARRAY_TASK_ID": job.task}
    return variables


def _filled(word: str, variables: dict[str, str]) -> str:
    def item(found: re.Match[str]) -> str:
        return variables.get(f"{found[1]}__{variables.get(found[2], found[2])}", UNKNOWN)

    def value(found: re.Match[str]) -> str:
        default = UNKNOWN if found[2] is None else _filled(found[2], variables)
        return variables.get(found[1] or found[4] or "", default)

    if "$" in word:
        word = _VARIABLE.sub(value, _ITEM.sub(item, word))
    return word[:MAX_WORD]


def _settings(words: list[str]) -> list[tuple[str, str]]:
    found = []
    for before, word in pairwise(["", *words]):
        if setting := _SETTING.fullmatch(word):
            found.append((setting[1], setting[2]))
        elif re.fullmatch(r"--?[A-Za-z][\w.-]*", before) and not word.startswith("--"):
            found.append((before.lstrip("-"), word))
    return found


def read(job: Job, script: str, home: str, *, hide_ids: bool = False) -> ScriptWords:
    """`script` is empty if it could not be read. The words that `hide_ids` changes are those made from the job's id."""
    work = work_of(job)
    arguments = list(work.arguments) if work else []
    exports = sorted(work.exports or ()) if work else []
    variables = {"HOME": home} | _given_by_slurm(job) | dict(_settings(exports))
    if hide_ids:
        variables |= dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_ARRAY_JOB_ID"), "ID")
    if work and (work.script == WRAP or job.process):
        script = " ".join(arguments)
        arguments = []
    variables |= {str(number): argument for number, argument in enumerate(arguments, 1)}
    found = ScriptWords(_settings([*exports, *arguments]), arguments)
    programs = []
    for command in _commands(script):
        words = []
        program = ""
        for word in command:
            words.append(_filled(word, variables))
            if program or word in _PREFIXES or word.startswith("-"):
                continue
            if assigned := re.fullmatch(r"(\w+)=(.*)", words[-1], re.DOTALL):
                variables[assigned[1]] = assigned[2]
            else:
                program = posixpath.basename(words[-1])
                programs.append(program)
        if program in ("cd", "pushd") and UNKNOWN not in words[-1]:
            variables["PWD"] = absolute(words[-1], variables["PWD"], home)
            found.entered.append(variables["PWD"])
        found.settings += _settings(words)
        found.words += words
        found.commands.append(words)
    found.does_only_chores = bool(programs) and _CHORES.issuperset(programs) and UNKNOWN not in programs
    text = " ".join([*found.words, *exports])
    starts_python = re.search(r"(?:^|[ /])python[\d.]* ", text)
    found.buffers_output = bool(starts_python) and not re.search(r"PYTHONUNBUFFERED|python[\d.]* -\w*u\b", text)
    return found


def absolute(path: str, folder: str, home: str) -> str:
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    return posixpath.normpath(posixpath.join(folder, path))

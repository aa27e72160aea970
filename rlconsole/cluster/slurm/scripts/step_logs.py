"""The logs that a batch script's `srun --output` lines write beside the job's own."""

import posixpath
import re
import shlex

from rlconsole.cluster.job import Job

_SRUN = re.compile(r"(?m)^[^#\n]*?\bsrun\s(.*)")
_OUTPUT = re.compile(r"""(?<!\S)(?:--(?:output|error)[= ]\s*|-[oe] ?)((?:"[^"]*"|'[^']*'|[^\s"';&|])+)""")
_ASSIGNMENT = re.compile(r"(?m)^\s*(?:export\s+)?(\w+)=(\S+)\s*(?:#.*)?$")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-[^}]*)?\}|\$(\w+)")
_CODE = re.compile(r"%(\d{0,2})(.)")
_CODE_OF_VARIABLE = {
    "SLURM_JOB_ID": "%j",
    "SLURM_JOBID": "%j",
    "SLURM_JOB_NAME": "%x",
    "SLURM_ARRAY_JOB_ID": "%A",
    "SLURM_ARRAY_TASK_ID": "%a",
    "USER": "%u",
    "SLURM_SUBMIT_DIR": ".",
    "PWD": ".",
}
_ANY_NUMBER = r"\d+"
_VARYING = {"t": _ANY_NUMBER, "n": _ANY_NUMBER, "s": _ANY_NUMBER, "r": _ANY_NUMBER, "N": r"[\w.-]+"}
MAX_WORD = 4096


def _value(word: str, variables: dict[str, str]) -> str:
    """A variable that the script does not set plainly stays as it is written."""
    try:
        unquoted = "".join(shlex.split(word))
    except ValueError:
        return ""
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), unquoted)[:MAX_WORD]


def patterns(script: str) -> list[str]:
    """Only those that hold the job's id, since any other could be a neighbour's file."""
    script = script.replace("\r\n", "\n").replace("\\\n", " ")
    variables = dict(_CODE_OF_VARIABLE)
    for name, word in _ASSIGNMENT.findall(script):
        variables[name] = _value(word, variables)
    named = [_value(word, variables) for line in _SRUN.findall(script) for word in _OUTPUT.findall(line)]
    return [pattern for pattern in dict.fromkeys(named) if re.search(r"%\d*[jJA]", pattern) and "$" not in pattern]


def place(pattern: str, job: Job) -> tuple[str, str] | None:
    """The folder, and a regular expression for the names of every task's file in it."""
    if job.task and not re.search(r"%\d*[jJa]", pattern):
        return None  # all of the array's tasks write there
    numbers = {"j": job.raw_id, "J": job.raw_id, "A": job.base_id, "a": job.task or "4294967294"}
    words = {"x": job.name, "u": job.user, "%": "%"}

    def fixed(found: re.Match[str]) -> str:
        width, code = found.groups()
        return numbers[code].zfill(min(10, int(width or 0))) if code in numbers else words.get(code, found[0])

    def matching(found: re.Match[str]) -> str:
        if found[2] is None:
            return re.escape(found[0])
        step = r"(?:\.\d+)?" if found[2] == "J" else ""
        return _VARYING.get(found[2]) or re.escape(fixed(found)) + step

    folder, name = posixpath.split(pattern)
    folder = posixpath.normpath(posixpath.join(job.workdir, _CODE.sub(fixed, folder)))
    return folder, re.sub(f"{_CODE.pattern}|.", matching, name)

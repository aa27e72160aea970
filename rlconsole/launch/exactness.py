"""Whether a job that was submitted by hand can be submitted again exactly as it was.

Slurm keeps the submit line without its quotes, and neither the script nor the environment of an ended job.
"""

import posixpath
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm.scripts.likeness import WRAP, work_of
from rlconsole.cluster.slurm.scripts.log_paths import directives
from rlconsole.errors import Refused, Unreachable

MAX_SCRIPT = 256 << 10
ACCOUNTING_SECONDS = 30
"""How long a job may take to reach the accounting."""
_ALWAYS_SET = re.compile(
    r"(SLURM|BASH|LMOD)\w*|\w*(PATH|TMPDIR|VISIBLE_DEVICES)|HOME|USER|HOSTNAME|PWD|OLDPWD|RANDOM|SECONDS|LINENO"
    r"|PPID|E?UID|IFS|OPTARG|OPTIND|PIPESTATUS|FUNCNAME|REPLY|OSTYPE|EPOCH\w+|_"
)
_READ = re.compile(r"(?<!\\)\$\{?[#!]?([A-Za-z_]\w*)")
_ASSIGNED = re.compile(r"""(?<![\w${-])([A-Za-z_]\w*)\+?=((?:"[^"\n]*"|[^\s;"])*)""")
_BOUND = re.compile(r"\b(?:for|read|local|mapfile|readarray|getopts \S+)((?: +-\w+)*(?: +[A-Za-z_]\w*)+)")
_LIST_VARIABLES = "BEGIN { for (name in ENVIRON) print name }"


def inherited(script: str) -> list[str]:
    """The variables that a script takes from the shell that submitted it."""
    code = re.sub(r"(?m)^\s*#.*|'[^'\"\n]*'(?=[^\"\n]*$)", "", script)
    own = {name for name, value in _ASSIGNED.findall(code) if name not in _READ.findall(value)}
    own |= {name for names in _BOUND.findall(code) for name in names.split()}
    return [name for name in dict.fromkeys(_READ.findall(code)) if name not in own and not _ALWAYS_SET.fullmatch(name)]


def _are_surely_apart(arguments: Sequence[str], script: str) -> bool:
    """Whether no two of these words were one quoted argument, by how the script takes them."""
    positions = [int(number) for number in re.findall(r"\$\{?([1-9])", script)]
    if len(arguments) < 2 or (positions and max(positions) == len(arguments)):
        return True
    after_flag = [False, *(word.startswith("-") and "=" not in word for word in arguments)]
    shaped = all(word.startswith("-") or "=" in word or after_flag[index] for index, word in enumerate(arguments))
    return shaped and not positions


def unchanged_script(connection: Connection, path: str, job: Job) -> str:
    """Its text. Raises `Refused` if the file is not what the job ran."""
    folder, name = posixpath.split(path)
    text = folders.texts(connection, [path], MAX_SCRIPT).get(path, "")
    if not text.startswith("#!"):
        raise Refused(job.id, f"its submit line leads to no script at {path}")
    if folders.matching(connection, [folder], re.escape(name)).get(path, 0) > job.first_submitted + 1:
        raise Refused(job.id, f"{path} has changed since it was submitted")
    return text


def check(scheduler: Scheduler, job: Job, supplied: Collection[str]) -> None:
    """Raises `Refused` with the doubt, if there is one. `supplied` are the variables that the retry sets."""
    line, _ = scheduler.submission(job)
    program, *words = line.split() or [""]
    if not line and time.time() + scheduler.clock_offset - job.submitted < ACCOUNTING_SECONDS:
        raise Unreachable(job.id, "the accounting does not have its submit line yet")
    if not line:
        raise Refused(job.id, "Slurm does not know its submit line")
    if posixpath.basename(program) != "sbatch":
        raise Refused(job.id, "it was not submitted with sbatch")
    work = work_of(replace(job, submit_line=line))
    if work and work.script == WRAP:
        raise Refused(job.id, "Slurm has lost the quotes of its --wrap")
    if not (work and work.script):
        raise Refused(job.id, "its script came on standard input")
    end = len(words) - len(work.arguments) - 1
    options = words[:end]
    if job.is_component:
        raise Refused(job.id, "it is a heterogeneous job")
    folder = re.search(r"(?:^| )(?:--chdir[= ]|-D ?)(\S+)", " ".join(options))
    if folder and not (folder[1].startswith("/") and (job.command or words[end].startswith("/"))):
        raise Refused(job.id, "Slurm does not say from which folder it was submitted")
    path = job.command.split(" ")[0] or posixpath.join(job.workdir, words[end])
    if " ".join(line.split()) != line.strip() or posixpath.basename(path) != posixpath.basename(words[end]):
        raise Refused(job.id, "Slurm has lost the quotes of its submit line")
    script = unchanged_script(scheduler.connection, posixpath.normpath(path), job)
    if not _are_surely_apart(work.arguments, script):
        raise Refused(job.id, "Slurm has lost the quotes of its arguments")
    exported = re.findall(r"(\w+)=", " ".join(word for word in (*options, *directives(script)) if word[:1] != "#"))
    if lacking := [name for name in inherited(script) if name not in (*exported, *supplied)]:
        at_login = scheduler.run(["awk", _LIST_VARIABLES]).out.split()
        if name := next((name for name in lacking if name not in at_login), None):
            raise Refused(job.id, f"its script takes ${name} from the shell that submitted it")

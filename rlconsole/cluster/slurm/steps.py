"""Accounting's record of a job's steps. It shows what a script's own exit code 0 hides."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rlconsole.cluster.slurm.scripts.resuming import without_resuming
from rlconsole.text import hash_of

OWN_STEP = "rlconsole"
"""The name of the steps that rlconsole itself starts, to sample GPUs or take stacks."""
MAX_STEPS = 100
_SHELLS = ("bash", "sh", "zsh", "fish", "tcsh", "csh", "dash")
_BAD_STATES = ("FAILED", "CANCELLED", "OUT_OF_MEMORY", "NODE_FAIL", "TIMEOUT")
_PROGRAM = re.compile(r"\bray start\b|(?<= -m )[A-Za-z_]\w*\.[\w.]+|(?<!\S)\S+\.(?:py|sh)\b")


@dataclass(frozen=True, slots=True)
class JobStep:
    """One `srun`. Not a training step."""

    id: str
    program: str
    """The script that it ran, where Slurm keeps its command line, and else its name."""
    state: str
    started: float
    ended: float
    exit_code: int = 0
    signal: int = 0
    cancelled_by_user: bool = False
    may_be_visit: bool = False
    """It looks like something that a user ran beside the job, such as a shell."""
    command_hash: str = ""
    """Of its command line, less what says where to resume from. A retry has the same one."""

    @property
    def went_badly(self) -> bool:
        return self.state in _BAD_STATES

    @property
    def seconds(self) -> float:
        return self.ended - self.started


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0


def _from_sacct(row: Mapping[str, str]) -> JobStep:
    line = row.get("SubmitLine", "")
    name = row["JobName"]
    status, _, signal = row["ExitCode"].partition(":")
    programs = _PROGRAM.findall(line[:4000])
    started = _number(row["Start"])
    return JobStep(
        id=row["JobID"],
        program=(posixpath.basename(programs[-1]) if programs else name)[:100],
        state=re.split(r"[ +]", row["State"])[0],
        started=started,
        ended=_number(row["End"]) or started,
        exit_code=_number(status),
        signal=_number(signal),
        cancelled_by_user=" by " in row["State"],
        may_be_visit=bool(re.search(r" --(?:pty|jobid|overlap)\b", line)) if line else name in _SHELLS,
        command_hash=hash_of(without_resuming(line[:4000]))[:12],
    )


def telling_steps(rows: Iterable[Mapping[str, str]], since: float) -> tuple[JobStep, ...]:
    """The last of those that began since the job last did. None is kept of a job whose steps all went well."""
    numbered = (row for row in rows if row["JobID"].partition(".")[2][:1].isdecimal() and row["JobName"] != OWN_STEP)
    steps = [step for step in map(_from_sacct, numbered) if step.started >= since]
    latest = sorted(steps, key=lambda step: step.ended)[-MAX_STEPS:]
    return tuple(latest) if any(step.went_badly for step in latest) else ()

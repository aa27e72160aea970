"""Turns what the probe says of a plain host's processes into jobs."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from rlconsole.cluster.job import ENDED_UNSEEN, Job, Process
from rlconsole.config.clusters import ProcessSettings
from rlconsole.config.formats import patterns
from rlconsole.probe.wire import Message

NAME_FLAGS = ("run[_-]name", "name", r"(?:[\w.]+\.)?experiment[_-]name", "task")


def job_id(identity: Sequence[object]) -> str:
    """Nine digits, the same for every console. It is not the pid, which will be another run's one day."""
    digest = hashlib.sha256(" ".join(map(str, identity)).encode()).hexdigest()
    return str(10**8 + int(digest, 16) % (9 * 10**8))


def _captured(settings: ProcessSettings, argv: Sequence[str]) -> dict[str, str]:
    found = next(filter(None, (patterns.search(pattern, " ".join(argv)) for pattern in settings.match)), None)
    return {name: value for name, value in found.groupdict().items() if value} if found else {}


def _name(argv: Sequence[str]) -> str:
    """The value of a flag such as `--run_name`, else the script's file name."""
    for flag in NAME_FLAGS:
        if found := re.search(rf"\0(?:--{flag}[\0=]|\+?{flag}=)([^\0-][^\0]*)", "\0".join(argv)):
            return found[1]
    return posixpath.basename(next((word for word in argv if word.endswith((".py", ".sh"))), argv[0])) or "process"


def log_pattern(settings: ProcessSettings, job: Job, argv: Sequence[str]) -> tuple[str, str] | None:
    """The folder, and a regular expression for the file's name. Only the pattern's own * is a wildcard."""
    assert job.process
    values = _captured(settings, argv) | {"name": job.name, "pid": str(job.process.pid)}

    def fill(part: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda found: values[found[1]], part)

    folder, name = posixpath.split(settings.log)
    try:
        folder = fill(folder)
        name = ".*".join(re.escape(fill(part)) for part in name.split("*"))
    except KeyError:
        return None
    return (folder if folder.startswith("~") else posixpath.join(job.workdir, folder), name) if name else None


def ended_unseen(job: Job, at: float, *, rebooted: bool) -> Job:
    return replace(job, state=ENDED_UNSEEN, ended=at, reason="the host has restarted" if rebooted else "")


def _with_end(job: Job, run: Message) -> Job:
    end = run.get("end")
    cancelled = run.get("cancelled")
    if cancelled and (run["members"] or not end):
        return replace(job, state="COMPLETING")
    if not end:
        return replace(job, state="SUSPENDED" if run["stopped"] else "RUNNING")
    if (status := end["status"]) is None:
        job = ended_unseen(job, end["at"], rebooted=end.get("rebooted", False))
    else:
        state = "FAILED" if status else "COMPLETED"
        job = replace(job, state=state, ended=end["at"], exit_code=status >> 8 & 0xFF, signal=status & 0x7F)
    return replace(job, state="CANCELLED", reason="") if cancelled else job


def from_run(run: Message, host: str, settings: ProcessSettings, old: Job | None) -> Job:
    """What was first seen of a process stands: it may rename itself, and the clock may be set."""
    identity = run["process"]
    argv = run["argv"]
    stdout, stderr = run["logs"]
    job = old or Job(
        id=job_id(identity),
        raw_id=job_id(identity),
        name=_captured(settings, argv).get("name") or _name(argv),
        state="",
        submitted=run["at"],
        first_submitted=run["at"],
        started=run["at"],
        nodes=host,
        workdir=run["folder"],
        submit_line=shlex.join(argv),
        process=Process(identity[0], identity[1], identity[2], run.get("service", "")),
    )
    if (stdout or stderr) and (run.get("log") or not job.logs):
        job = replace(job, stdout=stdout or stderr, stderr=stderr or stdout, log_guessed=False)
    return _with_end(replace(job, name=run.get("name") or job.name), run)

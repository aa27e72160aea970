"""Stands in for Slurm's commands, over one JSON file. A script that imports nothing of ours.

It starts once for each command, so it does without pathlib and typing: 23 ms of CPU, and 32 ms with them.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import pwd
import re
import sys
import time
from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

Job = dict[str, "Any"]
LIVE = ("PENDING", "RUNNING")
FORGET_SECONDS = 300
QUEUE_SECONDS = 3
ACCOUNT = "rl"
TEAMMATE = "teammate"
"""Another user, whose jobs are in a folder of this name beside the clusters'."""
_SACCT_NAMES = {
    "JobIDRaw": "JobID",
    "JobArrayID": "JobID",
    "JobName": "Name",
    "Submit": "SubmitTime",
    "Start": "StartTime",
    "End": "EndTime",
    "AllocTRES": "tres-alloc",
    "User": "UserName",
    "Restarts": "RestartCnt",
}


@contextlib.contextmanager
def jobs_of(folder: Path | str) -> Iterator[dict[str, Job]]:
    with open(f"{folder}/jobs.json", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        before = file.read()
        jobs = json.loads(before or "{}")
        yield jobs
        if (after := json.dumps(jobs)) != before:
            file.truncate(0)
            file.write(after)


def own_name() -> str:
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(os.getuid()).pw_name
    return str(os.getuid())


def new_job(ident: str, name: str, root: Path | str, script: str, at: float) -> Job:
    return {
        "JobID": ident,
        "Name": name,
        "State": "PENDING",
        "Reason": "Priority",
        "Partition": "gpu.24h",
        "QOS": "normal",
        "UserName": own_name(),
        "Account": ACCOUNT,
        "BatchFlag": 1,
        "RestartCnt": 0,
        "tres-alloc": "cpu=16,mem=128G,node=1,gres/gpu=4",
        "tres-per-job": "gres:gpu:rtx_4090:4",
        "SubmitTime": int(at),
        "WorkDir": str(root),
        "StdOut": f"{root}/logs/{name}_{ident}.out",
        "Dependency": "",
        "Command": script,
        "minutes": 1440,
        "status": 0,
        "begins": at,
        "done": 0,
        "stage": 0,
        "due": at,
    }


def end(job: Job, state: str, status: int = 0, said: str = "") -> None:
    if said and job["State"] == "RUNNING":
        with open(job["StdOut"], "a") as log:
            now = time.strftime("%Y-%m-%dT%H:%M:%S")
            log.write(f"slurmstepd: error: *** JOB {job['JobID']} ON {job['BatchHost']} {said.format(now)} ***\n")
    job.update(State=state, EndTime=int(time.time()), status=status, Reason="None")


def _value(job: Job, field: str) -> object:
    computed: dict[str, object] = dict.fromkeys(("exit_code", "ExitCode"), f"{job['status']}:0")
    computed |= {"TimeLimit": f"{job['minutes']}:00", "TimelimitRaw": job["minutes"]}
    if job["State"] == "PENDING":
        computed["StartTime"] = int(job["begins"]) if job["Reason"] == "Priority" else "N/A"
    return computed.get(field, job.get(field, job.get(_SACCT_NAMES.get(field, ""), "")))


def _after(words: list[str], flag: str) -> str:
    return words[words.index(flag) + 1]


def _option(words: list[str], name: str) -> list[str]:
    return next((word.partition("=")[2].split(",") for word in words if word.startswith(f"{name}=")), [])


def _with_others(jobs: dict[str, Job], folder: str, command: str, words: list[str]) -> dict[str, Job]:
    """The jobs that a command with these words sees."""
    users = _option(words, "--user")
    for name in set(users) - {own_name(), TEAMMATE}:
        sys.exit(f"{command}: error: Invalid user: {name}")
    is_for_everyone = "--allusers" in words or (command == "squeue" and words[0] == "-h")
    theirs = os.path.join(os.path.dirname(folder), TEAMMATE, os.path.basename(folder))
    if (is_for_everyone or TEAMMATE in users) and os.path.isdir(theirs):
        with jobs_of(theirs) as others:
            return jobs | others
    return jobs


def _sacctmgr(jobs: dict[str, Job], words: list[str]) -> None:
    print(ACCOUNT if "account" in words else "PrivateData = none")


def _squeue(jobs: dict[str, Job], words: list[str]) -> None:
    if "--version" in words:
        return print("slurm 24.05.0")
    fields = [part.split(":0", 1) for part in _after(words, "-O").split(",")]
    for job in jobs.values():
        if job["State"] in LIVE or time.time() - job["EndTime"] < FORGET_SECONDS:
            print("".join(f"{_value(job, field)}{suffix}" for field, suffix in fields))
    return None


def _sacct(jobs: dict[str, Job], words: list[str]) -> None:
    if "--helpformat" in words:
        return print("SubmitLine StdOut StdErr Restarts")
    if "-P" in words:
        job = jobs[_after(words, "-j")]
        seconds = job["EndTime"] - job["StartTime"]
        return print(f"1|{seconds}|16|{seconds * 9 // 60}:00|||mem=128G|\n1.batch|{seconds}|16|0:00|41G|1||")
    delimiter = next(word.partition("=")[2] for word in words if word.startswith("--delimiter="))
    for job in jobs.values():
        if "-j" not in words or job["JobID"] in _after(words, "-j").split(","):
            print("".join(f"{_value(job, field)}{delimiter}" for field in _after(words, "-o").split(",")))
    return None


def _sinfo(jobs: dict[str, Job], words: list[str]) -> None:
    running = sum(job["State"] == "RUNNING" for job in jobs.values())
    for node in range(12):
        kind = "rtx_4090" if node < 10 else "rtx_3090"
        state = "alloc" if node < running else "idle"
        print(f"g{node}|gpu.24h*|{state}|gpu:{kind}:4|gpu:{kind}:{4 if node < running else 0}|")


def _scancel(jobs: dict[str, Job], words: list[str]) -> None:
    job = jobs.get(words[-1])
    if job and job["State"] in LIVE and len(words) == 1:
        end(job, "CANCELLED", said="CANCELLED AT {}")
    elif job and job["State"] == "RUNNING" and words[1].endswith(("KILL", "TERM", "INT")):
        end(job, "FAILED", 143)


def _scontrol(jobs: dict[str, Job], words: list[str]) -> None:
    if words == ["show", "config"]:
        return print("PrivateData = none")
    if words[0] == "write" and words[2] not in jobs:
        sys.exit("job script retrieval failed: Access/permission denied")
    job = jobs[words[2] if words[0] in ("write", "show") else words[1].removeprefix("JobId=")]
    if words[0] == "write":
        with open(job["Command"]) as file:
            print(file.read(), end="")
    elif words[0] in ("hold", "release"):
        job["Reason"] = "JobHeldUser" if words[0] == "hold" else "Dependency" if job["Dependency"] else "Priority"
    elif words[0] == "requeue":
        now = int(time.time())
        job.update(
            State="PENDING", Reason="BeginTime", RestartCnt=job["RestartCnt"] + 1, SubmitTime=now, begins=now + 10
        )
    elif words[0] == "update" and words[2].startswith("TimeLimit"):
        limit = words[2].partition("=")[2]
        days, hours, minutes, _ = map(int, limit.lstrip("+-").replace("-", ":").split(":"))
        amount = (days * 24 + hours) * 60 + minutes
        amount = job["minutes"] - amount if limit[0] == "-" else job["minutes"] + amount if limit[0] == "+" else amount
        if amount > job["minutes"]:
            sys.exit(f"Access/permission denied for job {job['JobID']}")
        job["minutes"] = max(1, amount)
    return None


def _sbatch(jobs: dict[str, Job], words: list[str]) -> None:
    output = _after(words, "--output") if "--output" in words else ""
    script = next((word for word in words if not word.startswith("-") and word != output), "")
    if not os.path.isfile(script):
        sys.exit(f"sbatch: error: Unable to open file {script}")
    with open(script, errors="replace") as file:
        text = file.read()
    options = dict(re.findall(r"--([\w-]+)=(\S+)", " ".join([*re.findall(r"(?m)^#SBATCH .*", text), *words])))
    if options.get("partition", "gpu") not in ("gpu", "gpu.4h", "gpu.24h"):
        sys.exit("sbatch: error: Batch job submission failed: Invalid partition name specified")
    ident = str(max(map(int, jobs)) + 1)
    name = options.get("job-name", os.path.basename(script))
    gpus = options.get("gpus") or options.get("gres", "gpu:1").removeprefix("gpu:")
    jobs[ident] = new_job(ident, name, os.getcwd(), os.path.abspath(script), time.time()) | {
        "SubmitLine": " ".join(["sbatch", *words]),
        "tres-alloc": f"cpu=4,mem=32G,node=1,gres/gpu={gpus.rpartition(':')[2]}",
        "tres-per-job": f"gres:gpu:{gpus}",
        "begins": time.time() + QUEUE_SECONDS,
    }
    if output:
        jobs[ident]["StdOut"] = output.replace("%j", ident)
    print(ident if "--parsable" in words else f"Submitted batch job {ident}")


COMMANDS = {work.__name__[1:]: work for work in (_squeue, _sacct, _sacctmgr, _sinfo, _scancel, _scontrol, _sbatch)}


def main(folder: str, command: str, words: list[str]) -> None:
    if os.path.exists(f"{folder}/down"):
        sys.exit("slurm_load_jobs error: Unable to contact slurm controller (connect failure)")
    with jobs_of(folder) as jobs:
        COMMANDS[command](_with_others(jobs, folder, command, words), words)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])

"""Turns the output of squeue and sacct into jobs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlconsole.cluster.job import ENDED, REVOKED, WAITING, Job
from rlconsole.cluster.slurm.dialect import LATEST, Dialect
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.cluster.slurm.steps import telling_steps

# Slurm escapes nothing, and a name can hold any byte, so the delimiter is one that no name can guess.
DELIMITER = f"\x1f~{os.urandom(4).hex()}~"
SQUEUE_FIELDS = (
    "JobID JobArrayID Name State Reason Partition Account QOS UserName NodeList BatchHost BatchFlag tres-alloc "
    "tres-per-job tres-per-node SubmitTime StartTime EndTime TimeLimit WorkDir StdOut StdErr Dependency "
    "RestartCnt Command exit_code"
).split()
SACCT_FIELDS = (
    "JobIDRaw JobID JobName State Partition Account QOS User NodeList AllocTRES ReqTRES Submit Start End "
    "TimelimitRaw WorkDir ExitCode"
).split()
NEWER_SACCT_FIELDS = ("SubmitLine", "StdOut", "StdErr", "Restarts", "SLUID", "FailedNode")
_EMPTY = {"N/A", "n/a", "(null)", "None", "Unknown", "None assigned"}
_VERBATIM = {"Name", "JobName"}
_ID = re.compile(r"\d+(\+\d+|_\d+|_\[[\d,:%.-]+\])?")
_STEP_ID = re.compile(r"\d+\.[\w+-]+")

Row = dict[str, str]


def _cells(output: str) -> Iterator[str]:
    """One at a time, and equal texts as one object. Thousands of jobs name the same folder and partition."""
    texts: dict[str, str] = {}
    start = 0
    while (end := output.find(DELIMITER, start)) >= 0:
        cell = output[start:end]
        yield texts.setdefault(cell, cell)
        start = end + len(DELIMITER)


def split_rows(output: str, fields: Sequence[str]) -> list[Row]:
    """Raises ValueError unless every row is whole: a job that is dropped would look as if it had gone."""
    count = output.count(DELIMITER)
    if count % len(fields):
        raise ValueError(f"{count} fields do not make rows of {len(fields)}")
    cells = _cells(output)
    rows = []
    for _ in range(count // len(fields)):
        pairs = zip(fields, cells, strict=False)
        row = {name: "" if cell in _EMPTY and name not in _VERBATIM else cell for name, cell in pairs}
        row[fields[0]] = row[fields[0]].rpartition("\n")[2]  # after the last row's newline, or a banner
        is_step = _STEP_ID.fullmatch(row[fields[0]])
        if not is_step and not (row[fields[0]].isdecimal() and _ID.fullmatch(row[fields[1]])):
            raise ValueError(f"{row[fields[1]][:40]!r} is not a job id")
        rows.append(row)
    return rows


def whole(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 19 else None


def parse_duration(text: str) -> int | None:
    """Seconds, from any of Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    match = re.fullmatch(r"(?:(\d{1,5})-)?(\d{1,9})(?::(\d{1,4}))?(?::(\d{1,4}))?", text, re.ASCII)
    if not match:
        return None
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] or match[4]:
        return days * 86400 + first * 3600 + second * 60 + third
    return first * 60 + second


def _gpus(*requests: str) -> str:
    for request in requests:
        if typed := re.search(r"gpu:([A-Za-z][\w.-]*)[:=](\d+)", request):
            return f"{typed[2]} {typed[1]}"
    return next((found[1] for request in requests if (found := re.search(r"gpu[:=](\d+)", request))), "")


def _ending(text: str) -> tuple[int | None, int]:
    """The exit code and the signal, from `3:0`, or from the wait status that squeue prints up to Slurm 22.05."""
    first, colon, second = text.partition(":")
    number = whole(first)
    if number is None:
        return None, 0
    exit_code, signal = (number, whole(second) or 0) if colon else (number >> 8 & 0xFF, number & 0x7F)
    return (0, signal) if signal else (exit_code, 0)  # beside a signal, the other bits mean nothing


def _common(row: Row, submitted: str, started: str, ended: str) -> Job:
    state = re.split(r"[ +]", row["State"])[0]
    ran = state not in WAITING and bool(row["NodeList"] or row.get("BatchHost"))
    return Job(
        id="",
        raw_id="",
        name="",
        state=state,
        submitted=whole(submitted) or 0,
        first_submitted=whole(submitted) or 0,
        started=whole(started) if ran else None,
        ended=whole(ended) if state in ENDED else None,
        partition=row["Partition"],
        account=row["Account"],
        qos=row["QOS"],
        nodes=row["NodeList"],
        workdir=row["WorkDir"],
    )


def from_squeue(row: Row, dialect: Dialect = LATEST) -> Job:
    job = _common(row, row["SubmitTime"], row["StartTime"], row["EndTime"])
    exit_code, signal = _ending(row["exit_code"]) if job.has_ended else (None, 0)
    per_node = _gpus(row["tres-per-node"])
    job = replace(
        job,
        id=row["JobArrayID"],
        raw_id=row["JobID"],
        name=row["Name"],
        user=row["UserName"],
        time_limit=parse_duration(row["TimeLimit"]),
        reason=row["Reason"],
        batch_host=row["BatchHost"],
        resources=row["tres-alloc"],
        gpus=f"{per_node} a node" if per_node else _gpus(row["tres-per-job"], row["tres-alloc"]),
        dependency=row["Dependency"],
        after=re.sub(r"\(\w+\)", "", row["Dependency"]),
        restarts=whole(row["RestartCnt"]) or 0,
        exit_code=exit_code,
        exit_code_is_exact=True,
        signal=signal,
        command=row["Command"],
        expected_start=whole(row["StartTime"]) or None if job.state == "PENDING" else None,
    )
    if row["BatchFlag"] == "0":  # salloc and srun write to their terminal
        return job
    stdout, stderr = log_paths.resolve(job, row["StdOut"], row["StdErr"], dialect=dialect)
    return replace(job, stdout=stdout, stderr=stderr)


def from_sacct(row: Row, dialect: Dialect = LATEST) -> Job:
    job = _common(row, row["Submit"], row["Start"], row["End"])
    exit_code, signal = _ending(row["ExitCode"]) if job.has_ended else (None, 0)
    minutes = whole(row["TimelimitRaw"])
    first_node = re.match(r"([^,\[]*)(?:\[(\d+))?", job.nodes)
    job = replace(
        job,
        id=row["JobID"],
        raw_id=row["JobIDRaw"],
        name=row["JobName"],
        user=row["User"],
        time_limit=minutes * 60 if minutes else None,
        batch_host="".join(first_node.groups("")) if first_node else "",
        resources=row["AllocTRES"] or row["ReqTRES"],
        gpus=_gpus(row["AllocTRES"], row["ReqTRES"]),
        after=log_paths.submitted_dependency(row.get("SubmitLine", "")),
        restarts=whole(row.get("Restarts", "")) or 0,
        exit_code=exit_code,
        exit_code_is_exact=dialect.accounts_exactly(exit_code or 0),
        signal=signal,
        submit_line=row.get("SubmitLine", ""),
        failed_node=row.get("FailedNode", ""),
    )
    if not row.get("StdOut"):
        return job
    stdout, stderr = log_paths.resolve(job, row["StdOut"], row.get("StdErr", ""), row.get("SLUID", ""), dialect)
    return replace(job, stdout=stdout, stderr=stderr)


def ended_life(row: Row, dialect: Dialect = LATEST) -> Job | None:
    """One time that a job ran. Accounting calls it REQUEUED, or by what ended it, if the job went on to wait again."""
    life = from_sacct(row | {"State": "COMPLETED"}, dialect)
    return life if life.started and life.ended else None


def with_steps(rows: Sequence[Row], dialect: Dialect = LATEST) -> list[Job]:
    """The jobs among sacct's rows. The other rows are their steps."""
    steps: defaultdict[str, list[Row]] = defaultdict(list)
    jobs = []
    for row in rows:
        job_id, dot, _ = row["JobIDRaw"].partition(".")
        if dot:
            steps[job_id].append(row)
        else:
            jobs.append(from_sacct(row, dialect))
    return [
        replace(job, steps=telling_steps(steps[job.raw_id], job.started or 0)) if job.state == "COMPLETED" else job
        for job in jobs
    ]


def join_requeues(attempts: list[Job]) -> list[Job]:
    """sacct lists each attempt. An earlier record under another name is an older job with the same id."""
    latest: dict[str, Job] = {}
    for job in sorted(attempts, key=lambda job: (job.submitted, job.state not in ("REQUEUED", REVOKED))):
        earlier = latest.get(job.raw_id)
        if earlier and (earlier.name, earlier.workdir, earlier.user) == (job.name, job.workdir, job.user):
            restarts = max(job.restarts, earlier.restarts + (earlier.state not in ("RESIZING", REVOKED)))
            job = replace(
                job, first_submitted=earlier.first_submitted, restarts=restarts, id_is_reused=earlier.id_is_reused
            )
        elif earlier and earlier.has_ended:
            job = replace(job, id_is_reused=True)
        latest[job.raw_id] = job
    return list(latest.values())

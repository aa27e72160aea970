"""The folders and rewards that the user has chosen for jobs, which later jobs of the same script inherit.

They are JSON lines that are only added to, so consoles can share the file. What holds is what the lines add up to.
"""

import contextlib
import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts.likeness import WRAP, work_of
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.paths import append_private, stamp
from rlconsole.errors import UserError

VERSION = 1
_PROGRAM = re.compile(r".*\.(py|sh|bash|sbatch|slurm|jl)")
_STAMP = re.compile(r"\d{8}|\d{4}\D\d\d\D\d\d|\d\d\D\d\d\D\d\d")


@dataclass(frozen=True)
class MetricChoice:
    """What was chosen for one job. One with neither a folder nor a reward undoes the choices for its script."""

    cluster: str = ""
    script: str = ""
    job: str = ""
    """The job's key."""
    job_id: str = ""
    submitted: float = 0
    folder: str = ""
    reward: str = ""
    at: float = 0
    """By the cluster's clock."""
    version: int = VERSION


NO_CHOICE = MetricChoice()


def script_of(job: Job) -> str:
    """What jobs of the same script share. A launcher that writes a script for each job is known by the job's name."""
    work = work_of(job)
    name = f"{job.first_name or job.name} in {job.workdir}"
    if (
        work is None
        or not work.script
        or re.search(r"submission_file|/tmp\w{6,}", work.script.removeprefix(job.workdir))
    ):
        return name
    if work.script != WRAP and not job.process:
        return work.script
    program = next((word for word in work.arguments if _PROGRAM.fullmatch(word)), None)
    return posixpath.normpath(posixpath.join(job.workdir, program)) if program else name


def folder_for(choice: MetricChoice, job: Job) -> tuple[str, re.Pattern[str]]:
    """Where another job of the script has its own folder, and a pattern for it in which any number may differ."""
    ids = {choice.job.partition("@")[0]: job.raw_id, choice.job_id: job.id}
    own_id = "|".join(rf"(?<!\d){re.escape(name)}(?!\d)" for name in sorted(ids, key=len, reverse=True))
    shared = posixpath.commonpath([choice.folder, job.workdir]) if job.workdir.startswith("/") else "/"
    *above, last = choice.folder.removeprefix(shared).strip("/").split("/")
    parts = [*above, last]
    varying = (
        index
        for index, part in enumerate(above)
        if _STAMP.search(part)
        or re.fullmatch(rf"(?i)\d+|.*(seed|run|task|job)\W?_?\d+.*|.*(?<![a-z])({own_id}).*", part)
    )
    first_varying = next(varying, len(above))
    root = posixpath.join(shared, *parts[:first_varying])

    def like(found: re.Match[str]) -> str:
        if found[0] in ids and len(found[0]) > 2:  # a shorter number may well be a count
            return re.escape(ids[found[0]])
        return r"\d+" if found[0][0].isdecimal() else re.escape(found[0])

    rest = re.sub(rf"(?:{own_id})|\d+|.", like, "/".join(parts[first_varying:]))
    return root, re.compile(f"{re.escape(root.rstrip('/'))}/{rest}(?:/|$)" if last else re.escape(root))


class Choices:
    """One cluster's choices, as the file holds them now."""

    def __init__(self, state: Path, cluster: str) -> None:
        self._path = state / "choices.jsonl"
        self._cluster = cluster
        self._stamp: list[int] = []
        self._by_script: dict[str, list[MetricChoice]] = {}

    def refresh(self) -> None:
        """Lines that are damaged, or that a later release wrote, are passed over."""
        try:
            now = stamp(self._path)
            if now == self._stamp:
                return
            lines = self._path.read_bytes().splitlines() if now else []
        except OSError:
            return
        by_script: dict[str, list[MetricChoice]] = {}
        for line in lines:
            with contextlib.suppress(ValueError, Invalid, RecursionError):
                choice = build(MetricChoice, json.loads(line))
                if (choice.version, choice.cluster) != (VERSION, self._cluster) or choice.folder[:1] not in ("", "/"):
                    continue
                if choice.folder or choice.reward:
                    by_script.setdefault(choice.script, []).append(choice)
                else:
                    by_script.pop(choice.script, None)
        self._by_script = by_script
        self._stamp = now

    def of(self, job: Job) -> MetricChoice:
        """The job's own choices, or else the latest that were made for a job of its script that is no newer."""
        if not self._by_script:
            return NO_CHOICE
        made = self._by_script.get(script_of(job), [])
        inherited = [choice for choice in made if choice.submitted <= job.first_submitted]
        ordered = [*inherited, *(choice for choice in made if choice.job == job.key)][::-1]
        with_folder = next((choice for choice in ordered if choice.folder), MetricChoice())
        return replace(with_folder, reward=next((choice.reward for choice in ordered if choice.reward), ""))

    def reward_of(self, jobs: Sequence[Job]) -> str:
        """One metric is the reward in all of a run's jobs."""
        return next(filter(None, (self.of(job).reward for job in reversed(jobs))), "")

    def add(self, job: Job, *, folder: str = "", reward: str = "", at: float = 0) -> None:
        choice = MetricChoice(self._cluster, script_of(job), job.key, job.id, job.first_submitted, folder, reward, at)
        try:
            append_private(self._path, f"\n{json.dumps(asdict(choice))}\n")  # a line that was cut must not spoil this
        except OSError as error:
            cause = f"cannot be written ({error.strerror})"
            raise UserError(str(self._path), cause, "Check the disk and the folder's permissions.") from None

    def forget(self, job: Job) -> None:
        self.add(job)

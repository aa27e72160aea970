"""The live jobs that need a folder, and how each leads into it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scripts.submissions import Submission
from rlconsole.probe.disk.shell_paths import MOST_VALUES, ShellReading
from rlconsole.probe.disk.ways_in import WaysIn
from rlconsole.secrets import mask
from rlconsole.text import listed

JOBS_NAMED = 20
WORKERS = "rlconsole-cleanup-"


@dataclass(frozen=True)
class Use:
    """One job's need of a folder."""

    cluster: str
    job: Job
    how: str

    def __str__(self) -> str:
        return mask(f"{self.cluster}:{self.job.base_id} ({self.job.name}, {self.job.state}): {self.how}")


@dataclass(frozen=True)
class Needs:
    """What the queue says about a folder."""

    uses: tuple[Use, ...] = ()
    unseen: tuple[str, ...] = ()
    """The jobs whose arguments Slurm does not tell."""
    trouble: str = ""
    """Why the queue could not be read."""

    @property
    def named(self) -> str:
        return listed([str(use) for use in self.uses], JOBS_NAMED, "; ")

    @property
    def warnings(self) -> list[str]:
        lines = []
        if self.uses:
            lines.append(f"The folder cannot be deleted while it is in use by {self.named}.")
        if self.trouble:
            lines.append(f"The folder cannot be deleted while nobody can tell what needs it: {mask(self.trouble)}.")
        if self.unseen:
            lines.append(
                f"Slurm does not tell the arguments of {listed(self.unseen, JOBS_NAMED)}, which may name the folder."
            )
        return lines


def _lineage() -> Iterator[int]:
    """This process and its ancestors."""
    pid = os.getpid()
    while pid > 1:
        yield pid
        try:
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
        except OSError:
            return


def is_a_cleanup(job: Job, journals: Path) -> bool:
    """A worker, or the job that this very process runs in. Either names the folder only to clean it up."""
    if job.process:
        return job.process.pid in _lineage()
    is_worker = job.name.startswith(WORKERS) and Path(os.path.realpath(job.workdir)).parent == journals
    return is_worker or (job.raw_id == os.environ.get("SLURM_JOB_ID") and not job.is_waiting)


def _arguments(submission: Submission) -> list[str]:
    """The words after the script's name."""
    job = submission.jobs[0]
    command = job.command.split()
    if len(command) > 1 or not command:
        return command[1:]
    words = "".join(submission.lines[:1]).split()
    names = [os.path.basename(word) for word in words]
    script = os.path.basename(command[0])
    return words[names.index(script) + 1 :] if script in names else []


def variables_of(submission: Submission, folder: Path) -> dict[str, list[str]]:
    job = submission.jobs[0]
    arguments = _arguments(submission)
    tasks = [str(task) for part in submission.jobs for task in part.waiting_tasks]
    tasks += [part.task for part in submission.jobs if part.task.isdecimal()]
    tasks.sort(key=lambda task: task not in str(folder))  # of a large array, those that may name the folder count
    return {
        **{str(place): [word] for place, word in enumerate(arguments, 1)},
        "@": arguments,
        "*": arguments,
        "SLURM_SUBMIT_DIR": [job.workdir],
        "SLURM_JOB_NAME": [job.name],
        "SLURM_JOB_ID": [job.raw_id],
        "SLURM_ARRAY_JOB_ID": [job.base_id],
        "SLURM_ARRAY_TASK_ID": tasks[:MOST_VALUES],
    }


def how_it_writes(job: Job, ways: WaysIn) -> str:
    """Empty if neither its working folder nor a log leads in. The queue alone tells this."""
    if job.workdir and ways.leads_in(job.workdir):
        return f"it works in {job.workdir}"
    return next((f"it logs to {log}" for log in job.logs if ways.leads_in(log)), "")


def texts_of(submission: Submission) -> list[tuple[str, str]]:
    """Each with what it is."""
    lines = (*submission.lines, submission.jobs[0].command)
    return [*(("submit line", line) for line in lines), ("script", submission.script)]


def superseded_files(submission: Submission) -> list[str]:
    """Slurm's copy of the script is what runs, whatever has become of the file."""
    job = submission.jobs[0]
    return [os.path.join(job.workdir, job.command.split()[0])] if submission.script and job.command else []


def how_it_names(submission: Submission, ways: WaysIn) -> str:
    """Empty if none of its texts leads in."""
    job = submission.jobs[0]
    files_read = {os.path.realpath(path) for path in superseded_files(submission)}
    reading = ShellReading(job.workdir, variables_of(submission, ways.folder), ways.most_pieces)
    for what, text in texts_of(submission):
        if path := next(ways.named_in(text, reading, files_read), None):
            return f"its {what} leads to {path}"
    return ""

"""Which waiting jobs share a run's name, and are other work than its retries."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rlconsole.cleanup.checks.folder_use import how_it_names
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.cluster.slurm.scripts.likeness import Likeness, likeness, script_kind
from rlconsole.cluster.slurm.scripts.submissions import Submissions
from rlconsole.errors import Unreachable
from rlconsole.probe.disk.ways_in import WaysIn


def _names_folder(slurm: Slurm, job: Job, folder: Path) -> bool:
    """Also if its script cannot be read, since a cancel cannot be taken back."""
    try:
        (submission,) = Submissions(slurm).of([job], patient=False)
    except Unreachable:
        return True
    return bool(how_it_names(submission, WaysIn(folder)))


def other_work(slurm: Slurm, chain_ids: Sequence[str], waiting: Sequence[Job], folder: Path) -> list[Job]:
    """Those with other arguments than every job of the run, or with another kind of script that names the run's folder.

    A job that Slurm says too little about is not among them.
    """
    chain = {job.raw_id: job for job in slurm.queue() if job.raw_id in chain_ids}
    lines: dict[str, str] = {}
    with contextlib.suppress(Unreachable):
        # In this order: once accounting has heard of the waiting jobs, it has heard of the run's own.
        lines = Submissions(slurm).submit_lines(slurm, waiting, patient=True)
        chain |= {job.raw_id: job for job in slurm.lookup(chain_ids) if job.submit_line}

    def differs(job: Job) -> bool:
        job = replace(job, submit_line=lines.get(job.base_id, ""))
        named_alike = [earlier for earlier in chain.values() if earlier.name == job.name]
        found = {likeness(earlier, job) for earlier in named_alike}
        if not found or not found <= {Likeness.OTHER_ARGUMENTS, Likeness.OTHER_SCRIPT}:
            return False
        if found == {Likeness.OTHER_ARGUMENTS}:
            return True
        return script_kind(job) not in map(script_kind, named_alike) and _names_folder(slurm, job, folder)

    return list(filter(differs, waiting))

"""Which waiting jobs share a run's name, and are other work than its retries."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.likeness import Likeness, likeness
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.cluster.slurm.submissions import Submissions
from rlconsole.errors import Unreachable


def other_work(slurm: Slurm, link_ids: Sequence[str], waiting: Sequence[Job]) -> list[Job]:
    """Those whose arguments differ from every link's. A job that Slurm says too little about is not among them."""
    links = {job.raw_id: job for job in slurm.queue() if job.raw_id in link_ids}
    lines: dict[str, str] = {}
    with contextlib.suppress(Unreachable):
        # In this order: once accounting has heard of the waiting jobs, it has heard of the links.
        lines = Submissions(slurm).submit_lines(slurm, waiting, patient=True)
        links |= {job.raw_id: job for job in slurm.lookup(link_ids) if job.submit_line}

    def differs(job: Job) -> bool:
        job = replace(job, submit_line=lines.get(job.base_id, ""))
        found = {likeness(connection, job) for connection in links.values() if connection.name == job.name}
        return found == {Likeness.OTHER_ARGUMENTS}

    return list(filter(differs, waiting))

"""On which node a failure happened."""

import re

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.hostlist import node_names
from rlconsole.verdicts.attempt import Attempt

_NAMED_BY_SLURM = re.compile(r"(?:Node failure on|srun: error:) (\w[\w.-]*)(?:$|: task)")


def slurms_name(node: str, job: Job | None) -> str | None:
    """The job's node that a log's host name stands for. A host may add a domain to Slurm's name."""
    allocated = node_names(job.nodes) if job else []
    return next((name for name in allocated if name in (node, node.partition(".")[0])), None)


def node_of(headline: str, attempt: Attempt) -> str | None:
    """As the log names it, or else the job's only node."""
    for line in (headline, attempt.notes.task_died or ""):
        if found := _NAMED_BY_SLURM.search(line):
            return slurms_name(found[1], attempt.job) or found[1]
    allocated = node_names(attempt.job.nodes) if attempt.job else []
    return allocated[0] if len(allocated) == 1 else None

"""On which node a failure happened."""

import re

from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.hostlist import node_names
from rlconsole.trainers.parsing.problems import Problem

_ADDRESS = re.compile(r"[\d.]+|.*:.*")


def slurms_name(node: str | None, job: Job | None) -> str | None:
    """The job's node that a log's host name or address stands for. A host may add a domain to Slurm's name."""
    allocated = node_names(job.nodes) if job else []
    if len(allocated) == 1:
        return allocated[0]
    pairs = map(str.split, job.addresses or ()) if job else ()
    if len(at_address := [name for address, name in pairs if address == node]) == 1:
        return at_address[0]
    return next((name for name in allocated if node and name in (node, node.partition(".")[0])), None)


def named_node(root: Problem, problems: list[Problem]) -> str | None:
    """Ray names a worker's node in the error by which the driver hears of it."""
    if root.kind == "slurm":  # of Slurm's lines on one event, only srun's names the node
        return next((problem.node for problem in problems if problem.cause == root.cause and problem.node), None)
    if root.node or root.cause == "node_failure":  # the task that tells of a dead node ran on another
        return root.node or None
    if root.voice == "main":  # it is a task's error only if it comes straight after Ray's
        problems = [problem for problem in problems[: problems.index(root)] if problem.voice == "main"][-1:]
    return next((problem.node for problem in reversed(problems) if problem.kind == "wrapper" and problem.node), None)


def node_of_task(complaint: str | None) -> str | None:
    """From srun's line on a task that died."""
    found = re.match(r"srun: error: (\w[\w.-]*): ", complaint or "")
    return found[1] if found else None


def best_name(node: str | None, job: Job | None) -> str | None:
    """A host's name is kept as it is logged, less its domain. An address is given only where nothing else is known."""
    known = slurms_name(node, job)
    if node and not _ADDRESS.fullmatch(node) and known != node.partition(".")[0]:
        return node
    return known or node

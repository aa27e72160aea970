"""Keeps a job off faulty nodes. Slurm takes one list, so the nodes that the user excludes must stay in it."""

import re
from collections.abc import Iterable, Sequence

from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm.scripts.options import split_off

_EXCLUDE = re.compile(r"--exclude(?:=(?P<long>.*))?|-x=?(?P<short>.+)?")
_NO_NODE_LEFT = re.compile(r"node configuration is not available|Invalid node name|Node count specification invalid")


def _joined(already: str, nodes: Iterable[str]) -> str:
    return ",".join(filter(None, [already, *(node for node in nodes if node not in already.split(","))]))


def options_without(nodes: Iterable[str], options: Sequence[str], directives: Sequence[str]) -> list[str]:
    """sbatch's options, with these nodes excluded too. An option overrules the script's #SBATCH `directives`."""
    others, excluded = split_off(_EXCLUDE, options)
    return [*others, f"--exclude={_joined(excluded or split_off(_EXCLUDE, directives)[1], nodes)}"]


def leaves_no_node(scheduler: Scheduler, options: Sequence[str]) -> bool:
    """Whether a job with these options could run nowhere. A real refusal would stay in accounting as a failed job."""
    return bool(_NO_NODE_LEFT.search(scheduler.run(["sbatch", "--test-only", *options, "--wrap=true"]).complaint))


def update_command(scheduler: Scheduler, job_id: str, nodes: Iterable[str]) -> tuple[str, ...]:
    """For a job that is waiting."""
    shown = scheduler.run(["scontrol", "show", "job", job_id]).out
    excluded = re.search(r"\bExcNodeList=(?!\(null\))(\S+)", shown)
    return "scontrol", "update", f"JobId={job_id}", f"ExcNodeList={_joined(excluded[1] if excluded else '', nodes)}"

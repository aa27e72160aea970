"""Nodes on which several jobs had a fault of the infrastructure."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import WORDS, failure

LEAST_JOBS = 2


@dataclass(frozen=True)
class NodeFault:
    """One job's failure, as evidence against a node."""

    job: str
    name: str
    at: float
    cause: str
    headline: str
    logs: tuple[str, ...]


@dataclass(frozen=True)
class FaultyNode:
    """A node and its faults, the earliest first."""

    cluster: str
    node: str
    faults: tuple[NodeFault, ...]

    @property
    def summary(self) -> str:
        causes = ", ".join(dict.fromkeys(WORDS[fault.cause] for fault in self.faults))
        return f"{len(self.faults)} jobs failed on node {self.node} of {self.cluster} ({causes})"

    @property
    def message(self) -> str:
        """For the site's support."""
        lines = [f"{self.summary}. Could you check the node?"]
        for fault in self.faults:
            when = datetime.fromtimestamp(fault.at, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
            lines += ["", f"Job {fault.job} ({fault.name}), {when}:", f"    {fault.headline}"]
            lines += [f"    Log: {path}" for path in fault.logs]
        return "\n".join(lines)


def faulty_nodes(cluster: str, attempts: Iterable[Attempt], now: float) -> list[FaultyNode]:
    """Among one cluster's attempts. The node with the most faults comes first."""
    by_node: dict[str, list[NodeFault]] = defaultdict(list)
    for attempt in attempts:
        job = attempt.job
        if job is None or not (job.has_run and job.runs_script):
            continue
        if job.state != "NODE_FAIL" and not any(log.facts.problems for log in attempt.logs):
            continue
        failed = failure(attempt, now)
        at = job.ended or attempt.last_output or now
        if failed and failed.is_fault_of_node and failed.node:
            fault = NodeFault(job.id, job.name, at, failed.cause, failed.headline, job.logs)
            by_node[failed.node_to_exclude(job) or failed.node].append(fault)
    found = [
        FaultyNode(cluster, node, tuple(sorted(faults, key=lambda fault: fault.at)))
        for node, faults in by_node.items()
        if len(faults) >= LEAST_JOBS
    ]
    return sorted(found, key=lambda faulty: (-len(faulty.faults), faulty.node))

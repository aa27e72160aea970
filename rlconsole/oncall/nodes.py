"""The faulty nodes among the jobs that a cluster's view holds."""

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.run import Run
from rlconsole.verdicts.ending.faulty_nodes import LEAST_JOBS, FaultyNode, faulty_nodes

NONE_FOUND = f"No node has had a fault of the infrastructure under {LEAST_JOBS} or more of your recent jobs."


def of_view(view: ClusterView) -> list[FaultyNode]:
    return faulty_nodes(view.name, (attempt for run in view.runs for attempt in run.attempts), view.read_at)


def under_run(run: Run, view: ClusterView) -> FaultyNode | None:
    """The node on which the run failed, if other jobs have failed there too."""
    job = run.attempt.job
    if not (job and run.gate.failure and run.gate.failure.is_fault_of_node):
        return None
    return next((faulty for faulty in of_view(view) if job.id in (fault.job for fault in faulty.faults)), None)

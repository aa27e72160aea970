"""Exports every shard of the traces: on this node, or as a Slurm job array if there are too many trials."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rlconsole.cleanup.state.journal import record_text
from rlconsole.cleanup.traces import processes, trace_shards
from rlconsole.cluster.slurm import submit
from rlconsole.config.paths import replace_private
from rlconsole.errors import Refused

if TYPE_CHECKING:  # it brings the whole fleet, which each process of an export would load for nothing
    from rlconsole.cleanup.steps.context import StepContext

POLL_SECONDS = (1, 1, 1, 2, 2, 5, 5, 10, 30)
MOST_TASKS = 100
TRIALS_A_PROCESS = 1000
"""Fewer do not repay the start of one."""
NAME = "rlconsole-cleanup-traces"


@dataclass(frozen=True)
class ExportTask:
    """Which trials to export, and where their shards go."""

    folder: str
    trials: list[str]
    out: str
    work: str

    @property
    def count(self) -> int:
        return trace_shards.shard_count(self.trials)

    def export(self, index: int) -> trace_shards.Shard:
        return trace_shards.export_shard(Path(self.folder), self.trials, index, Path(self.out), Path(self.work))

    def export_each(self, indexes: range) -> Iterator[trace_shards.Shard]:
        trials = min(len(self.trials), len(indexes) * trace_shards.TRIALS_A_SHARD)
        return processes.each_shard(self.export, indexes, min(processes.cores_given(), trials // TRIALS_A_PROCESS))

    def finished(self, index: int) -> trace_shards.Shard | None:
        return trace_shards.finished_shard(Path(self.folder), self.trials, index, Path(self.out), Path(self.work))


def run_task(order_file: str, tasks: int, task: int) -> None:
    order = ExportTask(**json.loads(Path(order_file).read_bytes())["order"])
    list(order.export_each(range(task * order.count // tasks, (task + 1) * order.count // tasks)))


def _by_array(context: "StepContext", cluster: str, order: ExportTask, tasks: int) -> list[trace_shards.Shard]:
    journal = context.journal
    slurm = context.fleet.watchers[cluster].scheduler
    name = f"{NAME}-{journal.folder.name[-10:]}"

    def left() -> int:
        return sum(len(job.waiting_tasks) or 1 for job in slurm.queue() if job.name == name and job.is_live)

    if not left() and not all(map(order.finished, range(order.count))):  # a killed worker's array is waited for
        path = Path(order.work) / "array.json"  # not beside the journal, which lasts: a name may hold a secret
        replace_private(path, record_text(order=asdict(order)))
        argv = [sys.executable, "-P", "-m", "rlconsole.cleanup.worker", "task", str(path), str(tasks)]
        options = [*context.request.worker.sbatch, f"--array=0-{tasks - 1}", "--output=array-%a.log"]
        journal.remember("array", submit.command_as_job(slurm, name, str(journal.folder), options, argv))
    context.lease.begin(f"job array {journal.status.memory.get('array')}", tasks, "tasks")
    pauses = iter(POLL_SECONDS)
    while waiting := left():
        context.lease.advance(tasks - waiting - context.lease.progress.done)
        time.sleep(next(pauses, POLL_SECONDS[-1]))
    shards = [shard for shard in map(order.finished, range(order.count)) if shard]
    if len(shards) < order.count:
        cause = f"the job array exported {len(shards)} of {order.count} shards"
        raise Refused(str(journal.folder), cause, "Read the array-N.log files there. A retry exports the rest.")
    return shards


def export_all(context: "StepContext", cluster: str, order: ExportTask) -> list[trace_shards.Shard]:
    tasks = min(-(-len(order.trials) // context.request.worker.trials_a_task), order.count, MOST_TASKS)
    if tasks > 1:
        shards = _by_array(context, cluster, order, tasks)
    else:
        shards = []
        context.lease.begin("exporting", len(order.trials), "trials")
        for shard in order.export_each(range(order.count)):
            shards.append(shard)
            context.lease.advance(shard.found)
    counted = sum(shard.written + len(shard.unreadable) for shard in shards)
    if counted != len(order.trials):
        raise Refused(order.folder, f"it has {len(order.trials)} trials, and the shards account for {counted}")
    return shards

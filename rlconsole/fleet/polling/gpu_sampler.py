"""Samples GPU use inside running jobs, where the user has turned that on. Under Slurm, each is a short job step."""

import re
import time
from concurrent.futures import Future
from dataclasses import replace

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.errors import Unreachable
from rlconsole.fleet.threads import in_thread
from rlconsole.storage.cluster_store import Store, Update
from rlconsole.storage.metric_source import SAMPLES, Source
from rlconsole.trainers.parsing.facts import Usage

JOBS_A_ROUND = 8
QUERY = ("nvidia-smi", "--query-gpu=utilization.gpu,memory.used,memory.total", "--format=csv,noheader,nounits")


class Sampler:
    """Takes one cluster's GPU samples in the background."""

    def __init__(self, scheduler: Scheduler, store: Store) -> None:
        self._scheduler = scheduler
        self._store = store
        self._round: Future[list[Update]] | None = None

    def _sample(self, job: Job, source: Source) -> Update:
        try:
            output = self._scheduler.run(self._scheduler.on_gpus_of(job, QUERY))
            rows = re.findall(r"^ *(\d+), *(\d+), *([1-9]\d*) *$", output.out, re.MULTILINE)
            error = output.complaint
        except Unreachable as failure:
            rows = []
            error = failure.cause
        facts = replace(source.facts)
        now = time.time() + self._scheduler.clock_offset
        if rows:
            busy, used, total = (sum(map(int, column)) for column in zip(*rows, strict=True))
            facts.see_usage(Usage(now, busy / len(rows), 100 * used / total))
        return Update(replace(source, facts=facts, modified=now, caught_up=True, error="" if rows else error))

    def collect_and_start(self, *, start: bool = True) -> None:
        """Stores a round that has finished, and starts one that is due. It never waits."""
        store = self._store
        interval = self._scheduler.connection.config.gpu_sample_seconds
        if self._round and self._round.done():
            finished = self._round
            self._round = None
            store.save_sources([update for update in finished.result() if update.source.owner in store.jobs])
        elif start and interval and self._round is None:
            own = (job for job in store.jobs.values() if not job.is_foreign)
            fresh = ((job, Source(job.key, SAMPLES)) for job in own if job.state == "RUNNING" and job.gpus)
            pairs = sorted(
                ((job, store.sources.get(source.key, source)) for job, source in fresh),
                key=lambda pair: pair[1].modified or 0,
            )
            due = [pair for pair in pairs if time.time() + store.clock_offset - (pair[1].modified or 0) >= interval]
            if due:
                self._round = in_thread(lambda: [self._sample(*pair) for pair in due[:JOBS_A_ROUND]])

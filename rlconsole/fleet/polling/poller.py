"""One poll of a cluster: squeue each time, and sacct rarely, or about a job that the queue does not explain."""

import time
from collections import defaultdict
from dataclasses import replace

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Gaps, Scheduler
from rlconsole.errors import Unreachable
from rlconsole.fleet.ingest.reader import attempt_of
from rlconsole.fleet.polling import job_history
from rlconsole.storage.cluster_store import Store

ACCOUNTING_SECONDS = 300
ACCOUNTING_LAG_SECONDS = 600
LOST_ASK_SECONDS = 120
ASLEEP_SECONDS = 60
MAY_BLAME_A_NODE = ("FAILED", "NODE_FAIL", "TIMEOUT")


class Poller:
    """Asks one cluster's scheduler for its jobs, and stores them."""

    def __init__(self, scheduler: Scheduler, store: Store, history_seconds: float) -> None:
        self._scheduler = scheduler
        self._store = store
        self._history_seconds = history_seconds
        self._queued: set[str] = set()
        self._described: set[str] = set()
        """The queued jobs whose submit line there is no use in asking for again."""
        self._polled = 0.0
        self._history_failed = 0.0
        self.accounting_error = ""
        self.gaps = Gaps()

    def poll_queue(self) -> None:
        known = self._store.jobs.values()
        for _ in range(2):  # an answer from before this machine slept must not pass for a fresh one
            started = time.time()
            jobs = job_history.with_queue(known, self._scheduler.poll(known, self._history_seconds))
            if (answered := time.time()) - started < self._scheduler.connection.config.timeout_seconds + ASLEEP_SECONDS:
                break
        self._queued = {job.key for job in jobs}
        self._polled = started + self._scheduler.clock_offset
        self._store.save_jobs(jobs, polled_at=answered, clock_offset=self._scheduler.clock_offset)
        if self._scheduler.superseded:
            self._store.drop(self._scheduler.superseded)

    def _absent(self) -> list[Job]:
        # Another console's later poll may have added a job that this one's could not have seen.
        jobs = self._store.jobs.values()
        return [
            job for job in jobs if job.key not in self._queued and not job.has_ended and job.submitted < self._polled
        ]

    def _undescribed_namesakes(self) -> list[Job]:
        """The queue has no submit lines, which tell a retry from other work, and the history omits waiting jobs."""
        submissions = defaultdict(set)
        for job in self._store.jobs.values():
            submissions[job.user, job.name].add(job.base_id)
        self._described &= self._queued
        jobs = (self._store.jobs.get(key) for key in self._queued - self._described)
        return [job for job in jobs if job and not job.submit_line and len(submissions[job.user, job.name]) > 1]

    def _without_steps(self) -> list[Job]:
        """Jobs that have just exited 0, and that the history does not have yet."""
        jobs = (job for job in self._store.jobs.values() if job.state == "COMPLETED" and job.steps is None)
        return [job for job in jobs if not job.process and self._polled - (job.ended or 0) < LOST_ASK_SECONDS]

    def _in_doubt(self) -> list[Job]:
        """Jobs that have just exited 0, with a log that does not bear that out. Their steps will tell."""
        recent = self._without_steps()
        owned = self._store.by_owner() if recent and not self.accounting_error else {}
        attempts = ((job, attempt_of(job, owned[job.key])) for job in recent if job.key in owned)
        return [
            job
            for job, attempt in attempts
            if not attempt.finished and (attempt.facts.trainer or attempt.notes.task_died)
        ]

    def _without_failed_node(self) -> list[Job]:
        """Only accounting says which node of several has failed."""
        jobs = (job for job in self._store.jobs.values() if job.state == "NODE_FAIL" and not job.failed_node)
        return [job for job in jobs if self._polled - (job.ended or 0) < LOST_ASK_SECONDS and self._has_several(job)]

    def _has_several(self, job: Job) -> bool:
        return len(self._scheduler.nodes_of(job)) > 1

    def _learn_addresses(self) -> None:
        """Ray names a node only by its address."""
        failed = (job for job in self._store.jobs.values() if job.state in MAY_BLAME_A_NODE and job.addresses is None)
        nodes = {job: self._scheduler.nodes_of(job) for job in failed if self._has_several(job)}
        if not nodes:
            return
        known = self._scheduler.addresses_of({node for own in nodes.values() for node in own})
        self._store.save_jobs(
            replace(job, addresses=tuple(f"{address} {node}" for node in own for address in known.get(node, ())))
            for job, own in nodes.items()
        )

    def _merge(self, records: list[Job], **times: float) -> None:
        jobs = job_history.with_accounting(self._store.jobs.values(), self._queued, records, self._polled)
        pathless = {job.key: job for job in jobs if job.has_run and not job.logs and job.key not in self._queued}
        batch = [job for job in pathless.values() if not job.submit_line.startswith(("srun", "salloc"))]
        self._store.save_jobs([*jobs, *self._scheduler.guess_logs(batch)], **times)

    def poll_accounting(self, *, force: bool = False) -> None:
        """Accounting may be off or down. That hides old jobs, and is no reason to distrust the queue."""
        store = self._store
        now = time.time()
        due = force or not any(
            0 <= now - (at or 0) < ACCOUNTING_SECONDS for at in (store.accounted_at, self._history_failed)
        )
        try:
            if due:
                gap = abs(now - (store.accounted_at or 0)) + ACCOUNTING_LAG_SECONDS
                self._merge(self._scheduler.poll_history(min(gap, self._history_seconds)), accounted_at=now)
                self.accounting_error = ""
            asked = [
                job for job in self._absent() if due or self._polled - (job.lost_at or self._polled) < LOST_ASK_SECONDS
            ]
            asked += self._without_steps() if due else self._in_doubt()
            asked += [] if due or self.accounting_error else self._without_failed_node()
            namesakes = [] if self.accounting_error else self._undescribed_namesakes()
            if asked or namesakes:
                records = self._scheduler.poll_lookup([job.raw_id for job in asked + namesakes])
                self._merge(records)
                answered = {record.raw_id for record in records}
                self._described |= {
                    job.key
                    for job in namesakes
                    if job.raw_id in answered or self._polled - job.submitted > LOST_ASK_SECONDS
                }
        except Unreachable as error:
            self.accounting_error = error.cause
            self._history_failed = now if due else self._history_failed
        gone = [job for job in self._absent() if job.lost_at is None]
        if gone:
            store.save_jobs(job_history.lost(job, self._polled) for job in gone)
        # The row for an array's waiting tasks is no job of its own.
        if ranges := {job.key for job in gone if job.is_task_range}:
            store.drop(ranges)
        self._learn_addresses()
        self.gaps = self._scheduler.gaps(store.jobs.values())

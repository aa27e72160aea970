"""Merges what Slurm says now with what it said before, since it forgets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rlconsole.cluster.job import REVOKED, UNKNOWN, Job

_REMEMBERED = ("submit_line", "command", "time_limit", "file_search")


def _is_same(old: Job, new: Job) -> bool:
    """A requeue resets the submit time. An id that has come round again is another job."""
    if new.submitted == old.submitted or new.first_submitted == old.first_submitted:
        return True
    alike = (old.name, old.workdir) == (new.name, new.workdir)
    return alike and new.submitted > old.submitted and (new.restarts > old.restarts or old.is_live)


def _carry(old: Job, new: Job) -> Job:
    awaited = dict.fromkeys(filter(None, f"{old.after},{new.after}".split(",")))
    kept: dict[str, Any] = {name: getattr(old, name) for name in _REMEMBERED if not getattr(new, name)}
    kept |= {"first_submitted": old.first_submitted, "after": ",".join(awaited)}
    kept |= {
        "restarts": max(old.restarts, new.restarts),
        "first_name": old.first_name or (old.name if old.name != new.name else ""),
    }
    # Renaming a running job changes what %x means, but not the file that it writes.
    same_run = old.started is not None and old.started == new.started and not old.log_guessed
    if old.logs and (same_run or not new.logs):
        kept |= {"stdout": old.stdout, "stderr": old.stderr, "log_guessed": old.log_guessed}
    if new.steps is None and new.has_ended and new.ended == old.ended:
        kept["steps"] = old.steps
    if new.has_ended and (new.ended, new.nodes) == (old.ended, old.nodes):
        kept |= {"addresses": old.addresses, "failed_node": new.failed_node or old.failed_node}
    job = replace(new, **kept)
    return old if job == old else job  # the same object, which later comparisons need not look into


def _by_id(jobs: Iterable[Job]) -> dict[str, Job]:
    return {job.raw_id: job for job in sorted(jobs, key=lambda job: job.submitted)}


def with_queue(known: Iterable[Job], queue: Iterable[Job]) -> list[Job]:
    earlier = _by_id(known)
    pairs = ((earlier.get(job.raw_id), job) for job in queue)
    return [_carry(old, new) if old and _is_same(old, new) else new for old, new in pairs]


def with_accounting(known: Iterable[Job], queued: set[str], records: Iterable[Job], polled: float) -> list[Job]:
    """The queue is trusted over accounting, which lags and can return an older job of the same id."""
    earlier = _by_id(known)
    jobs = []
    for record in records:
        old = earlier.get(record.raw_id)
        if old and (old.key in queued or (old.has_ended and old.submitted == record.submitted)):
            if old.submitted == record.submitted:
                after = old.after or record.after
                steps = record.steps if old.state == record.state else old.steps
                job = replace(old, submit_line=record.submit_line or old.submit_line, after=after, steps=steps)
                if record.failed_node and old.state == record.state:
                    job = replace(job, failed_node=record.failed_node)
                if job.has_run and not job.logs:  # only accounting knows the SLUID that %S stands for
                    job = replace(job, stdout=record.stdout, stderr=record.stderr)
                jobs.append(job)
        elif old is None or record.submitted >= old.submitted:
            job = _carry(old, record) if old and _is_same(old, record) else record
            if job.has_ended or job.submitted >= polled - 1:
                jobs.append(job)
            elif not (old and old.lost_at):
                jobs.append(lost(job, polled))
    return jobs


def lost(job: Job, now: float) -> Job:
    return replace(job, state=REVOKED if job.state == REVOKED else UNKNOWN, reason="", lost_at=now)

"""What live jobs were submitted with. No Slurm has all of it in one place, and each version keeps other parts."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm import parse
from rlconsole.cluster.slurm.scheduler import IDS_A_CALL, Slurm
from rlconsole.errors import Unreachable

ACCOUNTING_LAG_SECONDS = 20
_SUBMIT_LINES_SINCE = (21, 8)
_BARE_COMMANDS_SINCE = (23, 2)
"""From then on, squeue and scontrol give a job's script without its arguments."""
_HAS_NONE = re.compile(r"script not specified|Invalid job id")


@dataclass(frozen=True)
class Submission:
    """A job as it was submitted. The tasks of an array, and the parts of a heterogeneous job, share one."""

    jobs: tuple[Job, ...]
    lines: tuple[str, ...]
    """The submit line, or what stands in for it, and the command lines of its steps."""
    script: str = ""
    has_arguments: bool = True
    """False if Slurm tells nobody what followed the script's name."""


def _has_accounting(slurm: Slurm, failure: Unreachable) -> bool:
    if "accounting storage is disabled" in failure.cause:
        return False
    config = slurm.run(["scontrol", "show", "config"]).out
    return not re.search(r"(?m)^AccountingStorageType\s*= (accounting_storage/none|\(null\))$", config)


def accounted(scheduler: Scheduler, ids: Sequence[str]) -> list[Job] | None:
    """None at a site without accounting. Raises if it has some that does not answer, so it asks even for no ids."""
    try:
        return scheduler.lookup(ids) if ids else scheduler.history(0)
    except Unreachable as failure:
        if isinstance(scheduler, Slurm) and not _has_accounting(scheduler, failure):
            return None
        cause = f"accounting does not answer ({failure.cause})"
        raise Unreachable(failure.where, cause, "Try again once 'sacct' works there.") from None


class Submissions:
    """Reads one cluster's. What cannot change is asked for once, and the controller gets one request at a time."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._answers: dict[tuple[str, ...], str] = {}

    def _from_controller(self, job: Job, argv: list[str]) -> str:
        """Empty for a job that has just gone, and for the script of an interactive one."""
        key = (job.key, *argv)
        if key not in self._answers:
            output = self._scheduler.run(argv)
            if not output.out and not _HAS_NONE.search(output.err):
                cause = f"cannot read what job {job.id} runs ({output.complaint})"
                raise Unreachable(
                    self._scheduler.connection.config.name, cause, "Try again once 'scontrol' works there."
                )
            self._answers[key] = output.out
        return self._answers[key]

    def submit_lines(self, slurm: Slurm, jobs: Sequence[Job], *, patient: bool) -> dict[str, str]:
        """By base id. Accounting hears of a job some seconds after the queue does."""
        submitted = {job.base_id: job.submitted for job in jobs}
        lines: dict[str, str] = {}
        deadline = time.monotonic() + ACCOUNTING_LAG_SECONDS
        wanted = list(submitted)
        while wanted and (known := accounted(slurm, wanted)) is not None:
            # An ended job that was submitted at another time is an older one with the same id.
            current = (job for job in known if job.is_live or job.submitted == submitted.get(job.base_id))
            lines |= {job.base_id: job.submit_line for job in current if job.submit_line}
            since = time.time() + slurm.clock_offset - ACCOUNTING_LAG_SECONDS
            wanted = [base_id for base_id in wanted if base_id not in lines and submitted[base_id] > since]
            if not (wanted and patient and time.monotonic() < deadline) or slurm.dialect.version < _SUBMIT_LINES_SINCE:
                break
            time.sleep(2)
        return lines

    def _step_lines(self, slurm: Slurm, jobs: Sequence[Job]) -> dict[str, list[str]]:
        """By base id. They have the script's variables filled in, and are all that is known of an interactive job."""
        base_ids = {job.raw_id: job.base_id for job in jobs}
        ids = list(base_ids)
        lines = dict[str, list[str]]()
        for start in range(0, len(ids), IDS_A_CALL):
            layout = ["-n", "-p", f"--delimiter={parse.DELIMITER}", "-o", "JobIDRaw,State,SubmitLine"]
            printed = slurm.ask(["sacct", *layout, "-j", ",".join(ids[start : start + IDS_A_CALL])])
            cells = printed.split(parse.DELIMITER)
            for step, state, line in zip(cells[0::3], cells[1::3], cells[2::3], strict=False):
                raw_id, dot, _ = step.rpartition("\n")[2].partition(".")
                if dot and line and state == "RUNNING" and raw_id in base_ids:
                    lines.setdefault(base_ids[raw_id], []).append(line)
        return lines

    def _from_queue(self, slurm: Slurm, jobs: tuple[Job, ...], script: str) -> Submission:
        shown = self._from_controller(jobs[0], ["scontrol", "show", "job", jobs[0].raw_id])
        fields = dict(re.findall(r"(?m)^\s*(SubmitLine|StdIn|StdOut|StdErr)=(.+)$", shown))
        lines = (fields.pop("SubmitLine", ""), *fields.values())
        is_whole = lines[0] or not jobs[0].command or slurm.dialect.version < _BARE_COMMANDS_SINCE
        return Submission(jobs, tuple(filter(None, lines)), script, bool(is_whole))

    def of(self, live: Sequence[Job], *, patient: bool) -> list[Submission]:
        """With `patient`, it waits for accounting to hear of a job that has just been submitted."""
        slurm = self._scheduler
        if not isinstance(slurm, Slurm):
            return [Submission((job,), (job.submit_line,)) for job in live]
        if not live:
            accounted(slurm, [])  # an empty queue is believed only while accounting answers too
        groups: dict[str, list[Job]] = {}
        for job in sorted(live, key=lambda job: not job.runs_script):
            groups.setdefault(job.base_id, []).append(job)
        lines = self.submit_lines(slurm, live, patient=patient)
        steps = self._step_lines(slurm, [job for job in live if job.base_id in lines and not job.is_waiting])
        found = []
        for base_id, jobs in groups.items():
            script = self._from_controller(jobs[0], ["scontrol", "write", "batch_script", jobs[0].raw_id, "-"])
            if base_id in lines:
                found.append(Submission(tuple(jobs), (lines[base_id], *steps.get(base_id, [])), script))
            else:
                found.append(self._from_queue(slurm, tuple(jobs), script))
        return found

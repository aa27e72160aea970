"""The selected job: resources, times, why it waits, how it was submitted, and its script."""

import time

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.cluster.slurm.pending_reasons import expected_in, why_waiting
from rlconsole.secrets import mask
from rlconsole.text import duration
from rlconsole.ui.panes.base import LookupPane
from rlconsole.ui.table.columns import TableRow, seconds_left
from rlconsole.ui.widgets.lines import Line, folded, labelled

MAX_SCRIPT_LINES = 1000


def _date(moment: float | None) -> str:
    return time.strftime("%a %d %b %H:%M:%S", time.localtime(moment))


def when(moment: float | None, now: float) -> str:
    return f"{_date(moment)} ({duration(now - moment)} ago)" if moment else ""


def _state(job: Job) -> str:
    if job.is_waiting:
        return f"{job.state}: {why_waiting(job)}" + (f" ({job.reason})" if job.reason else "")
    if job.state == ENDED_UNSEEN:
        return "; ".join(filter(None, (f"{job.state}: exit status unknown", job.reason)))
    ending = f", signal {job.signal}" if job.signal else f", exit code {job.exit_code}" if job.exit_code else ""
    if job.restarts:
        ending += ", requeued once" if job.restarts == 1 else f", requeued {job.restarts} times"
    return job.state + ending


def _facts(row: TableRow) -> list[tuple[str, str]]:
    job = row.job
    left = seconds_left(row)
    now = time.time() + row.view.clock_offset
    limit = (
        duration(job.time_limit) + (f", {duration(left)} left" if left is not None else "") if job.time_limit else ""
    )
    start = expected_in(job, now)
    guessed = " (worked out from the submission)" if job.log_guessed else ""
    queue = [job.partition, job.account and f"account {job.account}", job.qos and f"QOS {job.qos}"]
    return [
        ("Job", f"{job.id}  {job.name}"),
        ("User", row.user),
        ("State", _state(job)),
        ("Process", ", ".join(filter(None, (f"pid {job.process.pid}", job.process.service))) if job.process else ""),
        ("Depends on", job.dependency),
        ("Resources", ", ".join(filter(None, [job.gpus and f"GPUs: {job.gpus}", job.resources]))),
        ("Nodes", job.nodes),
        ("Partition", ", ".join(filter(None, queue))),
        ("Submitted", when(job.first_submitted, now)),
        ("Start", f"{_date(job.expected_start)} ({start}, by Slurm's estimate)" if start else ""),
        ("Started", when(job.started, now)),
        ("Ended by" if job.state == ENDED_UNSEEN else "Ended", when(job.ended, now)),
        ("Time limit", limit),
        ("Folder", job.workdir),
        ("Stdout", job.stdout + guessed if job.stdout else ""),
        ("Stderr", job.stderr or "" if job.stderr != job.stdout else ""),
        ("Submit line", job.submit_line or job.command or "not recorded yet"),
    ]


class JobPane(LookupPane):
    """What the scheduler knows of the selected job."""

    TITLE = "Job"

    def look_up(self, row: TableRow) -> list[str]:
        line, script = self.fleet.watchers[row.run.cluster].scheduler.submission(row.job)
        return [line, *script]

    def lines(self, width: int) -> list[Line]:
        if self.row is None:
            return []
        submit_line, script, origin = self.looked_up or ("", "", self.lookup_state)
        facts = dict(_facts(self.row)) | ({"Submit line": submit_line} if submit_line else {})
        lines = labelled([*((label, text, "") for label, text in facts.items()), ("Script", origin, "muted")], width)
        for text in mask(script).splitlines()[:MAX_SCRIPT_LINES]:
            role = "primary" if text.startswith("#SBATCH") else "muted" if text.lstrip().startswith("#") else ""
            lines += [[(f"   {part}", role)] for part in folded(text.expandtabs(4), width - 4)]
        return lines

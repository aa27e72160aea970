"""The selected job: resources, times, why it waits, how it was submitted, and its script."""

import time

from rlconsole.cluster.job import ENDED_UNSEEN, Job
from rlconsole.cluster.slurm.pending_reasons import why_waiting
from rlconsole.secrets import mask
from rlconsole.text import duration, visible
from rlconsole.ui.panes.base import Scroller
from rlconsole.ui.table.columns import TableRow, seconds_left
from rlconsole.ui.widgets.lines import Row, folded, labelled

MAX_SCRIPT_LINES = 1000


def when(moment: float | None, now: float) -> str:
    return (
        f"{time.strftime('%a %d %b %H:%M:%S', time.localtime(moment))} ({duration(now - moment)} ago)" if moment else ""
    )


def _state(job: Job) -> str:
    if job.is_waiting:
        return f"{job.state}: {why_waiting(job)}" + f" ({job.reason})" * bool(job.reason)
    if job.state == ENDED_UNSEEN:
        return "; ".join(filter(None, (f"{job.state}: exit status unknown", job.reason)))
    ending = f", signal {job.signal}" if job.signal else f", exit code {job.exit_code}" if job.exit_code else ""
    return job.state + ending + f", requeued {job.restarts} times".replace(" 1 times", " once") * bool(job.restarts)


def _facts(entry: TableRow) -> list[tuple[str, str]]:
    job, left = entry.job, seconds_left(entry)
    now = time.time() + entry.view.clock_offset
    limit = (
        duration(job.time_limit) + (f", {duration(left)} left" if left is not None else "") if job.time_limit else ""
    )
    queue = [job.partition, job.account and f"account {job.account}", job.qos and f"QOS {job.qos}"]
    return [
        ("Job", f"{job.id}  {job.name}"),
        ("State", _state(job)),
        ("Process", ", ".join(filter(None, (f"pid {job.process.pid}", job.process.service))) if job.process else ""),
        ("Depends on", job.dependency),
        ("Resources", ", ".join(filter(None, [job.gpus and f"GPUs: {job.gpus}", job.resources]))),
        ("Nodes", job.nodes),
        ("Partition", ", ".join(filter(None, queue))),
        ("Submitted", when(job.first_submitted, now)),
        ("Started", when(job.started, now)),
        ("Ended by" if job.state == ENDED_UNSEEN else "Ended", when(job.ended, now)),
        ("Time limit", limit),
        ("Folder", job.workdir),
        ("Stdout", (job.stdout or "") + " (worked out from the submission)" * bool(job.stdout and job.log_guessed)),
        ("Stderr", job.stderr or "" if job.stderr != job.stdout else ""),
        ("Submit line", job.submit_line or job.command or "not recorded yet"),
    ]


class JobPane(Scroller):
    TITLE = "Job"

    def look_up(self, entry: TableRow) -> list[str]:
        line, script = self.console.fleet.watchers[entry.run.cluster].scheduler.submission(entry.job)
        return [line, *script]

    def rows(self, width: int) -> list[Row]:
        if self.entry is None:
            return []
        submit_line, script, origin = self.looked_up or ("", "", self.lookup_state)
        facts = dict(_facts(self.entry)) | ({"Submit line": submit_line} if submit_line else {})
        rows = labelled([*((label, text, "") for label, text in facts.items()), ("Script", origin, "muted")], width)
        for line in mask(script).splitlines()[:MAX_SCRIPT_LINES]:
            role = "primary" if line.startswith("#SBATCH") else "muted" if line.lstrip().startswith("#") else ""
            rows += [[(f"   {part}", role)] for part in folded(visible(line.expandtabs(4)), width - 4)]
        return rows

"""The command lines that change a job, or run something inside its allocation."""

from collections.abc import Sequence

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import JobChange
from rlconsole.cluster.slurm.parse import parse_duration
from rlconsole.cluster.slurm.steps import OWN_STEP
from rlconsole.errors import UserError
from rlconsole.text import parse_span

ONLY_LOOKING = (
    # Before Slurm 22.05, steps that overlap share CPUs, and still wait for each other's GPUs and memory.
    *("--ntasks-per-node=1", "--cpus-per-task=1", "--gres=none", "--mem=0"),
    *("--mpi=none", "--kill-on-bad-exit=0", "--export=ALL", "--chdir=/"),
)
"""srun's options for a step that runs beside the job's work, once on each node."""


def _time_limit(typed: str) -> str:
    """Slurm's own forms, or 90m, 12h, 2d. A sign changes the limit by that much."""
    typed = typed.strip()
    sign = typed[0] if typed.startswith(("+", "-")) else ""
    amount = typed.removeprefix(sign)
    seconds = parse_span(amount) or parse_duration(amount)
    if not seconds:
        raise UserError(repr(typed), "not a time limit", "Write it as 12h, 90m, 1-00:00:00 or +30m.")
    minutes = (seconds + 59) // 60
    return f"{sign}{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00"


def for_change(job: Job, change: JobChange) -> tuple[str, ...]:
    if change.verb == "cancel":
        return "scancel", job.control_id
    if change.verb == "signal":
        reach = "--full" if change.whole_tree else "--batch"
        return "scancel", reach, f"--signal={change.signal}", job.control_id
    if change.verb == "time_limit":
        return "scontrol", "update", f"JobId={job.control_id}", f"TimeLimit={_time_limit(change.time_limit)}"
    return "scontrol", change.verb, job.control_id


def in_allocation(job: Job, argv: Sequence[str], *, nodes: int = 1, options: Sequence[str] = ()) -> list[str]:
    # The variable, unlike --overlap, is ignored by a Slurm that is too old to need it.
    step = ["srun", f"--jobid={job.raw_id}", f"-N{nodes}", f"-n{nodes}", "--immediate=10", "-J", OWN_STEP, *options]
    return ["env", "SLURM_OVERLAP=1", *step, *argv]


def shell_script(job: Job) -> str:
    # As a number, the id cannot be shell syntax. Slurm gives the folder, so its name is never part of the script.
    enter = f'cd -- "$(squeue -h -j {job.serial} -o %Z | head -n 1)"'
    return f'{enter}; SLURM_OVERLAP=1 exec srun --jobid={job.serial} -N1 -n1 --pty "${{SHELL:-sh}}"'

"""A shell inside a job's allocation or a process's folder, and the user's own commands."""

import os
import shlex

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.config.parts.oncall import KeyCommand
from rlconsole.errors import Refused
from rlconsole.fleet.runs.run import Run


def shell_command(scheduler: Scheduler, job: Job) -> list[str]:
    job.check_own()
    if job.state != "RUNNING":
        raise Refused(f"job {job.id}", "it is not running, so it has no allocation")
    connection = scheduler.connection
    setup = [line.strip() for line in connection.config.setup.splitlines() if line.strip()]
    script = "; ".join([*setup, scheduler.shell_script(job)])
    if connection.config.is_local:
        return ["sh", "-c", script]
    return connection.terminal_command(shlex.join(["bash", "-lc", script]))


def own_command(command: KeyCommand, run: Run, job: Job) -> tuple[list[str], dict[str, str]]:
    """The argument list and environment. The run's facts go in as whole words and variables, never as shell text."""
    data = {
        "job": job.control_id,
        "cluster": run.cluster,
        "log": job.stdout or "",
        "folder": run.attempt.run_folder or job.workdir,
    }
    words = {f"{{{name}}}": value for name, value in data.items()}
    variables = {f"RLCONSOLE_{name.upper()}": value for name, value in (data | {"name": run.name}).items()}
    return [words.get(word, word) for word in command.run], os.environ | variables

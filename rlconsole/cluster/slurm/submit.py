"""Submits a command as a batch job. A submission is never repeated, since the first may have gone through."""

import re
import shlex
from collections.abc import Sequence

from rlconsole.cluster.scheduler import Scheduler
from rlconsole.errors import Refused


def parsable_id(printed: str) -> str:
    """What `sbatch --parsable` said, past whatever a site's wrapper printed round it."""
    return "".join(re.findall(r"(?m)^(\d+)(?:;\S+)?$", printed)[-1:])


def command_as_job(
    slurm: Scheduler, name: str, folder: str, options: Sequence[str], argv: Sequence[str], part: str = ""
) -> str:
    """The job's id. `part` is that of the cluster's `worker` settings which gave the options."""
    own = ["--parsable", "--no-requeue", "--export=ALL", f"--job-name={name}", f"--chdir={folder}"]
    output = slurm.run(["sbatch", *options, *own, f"--wrap=exec {shlex.join(argv)}"], repeatable=False)
    if output.status == 0 and (found := parsable_id(output.out)):
        return found
    fix = f"Check 'worker.{part}sbatch' in the cluster's file."
    raise Refused(slurm.connection.config.name, " ".join(output.err.split())[-300:] or output.complaint, fix)

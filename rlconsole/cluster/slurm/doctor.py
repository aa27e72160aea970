"""What `rlconsole doctor` checks on a Slurm cluster."""

import re

from rlconsole.cluster.scheduler import DoctorCheck, Scheduler
from rlconsole.errors import Unreachable
from rlconsole.text import plural

OLDEST_SLURM = (20, 2)


def version(slurm: Scheduler) -> DoctorCheck:
    output = slurm.run(["squeue", "--version"])
    found = re.search(r"(\d+)\.(\d+)\S*", output.out)
    if not found:
        fix = "Check SLURM_CONF, or set it in the cluster's 'setup' line."
        return DoctorCheck("slurm", "failed", output.complaint, fix)
    if (int(found[1]), int(found[2])) < OLDEST_SLURM:
        return DoctorCheck("slurm", "failed", f"version {found[0]}", "rlconsole needs Slurm 20.02 or later.")
    return DoctorCheck("slurm", "ok", f"version {found[0]}")


def queue(slurm: Scheduler) -> DoctorCheck:
    return DoctorCheck("queue", "ok", f"{plural(len(slurm.queue()), 'job')} of yours")


def accounting(slurm: Scheduler) -> DoctorCheck:
    try:
        jobs = slurm.history(3600)
    except Unreachable as error:
        fix = "Keep the console open: jobs that end unseen stay UNKNOWN."
        return DoctorCheck("accounting", "warning", error.cause, fix)
    return DoctorCheck("accounting", "ok", f"{plural(len(jobs), 'job')} in the last hour")


CHECKS = {"slurm": version, "queue": queue, "accounting": accounting}

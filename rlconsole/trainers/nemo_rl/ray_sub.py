"""NeMo RL's `ray.sub` sends the trainer's output to `JOB-logs/`, or after a requeue to `JOB-RESTART-logs/`."""

import posixpath
import re
from collections.abc import Mapping

from rlconsole.cluster.job import Job
from rlconsole.trainers.base import DriverLog, Sign

MAX_RESTARTS = 50


class RayDriverLog(DriverLog):
    """The log that `ray.sub` keeps of the driver."""

    file_name = "ray-driver.log"
    notes = (
        Sign("driver_folder", "-logs", r"(?<![^\s='\":])([^\s='\":]*\b\d++(?:-\d+)?-logs)\b"),
        Sign("driver_elsewhere", "workers connected!"),
        Sign("driver_elsewhere", "Number of actors online"),
    )

    def folders_of(self, job: Job, notes: Mapping[str, str]) -> list[str]:
        named = notes.get("driver_folder", "")
        if not (named or "driver_elsewhere" in notes or job.command.endswith("ray.sub")):
            return []
        base = posixpath.dirname(named) if posixpath.basename(named).startswith(f"{job.raw_id}-") else ""
        restarts = range(1, min(job.restarts, MAX_RESTARTS) + 1)
        names = [f"{job.raw_id}-logs", *(f"{job.raw_id}-{restart}-logs" for restart in restarts)]
        return [posixpath.join(base, name) for name in names]

    def folders_beside(self, log_path: str) -> list[str]:
        numbers = re.findall(r"\d+", posixpath.basename(log_path))
        return [f"{posixpath.dirname(log_path)}/{numbers[-1]}-logs"] if numbers else []

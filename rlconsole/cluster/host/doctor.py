"""What `rlconsole doctor` checks on a plain host."""

from rlconsole.cluster.scheduler import DoctorCheck, Scheduler
from rlconsole.errors import Unreachable
from rlconsole.text import plural


def processes(host: Scheduler) -> DoctorCheck:
    live = [job for job in host.queue() if job.is_live]
    if without_log := [job.name for job in live if not job.logs]:
        fix = "Send its output to a file, or name the file with 'processes.log' in the cluster's file."
        return DoctorCheck("processes", "warning", f"{without_log[0]} has no known log", fix)
    fix = "" if live else "If one is running, add its command line to 'processes.match' in the cluster's file."
    return DoctorCheck("processes", "ok", f"{plural(len(live), 'run')} of yours", fix)


def gpus(host: Scheduler) -> DoctorCheck:
    try:
        models = host.capacity()
    except Unreachable as error:
        fix = "Until nvidia-smi works, the gate cannot tell who holds a GPU."
        return DoctorCheck("gpus", "warning", error.cause, fix)
    return DoctorCheck("gpus", "ok", ", ".join(f"{model.total} {model.gpu}" for model in models))


CHECKS = {"processes": processes, "gpus": gpus}

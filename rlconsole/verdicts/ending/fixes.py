"""The known fix for a failure: its trainer's own, else by its headline where that tells more, else by its cause."""

import re
from collections.abc import Mapping

from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import Failure

_BY_CHECK = {
    "contract": "Cancel it, and launch what was meant. If the contract is wrong, change the contract.",
    "gpu_check": "Check CUDA_VISIBLE_DEVICES and the CUDA build. For a CPU run, set 'processes.gpus: 0'.",
}
_BY_HEADLINE = {
    r"Could not override|not in struct": "Check the key's spelling, or add a new key with +KEY=VALUE.",
    r"Ray cluster did not reach|Failed to connect to GCS": "Ray did not start, which often passes. Submit it again.",
    r"std >= 0\.0|NaN values|Non-finite": "It diverged. Resume from an earlier checkpoint, with a lower learning rate.",
    r"busy or unavailable": "Another process holds the GPU. Submit it again, and exclude the node if it recurs.",
}
_BY_CAUSE = {
    "gpu_oom": "Use fewer worlds or a smaller batch, or a GPU with more memory.",
    "host_oom": "Ask for more memory with --mem or --mem-per-cpu.",
    "no_gpu": "Check the job's GPU request, and that its environment has a CUDA build.",
    "disk_quota": "Free space, then submit it again. Inodes often run out before bytes.",
    "node_failure": "Submit it again, with --exclude for that node.",
    "gpu_fault": "Submit it again with --exclude for that node, and report the node to the site.",
    "network": "Submit it again. If it recurs on the same node, exclude the node and report it to the site.",
    "filesystem": "Submit it again once the file system answers. If it recurs, report it to the site.",
    "environment": "Correct the container, module or environment that the script starts.",
    "nccl_timeout": "One rank hung or died. Look for the first error of any rank, above the timeout.",
    "import_error": "Check the environment that the script activates, and PYTHONPATH.",
    "config_error": "Correct the argument or key that the line names.",
    "missing_file": "Check that the path exists as the compute node sees it. Scratch may have been purged.",
    "reset_cache": "Check the reset cache's filters and inputs against the world count.",
    "exception": "Read the traceback: in the console, E goes to it.",
    "time_limit": "Continue it from its best or latest checkpoint.",
    "preempted": "Submit it again. With --requeue, Slurm does that itself.",
    "signal": "Find who sent the signal. A kill with no message is often host memory.",
}


def _matching(fixes: Mapping[str, str], failure: Failure) -> str | None:
    return next((fix for pattern, fix in fixes.items() if re.search(pattern, failure.headline)), None)


def known_fix(failure: Failure, attempt: Attempt) -> str | None:
    if failure.breach_of:
        return _BY_CHECK[failure.breach_of]
    general = _matching(_BY_HEADLINE, failure) or _BY_CAUSE.get(failure.cause)
    if attempt.trainer:
        return _matching(attempt.trainer.fixes, failure) or general
    # A bad import or argument ends a job before it has printed a line by which its trainer is known.
    fixes = [general] if general else []
    for trainer in attempt.catalog.values():
        if fix := _matching(trainer.fixes, failure):
            fixes.append(f"If the trainer is {trainer.name}: {fix}")
    return " ".join(fixes) or None

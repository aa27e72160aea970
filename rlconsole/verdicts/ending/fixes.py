"""What to do about a failure. The more particular advice comes first."""

from collections.abc import Mapping

from rlconsole.config.formats import patterns
from rlconsole.trainers.catalog import signatures_of
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import Failure

_BY_CHECK = {
    "contract": "Cancel it, and launch what was meant. If the contract is wrong, change the contract.",
    "gpu_check": "Check CUDA_VISIBLE_DEVICES and the CUDA build. For a CPU run, set 'processes.gpus: 0'.",
}
_BY_CAUSE = {
    "gpu_oom": "Use a smaller batch or fewer environments, or a GPU with more memory.",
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
    "time_limit": "Continue it from its best or latest checkpoint.",
    "preempted": "Submit it again. With --requeue, Slurm does that itself.",
    "signal": "Find who sent the signal. A kill with no message is often host memory.",
}
_OF_A_CRASH = {
    "traceback": "Read the traceback: in the console, E goes to it.",
    "line": "Read the log around this line.",
    "remark": "This is the log's last complaint, and may not be the reason. Read the log around this line.",
    "exit": "No line of the log is known as an error. Read its end, or put 'set -x' in the script to see what stopped.",
}


def _by_headline(fixes: Mapping[str, str], failure: Failure) -> str | None:
    for pattern, fix in fixes.items():
        try:
            if patterns.search(pattern, failure.headline):
                return fix
        except patterns.PatternTooSlow as error:  # the failure itself must still be shown
            return f"A trainer's fix was not tried: {error}"
    return None


def known_fix(failure: Failure, attempt: Attempt) -> str | None:
    fix = _fix(failure, attempt)
    node = failure.node_to_exclude(attempt.job)
    return fix.replace("--exclude for that node", f"--exclude={node}") if fix and node else fix


def _fix(failure: Failure, attempt: Attempt) -> str | None:
    if failure.breach_of:
        return _BY_CHECK[failure.breach_of]
    signature = failure.signature
    particular = signature.fix if signature else ""
    if particular and signature in signatures_of(attempt.catalog).own:
        return particular
    general = _BY_CAUSE.get(failure.cause) if failure.cause != "exception" else _OF_A_CRASH[failure.shown_by]
    if trainer := attempt.trainer:
        return _by_headline(trainer.fixes, failure) or particular or trainer.fixes.get(failure.cause) or general
    # A bad import or argument ends a job before it has printed a line by which its trainer is known.
    fixes = [particular or general]
    for trainer in attempt.catalog.values():
        if fix := _by_headline(trainer.fixes, failure):
            fixes.append(f"If the trainer is {trainer.name}: {fix}")
    return " ".join(filter(None, fixes)) or None

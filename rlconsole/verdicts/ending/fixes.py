"""The known fix for a failure: by its headline where that tells more, else by its cause."""

import re

from rlconsole.verdicts.ending.failure import Failure

_BY_HEADLINE = {
    r"^contract: ": "Cancel it, and launch what was meant. If the contract is wrong, change the contract.",
    r"^GPU check: ": "Check CUDA_VISIBLE_DEVICES and the CUDA build. For a CPU run, set 'processes.gpus: 0'.",
    r"Unable to load cu|CpuDevice|Falling back to cpu": (
        "Install nvidia-cudnn-cu12==8.9.7.29 and nvidia-cuda-cupti-cu12==12.1.105, and put the venv's"
        " nvidia/*/lib folders on LD_LIBRARY_PATH."
    ),
    r"(?i)(Import|ModuleNotFound|Attribute)Error.*\b(flax|jax|numpy|ml_dtypes|chex|orbax)": (
        "Keep NumPy below 2. A working set is numpy 1.26.4, scipy 1.12.0, ml-dtypes 0.5.4, opt-einsum 3.3.0,"
        " chex 0.1.86, orbax-checkpoint 0.5.16 and nest_asyncio."
    ),
    r"component_placement|Duplicate component": "A joined key cannot be overridden in part: split it in the base YAML.",
    r"Could not override|not in struct": "Check the key's spelling, or add a new key with +KEY=VALUE.",
    r"FATAL: WORKDIR": "Submit it from the repository's root.",
    r"Ray cluster did not reach|Failed to connect to GCS": "Ray did not start, which often passes. Submit it again.",
    r"std >= 0\.0|NaN values|Non-finite": "It diverged. Resume from an earlier checkpoint, with a lower learning rate.",
    r"busy or unavailable": "Another process holds the GPU. Submit it again, and exclude the node if it recurs.",
    r"[Vv]ulkan": "ManiSkill needs a GPU node with Vulkan. It does not run on a login node.",
}
_BY_CAUSE = {
    "gpu_oom": "Use fewer worlds or a smaller batch, or a GPU with more memory.",
    "host_oom": "Ask for more memory with --mem or --mem-per-cpu.",
    "no_gpu": "Check the job's GPU request, and that its environment has a CUDA build.",
    "disk_quota": "Free space, then submit it again. Inodes often run out before bytes.",
    "node_failure": "Submit it again, with --exclude for that node.",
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


def known_fix(failure: Failure) -> str | None:
    found = (fix for pattern, fix in _BY_HEADLINE.items() if re.search(pattern, failure.headline))
    return next(found, _BY_CAUSE.get(failure.cause))

"""Why a job can fail, and whose fault each cause is as a rule."""

from typing import Literal, NamedTuple

Blame = Literal["user", "infrastructure"]


class Cause(NamedTuple):
    """One kind of failure."""

    words: str
    label: str
    blame: Blame | None
    """None if it can be either's fault, or is nobody's."""


CAUSES = {
    "gpu_oom": Cause("GPU out of memory", "FAILED_RESOURCE", "user"),
    "host_oom": Cause("host out of memory", "FAILED_RESOURCE", "user"),
    "no_gpu": Cause("no usable GPU", "FAILED_RESOURCE", None),
    "gpu_fault": Cause("GPU fault", "FAILED_RESOURCE", "infrastructure"),
    "network": Cause("network fault", "FAILED_RESOURCE", "infrastructure"),
    "filesystem": Cause("file system fault", "FAILED_RESOURCE", "infrastructure"),
    "disk_quota": Cause("disk or quota full", "FAILED_RESOURCE", None),
    "node_failure": Cause("node failure", "FAILED_RESOURCE", "infrastructure"),
    "nccl_timeout": Cause("NCCL timeout", "FAILED_RESOURCE", None),
    "environment": Cause("environment did not start", "FAILED_INVALID", "user"),
    "import_error": Cause("import error", "FAILED_INVALID", "user"),
    "config_error": Cause("configuration error", "FAILED_INVALID", "user"),
    "missing_file": Cause("missing file", "FAILED_INVALID", "user"),
    "reset_cache": Cause("reset cache failed", "FAILED_RESET_PREFILTER", "user"),
    "exception": Cause("crashed", "FAILED_INVALID", "user"),
    "time_limit": Cause("time limit", "TIMEOUT_COMPLETE", None),
    "preempted": Cause("preempted", "FAILED_SIGNAL", "infrastructure"),
    "signal": Cause("killed by a signal", "FAILED_SIGNAL", None),
    "cancelled": Cause("cancelled", "CANCELLED_PRUNED", None),
}

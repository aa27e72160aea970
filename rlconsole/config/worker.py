"""The `worker` part of a cluster's file: where and how a cleanup runs there."""

from dataclasses import dataclass
from typing import Literal

from rlconsole.config.schema import Invalid, check_positive


@dataclass(frozen=True)
class WorkerSettings:
    """Where a cluster's cleanup worker is installed, and how it is started."""

    mode: Literal["tmux", "job", "tunnel"] = "tmux"
    """On the login node, as a Slurm job, or as a job that reaches the internet through a login node."""
    folder: str = "~/.local/share/rlconsole"
    """Where the cleanup's worker is installed."""
    python: str = ""
    """A Python 3.11 or later for its set-up. Otherwise one on PATH is used, or `uv` fetches one."""
    setup: str = ""
    """A line of `sh` that runs before it. One that holds a token is refused, because `ps` would show it."""
    sbatch: tuple[str, ...] = ()
    """Long options for its jobs, such as `[--account=NAME, --time=60]`."""
    tunnel: tuple[str, ...] = ()
    """What follows `ssh` to reach a login node from a compute node without a prompt."""
    trials_a_task: int = 50_000
    """With more trials than this, their export is a job array of up to 100 tasks."""
    wait_seconds: float = 600
    """How long it waits for an answer before it frees its node. The answer starts another."""

    def __post_init__(self) -> None:
        check_positive(self, "trials_a_task", "wait_seconds")
        if self.mode == "tunnel" and not self.tunnel:
            raise Invalid("tunnel", "is missing", "Name the login node, as a compute node's ssh knows it.")
        for word in self.sbatch:
            if not word.startswith("--"):
                raise Invalid("sbatch", f"cannot hold {word!r}", "List long options, such as --time=30.")

"""The `worker` part of a cluster's file: where and how a cleanup runs there."""

from dataclasses import dataclass
from typing import Literal

from rlconsole.config.schema import Invalid, check_positive


@dataclass(frozen=True)
class WorkerSettings:
    """Where a cluster's cleanup worker is installed, and how it is started."""

    mode: Literal["tmux", "job", "tunnel"] = "tmux"
    folder: str = "~/.local/share/rlconsole"
    python: str = ""
    setup: str = ""
    sbatch: tuple[str, ...] = ()
    tunnel: tuple[str, ...] = ()
    """What follows `ssh` to reach a login node from a compute node."""
    trials_a_task: int = 50_000
    wait_seconds: float = 600

    def __post_init__(self) -> None:
        check_positive(self, "trials_a_task", "wait_seconds")
        if self.mode == "tunnel" and not self.tunnel:
            raise Invalid("tunnel", "is missing", "Name the login node, as a compute node's ssh knows it.")
        for word in self.sbatch:
            if not word.startswith("--"):
                raise Invalid("sbatch", f"cannot hold {word!r}", "List long options, such as --time=30.")

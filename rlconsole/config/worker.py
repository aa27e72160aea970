"""The `worker` part of a cluster's file: where and how a cleanup runs there."""

from dataclasses import dataclass
from typing import Literal

from rlconsole.config.formats.schema import Invalid, check_positive


def _check_options(options: tuple[str, ...]) -> None:
    for word in options:
        if not word.startswith("--"):
            raise Invalid("sbatch", f"cannot hold {word!r}", "List long options, such as --time=30.")


@dataclass(frozen=True)
class ConvertSettings:
    """The job that converts a sharded checkpoint. It needs the trainer's environment, and memory for the model."""

    setup: str = ""
    """A shell line that enters the trainer's environment."""
    sbatch: tuple[str, ...] = ()
    """The job's long options, such as `--mem=200G`."""

    def __post_init__(self) -> None:
        _check_options(self.sbatch)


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
    convert: ConvertSettings = ConvertSettings()
    """The job that makes a model of a sharded checkpoint."""

    def __post_init__(self) -> None:
        check_positive(self, "trials_a_task", "wait_seconds")
        if self.mode == "tunnel" and not self.tunnel:
            raise Invalid("tunnel", "is missing", "Name the login node, as a compute node's ssh knows it.")
        _check_options(self.sbatch)

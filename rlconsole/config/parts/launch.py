"""The `launch` part of `config.yaml`."""

from dataclasses import dataclass, field
from typing import Any

from rlconsole.config.formats.schema import Invalid, check_choice, check_positive
from rlconsole.config.parts.oncall import LABELS


@dataclass(frozen=True)
class LaunchSettings:
    """The user's defaults for recipes, and when a launch waits or retries."""

    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Values for a recipe's keys, by a pattern for its name."""
    long_wait_seconds: float = 1800
    """After this long in the queue, an alert gives the recipe's advice."""
    reconnect_seconds: float = 60
    """How long a launch whose answer was lost goes on looking for its job."""
    retry_causes: tuple[str, ...] = ("node_failure", "preempted")
    """The causes after which `retries` submits a run again."""
    retry_after_seconds: float = 60
    """How long a retry waits, in case Slurm requeues the job itself."""

    def __post_init__(self) -> None:
        check_positive(self, "long_wait_seconds", "reconnect_seconds", "retry_after_seconds")
        for cause in self.retry_causes:
            check_choice("retry_causes", cause, LABELS.keys() - {"completed", "cancelled", "time_limit_before_step"})
        for pattern, values in self.defaults.items():
            for key, value in values.items():
                if not isinstance(value, str | int | float):
                    raise Invalid(f"defaults.{pattern}.{key}", "must be one value", "Write it as on the command line.")

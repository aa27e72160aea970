"""The parts of `config.yaml` that say what is trouble, and who is told."""

import re
from dataclasses import dataclass
from typing import Literal

from rlconsole.config.causes import CAUSES
from rlconsole.config.formats.schema import Invalid, check_choice, check_pattern, check_positive

LABELS = {
    "completed": "COMPLETED",
    "unknown_end": "ENDED_UNKNOWN",
    "time_limit_before_step": "FAILED_RESOURCE",
    **{name: cause.label for name, cause in CAUSES.items()},
}
CONCERNS = (
    *("stalled", "no_log", "not_finite", "collapse", "crash_loop", "stuck", "came_back", "time_limit", "disk"),
    *("idle_gpus", "negative_age", "old_trajectories", "no_wandb"),
    *("no_signal", "entropy_collapse", "kl_blowup", "truncation", "slowdown"),
    *("waiting_for_resources", "simulator_errors"),
)
SERVICE_URL = r"[A-Za-z0-9]{2,20}://.*"
PLACEHOLDERS = ("{job}", "{log}", "{folder}", "{cluster}")


@dataclass(frozen=True)
class HealthSettings:
    """The limits beyond which a run counts as stalled or short of disk."""

    stall_seconds: float = 600
    """A run is stalled after this long with no step, at the soonest."""
    stall_factor: float = 4
    """It must also have missed this many of its usual steps."""
    silent_startup_seconds: float = 2700
    """How long a job may print nothing before its first step."""
    startup_seconds: float = 6 * 3600
    """How long it may take to reach that step."""
    disk_percent: float = 95
    """A disk or a quota that is this full gives a warning."""
    ignore: tuple[str, ...] = ()
    """Health rules to turn off."""

    def __post_init__(self) -> None:
        check_positive(
            self, "stall_seconds", "stall_factor", "silent_startup_seconds", "startup_seconds", "disk_percent"
        )
        for name in self.ignore:
            check_choice("ignore", name, CONCERNS)


@dataclass(frozen=True)
class AlertRule:
    """A condition of the user's own that raises an alert for matching runs."""

    name: str
    """What its alerts are called."""
    runs: tuple[str, ...] = ("*",)
    """Patterns for the names of the runs that it watches."""
    metric: str = ""
    """The metric that `above` or `below` judges."""
    above: float | None = None
    """It fires beyond this value."""
    below: float | None = None
    """It fires beyond this value."""
    steps: int = 1
    """For how many steps that must hold."""
    step: int | None = None
    """It fires when this step is reached."""
    checkpoint: bool = False
    """It fires for each new checkpoint."""

    def __post_init__(self) -> None:
        check_positive(self, "steps")
        if bool(self.metric) + (self.step is not None) + self.checkpoint != 1:
            raise Invalid("metric", "or 'step' or 'checkpoint' is needed, and only one of them", "Make it two rules.")
        if bool(self.metric) == (self.above is None and self.below is None):
            raise Invalid("above", "and 'below' go with 'metric', which needs one of them", "Add what is missing.")


@dataclass(frozen=True)
class Webhook:
    """An address that alerts are posted to."""

    url: str = ""
    """The address, or a variable that keeps it out of the file."""
    url_variable: str = ""
    """The address, or a variable that keeps it out of the file."""
    format: Literal["json", "slack", "discord"] = "json"
    """The shape of the message."""

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.url_variable):
            raise Invalid("url", "or 'url_variable' is needed, and only one of them", "Give the address one way.")
        if self.url and not re.fullmatch(r"https?://\S+", self.url):
            raise Invalid("url", "is not an address", "Start it with https://.")


@dataclass(frozen=True)
class AlertService:
    """A service that apprise sends alerts to, by an address such as `discord://ID/TOKEN`. No message quotes it."""

    url: str = ""
    """An address that apprise knows, or a variable that holds it."""
    url_variable: str = ""
    """An address that apprise knows, or a variable that holds it."""

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.url_variable):
            raise Invalid("url", "or 'url_variable' is needed, and only one of them", "Give the address one way.")
        if self.url and not re.fullmatch(SERVICE_URL, self.url):
            raise Invalid("url", "is not an address", "Write it as apprise does, such as ntfys://ntfy.sh/TOPIC.")
        if self.url_variable and not re.fullmatch(r"\w+", self.url_variable):
            raise Invalid("url_variable", "is not a variable's name", "Give the name alone, with no $.")


def _check_argv(argv: tuple[str, ...]) -> None:
    if not argv or (len(argv) == 1 and " " in argv[0]):
        raise Invalid("run", "must be a list of words", "Write it as [program, argument, ...]. No shell reads it.")


@dataclass(frozen=True)
class AlertCommand:
    """A program that is run for each alert."""

    run: tuple[str, ...]
    """A list of words. It gets the alert's JSON on stdin, and each field as `RLCONSOLE_FIELD`."""

    def __post_init__(self) -> None:
        _check_argv(self.run)


@dataclass(frozen=True)
class AlertSettings:
    """Where alerts go, and the user's own rules for raising them."""

    bell: bool = True
    """Whether an alert rings the terminal's bell."""
    webhooks: tuple[Webhook, ...] = ()
    commands: tuple[AlertCommand, ...] = ()
    rules: tuple[AlertRule, ...] = ()
    unreachable_seconds: float = 300
    """How long after its first failed poll a cluster raises an alert."""
    retry_seconds: float = 10
    """The wait after a failed delivery. It doubles up to ten minutes, for a day and at least 20 tries."""
    services: tuple[AlertService, ...] = ()

    def __post_init__(self) -> None:
        check_positive(self, "unreachable_seconds", "retry_seconds")


@dataclass(frozen=True)
class KeyCommand:
    """A program of the user's that a key runs for the selected run."""

    key: str
    """The key that runs it for the selected run."""
    run: tuple[str, ...]
    """A list of words, each of which may be `{job}`, `{cluster}`, `{log}` or `{folder}`."""
    changes: bool = True
    """Whether it is confirmed first and logged, and removed by `--read-only`."""

    def __post_init__(self) -> None:
        _check_argv(self.run)
        for word in self.run:
            if word not in PLACEHOLDERS and any(placeholder in word for placeholder in PLACEHOLDERS):
                fix = 'Make it a word of its own, or use "$RLCONSOLE_JOB" and its kin inside a script.'
                raise Invalid("run", f"has a placeholder inside {word[:40]!r}, where a shell could run it", fix)


@dataclass(frozen=True)
class ReportSettings:
    """Patterns for the metrics that a report's line shows."""

    timeout: str = ""
    """A pattern for the metric that `report` gives under this name."""
    full: str = ""
    """A pattern for the metric that `report` gives under this name."""
    close: str = ""
    """A pattern for the metric that `report` gives under this name."""

    def __post_init__(self) -> None:
        for key, pattern in vars(self).items():
            check_pattern(key, pattern)

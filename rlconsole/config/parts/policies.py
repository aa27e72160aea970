"""The `policies` of `config.yaml`: what the user has confirmed in advance."""

from collections.abc import Sequence
from dataclasses import dataclass

from rlconsole.config.causes import CAUSES
from rlconsole.config.contracts import matches
from rlconsole.config.formats.schema import Invalid, check_choice
from rlconsole.config.parts.oncall import CONCERNS, AlertRule
from rlconsole.text import parse_span

SIGNALS = ("HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "ALRM", "TERM", "CONT", "STOP", "TSTP", "URG")
VERBS = ("cancel", "requeue", "retry", "signal")
MAX_ACTIONS = 100
OWN_POLICY = "retries"
"""The name of the policy that a launch's own `retries` amounts to."""


@dataclass(frozen=True)
class Policy:
    """What is done, without asking, to a matching run that meets a condition."""

    when: tuple[str, ...]
    """One or more health rules, causes or alert rules."""
    then: str
    """`cancel`, `requeue`, `retry` or `signal NAME`. `signal B:NAME` reaches the batch script alone."""
    runs: tuple[str, ...] | None = ("*",)
    """Patterns for the names of the runs that it covers."""
    at_most: int = 1
    """How often it acts on one run, counted over the run's requeues and retries."""
    dry_run: bool = False
    """It only says what it would do."""
    before: str = ""
    """With `when: time_limit`, how long before the limit it acts."""
    name: str = ""
    """What alerts and logs call it. By default, `WHEN → THEN`."""

    def __post_init__(self) -> None:
        for key in ("when", "runs"):
            if not all(getattr(self, key) or [None]):
                raise Invalid(key, "is empty", "Give it a value, or remove the policy.")
        if not 1 <= self.at_most <= MAX_ACTIONS:
            raise Invalid("at_most", f"cannot be {self.at_most}", f"Give a number from 1 to {MAX_ACTIONS}.")
        self._check_action()
        if "cancelled" in self.when:
            raise Invalid("when", "cannot be 'cancelled'", "A run that someone has cancelled stays cancelled.")
        if self.before and (self.when != ("time_limit",) or self.verb == "retry"):
            raise Invalid("before", "goes only with 'when: time_limit', and not with 'retry'", "Remove it.")
        if self.before and not self.before_seconds:
            raise Invalid("before", f"cannot be {self.before[:60]!r}", "Write it as 90s, 10m or 1h.")

    def _check_action(self) -> None:
        check_choice("then", self.verb, VERBS)
        words = 2 if self.verb == "signal" else 1
        if len(self.then.split()) != words:
            fix = "Write cancel, requeue, retry, or signal with a name, such as 'signal USR1'."
            raise Invalid("then", f"cannot be {self.then[:60]!r}", fix)
        if self.signal:
            check_choice("then", self.signal.removeprefix("B:").removeprefix("SIG"), SIGNALS)

    def covers(self, *names: str) -> bool:
        return matches(self.runs or (), *names)

    @property
    def verb(self) -> str:
        return "".join(self.then.split()[:1])

    @property
    def signal(self) -> str:
        return "".join(self.then.split()[1:]).upper()

    @property
    def before_seconds(self) -> int:
        return parse_span(self.before) or 0

    @property
    def key(self) -> str:
        """What `at_most` is counted by. It outlasts an edit of the bound, the name or the runs."""
        return f"{'|'.join(sorted(self.when))}: {self.verb} {self.signal}".strip()

    @property
    def title(self) -> str:
        return self.name or f"{' or '.join(self.when)} → {' '.join(self.then.split())}"


def check_conditions(policies: Sequence[Policy], rules: Sequence[AlertRule], ignored: Sequence[str]) -> None:
    """What a policy waits for must be able to happen."""
    known = {*CONCERNS, *CAUSES, *(rule.name for rule in rules)}
    for index, policy in enumerate(policies):
        key = f"policies[{index}].when"
        for condition in policy.when:
            check_choice(key, condition, known)
            if condition in ignored and not (policy.before or (condition in CAUSES and policy.verb == "retry")):
                raise Invalid(key, f"is '{condition}', which 'health.ignore' turns off", "Remove one of the two.")

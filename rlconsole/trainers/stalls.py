"""What a trainer can ask of a job that has stopped making steps."""

from collections.abc import Callable
from dataclasses import dataclass

from rlconsole.cluster.connection import Connection


@dataclass(frozen=True)
class StallCheck:
    """A question about a stalled job, and its answer. The first that `explains` the stall is given as its cause."""

    question: str
    answer: str
    explains: bool = False
    fix: str = ""


@dataclass(frozen=True)
class StalledJob:
    """What is known of a job that has stalled. A time is None where no such file was found."""

    now: float
    stderr_modified: float | None
    events_modified: float | None
    waiting: str | None
    """The line in which it says what it waits for."""
    input_faults: tuple[str, ...] | None
    """What `StallChecks.find_input_faults` gave."""


class StallChecks:
    """A trainer's own checks for a stall. A trainer that needs no look at the disk overrides `answer` alone."""

    input_name = ""
    """What `find_input_faults` looks at, as in "cannot check the data set"."""
    input_lines = ""
    """A pattern for the lines at the start of the log that say where that is."""

    def find_input_faults(
        self, connection: Connection, printed: str, absolute: Callable[[str], str]
    ) -> tuple[str, ...] | None:
        """What is wrong with a quiet job's input, or None if `printed`, its `input_lines`, name none. It only reads."""
        return None

    def answer(self, job: StalledJob) -> tuple[StallCheck, ...]:
        raise NotImplementedError

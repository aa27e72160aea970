"""What the console asks of whatever runs a cluster's jobs: Slurm, or a plain host's own kernel."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.resources import Capacity, Efficiency
from rlconsole.errors import Unreachable

_WARNING = re.compile(r"(?i)\bwarning: |error: Ignoring ")


@dataclass(frozen=True)
class Output:
    status: int
    out: str
    err: str

    @property
    def failed(self) -> bool:
        """Slurm's commands can print an error and still exit 0."""
        return self.status != 0 or bool(self.errors)

    @property
    def errors(self) -> list[str]:
        return [line for line in self.err.splitlines() if "error" in line.lower() and not _WARNING.search(line)]

    @property
    def complaint(self) -> str:
        lines = (self.err.strip() or self.out.strip()).splitlines()
        return lines[-1][:300] if lines else f"exit status {self.status}"


class Scheduler(ABC):
    NOT_ON_PATH: str
    """What to do about a program that is missing."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.clock_offset = 0.0
        self.superseded: set[str] = set()
        """The keys of known jobs that the last poll showed to be only a part of another."""
        self.warning = ""
        """What the last poll could not find out."""

    def run(self, argv: Sequence[str], *, repeatable: bool = True, seconds: float = 0) -> Output:
        try:
            reply = self.connection.call("run", argv=list(argv), repeatable=repeatable, seconds=seconds)
        except ProbeError as error:
            if not error.missing:
                raise
            raise Unreachable(error.where, f"{argv[0]} is not on PATH", self.NOT_ON_PATH) from None
        self.clock_offset = reply["now"] - time.time()
        return Output(reply["status"], reply["out"], reply["err"])

    @abstractmethod
    def queue(self, selection: str = "--me") -> list[Job]:
        """The jobs that have not ended, and perhaps some that have."""

    def poll(self, known: Collection[Job], history_seconds: float) -> list[Job]:
        """The queue, for someone who has asked before."""
        return self.queue()

    @abstractmethod
    def history(self, seconds: float) -> list[Job]:
        """Recent jobs that a poll may lack."""

    @abstractmethod
    def lookup(self, ids: Sequence[str]) -> list[Job]: ...

    @abstractmethod
    def named(self, names: Collection[str], since: float) -> list[Job]:
        """Your jobs with these names, from a time on."""

    def guess_logs(self, jobs: Sequence[Job]) -> list[Job]:
        """For jobs whose logs are not known."""
        return list(jobs)

    @abstractmethod
    def submission(self, job: Job) -> tuple[str, tuple[str, str]]:
        """The submit line, and the script with a word on where it came from."""

    @abstractmethod
    def send(self, job: Job, argv: Sequence[str]) -> str:
        """Carries out a command that changes this job, once. Gives the complaint, if it was refused."""

    @abstractmethod
    def on_gpus_of(self, job: Job, query: Sequence[str]) -> list[str]:
        """This nvidia-smi command, made to see only the job's GPUs."""

    @abstractmethod
    def capacity(self) -> list[Capacity]: ...

    @abstractmethod
    def efficiency(self, job: Job) -> Efficiency: ...

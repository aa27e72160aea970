"""What the console asks of whatever runs a cluster's jobs: Slurm, or a plain host's own kernel."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.job import Job
from rlconsole.errors import Unreachable

Verb = Literal["cancel", "hold", "release", "requeue", "signal", "time_limit"]
_WARNING = re.compile(r"(?i)\bwarning: |error: Ignoring ")


@dataclass(frozen=True)
class Output:
    """What a program on the cluster printed, and its exit status."""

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


@dataclass(frozen=True)
class JobChange:
    """What the user wants done to a job, in no scheduler's syntax."""

    verb: Verb
    signal: str = ""
    """Its name, without SIG."""
    whole_tree: bool = True
    """Whether all that the job's script runs gets the signal too."""
    time_limit: str = ""
    """As the user typed it."""


@dataclass(frozen=True)
class Capacity:
    """The GPUs of one model in one partition. `free` is None if that cannot be told."""

    partition: str
    gpu: str
    free: int | None
    total: int


@dataclass(frozen=True)
class Efficiency:
    """How much of its CPUs and memory a job used."""

    cpu_percent: float | None
    memory_percent: float | None
    text: str


@dataclass(frozen=True)
class Gaps:
    """Why a cluster does not show the other people's jobs that were asked for."""

    unknown: tuple[str, ...] = ()
    """Such as `user ada`."""
    hidden: str = ""
    is_host: bool = False

    @property
    def words(self) -> str:
        if self.is_host:
            return "a plain host shows only your own runs"
        return "; ".join(filter(None, [*(f"unknown {name}" for name in self.unknown), self.hidden]))


@dataclass(frozen=True)
class DoctorCheck:
    """One line of `rlconsole doctor`."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


class Scheduler(ABC):
    """Reads and changes one cluster's jobs. It alone knows the commands for that."""

    MAIN_PROGRAM: ClassVar[str]
    """The one that shows whether PATH is set up."""
    NOT_ON_PATH: ClassVar[str]
    """What to do about a program that is missing."""
    DOCTOR_CHECKS: ClassVar[Mapping[str, Callable[["Scheduler"], DoctorCheck]]]
    """By name, in the order that they run."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.clock_offset = 0.0
        self.superseded: set[str] = set()
        """The keys of known jobs that the last poll showed to be only a part of another."""
        self.warning = ""
        """What the last poll could not find out."""

    def run(self, argv: Sequence[str], *, repeatable: bool = True, seconds: float = 0, **more: Any) -> Output:
        try:
            reply = self.connection.call("run", argv=list(argv), repeatable=repeatable, seconds=seconds, **more)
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

    def poll_history(self, seconds: float) -> list[Job]:
        """Like `poll`, this and `poll_lookup` give other people's jobs too, where those are watched."""
        return self.history(seconds)

    def poll_lookup(self, ids: Sequence[str]) -> list[Job]:
        return self.lookup(ids)

    def gaps(self, jobs: Collection[Job]) -> Gaps:
        """What is missing from all that the polls have given."""
        return Gaps()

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
    def check_verb(self, verb: Verb) -> None:
        """Raises `Refused` if that cannot be done to any job here."""

    @abstractmethod
    def command(self, job: Job, change: JobChange) -> tuple[str, ...]:
        """How the change is shown and logged. This asks the cluster nothing."""

    def cancel_warnings(self, job: Job) -> list[str]:
        """What the user should know before this live job is cancelled."""
        return []

    @abstractmethod
    def send(self, job: Job, change: JobChange) -> str:
        """Carries the change out, once. Gives the complaint, if it was refused."""

    @abstractmethod
    def shell_script(self, job: Job) -> str:
        """A line of `sh` that becomes an interactive shell where this running job is."""

    @abstractmethod
    def on_gpus_of(self, job: Job, query: Sequence[str]) -> list[str]:
        """This nvidia-smi command, made to see only the job's GPUs."""

    @abstractmethod
    def nodes_of(self, job: Job) -> list[str]:
        """The names of the machines that this running job is on."""

    def addresses_of(self, nodes: Collection[str]) -> dict[str, list[str]]:
        """The IP addresses of those machines whose addresses can be learnt."""
        return {}

    @abstractmethod
    def on_each_node(self, job: Job, nodes: Sequence[str], argv: Sequence[str]) -> list[str]:
        """A short command, made to run once on each of the job's nodes and to take nothing from the job."""

    @abstractmethod
    def shell_on(self, job: Job, node: str) -> list[str]:
        """A `sh -s` on one of the job's nodes, which passes bytes on as they come and takes nothing from the job."""

    def earlier_lives(self, jobs: Sequence[Job]) -> dict[str, list[Job]]:
        """By the key of each requeued job, the times that it ran before, oldest first."""
        return {}

    @abstractmethod
    def capacity(self) -> list[Capacity]: ...

    @abstractmethod
    def efficiency(self, job: Job) -> Efficiency: ...

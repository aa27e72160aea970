"""One Slurm job, or one process of a plain host. A requeue starts a job again, but it stays the same job."""

import re
import signal as signals
from dataclasses import dataclass

from rlconsole.cluster.slurm import ids
from rlconsole.cluster.slurm.steps import JobStep
from rlconsole.errors import Refused

ENDED = frozenset(
    {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"}
)
WAITING = frozenset(
    {"PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING"}
)
UNKNOWN = "UNKNOWN"
REVOKED = "REVOKED"
"""A sibling cluster of the federation took the job, so this cluster cannot say how it goes."""
ENDED_UNSEEN = "ENDED"
"""A plain host's process is gone, and nobody saw its exit status."""
_USUAL_SIGNALS = (signals.SIGABRT, signals.SIGKILL, signals.SIGSEGV, signals.SIGTERM)


@dataclass(frozen=True, slots=True)
class Process:
    """The process that a job is on a plain host."""

    boot: str
    pid: int
    ticks: int
    """When it started, counted from the boot."""
    service: str = ""
    gpu_held: bool | None = None
    """Whether it has been seen to hold the GPUs expected of it. None if nvidia-smi cannot tell."""
    gpu_note: str = ""
    gpu_lacked_at: float | None = None
    gpu_uuids: tuple[str, ...] = ()

    @property
    def identity(self) -> list[str | int]:
        return [self.boot, self.pid, self.ticks]


@dataclass(frozen=True, slots=True)
class FileSearch:
    """What the last search for a job's metric files came to, besides the files that it found."""

    at: float = 0
    tries: int = 0
    occasion: int = 0
    hints: int = 0
    """Two checksums of what was known of the job then."""
    chosen: str = ""
    """The folder that the user had attached to it, or to an earlier job of its script."""
    written: tuple[str, ...] = ()
    """The files that its processes were seen to write."""
    of_others: tuple[str, ...] = ()
    """Those that a stranger's were."""
    candidates: tuple[str, ...] = ()
    """Folders and files that may be its own, or may be another run's."""
    cut: str = ""
    """A folder that was too large to list."""
    unfinished: str = ""
    """A folder below which more had changed than may be listed."""
    is_buffered: bool = False
    """Its script starts Python with its output buffered."""


@dataclass(frozen=True, slots=True)
class Job:
    """What is known of one job. `id` is as the scheduler shows it, and `raw_id` is its own plain number."""

    id: str
    raw_id: str
    name: str
    state: str
    submitted: float = 0
    first_submitted: float = 0
    started: float | None = None
    ended: float | None = None
    time_limit: float | None = None
    reason: str = ""
    partition: str = ""
    account: str = ""
    qos: str = ""
    user: str = ""
    nodes: str = ""
    batch_host: str = ""
    resources: str = ""
    gpus: str = ""
    workdir: str = ""
    stdout: str | None = None
    stderr: str | None = None
    log_guessed: bool = False
    dependency: str = ""
    after: str = ""
    """Every dependency ever seen: Slurm drops one once it is met."""
    restarts: int = 0
    exit_code: int | None = None
    exit_code_is_exact: bool = False
    """Older accounting takes 128 off a larger exit code."""
    signal: int = 0
    command: str = ""
    submit_line: str = ""
    lost_at: float | None = None
    first_name: str = ""
    """What it was called, if it has been renamed."""
    id_is_reused: bool = False
    """Accounting gave an older job of the user's under the same id."""
    process: Process | None = None
    steps: tuple[JobStep, ...] | None = None
    """Of a COMPLETED job, once accounting has answered for it."""
    file_search: FileSearch | None = None
    expected_start: float | None = None
    """Slurm's estimate, while it waits."""
    is_foreign: bool = False
    """It is another user's."""
    failed_node: str = ""
    """The node whose failure ended it, which accounting knows from Slurm 23.02 on."""
    addresses: tuple[str, ...] | None = None
    """Each `ADDRESS NODE`. They are looked up once it has ended badly on several nodes."""

    @property
    def key(self) -> str:
        """Ids come round again, so an id alone does not name a job."""
        return f"{self.raw_id}@{self.process.ticks if self.process else self.first_submitted:.0f}"

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED or self.state == ENDED_UNSEEN

    @property
    def reporter(self) -> str:
        """Whose word its state is."""
        return "the host" if self.process else "Slurm"

    @property
    def is_waiting(self) -> bool:
        return self.state in WAITING

    @property
    def is_out_of_sight(self) -> bool:
        return self.state in (UNKNOWN, REVOKED)

    @property
    def is_live(self) -> bool:
        return not self.has_ended and not self.is_out_of_sight

    @property
    def fatal_signal(self) -> int:
        """The signal that ended it or its script's last command, which a shell reports as 128 and the signal."""
        code = self.exit_code or 0
        if self.signal:
            return self.signal
        if 128 < code < 160:
            return code - 128
        return code if code in _USUAL_SIGNALS and not (self.exit_code_is_exact or self.process) else 0

    @property
    def has_run(self) -> bool:
        return self.started is not None or self.restarts > 0

    @property
    def serial(self) -> int:
        """For ordering jobs by their ids."""
        return ids.serial(self.raw_id)

    @property
    def base_id(self) -> str:
        """The array's or heterogeneous job's own id."""
        return ids.base(self.id)

    @property
    def base_serial(self) -> int:
        return ids.serial(self.id)

    @property
    def task(self) -> str:
        """An array index, or a range of them in brackets."""
        return ids.task(self.id)

    @property
    def task_label(self) -> str:
        return ids.task_label(self.id)

    @property
    def is_task_range(self) -> bool:
        """Whether it is one row for several waiting tasks of an array."""
        return ids.is_task_range(self.id)

    @property
    def waiting_tasks(self) -> list[int]:
        """The indexes in such a row."""
        return ids.waiting_tasks(self.id)

    @property
    def is_component(self) -> bool:
        """Whether it is a part of a heterogeneous job."""
        return ids.is_component(self.id)

    @property
    def runs_script(self) -> bool:
        return ids.runs_script(self.id)

    @property
    def control_id(self) -> str:
        """The id that commands take."""
        return ids.for_control(self.id)

    def has_id(self, word: str) -> bool:
        """Whether what a user typed names this job, one of its tasks, or the array that it is a task of."""
        if word in (self.id, self.control_id, self.base_id) or (word == self.raw_id and not self.task):
            return True
        return ids.covers_task(self.id, word)

    @property
    def is_held(self) -> bool:
        return self.is_waiting and bool(re.search("held|hold|SPECIAL_EXIT", self.reason + self.state, re.IGNORECASE))

    @property
    def is_stuck(self) -> bool:
        return self.is_waiting and self.reason == "DependencyNeverSatisfied"

    @property
    def released_by(self) -> set[str]:
        """The jobs that it waits for in a way that a cancel satisfies."""
        if not self.is_waiting:
            return set()
        return {job_id for kind, job_id in ids.awaited(self.dependency) if kind in ids.RETRY_DEPENDENCIES}

    def check_own(self) -> None:
        """Slurm would let root or an account's coordinator change another user's job."""
        if self.is_foreign:
            cause = f"it belongs to {self.user}, and other people's runs are only watched"
            raise Refused(f"job {self.id}", cause, "Nothing was changed.")

    @property
    def logs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for path in (self.stdout, self.stderr) if path))

"""What one log has shown so far, apart from its metrics. Its size does not depend on the log's."""

import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from rlconsole.trainers.base import TQDM, Record, Sign, Trainer, clock_seconds, stamp
from rlconsole.trainers.failures.details import add_detail
from rlconsole.trainers.failures.signatures import SHIPPED, Signatures
from rlconsole.trainers.parsing.complaints import COMPLAINT_SIGNS, NO_RESOURCES, Complaint, repeated
from rlconsole.trainers.parsing.notes import Notes
from rlconsole.trainers.parsing.problems import MAX_HEADLINE, TRACEBACK, Problem, find_problem
from rlconsole.trainers.parsing.voices import Voice, Voices

MAX_PROBLEMS = 24
RECENT_STEPS = 32
# Buffered stdout lands after the traceback that ended it, so a few later steps do not prove survival.
BUFFER_BYTES = 16 << 10
MAX_USAGE = 120
LONGEST_SECONDS = 6 * 3600
SIDE_TIMES = (
    "timing/eval",
    "timing/save_checkpoints",
    "timing/save_hf_model",
    "timing_s/testing",
    "timing_s/save_checkpoint",
)
PASSING_NOTES = ("busy", "waiting", "stopped_early")
"""They hold until the next step."""
_MARGIN = re.compile(
    r" *[|+] (?:Exception Group )?|\[?(?:[A-Z][a-z]{2} +\d+ )?[\d/T :.,Z+-]*?\d\d:\d\d:\d\d[\d.,Z]*\]?:? "
)
WANDB = "W&B"
COMMON_STAGES = (
    Sign(WANDB, "View run at ", r"wandb: .{0,200}View run at "),
    Sign(WANDB, "Tracking run with wandb", r"wandb: "),
)
COMMON_NOTES = (
    Sign("wandb_url", "View run ", r"wandb: .{0,200}View run (?:\S.{0,500} )?at:? (https?://\S{1,500}/runs/[^\s?]+)"),
    Sign("wandb_folder", "Run data is saved locally in ", r"saved locally in (.+)"),
    Sign("wandb_folder", "wandb sync ", r"wandb: wandb sync (\S*run-\S+)"),
    Sign("log_folder", "Saving tensorboard log to ", r"log to (.+?)\.?$"),
    Sign("wandb_offline", "W&B syncing is set to"),
    Sign("wandb_offline", "WANDB_MODE=", r"WANDB_MODE=\W?(offline|disabled|dryrun)"),
    Sign("wandb_wanted", "wandb", r"^wandb: Currently logged in|[ .-]logger[=: ] ?\S{0,20}wandb|'wandb_enabled': True"),
    Sign("busy", "Saving checkpoint"),
    Sign("busy", "Started: '", r"Started: '(eval|save_\w+)'"),
    Sign("busy", "Starting validation"),
    # PPO also stops the epochs of one update early, when their KL is too high.
    Sign(
        "stopped_early",
        "arly stop",
        r"(?i)^(?!.*\bkl\b)(?:.{0,200}[-:\]|] )?\W{0,4}early stop(?:ping|ped)?\b(?!.*(?:patience|abled))",
    ),
    Sign("task_died", "srun: error: ", r"srun: error: \S+: tasks? [\d,-]+: .+"),
    Sign("step_aborted", "srun: Job step aborted"),
    Sign("srun_stopped", "srun: forcing job termination"),
    *COMPLAINT_SIGNS,
)
_BAR = re.compile(TQDM)
# Where a logger puts a line's time. A date further in is something that the line says.
_LINE_TIME = re.compile(r"\W{0,3}(?:[A-Z]+\W{1,3})?(?:\d{4}-)?(\d\d-\d\d[ T]\d\d:\d\d:\d\d)")


@dataclass(frozen=True)
class Signs:
    """The lines that are sought in one log."""

    stages: tuple[Sign, ...]
    notes: tuple[Sign, ...]
    failures: Signatures

    @classmethod
    def of(cls, trainer: Trainer | None, known: Iterable[Trainer], failures: Signatures = SHIPPED) -> "Signs":
        of_launchers = tuple(sign for other in known if other.driver_log for sign in other.driver_log.notes)
        if trainer is None:
            return cls(COMMON_STAGES, COMMON_NOTES + of_launchers, failures)
        return cls(COMMON_STAGES + trainer.stages, COMMON_NOTES + of_launchers + trainer.notes, failures)


@dataclass(slots=True)
class Evidence:
    """A line that proves something, and when it came."""

    line: str
    at: float
    """The file's time when the line was first read: no earlier than the line itself."""


@dataclass(frozen=True)
class Done:
    """Where the trainer said that it had finished."""

    at: float
    offset: int
    open_step: int | None = None


@dataclass(frozen=True)
class StepBar:
    """A progress bar that counts the steps, as it stood when it first showed the last of them."""

    step: int
    total: int
    elapsed: float


@dataclass(frozen=True)
class Usage:
    """Percentages."""

    at: float
    gpu: float | None = None
    gpu_memory: float | None = None
    memory: float | None = None


@dataclass(slots=True)
class Facts:
    """What one log has shown of its trainer, stages, steps and problems. Its fields are stored between reads."""

    trainer: str | None = None
    stages: dict[str, Evidence] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    """The stored form. Other packages read `noted`."""
    problems: list[Problem] = field(default_factory=list)
    first_step: int | None = None
    last_step: int | None = None
    proof: Evidence | None = None
    step_at: float | None = None
    step_stamp: float | None = None
    total: int | None = None
    skipped: int = 0
    step_seconds: list[float] = field(default_factory=list)
    slowest: float = 0
    """The longest wait for a step so far, evaluations and saves included, and the first step left out."""
    usage: list[Usage] = field(default_factory=list)
    not_finite: list[str] = field(default_factory=list)
    traceback: bool = False
    margin: bool = False
    chaining: bool = False
    threads: int = 0
    """How many threads have announced an exception that has not been printed yet."""
    voices: Voices = field(default_factory=Voices)
    done: Done | None = None
    counts_from: int | None = None
    step_offset: int = 0
    """Where the text that held the last step ends."""
    step_gaps: list[int] = field(default_factory=list)
    """How far apart its last three steps were."""
    has_metrics: bool = False
    """Its last step was more than a progress bar's count."""
    first_step_offset: int = 0
    arrival_gaps: list[float] = field(default_factory=list)
    """The last three waits, in seconds, until the file had more steps."""
    complaints: dict[str, Complaint] = field(default_factory=dict)
    """Replaced and never changed, since copies of the facts share it."""
    bar: StepBar | None = None
    step_after: float | None = None
    """A time at which the last step had not come yet, if the log was read before it."""

    @property
    def stride(self) -> int:
        """Every how many steps the trainer logs one. One wide gap among narrow ones is only a lost line."""
        return min(self.step_gaps, default=1)

    @property
    def noted(self) -> Notes:
        """Its `notes`, by name and type."""
        return Notes.of(self.notes)

    def see_line(
        self,
        signs: Signs,
        voice: Voice,
        line: str,
        offset: int,
        at: float,
        open_step: Callable[[], int | None],
    ) -> None:
        """`open_step` gives the step that has been printed and not yet closed, which this line comes after."""
        for sign in signs.stages:
            if sign.text in line and sign.name not in self.stages and _said(sign, voice, line) is not None:
                self.stages[sign.name] = Evidence(line.strip()[:MAX_HEADLINE], at)
                self._stop_waiting()
                if voice != "worker" and not any(problem.fatal for problem in self.problems):
                    for problem in self.problems:
                        problem.steps_after = max(1, problem.steps_after)  # startup went on, so it was caught
        for sign in signs.notes:
            if sign.text in line and (value := _said(sign, voice, line)) is not None:
                if sign in COMPLAINT_SIGNS:
                    self._see_complaint(sign, line, offset, at, open_step())
                    break
                self.notes[sign.name] = value[:1000]
                if sign.name == "finished":
                    self.done = Done(at, offset, open_step())
        if "%|" in line and voice != "worker":
            self._see_bar(line, at)
        failures = signs.failures
        if self.problems and add_detail(self.problems, voice, line, failures):
            return
        found = self._mains_problem(line, failures) if voice == "main" else find_problem(voice, line, failures)
        if found:
            found.offset = offset
            found.at = at
            found.open_step = open_step()
            self._keep(found)

    def _see_complaint(self, sign: Sign, line: str, offset: int, at: float, open_step: int | None) -> None:
        step = self.last_step if open_step is None else open_step
        complaint = repeated(self.complaints.get(sign.name), sign, line, offset, step, at)
        self.complaints = {**self.complaints, sign.name: complaint}

    def _stop_waiting(self) -> None:
        if NO_RESOURCES in self.complaints:
            self.complaints = {name: said for name, said in self.complaints.items() if name != NO_RESOURCES}

    def _see_bar(self, line: str, at: float) -> None:
        """A bar that is drawn again with the same count shows how old that step is."""
        found = _BAR.search(line)
        if found is None or int(found[1]) != self.last_step or self.step_at is None:
            return
        bar = StepBar(int(found[1]), int(found[2]), clock_seconds(found[3]))
        if self.bar is None or self.bar.step != bar.step or bar.elapsed < self.bar.elapsed:
            self.bar = bar if self.total in (None, bar.total) else None
        elif self.bar.total == bar.total and bar.elapsed > self.bar.elapsed:
            self.step_at = min(self.step_at, max(self.step_after or 0, at - (bar.elapsed - self.bar.elapsed)))

    def _mains_problem(self, line: str, failures: Signatures) -> Problem | None:
        """Only these lines are followed as tracebacks, so that no actor's line can open or close one."""
        if TRACEBACK in line:
            # A wrapper such as `ts`, or an exception group, puts something before every line of a traceback.
            self.traceback = True
            self.margin = _MARGIN.fullmatch(line.partition(TRACEBACK)[0]) is not None
            return None
        if self.margin and (margin := _MARGIN.match(line)):
            line = line[margin.end() :] or " "
        if line.startswith(("Exception in thread", "Exception ignored", "--- Logging error")):
            self.threads = min(self.threads + 1, 8)
        elif line.startswith(("During handling of the above", "The above exception was the direct cause")):
            self.chaining = True
        elif problem := find_problem("main", line, failures, in_traceback=self.traceback):
            if problem.kind in ("exception", "wrapper"):
                earlier = [other for other in self.problems if other.voice == "main"]
                problem.aside |= self.threads > 0 or (self.chaining and bool(earlier) and earlier[-1].aside)
                problem.chained = self.chaining
                self.chaining = False
                self.threads = max(0, self.threads - 1)
                self.traceback = self.threads > 0 or "ray::" in problem.headline  # the task's own traceback follows
            return problem
        return None

    def _keep(self, problem: Problem) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            del self.problems[_least_telling(self.problems)]
        self.problems.append(problem)

    def backdate(self, line: str, modified: float, earliest: float) -> None:
        """A log that chatters is newer than its last step. A late line's time, which may lack a year, says how much."""
        found = _LINE_TIME.match(line)
        latest = found and stamp(f"{time.gmtime(self.step_stamp or 0).tm_year}-{found[1]}")
        if self.step_stamp and self.step_at and latest and latest > self.step_stamp:
            self.step_at = min(self.step_at, max(earliest, modified - (latest - self.step_stamp)))

    def see_usage(self, sample: Usage) -> None:
        """Older samples are thinned, so that a run of any length keeps its whole shape."""
        kept = (
            self.usage
            if len(self.usage) < MAX_USAGE
            else self.usage[: -MAX_USAGE // 2 : 2] + self.usage[-MAX_USAGE // 2 :]
        )
        self.usage = [*kept, sample]

    def _time(self, record: Record, at: float, written: float | None) -> Record:
        previous = self.step_stamp
        self.step_stamp = written or stamp(record.line)
        steps = record.step - self.last_step if self.last_step is not None and self.proof else 0
        stamped = max(0, self.step_stamp - previous) if previous and self.step_stamp and steps > 0 else None
        if record.seconds is None:
            record = Record(record.step, record.metrics, record.line, stamped, *record[4:])
        # With no times in the log, how far apart the steps arrived will do.
        arrived = (at - self.step_at) / steps if self.step_at and at > self.step_at and steps > 0 else None
        if (seconds := arrived if record.seconds is None else record.seconds) is not None and 0 <= seconds < math.inf:
            self.step_seconds = [*self.step_seconds[1 - RECENT_STEPS :], seconds]
            extras = 0.0
            for key in SIDE_TIMES:
                extras += record.metrics.get(key, 0)
            for wait in (seconds + extras, stamped or 0) if steps > 0 else (extras,):
                if self.slowest < wait < LONGEST_SECONDS:
                    self.slowest = wait
        return record

    def see_step(self, record: Record, offset: int, at: float, written: float | None = None) -> Record:
        """Returns the record. If it reports no duration, that is taken from when it was `written`, or from its line."""
        if not record.trained:
            return record
        record = self._time(record, at, written)
        if self.proof is None:
            self.first_step_offset = offset
        elif self.step_at and at > self.step_at:
            self.arrival_gaps = [*self.arrival_gaps[-2:], at - self.step_at]
        for name in PASSING_NOTES:
            self.notes.pop(name, None)
        self._stop_waiting()
        if self.bar and "%|" not in record.line:  # its metrics may come long after its bar, as after an evaluation
            self.bar = None
        if self.step_at is not None and at > self.step_at:
            self.step_after = self.step_at
        if self.first_step is None:
            self.first_step = record.step
        if self.proof is None:
            self.proof = Evidence(record.line.strip()[:MAX_HEADLINE], at)
        restarted = self.last_step is not None and record.step < self.last_step
        if self.last_step is not None and record.step > self.last_step:
            self.step_gaps = [*self.step_gaps[-1:], record.step - self.last_step]
        if not (self.done and self.done.open_step == record.step):
            self.notes.pop("finished", None)
            self.done = None
        self.notes.pop("finished_earlier", None)
        self.last_step = record.step
        self.has_metrics = bool(record.metrics)
        self.step_at = at
        self.traceback = False
        self.threads = 0
        self.not_finite = []
        if not math.isfinite(sum(record.metrics.values())):
            self.not_finite = [key for key, value in record.metrics.items() if not math.isfinite(value)][:8]
        if self.problems:
            self._outlive_problems(record.step, offset, restarted=restarted)
        return record

    def _outlive_problems(self, step: int, offset: int, *, restarted: bool) -> None:
        kept = []
        for problem in self.problems:
            if problem.open_step == step:
                kept.append(problem)
            elif problem.voice == "main" and not restarted and offset - problem.offset < BUFFER_BYTES:
                problem.steps_after += 1
                kept.append(problem)
        self.problems = kept

    def reached(self, total: int | None) -> bool:
        """Whether the last step is the last of `total`."""
        if self.last_step is None or not total:
            return False
        from_zero = self.first_step == 0 or (self.first_step != 1 if self.counts_from is None else not self.counts_from)
        return self.last_step >= (max(1, total - 1) if from_zero else total)

    def for_next_life(self, trainer: str | None) -> "Facts":
        """What still holds once a requeue has emptied the log."""
        kept = Facts(trainer, first_step=self.first_step, last_step=self.last_step, total=self.total)
        kept.step_at = self.step_at
        kept.step_seconds = self.step_seconds
        kept.slowest = self.slowest
        kept.voices = Voices(self.voices.driver)
        kept.counts_from = self.counts_from
        if self.total:
            kept.notes["total"] = str(self.total)
        if self.reached(self.total) or self.notes.keys() & {"finished", "finished_earlier"}:
            kept.notes["finished_earlier"] = ""
        return kept


def _said(sign: Sign, voice: Voice, line: str) -> str | None:
    return sign.find(line) if voice != "worker" or sign.from_workers else None


def _least_telling(problems: list[Problem]) -> int:
    """Chatter, or one line from every rank, must not push out the driver's error or the first sign of a fault."""
    sorts = [
        (problem.signature or problem.headline, problem.voice, problem.aside, problem.fatal) for problem in problems
    ]
    last = {sort: index for index, sort in enumerate(sorts)}

    def worth(index: int) -> tuple[bool, ...]:
        problem = problems[index]
        is_repeat = index < last[sorts[index]] and sorts.index(sorts[index]) < index
        return (
            not (is_repeat or problem.is_mere_report),
            problem.fatal,
            not problem.aside or problem.rank in ("decisive", "root"),
            problem.voice != "worker",
            problem.cause != "exception",
        )

    return min(range(len(problems)), key=worth)

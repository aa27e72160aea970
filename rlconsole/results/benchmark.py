"""Fetches pinned checkpoints, runs the configured command on each, and reads its figures."""

import contextlib
import glob
import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count, islice
from pathlib import Path

from rlconsole.config.parts.results import BenchmarkSettings
from rlconsole.control.job_control import check_writable
from rlconsole.errors import UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.probe.metrics.records import numbers
from rlconsole.results import gpu, scores
from rlconsole.results.fetching import sync
from rlconsole.results.fetching.pins import Pin
from rlconsole.results.scores import Score
from rlconsole.text import strip_escapes
from rlconsole.trainers.base import NUMBER, json_numbers

MAX_REPORT = 16 << 20
MAX_NUMBERS = 1000
TAIL_BYTES = 256 << 10
_PRINTED = re.compile(rf"\s*([A-Za-z][\w/ .-]{{0,80}}?)\s*[:=]\s*({NUMBER})\s*(%?)\s*")


@dataclass(frozen=True)
class BenchmarkRun:
    """One benchmark of one checkpoint, before it is run."""

    pin: Pin
    checkpoint: Path
    folder: Path
    output: Path
    """Where its raw output will go, with a number after it if that is taken."""
    plan: sync.SyncPlan | None
    task: str
    trained_seconds: float | None

    def values(self, output: Path) -> dict[str, str]:
        paths = {"checkpoint": self.checkpoint, "folder": self.folder, "output": output}
        return {name: str(value) for name, value in (paths | {"step": self.pin.step, "task": self.task}).items()}

    def argv(self, settings: BenchmarkSettings, output: Path | None = None) -> list[str]:
        words = {f"{{{name}}}": value for name, value in self.values(output or self.output).items()}
        return [words.get(word) or os.path.expanduser(word) for word in settings.command]


def settings_of(fleet: Fleet) -> BenchmarkSettings:
    settings = fleet.config.settings.results.benchmark
    if not settings.command:
        fix = "Add 'results: {benchmark: {command: [PROGRAM, \"{checkpoint}\"]}}'."
        raise UserError(str(fleet.config.folder / "config.yaml"), "no benchmark command is configured", fix)
    return settings


def _trial(fleet: Fleet, pin: Pin, task: str) -> BenchmarkRun:
    reference = pin.reference
    settings = settings_of(fleet)
    plan = None
    checkpoint = Path(pin.path)
    folder = Path(reference.given or os.path.dirname(pin.path))
    if reference.cluster:
        plan = sync.plan_for(fleet, reference)
        checkpoint = plan.add_checkpoint(pin.path)
        folder = plan.home_for(pin.path)
        if remote := plan.folder_holding(pin.path):  # a policy is rebuilt from the config beside it
            plan.add(f"{remote}/params", folder / "params", optional=True)
    task = task or reference.target.notes.task or ""
    if "{task}" in settings.command and not re.match(r"\w", task):
        raise UserError(reference.name, "the command needs its task, which its log does not name", "Pass --task NAME.")
    base = sync.root(fleet) / os.path.expanduser(settings.output)
    output = base / folder.name / f"{pin.step}-{time.strftime('%Y%m%d-%H%M%S')}"
    return BenchmarkRun(pin, checkpoint, folder, output, plan, task, reference.seconds)


def plan(fleet: Fleet, pins: Sequence[Pin], task: str = "") -> list[BenchmarkRun]:
    return [_trial(fleet, pin, task) for pin in {(pin.reference.cluster, pin.path): pin for pin in pins}.values()]


def _sha256(path: Path) -> str:
    def of_file(file: Path) -> str:
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()

    if not path.is_dir():
        return of_file(path)
    listed = [(str(file.relative_to(path)), of_file(file)) for file in sorted(path.rglob("*")) if file.is_file()]
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()


def _reports(fleet: Fleet, trial: BenchmarkRun) -> dict[str, int]:
    """Where a command that takes no output folder leaves its figures, with the files' times."""
    patterns = [f"{glob.escape(str(trial.folder))}/benchmark_results/*.json"]
    patterns += [
        os.path.join(glob.escape(str(sync.root(fleet))), os.path.expanduser(report))
        for report in settings_of(fleet).reports
    ]
    found = {}
    for path in (path for pattern in patterns for path in glob.iglob(pattern, recursive=True)):
        with contextlib.suppress(OSError):
            found[path] = os.stat(path).st_mtime_ns
    return found


def printed_numbers(text: str) -> dict[str, float]:
    """From `name: value` lines and lines of JSON. The last of a name counts, and a percentage becomes a fraction."""
    found: dict[str, float] = {}
    for line in strip_escapes(text).splitlines():
        if line.startswith("{"):
            found |= json_numbers(line) or {}
        elif len(line) < 200 and (pair := _PRINTED.fullmatch(line)):
            found[pair[1].replace(" ", "_")] = float(pair[2]) / (100 if pair[3] else 1)
    return found


def _numbers(output: Path, reports: Sequence[Path]) -> dict[str, float]:
    found: dict[str, float] = {}
    for path in reports:
        with contextlib.suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
            found |= numbers(json.loads(file.read(MAX_REPORT)))
    if not found:
        with (output / "stdout.log").open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - TAIL_BYTES))
            found = printed_numbers(file.read().decode(errors="replace"))
    return dict(islice(sorted(found.items(), key=lambda pair: pair[0].count("/")), MAX_NUMBERS))


def _new_folder(wanted: Path) -> Path:
    wanted.parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        with contextlib.suppress(FileExistsError):
            path = wanted.with_name(f"{wanted.name}-{number}") if number > 1 else wanted
            path.mkdir()
            break
    return path


@dataclass
class BenchmarkSession:
    """Goes through the trials in order. Another thread may read how far it is, or set `stop`."""

    fleet: Fleet
    trials: Sequence[BenchmarkRun]
    again: bool = False
    tell: Callable[[], object] = lambda: None
    stop: threading.Event = field(default_factory=threading.Event)
    scores: list[Score] = field(default_factory=list)
    reused: int = 0
    doing: object = ""

    def _say(self, doing: object) -> None:
        self.doing = doing
        self.tell()

    def _fetch(self, plan: sync.SyncPlan) -> str:
        self._say(progress := sync.SyncProgress())
        sync.fetch([plan], progress, self.stop, thorough=True, tell=self.tell)
        problems = [*plan.unreadable, *(f"{problem.file.local}: {problem.note}" for problem in progress.problems)]
        return problems[0] if problems else ""

    def _measure(self, trial: BenchmarkRun, score: Score, lock: int) -> Score:
        fleet = self.fleet
        settings = settings_of(self.fleet)
        root = sync.root(self.fleet)
        output = _new_folder(trial.output)
        before = _reports(fleet, trial)
        variables = {f"RLCONSOLE_{name.upper()}": value for name, value in trial.values(output).items()}
        argv = trial.argv(settings, output)
        self._say("running")
        with sync.logged(fleet, trial.pin.reference, argv) as wrong:
            error = gpu.run(argv, root, variables, output, lock, self.stop, settings.timeout_minutes * 60)
            new = [Path(path) for path, at in _reports(fleet, trial).items() if before.get(path) != at]
            found = {} if error else _numbers(output, sorted(output.glob("*.json")) or sorted(new))
            if not error and all(value is None for value in scores.figures(found, settings).values()):
                error = "no figure in its output"
            if error:
                wrong.append(error)
        score = replace(score, output=str(output), at=time.time(), numbers=found, error=error)
        (output / "rlconsole-score.json").write_text(json.dumps(asdict(score) | {"argv": argv}, indent=1))
        scores.keep(fleet, score)
        return score

    def _score(self, trial: BenchmarkRun) -> Score:
        pin = trial.pin
        command = settings_of(self.fleet).command
        score = Score(pin.reference.name, pin.step, pin.path, str(trial.checkpoint), command, trial.task)
        score = replace(score, trained_seconds=trial.trained_seconds)
        if trial.plan and (problem := self._fetch(trial.plan)):
            return replace(score, error=problem)
        with gpu.turn(self.fleet.config.state, self.stop, lambda: self._say("waiting for another benchmark")) as lock:
            self._say("checking")
            score = replace(score, sha256=_sha256(trial.checkpoint))
            for old in [] if self.again else reversed(scores.kept(self.fleet)):
                if (old.checkpoint, old.sha256, old.command, old.task) == (
                    score.checkpoint,
                    score.sha256,
                    command,
                    score.task,
                ):
                    self.reused += 1
                    return replace(score, output=old.output, at=old.at, numbers=old.numbers)
            return self._measure(trial, score, lock)

    def run(self) -> None:
        check_writable(self.fleet)
        for trial in self.trials:
            try:
                self.scores.append(self._score(trial))
            except OSError as error:
                raise from_os(error, trial.output) from None

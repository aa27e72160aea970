"""What to fetch of a run, where it goes, and how that went. Nothing is ever deleted, here or there."""

import contextlib
import os
import posixpath
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rlconsole.cluster.connection import ProbeError
from rlconsole.config.paths import expanded
from rlconsole.control import audit_log, job_control
from rlconsole.errors import Refused, Unreachable, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.threads import in_thread
from rlconsole.results.fetching.pins import Pin
from rlconsole.results.fetching.transfer import Copier, RemoteFile, Status, Stopped, ask
from rlconsole.results.references import RunReference
from rlconsole.text import byte_size, plural

MAX_FILES = 50_000
LISTING_SECONDS = 180


def root(fleet: Fleet) -> Path:
    return expanded(fleet.config.settings.results.folder, "results.folder")


def _part(name: str) -> str:
    """A name from a log is one folder, and never a way out of it."""
    return "_" if name in ("", ".", "..") else re.sub("[/\0]", "_", name)


@dataclass
class SyncPlan:
    """The files to fetch of one run, each with its place here."""

    fleet: Fleet
    reference: RunReference
    files: list[RemoteFile] = field(default_factory=list)
    routes: list[tuple[str, Path]] = field(default_factory=list)
    """Each folder or file that was asked for, and where it goes."""
    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def only(self, paths: Collection[Path]) -> "SyncPlan":
        return SyncPlan(self.fleet, self.reference, [file for file in self.files if file.local in paths], self.routes)

    def local(self, template: str, folder: str = "") -> Path:
        reference = self.reference
        parent, name = posixpath.split(folder)
        marks = {trainer.name: trainer.layout.path_mark for trainer in self.fleet.catalog.values()}
        trainer = reference.target.framework or next(
            (key for key, mark in marks.items() if mark and mark in folder), "runs"
        )
        parts = {"trainer": trainer, "cluster": reference.cluster, "run": name or reference.name}
        parts["experiment"] = posixpath.basename(parent) or reference.cluster
        filled = re.sub(r"\{(\w+)\}", lambda found: _part(parts[found[1]]), os.path.expanduser(template))
        return root(self.fleet) / filled

    def home_of(self, folder: str = "") -> Path:
        return self.local(self.fleet.config.settings.results.run_path, folder)

    def add(self, remote: str, local: Path, *, optional: bool = False) -> None:
        connection = self.reference.connection
        try:
            reply = ask(connection, "tree", remote, limit=MAX_FILES - len(self.files), seconds=LISTING_SECONDS)
        except ProbeError as error:
            if not (optional and error.missing):
                self.unreadable.append(f"{remote}: {error.cause}")
            return
        if "too_many" in reply:
            fix = "Fetch its checkpoints only, or name a folder below it as CLUSTER:/PATH."
            raise Refused(remote, f"it holds over {MAX_FILES:,} files", fix)
        self.routes.append((remote, local))
        for name, size, mtime in reply["files"]:
            below = [_part(part) for part in name.split("/")] if name else []
            self.files.append(
                RemoteFile(connection, posixpath.join(remote, *below), local.joinpath(*below), size, mtime)
            )
        for name, why, is_fault in reply["skipped"]:
            (self.unreadable if is_fault else self.notes).append(f"{posixpath.join(remote, name)} is left out: {why}")

    def folder_holding(self, checkpoint: str) -> str:
        return next((folder for folder in self.reference.own_folders if checkpoint.startswith(f"{folder}/")), "")

    def home_for(self, checkpoint: str) -> Path:
        """One that a search found goes with its run's folder, since a whole sweep may share the run's name."""
        folder = self.folder_holding(checkpoint)
        if not folder and (self.reference.needs_search or self.reference.found.folder):
            return self.home_of(*self.reference.own_folders[-1:])
        return self.home_of(folder)

    def _place_of(self, path: str) -> str:
        """Files of one name, such as each job's progress.csv, keep the folders that tell them apart."""
        namesakes = [other for other in self.reference.found.outside if other.endswith(f"/{posixpath.basename(path)}")]
        if path in namesakes and len(namesakes) > 1:
            return posixpath.relpath(path, posixpath.commonpath(namesakes))
        return self.reference.layout.place_of(path)

    def add_checkpoint(self, path: str) -> Path:
        """It keeps its place below the run's folder."""
        folder = self.folder_holding(path)
        below = path[len(folder) + 1 :] if folder else self._place_of(path)
        local = self.home_for(path).joinpath(*map(_part, below.split("/")))
        self.add(path, local)
        return local


def plan_for(fleet: Fleet, reference: RunReference) -> SyncPlan:
    if not reference.cluster:
        raise UserError(reference.where, "it is on this machine already", "Name a run, CLUSTER:JOB or CLUSTER:/FOLDER.")
    if reference.target.error:
        raise reference.target.error
    return SyncPlan(fleet, reference)


def of_checkpoints(fleet: Fleet, reference: RunReference, pins: Sequence[Pin]) -> SyncPlan:
    plan = plan_for(fleet, reference)
    for pin in pins:
        plan.add_checkpoint(pin.path)
    return plan


def of_run(fleet: Fleet, reference: RunReference) -> SyncPlan:
    """Each job's folder and Slurm logs, and W&B's folder, which for some trainers is the only record."""
    plan = plan_for(fleet, reference)
    run = reference.target.run
    # Each of these takes round trips of its own.
    loose_files = in_thread(lambda: reference.layout.loose_files)
    wandb_folders = in_thread(lambda: reference.wandb_folders)
    for folder in reference.own_folders:
        plan.add(folder, plan.home_of(folder))
    home = plan.home_of(*reference.own_folders[-1:])
    for folder in wandb_folders.result():
        if not f"{folder}/".startswith(tuple(f"{run_folder}/" for run_folder in reference.own_folders)):
            plan.add(folder, home / "wandb" / _part(posixpath.basename(folder)))
    loose = [*loose_files.result(), *reference.found.outside]
    for path in loose:
        plan.add_checkpoint(path)
    logs = plan.local(fleet.config.settings.results.log_path, *reference.own_folders[-1:])
    for job in run.jobs if run else ():
        for path, suffix in zip(job.logs if job.has_run else (), ("out", "err"), strict=False):
            if path != "/dev/null":
                plan.add(path, logs / _part(f"slurm-{job.id}.{suffix}"))
    if reference.named_folders and not reference.own_folders:
        plan.unreadable.append(f"{reference.named_folders[-1]}: the run's folder is not there")
    elif reference.found.outside and not reference.own_folders:
        plan.notes.append(f"{reference.name} has no folder to itself, so only the files known to be its own are taken")
    elif not (reference.own_folders or loose):
        plan.notes.append(f"The log of {reference.name} names no folder. To fetch one, name it as CLUSTER:/PATH")
    return plan


@dataclass(frozen=True)
class SyncOutcome:
    """What became of one file."""

    file: RemoteFile
    status: Status
    note: str = ""


@dataclass
class SyncProgress:
    """Written by the thread that fetches, and read by whoever draws it."""

    total: int = 0
    done: int = 0
    received: int = 0
    current: str = ""
    began: float = field(default_factory=time.monotonic)
    outcomes: list[SyncOutcome] = field(default_factory=list)

    @property
    def problems(self) -> list[SyncOutcome]:
        return [outcome for outcome in self.outcomes if outcome.status in ("differs", "failed")]

    @property
    def differing(self) -> set[Path]:
        return {outcome.file.local for outcome in self.outcomes if outcome.status == "differs"}

    def __str__(self) -> str:
        rate = byte_size(self.received / max(0.1, time.monotonic() - self.began))
        amount = f"{byte_size(self.done)} of {byte_size(self.total)}"
        return f"{self.done / (self.total or 1):4.0%}  {amount}  {rate}/s  {self.current}"

    @property
    def summary(self) -> str:
        found = [outcome.status for outcome in self.outcomes]
        words = {"fetched": "fetched", "extended": "extended", "replaced": "replaced", "same": "already here"}
        words |= {"differs": "different and left alone", "failed": "failed"}
        counts = ", ".join(f"{found.count(status)} {word}" for status, word in words.items() if status in found)
        return f"{plural(len(found), 'file')}{counts and ': '}{counts}. {byte_size(self.received)} received."


@contextlib.contextmanager
def logged(fleet: Fleet, reference: RunReference, argv: Sequence[str]) -> Iterator[list[str]]:
    """Puts a change in the command log. The caller adds what went wrong, if anything did."""
    job_control.check_writable(fleet)
    run = reference.target.run
    job_id, name = (run.lead.control_id, run.lead.name) if run else ("", reference.name)
    command = audit_log.LoggedCommand(reference.cluster or "here", job_id, name, tuple(argv))
    wrong: list[str] = []
    try:
        audit_log.record(fleet, command, "sent")
    except OSError as error:
        raise from_os(error, fleet.config.state) from None
    try:
        yield wrong
    except BaseException as error:
        wrong.append(str(error) or "interrupted")
        raise
    finally:
        with contextlib.suppress(OSError):
            audit_log.record(fleet, command, "; ".join(wrong) or "ok")


def _copy(copier: Copier, number: int) -> tuple[Status, str]:
    try:
        return copier.copy(number)
    except Stopped:
        raise
    except (ProbeError, Refused) as error:
        return "failed", error.cause
    except Unreachable as error:
        raise Unreachable(error.where, error.cause, "Sync it again, which goes on where this stopped.") from None
    except OSError as error:
        return "failed", f"cannot be written ({error.strerror})"


def fetch(
    plans: Sequence[SyncPlan],
    progress: SyncProgress,
    stop: threading.Event,
    *,
    replace: bool = False,
    thorough: bool = False,
    tell: Callable[[], object] = lambda: None,
) -> None:
    """One file's trouble does not hold up the next. Unless `thorough`, size and time show that a file is here."""
    progress.total = sum(plan.size for plan in plans)
    finished = 0

    def reached(offset: int, received: int) -> None:
        progress.done = finished + offset
        progress.received += received
        tell()

    for plan in (plan for plan in plans if plan.files):
        command = ["sync", "--replace"] if replace else ["sync"]
        argv = [*command, plan.reference.where, *(str(local) for _, local in plan.routes[:20])]
        copier = Copier(plan.files, stop, reached, replace=replace, thorough=thorough)
        with contextlib.closing(copier), logged(plan.fleet, plan.reference, argv) as wrong:
            earlier = len(progress.problems)
            for number, file in enumerate(plan.files):
                progress.current = file.local.name
                progress.outcomes.append(SyncOutcome(file, *_copy(copier, number)))
                finished += file.size
                reached(0, 0)
            if count := len(progress.problems) - earlier:
                wrong.append(f"{plural(count, 'file')} not fetched")

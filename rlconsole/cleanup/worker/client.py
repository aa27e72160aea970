"""One cluster as a console sees it: it asks for plans, starts workers, reads their journals and answers them."""

import contextlib
import json
import posixpath
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from rlconsole.cleanup.build import build_id
from rlconsole.cleanup.conversion import ConversionJob
from rlconsole.cleanup.plan import CleanupPlan, PlanProblem
from rlconsole.cleanup.request import CleanupRequest, cleanup_id
from rlconsole.cleanup.state import status_reader
from rlconsole.cleanup.state.journal import (
    CLEANUPS,
    LINKS,
    REQUEST,
    CleanupQuestion,
    answer_name,
    parse_request,
    record_text,
)
from rlconsole.cleanup.state.status_reader import LAUNCH, LOG, Cleanup, Dispatch, Queue
from rlconsole.cluster import folders
from rlconsole.cluster.scheduler import Output
from rlconsole.cluster.slurm import submit
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.config.parts.publish import PublishSettings
from rlconsole.config.settings import load_config
from rlconsole.control import audit_log, job_control
from rlconsole.errors import Refused, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.probe.writes import digest
from rlconsole.secrets import mask
from rlconsole.text import hash_of

PLAN_SECONDS = 300
WORKER = ("-P", "-m", "rlconsole.cleanup.worker")
# A new tmux server each time. One that is there would give the worker its old environment, or be just exiting.
_IN_TMUX = """cd "$1" && shift || exit
set -- sh -c 'exec "$@" 2>>worker.log' sh "$@"
if command -v tmux >/dev/null; then exec tmux -f /dev/null -L "$0-$$" new-session -d "$@" >/dev/null; fi
nohup "$@" </dev/null >/dev/null 2>&1 &"""
# A setup can end its shell, as `.` does for a missing file. In a job, this status is all that is left of that.
SETUP_FAILED = 78


def _recorded_mark(links: dict[str, str]) -> str:
    return f"ledger-{hash_of(links)[:10]}.json"


class NeedsSetup(Refused):
    """The cluster has no worker of this build that runs."""


class WorkerClient:
    """A console's way to plan, start and follow the cleanups of one cluster."""

    def __init__(self, fleet: Fleet, name: str) -> None:
        self.name = name
        self._fleet = fleet
        self._scheduler = fleet.watchers[name].scheduler
        self.connection = fleet.watchers[name].connection
        self.settings = self.connection.config.worker
        self._finished: dict[str, tuple[float, Cleanup]] = {}

    @property
    def publish(self) -> PublishSettings:
        """It is the same for every cluster."""
        return self._fleet.config.settings.publish

    @publish.setter
    def publish(self, publish: PublishSettings) -> None:
        config = self._fleet.config
        self._fleet.config = replace(config, settings=replace(config.settings, publish=publish))

    def read_configuration(self) -> None:
        """Takes up edits to `publish` and to this cluster's `worker`. Unsaved answers stay until it names a repo."""
        fresh = load_config(self._fleet.config.folder)
        if fresh.settings.publish.filled().model_repo or not self.publish.model_repo:
            self.publish = fresh.settings.publish
        self.settings = next((found.worker for found in fresh.clusters if found.name == self.name), self.settings)

    @property
    def _state(self) -> str:
        return str(self._fleet.config.state) if self.connection.config.is_local else self.connection.place("state")

    @property
    def _now(self) -> float:
        return time.time() + self._scheduler.clock_offset

    @property
    def venv(self) -> str:
        return posixpath.join(self.connection.expand(self.settings.folder), "venv")

    @property
    def python(self) -> str:
        return sys.executable if self.connection.config.is_local else f"{self.venv}/bin/python"

    def _set_up(self, argv: Sequence[str], output: str = ">&2") -> list[str]:
        if mask(self.settings.setup) != self.settings.setup:
            cause = "'worker.setup' holds a secret, which ps and Slurm would show to others"
            raise Refused(self.name, cause, "Keep it in a file there, and load that with '. ~/secrets.env'.")
        script = f'trap "exit {SETUP_FAILED}" EXIT; eval "$1" </dev/null {output}; trap - EXIT; shift; exec "$@"'
        return ["sh", "-c", script, "sh", self.settings.setup, *argv]

    def run(self, argv: Sequence[str], seconds: float = 0, *, repeatable: bool = True) -> Output:
        output = self._scheduler.run(self._set_up(argv), repeatable=repeatable, seconds=seconds)
        output = Output(output.status, output.out, mask(output.err))
        if output.status == SETUP_FAILED:
            raise Refused(self.name, f"'worker.setup' failed ({output.complaint})", "Mend it in the cluster's file.")
        return output

    def check_build(self) -> None:
        if self.connection.config.is_local:
            return
        output = self.run([self.python, "-P", "-m", "rlconsole.cleanup.build"])
        fix = f"Run 'rlconsole cluster setup {self.name}'."
        if output.status and self._scheduler.run(["test", "-L", self.python, "-o", "-e", self.python]).status:
            raise NeedsSetup(self.name, "no worker is installed there", fix)
        if output.status:
            fix += " If its Python needs a module, load that in 'worker.setup'."
            raise NeedsSetup(self.name, f"its worker does not run ({output.complaint})", fix)
        if (theirs := output.out.strip().rpartition("\n")[2]) != build_id():
            raise NeedsSetup(self.name, f"its worker is {theirs}, and this is {build_id()}", fix)

    def request(self, earlier: CleanupRequest) -> CleanupRequest:
        """With today's configuration. One that was made on the cluster keeps its own, if there is none here."""
        publish = self.publish.filled()
        publish = publish if publish.model_repo or not earlier.publish.model_repo else earlier.publish
        return replace(earlier, cluster=self.name, publish=publish, worker=self.settings)

    def plan(self, request: CleanupRequest) -> tuple[CleanupPlan, str]:
        """Also gives the journal's folder."""
        self.check_build()
        text = record_text(request=asdict(self.request(request)))
        output = self.run([self.python, *WORKER, "plan", self._state, text], PLAN_SECONDS)
        if output.status:
            raise Refused(self.name, f"the worker failed ({output.complaint})", "Try again: what it read is cached.")
        try:
            reply = json.loads(output.out.strip().rpartition("\n")[2])
            if "problem" in reply:
                raise build(PlanProblem, reply["problem"]).error
            return build(CleanupPlan, reply["plan"]), reply["journal"]
        except (Invalid, ValueError):
            raise Refused(
                self.name, "its worker is another build", "If you upgraded, open the console again."
            ) from None

    def journal_of(self, folder: str) -> str:
        """The journal's folder, whether or not the cleanup has begun."""
        output = self._scheduler.run(["readlink", "-m", "--", folder])
        if output.status:
            raise Refused(f"{self.name}:{folder}", output.complaint, "Check the path.")
        real = output.out.removesuffix("\n")
        return f"{self._state}/{CLEANUPS}/{cleanup_id(real)}"

    def is_folder(self, path: str) -> bool:
        return not self._scheduler.run(["test", "-d", path]).status

    def _read(self, paths: list[str]) -> list[Cleanup]:
        view = self._fleet.views[self.name]
        jobs = [job for run in view.runs for job in run.jobs]
        return status_reader.read(
            self.connection, paths, self._now, Queue(jobs, (view.polled_at or 0) + view.clock_offset)
        )

    def read(self, path: str) -> Cleanup | None:
        return next(iter(self._read([path])), None)

    def cleanups(self) -> list[Cleanup]:
        """Every new worker adds a file, so a cleanup that has ended is read again only if its folder has changed."""
        listed = status_reader.journal_folders(self.connection, self._state)
        kept = {path: pair for path, pair in self._finished.items() if listed.get(path) == pair[0]}
        fresh = self._read([path for path in listed if path not in kept])
        self._finished = kept | {
            cleanup.path: (listed[cleanup.path], cleanup) for cleanup in fresh if cleanup.state == "cleaned"
        }
        return [cleanup for cleanup in (*(cleanup for _, cleanup in kept.values()), *fresh) if self._is_here(cleanup)]

    def _is_here(self, cleanup: Cleanup) -> bool:
        """Local clusters share one state folder."""
        local = [configured.name for configured in self._fleet.config.clusters if configured.is_local]
        owner = cleanup.status.cluster
        return self.name not in local or self.name == (owner if owner in local else local[0])

    def stored_request(self, cleanup: Cleanup) -> CleanupRequest:
        path = f"{cleanup.path}/{REQUEST}"
        return parse_request(folders.texts(self.connection, [path], 1 << 20, strict=True).get(path, ""), path)

    def _write(self, folder: str, files: dict[str, tuple[str | None, str]]) -> bool:
        """Each file as (what it holds now, what it is to hold). False if someone else wrote first."""
        items = [{"path": f"{folder}/{name}", "was": digest(old), "text": new} for name, (old, new) in files.items()]
        reply = self.connection.call("rewrite", lock=items[0]["path"], files=items, repeatable=False)
        if "refused" in reply:
            raise Refused(
                f"{self.name}:{reply['refused']}", f"cannot be written ({reply['cause']})", "Make room there."
            )
        return not reply

    def _spawn(self, path: str) -> str:
        """The id of its job, if it is one."""
        name = status_reader.worker_name(path)
        argv = [self.python, *WORKER, "work", path]
        # The last worker's final line would otherwise pass for this one's.
        self._scheduler.run(["mv", "-f", f"{path}/{LOG}", f"{path}/{LOG}.old"])
        if self.settings.mode != "tmux":
            options = [*self.settings.sbatch, f"--output={LOG}"]
            quiet = self._set_up(argv, ">/dev/null 2>&1")  # nothing would mask it on its way into the job's log
            return submit.command_as_job(self._scheduler, name, path, options, quiet)
        if (output := self.run(["sh", "-c", _IN_TMUX, name, path, *argv], repeatable=False)).status:
            raise Refused(self.name, f"the worker did not start ({output.complaint})", "Check that tmux works there.")
        return ""

    def _record(self, job: str, words: tuple[str, ...], outcome: str) -> None:
        try:
            audit_log.record(self._fleet, audit_log.LoggedCommand(self.name, "", job, ("cleanup", *words)), outcome)
        except OSError as error:
            if outcome == "sent":  # nothing is sent unrecorded
                raise from_os(error, self._fleet.config.state) from None

    @contextlib.contextmanager
    def recorded(self, job: str, *words: str) -> Iterator[None]:
        self._record(job, words, "sent")
        try:
            yield
        except UserError as error:
            self._record(job, words, error.cause)
            raise
        self._record(job, words, "ok")

    def start(self, path: str, request: CleanupRequest, plan: CleanupPlan | None = None) -> None:
        job_control.check_writable(self._fleet)
        self.check_build()
        self.run(["sh", "-c", 'umask 077; mkdir -p "$0"', path])
        current = self.read(path)
        busy = Refused(self.name, "this cleanup already has a worker", "No other was started.")
        if current and current.has_worker:
            raise busy
        run = plan or (current.status if current and not current.status.cleaned else None)
        if run is None:
            raise Refused(self.name, "this cleanup is over", "There is nothing to resume.")
        about = {"folder": run.folder, "job": run.job, "logs": list(map(mask, run.logs[-50:])), "cluster": self.name}
        launch = Dispatch(current.lease if current else 0, self._now, "", about)
        claim = record_text(launch=asdict(launch))
        old = folders.texts(self.connection, [f"{path}/{REQUEST}"], 1 << 20)
        stored = old.get(f"{path}/{REQUEST}"), record_text(request=asdict(self.request(request)))
        with self.recorded(run.job, "start", run.folder):
            if not self._write(path, {LAUNCH: ((current and current.launch) or None, claim), REQUEST: stored}):
                raise busy
            try:
                launch = replace(launch, job=self._spawn(path))
            except Refused as error:
                launch = replace(launch, refusal=mask(str(error)))
                raise
            finally:
                self._write(path, {LAUNCH: (claim, record_text(launch=asdict(launch)))})
        self._fleet.poll_now(self.name)

    def convert(self, job: ConversionJob) -> str:
        """The id of the job that it submits."""
        job_control.check_writable(self._fleet)
        with self.recorded(job.name, "convert", job.checkpoint, mask(job.command)):
            job_id = job.submit(self._scheduler, self.settings)
        self._fleet.poll_now(self.name)
        return job_id

    def links_to_record(self, cleanup: Cleanup) -> dict[str, str]:
        """Empty once they are in the ledger, so that a link which the user takes out stays out."""
        links: dict[str, str] = cleanup.status.memory.get(LINKS, {}) if cleanup.status.complete else {}
        marks = [f"{cleanup.path}/{_recorded_mark(links)}"] if links else []
        return {} if folders.texts(self.connection, marks, 0) else links

    def mark_recorded(self, cleanup: Cleanup, links: dict[str, str]) -> None:
        self._write(cleanup.path, {_recorded_mark(links): (None, record_text(links=links))})

    def resume(self, cleanup: Cleanup, *skip: Any) -> None:
        request = self.stored_request(cleanup)
        self.start(cleanup.path, replace(request, after="", skip=(*request.skip, *skip)))

    def answer(self, path: str, question: CleanupQuestion, text: str) -> bool:
        """True if it had to send for a worker, because the last one had tired of waiting."""
        job_control.check_writable(self._fleet)
        name = answer_name(question)
        cleanup = self.read(path)
        unread = cleanup and cleanup.status.question and cleanup.status.question.id == question.id
        # An answer that no worker has come for may still be changed.
        old = folders.texts(self.connection, [f"{path}/{name}"], 1 << 16) if cleanup and not cleanup.has_worker else {}
        new = record_text(answer=text, at=self._now)
        with self.recorded(cleanup.status.job if cleanup else "", "answer", question.title, text or "no"):
            if not (cleanup and unread and self._write(path, {name: (old.get(f"{path}/{name}"), new)})):
                raise Refused(self.name, "that question was answered elsewhere first", "Your answer was not used.")
        if not cleanup.has_worker:
            self.resume(cleanup)
        return not cleanup.has_worker

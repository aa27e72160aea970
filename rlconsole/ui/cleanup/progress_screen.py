"""The wizard's second half. It only reads a worker's journal and answers its questions, so leaving loses nothing."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from textual.widget import Widget
from textual.worker import Worker

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state.journal import YES, CleanupQuestion, Status, StepStatus
from rlconsole.cleanup.state.status_reader import LOG, Cleanup, Dispatch
from rlconsole.cleanup.worker.client import SETUP_FAILED, WorkerClient
from rlconsole.cluster.slurm.pending_reasons import why_waiting
from rlconsole.disk import promotions
from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.ui.cleanup import wizard_lines
from rlconsole.ui.cleanup.keep_dialog import KeepDialog
from rlconsole.ui.cleanup.wizard_lines import STATE_ROLES
from rlconsole.ui.dialogs.base import Dialog, Offers, Page, moving
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.canvas import TextView
from rlconsole.ui.widgets.lines import Line, paragraphs, prose
from rlconsole.ui.widgets.lists import Entries, LineList
from rlconsole.ui.widgets.status_line import ProgressLine
from rlconsole.ui.workers import is_running, worker

POLL_SECONDS = 0.5
QUIET_SECONDS = 0.7
NOTE_SECONDS = 10
VERBS = {
    "publish": "Publish",
    "retries": "Cancel them",
    "secrets": "Publish the redacted copies",
    "unreadable": "Go on without them",
    "adopt": "Adopt them",
    "overwrite": "Overwrite",
    "duplicate": "Remove it",
    "duplicate_repo": "Delete it",
}
SAYINGS = {
    "queued": "Waiting for the worker to start.",
    "dead": "The worker is dead. Nothing is lost, and it resumes where it stopped.",
    "not started": "The worker did not start. Nothing is lost.",
    "stopped": "It was stopped before it finished.",
    "published": "Published and verified. The folder is still there.",
    "cleaned": "Published, verified and deleted.",
}
RESUMING = {"failed": "retry", "not started": "retry", "published": "verify and delete"}
COPYING = {"weights": "cleanup_copy_model", "traces": "cleanup_copy_traces"}


def _lacks_worker(cleanup: Cleanup | None) -> bool:
    return cleanup is not None and cleanup.state in ("dead", "not started")


def _why_no_worker(cleanup: Cleanup) -> str:
    if refusal := cleanup.absent and Dispatch.parse(cleanup.launch).refusal:
        return refusal
    if cleanup.job and cleanup.job.exit_code == SETUP_FAILED:
        return f"'worker.setup' failed in its job {cleanup.job.id}. Try that line on a compute node, and mend it."
    job = f"Its job {cleanup.job.id} is {cleanup.job.state}. " if cleanup.job else ""
    last_words = f"The last line of {cleanup.path}/{LOG}: {cleanup.last_words}" if cleanup.last_words else ""
    return job + last_words


def _active_step(status: Status) -> str:
    """The one at work, else the proof."""
    active = (name for name, step in status.steps.items() if step.status in ("running", "failed"))
    return next(active, "verify" if status.artifacts else next(iter(status.steps)))


def _dialog_for(question: CleanupQuestion, cluster: str, screen_width: int) -> Dialog[Any]:
    def check_name(text: str) -> None:
        if text != question.typed:
            raise UserError("name", f"type {question.typed} exactly", "Escape leaves the folder.")

    is_title_cut = len(question.title) > min(90, screen_width) - 12
    text = "\n".join([question.title, *question.lines] if is_title_cut else question.lines)
    if question.typed:
        about = f"Type {question.typed} to delete this on {cluster}:\n\n{text}"
        return Prompt(question.title, about, check=check_name, verb="delete").add_class("danger")
    if question.choices:
        return KeepDialog(question, text, VERBS[question.kind])
    return Confirm(question.title, paragraphs(text), VERBS.get(question.kind, "Yes"))


class ProgressScreen(Page[CleanupRequest]):
    """Is dismissed with the request if the user wants to review it again."""

    BINDINGS = bindings("progress")

    def __init__(self, fleet: Fleet, client: WorkerClient, journal: str, name: str) -> None:
        super().__init__(f"Clean up {name} on {client.name}")
        self._fleet = fleet
        self._client = client
        self._journal = journal
        self._cleanup: Cleanup | None = None
        self._open_question: tuple[str, Dialog[Any]] | None = None
        self._seen: set[str] = set()
        self._answered: set[str] = set()
        self._sent_for: set[str] = set()
        self._pressed_at = time.monotonic()
        self._follows_work = True
        self._out_of_touch = ""
        self._note = ""
        self._reading: Worker[None] | None = None
        self._sending: Worker[None] | None = None
        self._warnings: dict[str, list[str]] = {}
        """By the question's id. They are read with it, so that keys typed ahead reach its dialog."""
        self._steps = LineList(self._step_entries)
        self._progress = ProgressLine()

    def parts(self) -> Iterable[Widget]:
        return [self._steps, TextView(self._note_lines), self._progress, self.body]

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll)
        self._poll()

    def on_key(self) -> None:
        self._pressed_at = time.monotonic()
        self._note = ""

    def complain(self, error: UserError) -> None:
        self._note = str(error)

    def _poll(self) -> None:
        if not is_running(self._reading):
            self._reading = self._read()

    @property
    def _question(self) -> CleanupQuestion | None:
        cleanup = self._cleanup
        question = cleanup.status.question if cleanup and cleanup.state == "asking" else None
        return question if question and question.id not in self._answered and not self.app.config.read_only else None

    def _fetch(self) -> Cleanup | None:
        cleanup = self._client.read(self._journal)
        question = cleanup.status.question if cleanup else None
        if cleanup and question and question.typed and question.id not in self._warnings:
            lost = promotions.lost_with(self._fleet, self._client.name, cleanup.status.folder, question.typed)
            self._warnings[question.id] = [f"▲ {text}" for text in lost]
        return cleanup

    @worker
    async def _read(self) -> None:
        try:
            cleanup = self._cleanup = await self.app.off_loop(self._fetch)
        except UserError as error:
            self._out_of_touch = f"Out of touch ({error.cause}). The worker goes on without this screen."
            return
        self._out_of_touch = ""
        if cleanup and cleanup.status.job:
            self.retitle(f"Clean up {cleanup.status.job} on {self._client.name}")
        quiet_for = time.monotonic() - self._pressed_at
        if cleanup and cleanup.has_worker and quiet_for > NOTE_SECONDS:
            self._note = ""
        question = self._question
        if self._open_question and self._open_question[0] != (question and question.id):  # answered elsewhere
            self._open_question[1].close()
        # A question never opens under a key that is held. The last one waits for the proof to be read.
        is_quiet = quiet_for > QUIET_SECONDS and self.is_active and not self.closing
        if question and question.id not in self._seen and not question.typed and is_quiet:
            self._ask(question)
        asked = cleanup and cleanup.state == "asking" and not cleanup.has_worker and cleanup.status.question
        if cleanup and asked and asked.id in self._answered - self._sent_for and not is_running(self._sending):
            self._sent_for.add(asked.id)  # its worker left just as the answer came
            self._send(partial(self._client.resume, cleanup))

    def _send(self, change: Callable[[], object]) -> None:
        self._note = ""
        self._sending = self._carry_out(change)
        self.redraw()

    @worker
    async def _carry_out(self, change: Callable[[], object]) -> None:
        await self.app.off_loop(change)
        self._poll()

    def _answer(self, question: CleanupQuestion, text: str) -> None:
        if self._client.answer(self._journal, question, text):
            self._sent_for.add(question.id)
        self._answered.add(question.id)

    @worker
    async def _ask(self, question: CleanupQuestion) -> None:
        lines = [*self._warnings.get(question.id, ()), *question.lines]
        dialog = _dialog_for(replace(question, lines=lines), self._client.name, self.app.size.width)
        self._seen.add(question.id)
        self._open_question = question.id, dialog
        answer = await self.app.ask(dialog)
        self._pressed_at = time.monotonic()
        if answer is True:
            answer = dialog.yes if isinstance(dialog, KeepDialog) else YES
        if answer is not None:
            self._send(partial(self._answer, question, answer or ""))

    @property
    def _status(self) -> Status:
        return self._cleanup.status if self._cleanup else Status()

    def redraw(self) -> None:
        progress = self._cleanup.progress if self._cleanup and not self._out_of_touch else None
        if progress and progress.doing:
            self._progress.show(str(progress), progress.done, progress.total)
        else:
            self._progress.show("")
        if self._follows_work:
            self._steps.redraw()
            self._steps.go_to(_active_step(self._status))
        super().redraw()

    def _step_entries(self, width: int) -> Entries:
        steps = dict(self._status.steps)
        if _lacks_worker(self._cleanup):
            steps |= {name: StepStatus("failed", "broken off") for name in steps if steps[name].status == "running"}
        return {name: [line] for name, line in wizard_lines.checklist(steps, width + 1).items()}

    def _note_lines(self, width: int) -> list[Line]:
        is_said_below = self._cleanup and _lacks_worker(self._cleanup) and self._note == _why_no_worker(self._cleanup)
        return prose(self._note, width, "warning") if self._note and not is_said_below else [[]]

    def _saying(self, cleanup: Cleanup) -> str:
        question = cleanup.status.question
        if cleanup.state == "asking" and question:
            if question.id in self._answered:
                return "Answered. Waiting for the worker."
            return f"Published and verified. {question.title}" if question.typed else question.title
        if cleanup.state == "queued" and cleanup.job and cleanup.job.is_waiting:
            return f"Its job {cleanup.job.id} is in the queue: {why_waiting(cleanup.job) or 'pending'}."
        return SAYINGS.get(cleanup.state, "")

    def _failure_lines(self, step: StepStatus, width: int) -> list[Line]:
        label = self.app.keymap.label
        lines = prose(f"{step.detail}.", width, "error")
        if step.declined:
            return lines + prose(f"Press {label('cleanup_resume')} to be asked again.", width)
        flags = f"To set a flag, press {label('cleanup_edit')} and then {label('plan_more')}."
        return lines + prose(step.fix, width) + prose(flags, width, "muted")

    def _detail_lines(self, cleanup: Cleanup, width: int) -> list[Line]:
        name = self._steps.current or _active_step(cleanup.status)
        step = cleanup.status.steps[name]
        if _lacks_worker(cleanup) and self._follows_work:
            return prose(_why_no_worker(cleanup), width)
        if step.status == "failed" and not cleanup.has_worker:
            return self._failure_lines(step, width)
        if name in ("verify", "delete") and cleanup.status.artifacts:
            copy_keys = {artifact: self.app.keymap.label(action) for artifact, action in COPYING.items()}
            return wizard_lines.artifacts(cleanup, copy_keys, width)
        return prose(step.detail, width, "muted")

    def lines(self, width: int) -> list[Line]:
        cleanup = self._cleanup
        if cleanup is None or self._out_of_touch:
            return prose(self._out_of_touch, width, "warning")
        saying = "" if cleanup.progress.doing else self._saying(cleanup)
        roles = f"{STATE_ROLES.get(cleanup.state, 'muted')} bold"
        return prose(saying, width, roles) + self._detail_lines(cleanup, width)

    def status(self) -> str:
        return "◌ sending…" if is_running(self._sending) else ""

    def _url(self, artifact: str) -> str:
        return str(self._status.artifacts.get(artifact, {}).get("url") or "")

    def _changes(self) -> Offers:
        cleanup = self._cleanup
        if cleanup is None or self._out_of_touch or is_running(self._sending):
            return {}
        if question := self._question:
            if question.typed:
                return {"dialog_accept": "delete…", "cleanup_keep": "keep the folder"}
            return {"dialog_accept": "answer"}
        if cleanup.has_worker or cleanup.state == "cleaned":
            return {}
        offers = {"cleanup_resume": RESUMING.get(cleanup.state, "resume")}
        if cleanup.status.failure and cleanup.status.failure[1].optional:
            offers["cleanup_skip"] = "skip this step"
        return offers | {"cleanup_edit": "edit"}

    def offers(self) -> Offers:
        copies = {action: "copy link" for artifact, action in COPYING.items() if self._url(artifact)}
        return self._changes() | copies | moving("step") | {"dialog_close": "close"}

    def _choose_step(self, rows: int) -> None:
        self._follows_work = False
        self._steps.move(rows)
        self.redraw()

    def action_dialog_down(self) -> None:
        self._choose_step(1)

    def action_dialog_up(self) -> None:
        self._choose_step(-1)

    def on_option_list_option_selected(self) -> None:
        self._choose_step(0)

    def _copy(self, artifact: str) -> None:
        self.app.copy_to_clipboard(self._url(artifact))
        self._note = f"Copied {self._url(artifact)}"
        self.redraw()

    def action_cleanup_copy_model(self) -> None:
        self._copy("weights")

    def action_cleanup_copy_traces(self) -> None:
        self._copy("traces")

    def action_dialog_accept(self) -> None:
        if question := self._question:
            self._ask(question)

    def action_cleanup_keep(self) -> None:
        if question := self._question:
            self._send(partial(self._answer, question, ""))

    def _resume(self, *skipped: str) -> None:
        if self._cleanup:
            self._follows_work = True
            self._seen.clear()
            self._send(partial(self._client.resume, self._cleanup, *skipped))

    def action_cleanup_resume(self) -> None:
        self._resume()

    def action_cleanup_skip(self) -> None:
        if failure := self._status.failure:
            self._resume(failure[0])

    @worker
    async def action_cleanup_edit(self) -> None:
        if self._cleanup:
            self.close(await self.app.off_loop(self._client.stored_request, self._cleanup))

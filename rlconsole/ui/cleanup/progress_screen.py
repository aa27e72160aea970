"""The wizard's second half. It only reads a worker's journal and answers its questions, so leaving loses nothing."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from rlconsole.cleanup.request import STEPS, CleanupRequest
from rlconsole.cleanup.state.journal import CleanupQuestion, Status, StepStatus, yes_with
from rlconsole.cleanup.state.status_reader import LOG, Cleanup, Dispatch
from rlconsole.cleanup.worker.client import SETUP_FAILED, WorkerClient
from rlconsole.cluster.slurm.pending_reasons import why_waiting
from rlconsole.errors import UserError
from rlconsole.ui.cleanup import wizard_lines
from rlconsole.ui.cleanup.keep_dialog import KeepDialog
from rlconsole.ui.cleanup.wizard_lines import STATE_ROLES, text_rows
from rlconsole.ui.dialogs.base import Confirm, Dialog, Page, Prompt, paragraphs
from rlconsole.ui.widgets.lines import Row

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

POLL_SECONDS = 0.5
QUIET_SECONDS, NOTE_SECONDS = 0.7, 10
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


class NamePrompt(Prompt):
    """What goes with the folder can be longer than the screen."""

    def press(self, key: str) -> bool:
        if self.body and (rows := {"down": 1, "up": -1, "pagedown": 10, "pageup": -10}.get(key)):
            self.body.scroll_rows(rows)
            self.body.redraw()
            return True
        return super().press(key)


def _cause(cleanup: Cleanup) -> str:
    """Why there is no worker."""
    if refusal := cleanup.absent and Dispatch.parse(cleanup.launch).refusal:
        return refusal
    if cleanup.job and cleanup.job.exit_code == SETUP_FAILED:
        return f"'worker.setup' failed in its job {cleanup.job.id}. Try that line on a compute node, and mend it."
    job = f"Its job {cleanup.job.id} is {cleanup.job.state}. " if cleanup.job else ""
    return job + f"The last line of {cleanup.path}/{LOG}: {cleanup.last_words}" * bool(cleanup.last_words)


class CleanupScreen(Page[CleanupRequest]):
    """Closes with the request if the user wants to review it again."""

    def __init__(self, console: "MainScreen", site: WorkerClient, path: str, title: str) -> None:
        super().__init__(f"Clean up {title}")
        self._main, self._site, self._path = console, site, path
        self._cleanup: Cleanup | None = None
        self._dialog: tuple[str, Dialog[Any]] | None = None
        self._seen: set[str] = set()
        self._answered: set[str] = set()
        self._sent_for: set[str] = set()
        self._pressed_at = time.monotonic()
        self._cursor: int | None = None
        self._lost = self._note = ""
        self._reading = self._changing = False
        self._read_only = console.fleet.config.read_only

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll)
        self._poll()

    def _poll(self) -> None:
        def failed(error: UserError) -> None:
            self._reading, self._lost = False, f"Out of touch ({error.cause}). The worker goes on without this screen."
            self.update()

        if not self._reading:
            self._reading = True
            self._main.app.background(lambda: self._site.read(self._path), self._show, failed)

    @property
    def _question(self) -> CleanupQuestion | None:
        cleanup = self._cleanup
        question = cleanup.status.question if cleanup and cleanup.state == "asking" else None
        return question if question and question.id not in self._answered and not self._read_only else None

    def _show(self, cleanup: Cleanup | None) -> None:
        self._reading, self._lost, self._cleanup = False, "", cleanup
        if cleanup and cleanup.status.job:
            self.retitle(f"Clean up {cleanup.status.job} on {self._site.name}")
        if cleanup and cleanup.has_worker and time.monotonic() - self._pressed_at > NOTE_SECONDS:
            self._note = ""
        question = self._question
        if self._dialog and self._dialog[0] != (question and question.id):  # answered elsewhere
            self._dialog[1].close()
        # A question never opens under a key that is held. The last one waits for the proof to be read.
        quiet = time.monotonic() - self._pressed_at > QUIET_SECONDS and self.app.screen is self and not self.closing
        if question and question.id not in self._seen and not question.typed and quiet:
            self._ask(question)
        asked = cleanup and cleanup.state == "asking" and not cleanup.has_worker and cleanup.status.question
        if cleanup and asked and asked.id in self._answered - self._sent_for and not self._changing:
            self._sent_for.add(asked.id)  # its worker left just as the answer came
            self._resume(cleanup)
        self.update()

    def _change(self, work: Callable[[], object]) -> None:
        def over(note: str) -> None:
            self._changing, self._note = False, note
            self._poll()
            self.update()

        self._changing, self._note = True, ""
        self._main.app.background(work, lambda _: over(""), lambda error: over(str(error)))

    def _answer(self, question: CleanupQuestion, text: str) -> None:
        def work() -> None:
            if self._site.answer(self._path, question, text):
                self._sent_for.add(question.id)
            self._answered.add(question.id)

        self._change(work)

    def _ask(self, question: CleanupQuestion) -> None:
        def check(text: str) -> None:
            if text != question.typed:
                raise UserError("name", f"type {question.typed} exactly", "Escape leaves the folder.")

        def answered(answer: object) -> None:
            self._pressed_at = time.monotonic()
            kept = dialog.kept if isinstance(dialog, KeepDialog) else ()
            self._answer(question, yes_with(kept) if answer is True else str(answer or ""))

        cut_short = len(question.title) > min(90, self.app.size.width) - 12
        text = "\n".join([*[question.title] * cut_short, *question.lines])
        dialog: Prompt | Confirm
        if question.typed:
            about = f"Type {question.typed} to delete this on {self._site.name}:\n\n{text}"
            self._main.open(dialog := NamePrompt(question.title, about, check=check).add_class("danger"), answered)
        elif question.choices:
            self._main.open(dialog := KeepDialog(question, text, VERBS[question.kind]), answered)
        else:
            verb = VERBS.get(question.kind, "Yes")
            self._main.open(dialog := Confirm(question.title, paragraphs(text), verb), answered)
        self._seen.add(question.id)
        self._dialog = question.id, dialog

    def _resume(self, cleanup: Cleanup, *skip: Any) -> None:
        if not self._changing:
            self._change(partial(self._site.resume, cleanup, *skip))

    def _current(self, status: Status) -> int:
        """The step that the user chose, else the one at work, else the proof."""
        active = (index for index, one in enumerate(status.steps.values()) if one.status in ("running", "failed"))
        shown = next(active, len(STEPS) - 2 if status.artifacts else 0)
        return shown if self._cursor is None else self._cursor

    def _saying(self, cleanup: Cleanup) -> str:
        question = cleanup.status.question
        if cleanup.state == "asking" and question:
            if question.id in self._answered:
                return "Answered. Waiting for the worker."
            return "Published and verified. " * bool(question.typed) + question.title
        if cleanup.state == "queued" and cleanup.job and cleanup.job.is_waiting:
            return f"Its job {cleanup.job.id} is in the queue: {why_waiting(cleanup.job) or 'pending'}."
        return SAYINGS.get(cleanup.state, "")

    def rows(self, width: int, height: int) -> list[Row]:
        cleanup, status = self._cleanup, self._cleanup.status if self._cleanup else Status()
        cursor, lacks_worker = self._current(status), cleanup and cleanup.state in ("dead", "not started")
        broken = {
            name: StepStatus("failed", "broken off") for name, one in status.steps.items() if one.status == "running"
        }
        rows = wizard_lines.checklist(status.steps | broken if lacks_worker else status.steps, cursor, width)
        if cleanup is None or self._lost:
            return [*rows, [], *text_rows(self._lost, "warning", width)]
        name, step = list(status.steps.items())[cursor]
        state = text_rows(self._saying(cleanup), f"{STATE_ROLES.get(cleanup.state, 'muted')} bold", width)
        if lacks_worker and self._cursor is None:
            detail = text_rows(_cause(cleanup), "", width)
        elif step.status == "failed" and not cleanup.has_worker:
            fix = "Press r to be asked again." if step.declined else step.fix
            fix += " Press e and then m for such options." * ("--" in fix)
            detail = [*text_rows(f"{step.detail}.", "error", width), *text_rows(fix, "", width)]
        elif name in ("verify", "delete") and status.artifacts:
            detail = wizard_lines.artifacts(cleanup, width)
        else:
            detail = text_rows(step.detail, "muted", width)
        progress = [wizard_lines.progress_row(cleanup.progress)] if cleanup.progress.doing else state
        note = "" if lacks_worker and self._note == _cause(cleanup) else self._note
        return [*rows, *(text_rows(note, "warning", width) or [[]]), *progress, *detail]

    def _offers(self) -> dict[str, str]:
        cleanup = self._cleanup
        if cleanup is None:
            return {}
        offers = {"1": "copy link"} if (found := wizard_lines.links(cleanup)) else {}
        offers |= {"2": "copy link"} if len(found) > 1 else {}
        if self._lost or self._changing:
            return offers
        if question := self._question:
            return ({"enter": "delete…", "n": "keep the folder"} if question.typed else {"enter": "answer"}) | offers
        if self._read_only or cleanup.has_worker or cleanup.state == "cleaned":
            return offers
        failure = cleanup.status.failure
        again = {"failed": "retry", "not started": "retry", "published": "verify and delete"}.get(
            cleanup.state, "resume"
        )
        return {
            "r": again,
            **({"s": "skip this step"} if failure and failure[1].optional else {}),
            "e": "edit",
            **offers,
        }

    def keys(self) -> str:
        keys = "".join(f"{key} {word}, " for key, word in self._offers().items())
        return "◌ sending…, " * self._changing + keys.replace("1 copy link, 2 ", "1/2 ") + "↑↓ step, escape close"

    def press(self, key: str) -> bool:
        cleanup, question, self._pressed_at = self._cleanup, self._question, time.monotonic()
        self._note = ""
        if cleanup and key in ("down", "j", "up", "k"):
            self._cursor = (self._current(cleanup.status) + (1 if key in ("down", "j") else -1)) % len(STEPS)
        elif cleanup is None or key not in self._offers():
            return super().press(key)
        elif key in "12":
            self.app.copy_to_clipboard(link := wizard_lines.links(cleanup)[int(key) - 1])
            self._note = f"Copied {link}"
        elif question:
            self._ask(question) if key == "enter" else self._answer(question, "")
        elif key == "e":
            self._main.app.background(lambda: self._site.stored_request(cleanup), self.close, self._main.complain)
        else:
            self._cursor = None
            self._seen.clear()
            self._resume(cleanup, *(cleanup.status.failure or ())[:1] if key == "s" else ())
        self.update()
        return True

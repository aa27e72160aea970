"""A cleanup of `CLUSTER:/PATH`: the cluster's worker does it, and the command follows its journal."""

import time
from collections.abc import Callable
from typing import Protocol

from rlconsole.cleanup.deletion import consent
from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state.journal import CleanupQuestion, StepStatus
from rlconsole.cleanup.state.status_reader import LIVE, Cleanup
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.errors import Refused, UserError

READ_SECONDS = 0.5
POLL_SECONDS = 30


class Listener(Protocol):
    """Whoever sees the steps and answers the questions."""

    may_delete: bool

    def show_step(self, name: str, step: StepStatus) -> None: ...

    def ask(self, question: CleanupQuestion) -> str: ...

    def withdraw_name(self) -> bool: ...


def start(client: WorkerClient, request: CleanupRequest, check: Callable[[str, CleanupPlan | None], None]) -> str:
    """Gives the journal's folder. `check` gets the run's name, and its plan if there is a new one."""
    journal = client.journal_of(request.folder)
    found = client.read(journal)
    if found and found.has_worker:
        if client.stored_request(found) != client.request(request):
            fix = "Give the same flags to follow it, or press V in the console."
            raise Refused(f"{client.name}:{request.folder}", "its cleanup is under way, with other settings", fix)
        check(found.status.job, None)
    elif found and not client.is_folder(request.folder):  # what is left to do is in the journal
        check(found.status.job, None)
        if not found.status.cleaned:
            client.start(journal, request)
    else:
        plan, journal = client.plan(request)
        check(plan.job, plan)
        if problem := next(iter(plan.problems.values()), None):
            raise type(problem.error)(problem.where, problem.cause, f"{problem.fix} Nothing was changed.".strip())
        client.start(journal, request, plan)
    return journal


class JournalFollower:
    """Reads a worker's journal until the worker is done."""

    def __init__(self, client: WorkerClient, journal: str, poll: Callable[[], object]) -> None:
        """`poll` lists the cluster's jobs, which shows when a worker's job will not come."""
        self._client = client
        self._journal = journal
        self._poll = poll
        self._answered: set[str] = set()
        self._was_asked_to_delete = False
        self._withdrawn = False
        self.progress = ""

    def _answer(self, cleanup: Cleanup, question: CleanupQuestion, listener: Listener) -> None:
        if question.typed:
            if self._was_asked_to_delete or consent.has_changed(cleanup.status):
                self._withdrawn |= listener.withdraw_name()
            self._was_asked_to_delete = True
        answer = listener.ask(question) if listener.may_delete or not question.typed else ""
        self._answered.add(question.id)
        self._client.answer(self._journal, question, answer)

    def follow(self, listener: Listener) -> tuple[Cleanup, UserError | None]:
        shown: dict[str, str] = {}
        polled_at = time.monotonic()
        while cleanup := self._client.read(self._journal):
            self.progress = "waiting for the worker" if cleanup.starting else str(cleanup.progress)
            is_current = not cleanup.starting and cleanup.progress.doing != "checking"
            for name, step in cleanup.status.steps.items():
                if is_current and step.status not in ("pending", "running", shown.get(name)):
                    shown[name] = step.status
                    listener.show_step(name, step)
            if cleanup.state not in LIVE and not cleanup.has_worker:
                return cleanup, self._failure(cleanup)
            question = cleanup.status.question
            if cleanup.state == "asking" and question and not (question.id in self._answered and cleanup.has_worker):
                self.progress = ""
                self._answer(cleanup, question, listener)
            if cleanup.starting and time.monotonic() - polled_at > POLL_SECONDS:
                self._poll()
                polled_at = time.monotonic()
            time.sleep(READ_SECONDS)
        raise Refused(f"{self._client.name}:{self._journal}", "the cleanup's journal is gone", "Run it again.")

    def _failure(self, cleanup: Cleanup) -> UserError | None:
        status = cleanup.status
        where = f"{self._client.name}:{status.folder}"
        if cleanup.state == "failed" and status.failure:
            return Refused(where, status.failure[1].detail, status.failure[1].fix)
        if cleanup.state not in ("published", "cleaned"):
            said = f" ({cleanup.last_words})" if cleanup.last_words else ""
            return Refused(where, f"its cleanup is '{cleanup.state}'{said}", "A rerun resumes it.")
        if self._withdrawn and not status.cleaned:
            cause = "what --delete confirmed has changed since, so the folder was kept"
            return Refused(where, cause, "Read the listing above.")
        return None

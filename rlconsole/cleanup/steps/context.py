"""One attempt at a cleanup: what its steps share, and how each is recorded."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state.journal import CleanupQuestion, Journal, yes_with
from rlconsole.cleanup.state.lease import Busy, Lease
from rlconsole.errors import Refused, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.secrets import mask

ANSWER_YES = "Answer y, or pass --yes."
Ask = Callable[[CleanupQuestion], str]
"""Gives YES, `yes_with` some choices, or what was typed. Anything else declines."""


class Skipped(Exception):
    """A step had nothing to do, or was declined and may be."""


class Skippable(Refused):
    """A failure that the user may choose to go on from."""


class Declined(Refused):
    """The user did not say yes to a question that the cleanup cannot go on without."""

    @classmethod
    def at(cls, question: str, fix: str = ANSWER_YES) -> "Declined":
        return cls("not confirmed", question.removesuffix("?"), fix)


class Unanswered(Exception):
    """Nobody has answered in time. The question stays open for the next worker."""


@dataclass(frozen=True)
class StepContext:
    """What the steps of one attempt share: the journal, the lease and the way to ask."""

    fleet: Fleet
    request: CleanupRequest
    journal: Journal
    lease: Lease
    ask: Ask
    on_step: Callable[[str], object] = lambda name: None
    may_delete: bool = True
    """False if nobody could say yes to a deletion, which spares the walk through the folder."""
    withdraw_name: Callable[[], bool] = lambda: False
    """Keeps a name that was given in advance from answering the deletion question. Says whether there was one."""

    def _put(self, question: CleanupQuestion) -> set[str] | None:
        """A question keeps its id only while it reads the same, so no answer can reach another."""
        choices = {key: list(map(mask, lines)) for key, lines in question.choices.items()}
        question = replace(question, lines=list(map(mask, question.lines)), choices=choices)
        earlier = self.journal.status.unanswered
        question = replace(question, id=earlier.id if earlier and earlier == question else os.urandom(8).hex())
        self.lease.begin()
        self.journal.add("question", **asdict(question))
        answer = self.ask(question)
        picked = choices.keys() & answer.split()
        agreed = answer == (question.typed or yes_with(picked))
        self.lease.check()
        self.journal.add("answer", id=question.id, agreed=agreed)
        return picked if agreed else None

    def agrees(self, kind: str, title: str, lines: list[str], typed: str = "") -> bool:
        return self._put(CleanupQuestion(kind, title, lines, typed)) is not None

    def choose(self, kind: str, title: str, lines: list[str], choices: dict[str, list[str]]) -> set[str] | None:
        """The ids of the choices that came with a yes. None for a no."""
        return self._put(CleanupQuestion(kind, title, lines, choices=choices))

    def require_yes(self, kind: str, title: str, lines: list[str], fix: str = ANSWER_YES) -> None:
        if not self.agrees(kind, title, lines):
            raise Declined.at(title, fix)

    def step(self, name: str, work: Callable[[], str]) -> None:
        self.lease.check()
        self.lease.begin()
        self.journal.add("step", name=name, status="running", detail=self.journal.status.steps[name].detail)
        try:
            with self.failing_as(name):
                self.journal.add("step", name=name, status="done", detail=work())
        except Skipped as why:
            self.journal.add("step", name=name, status="skipped", detail=str(why))
        finally:
            self.lease.begin()
            self.on_step(name)

    @contextmanager
    def failing_as(self, name: str) -> Iterator[None]:
        """An error is that step's failure, also in work that is done ahead of it."""
        try:
            yield
        except Busy:
            raise
        except (OSError, UserError) as raised:
            raise self.fail(name, raised) from None

    def fail(self, name: str, raised: OSError | UserError) -> UserError:
        """Records a step's failure, and gives it as the user is to see it."""
        error = raised if isinstance(raised, UserError) else from_os(raised, self.request.folder)
        detail = f"{error.where}: {error.cause}"
        kinds = {"optional": isinstance(error, Skippable), "declined": isinstance(error, Declined)}
        self.journal.add("step", name=name, status="failed", detail=detail, fix=error.fix, **kinds)
        return error

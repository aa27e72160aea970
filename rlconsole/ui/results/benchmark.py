"""A benchmark in the console, and the promotion of its winner."""

import shlex
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rlconsole.errors import UserError
from rlconsole.ledger import edits, files
from rlconsole.ledger.files import Ledger
from rlconsole.ledger.markdown import Document
from rlconsole.results import benchmark, pins, scores, sync
from rlconsole.results.subjects import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import byte_size, plural
from rlconsole.ui.dialogs.base import Confirm, paragraphs
from rlconsole.ui.ledger.diff_screen import diff_rows
from rlconsole.ui.results.task_screen import Task, TaskPage
from rlconsole.ui.widgets.lines import Row, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


class BenchmarkTask(Task):
    KIND = "benchmark"

    def __init__(self, console: "MainScreen", subjects: Sequence[RunReference], wanted: Sequence[str]) -> None:
        self._trials: list[benchmark.BenchmarkRun] = []
        self._session: benchmark.BenchmarkSession | None = None
        super().__init__(console, subjects, wanted)

    def plan_one(self, subject: RunReference) -> None:
        self._trials += benchmark.plan(self.fleet, pins.pin(subject, self.wanted))

    @property
    def has_work(self) -> bool:
        return bool(self._trials)

    @property
    def _scores(self) -> list[scores.Score]:
        return list(self._session.scores) if self._session else []

    def work(self, *, again: bool = False) -> None:
        self._session = benchmark.BenchmarkSession(self.fleet, self._trials, again, stop=self.stop)
        self._session.run()

    def table(self) -> ResultsTable | None:
        return scores.table(self.fleet, self._scores) if self._scores else None

    def _verdict(self) -> tuple[str, str]:
        try:
            winner = scores.winner(self.fleet, self._scores)
        except UserError as error:
            return str(error)[:1].upper() + str(error)[1:], "muted"
        return f"★ {winner.score.run} at step {winner.score.step} wins: {winner.why}.", "success bold"

    def rows(self, page: TaskPage, width: int) -> list[Row]:
        session, found, settings = self._session, self._scores, benchmark.settings_of(self.fleet)
        rows: list[Row] = []
        if session is None and self._trials:
            size = byte_size(sum(trial.plan.size for trial in self._trials if trial.plan))
            text = f"Fetches {plural(len(self._trials), 'checkpoint')} ({size}), and runs this on one at a time."
            rows += [*paragraphs(text, "bold")(width), []]
        if table := self.table():
            rows += [*page.grid(table, width), []]
        if session and self.phase == "over" and not self.error:
            reused = f" {plural(session.reused, 'earlier score')} used." * bool(session.reused)
            verdict, look = self._verdict()
            rows += [*paragraphs(verdict + reused, look)(width), []]
        for index, trial in enumerate(self._trials):
            glyph, detail = "·", shlex.join(trial.argv(settings))
            if index < len(found):
                score = found[index]
                glyph, detail = "✖" if score.error else "✔", ": ".join(filter(None, (score.error, score.output)))
            elif session and index == len(found) and self.phase == "running":
                glyph, detail = "◌", str(session.doing)
            rows += labelled(
                [(glyph, f"{trial.pin.subject.name} at step {trial.pin.step}", ""), ("", detail, "muted")], width, 3
            )
        return rows

    def _promote(self, condition: str) -> None:
        fleet, found, page = self.fleet, self._scores, self.page
        assert page

        def edit() -> tuple[Ledger, list[Document]]:
            ledger = files.read(files.place(fleet))
            winner = scores.winner(fleet, found, scores.holder(fleet, ledger, condition, found[0]))
            return ledger, edits.promote(ledger, condition, winner.values(sync.root(fleet)))

        def confirm(ledger: Ledger, documents: list[Document]) -> None:
            def write(yes: bool) -> None:
                if yes:
                    said = "Wrote latest.md. Nothing is committed."
                    self.console.app.background(
                        lambda: files.write(fleet, ledger, documents),
                        lambda _: page.say(said, "success"),
                        page.say,
                    )

            self.console.open(Confirm("Promote it?", lambda width: diff_rows(documents, width), "Write it"), write)

        if condition:
            self.console.app.background(
                edit,
                lambda edited: None if page.closing else confirm(*edited),
                lambda error: page.say(error, "warning"),
            )

    def offers(self) -> dict[str, tuple[str, Callable[[], object]]]:
        def ask() -> None:
            about = "The condition in latest.md. If a checkpoint holds it, the winner must beat that one too."
            self.console.ask("Promote", about, "", lambda condition: self._promote(condition.strip()))

        found: dict[str, tuple[str, Callable[[], object]]] = {}
        if self._scores and not self.error and self.fleet.config.settings.ledger.path:
            found["p"] = "promote", ask
        if self._session and self._session.reused:
            found["a"] = "measure anew", lambda: self.start(lambda: self.work(again=True))
        return found

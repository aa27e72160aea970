"""A benchmark in the console, and the promotion of its winner."""

import shlex
from collections.abc import Sequence
from functools import partial

from rlconsole.errors import UserError
from rlconsole.ledger import edits, files
from rlconsole.ledger.files import Ledger
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.projects import Projects
from rlconsole.results import benchmark, scores
from rlconsole.results.fetching import pins, sync
from rlconsole.results.references import RunReference
from rlconsole.results.tables import ResultsTable
from rlconsole.text import byte_size, plural
from rlconsole.ui.dialogs.base import Offers
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature
from rlconsole.ui.keymap import bindings
from rlconsole.ui.results.task import Task, TaskScreen
from rlconsole.ui.widgets.diff import diff_lines
from rlconsole.ui.widgets.lines import Line, labelled, prose
from rlconsole.ui.workers import worker


class BenchmarkTask(Task):
    """Measures checkpoints, one at a time."""

    ACTION = "benchmark"

    def __init__(self, owner: Feature, runs: Sequence[RunReference], wanted: Sequence[str]) -> None:
        super().__init__(owner, runs, wanted)
        self.planned: list[benchmark.BenchmarkRun] = []
        self.session: benchmark.BenchmarkSession | None = None

    def plan_one(self, run: RunReference) -> None:
        self.planned += benchmark.plan(self.fleet, pins.pin(run, self.wanted))

    @property
    def has_work(self) -> bool:
        return bool(self.planned)

    @property
    def scores(self) -> list[scores.Score]:
        return list(self.session.scores) if self.session else []

    def work(self, *, again: bool = False) -> None:
        self.session = benchmark.BenchmarkSession(self.fleet, self.planned, again, stop=self.stop)
        self.session.run()

    def new_screen(self) -> "BenchmarkScreen":
        return BenchmarkScreen(self)


class BenchmarkScreen(TaskScreen[BenchmarkTask]):
    """The scores so far, and each checkpoint's turn."""

    BINDINGS = bindings("benchmark")

    def table(self) -> ResultsTable | None:
        return scores.table(self.fleet, self.shown.scores) if self.shown.scores else None

    def _verdict(self, session: benchmark.BenchmarkSession, width: int) -> list[Line]:
        reused = f" {plural(session.reused, 'earlier score')} used." if session.reused else ""
        try:
            winner = scores.winner(self.fleet, self.shown.scores)
        except UserError as error:
            return prose(str(error)[:1].upper() + str(error)[1:] + reused, width, "muted")
        text = f"★ {winner.score.run} at step {winner.score.step} wins: {winner.why}.{reused}"
        return prose(text, width, "success bold")

    def _turns(self, width: int) -> list[Line]:
        task = self.shown
        done = task.scores
        items = []
        for index, planned in enumerate(task.planned):
            if index < len(done):
                glyph = "✖" if done[index].error else "✔"
                detail = ": ".join(filter(None, (done[index].error, done[index].output)))
            elif task.session and index == len(done) and task.phase == "running":
                glyph = "◌"
                detail = str(task.session.doing)
            else:
                glyph = "·"
                detail = shlex.join(planned.argv(benchmark.settings_of(self.fleet)))
            items += [
                (glyph, f"{planned.pin.reference.long_name} at step {planned.pin.step}", ""),
                ("", detail, "muted"),
            ]
        return labelled(items, width, 3)

    def task_lines(self, width: int) -> list[Line]:
        task = self.shown
        lines: list[Line] = []
        if task.session is None and task.planned:
            size = byte_size(sum(planned.plan.size for planned in task.planned if planned.plan))
            text = f"Fetches {plural(len(task.planned), 'checkpoint')} ({size}), and runs this on one at a time."
            lines += [*prose(text, width, "bold"), []]
        if table := self.table():
            lines += [*self.grid(table, width), []]
        if task.session and task.phase == "over" and not task.error:
            lines += [*self._verdict(task.session, width), []]
        return lines + self._turns(width)

    def afterwards(self) -> Offers:
        task = self.shown
        offers = {}
        if task.scores and not task.error:
            offers["benchmark_promote"] = "promote"
        if task.session and task.session.reused:
            offers["benchmark_again"] = "measure anew"
        return offers

    def _promotion(self, condition: str) -> tuple[Ledger, list[Document]]:
        fleet = self.fleet
        found = self.shown.scores
        ledger = files.read(Projects(fleet).for_commands())
        winner = scores.winner(fleet, found, scores.holder(fleet, ledger, condition, found[0]))
        return ledger, edits.promote(ledger, condition, winner.values(sync.root(fleet)))

    @worker
    async def action_benchmark_promote(self) -> None:
        about = "The condition in latest.md. If a checkpoint holds it, the winner must beat that one too."
        if condition := (await self.app.ask(Prompt("Promote", about)) or "").strip():
            ledger, documents = await self.app.off_loop(self._promotion, condition)
            if await self.app.ask(Confirm("Promote it?", partial(diff_lines, documents), "Write it")):
                await self.app.off_loop(files.write, self.fleet, ledger, documents)
                self.say("Wrote latest.md. Nothing is committed.", "success")

    def action_benchmark_again(self) -> None:
        self.shown.start(partial(self.shown.work, again=True))

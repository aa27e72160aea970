"""What the keys do to the ledger, and the table's marks for rows that are wrong."""

import time
from functools import partial

from textual.worker import Worker

from rlconsole.config.parts.oncall import LABELS
from rlconsole.errors import Refused, Unreachable, UserError
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.run import Run
from rlconsole.ledger import details, edits, files, service
from rlconsole.ledger.files import Ledger, LedgerChanged, Place
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.projects import Projects
from rlconsole.ledger.reconcile import Change, Drift, reconcile
from rlconsole.text import plural
from rlconsole.ui.dialogs.base import Notice
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.ledger.diff_screen import DetailsOf, DiffScreen
from rlconsole.ui.widgets.diff import diff_lines
from rlconsole.ui.widgets.lines import paragraphs
from rlconsole.ui.workers import is_running, worker

MARK_SECONDS = 30


def _mark(change: Change) -> str:
    if change.row is None:
        return "not in the ledger"
    said = change.row.says("state")[:20]
    return f"ledger says {said}" if said and (change.label or "state" in change.cells) else "ledger is behind"


class LedgerActions(Feature):
    """Compares the ledger with the clusters, and writes what the user accepts."""

    SCOPE = "ledger"
    _marking: Worker[None] | None = None
    _marked_states: object = None
    _marked_at = 0.0

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._projects = Projects(self.fleet)

    def complain(self, error: UserError) -> None:
        self.app.flash("")
        self.app.push_screen(Notice("Ledger", paragraphs(str(error), "error")))

    def _views(self) -> list[ClusterView]:
        """A job that has only just ended has no true cause until its log has been read."""
        deadline = time.monotonic() + 10
        while True:
            views = list(self.fleet.views.values())
            if all(view.complete or not view.ok for view in views):
                return views
            if time.monotonic() > deadline:
                raise Refused("ledger", "the logs are still being read", "Try again in a moment.")
            time.sleep(0.05)

    def _place_of(self, run: Run | None) -> Place:
        """Its project's ledger, or else any."""
        views = list(self.fleet.views.values())
        is_known = run is not None and not run.is_foreign and self.fleet.views[run.cluster].ok
        own = self._projects.of_runs([run]) if run and is_known else []
        return (
            next(filter(None, own), None) or next(iter(self._projects.all_of(views)), None) or files.place(self.fleet)
        )

    def _marks(self) -> dict[str, str]:
        marks: dict[str, str] = {}
        for place in self._projects.all_of(list(self.fleet.views.values())):
            marks |= {change.run.key: _mark(change) for change in self._quick_look(place).changes if change.run}
        return marks

    def _quick_look(self, place: Place) -> Drift:
        """With the runs that the table has, so accounting is not asked."""
        ledger = files.read(place)
        views = self._views()
        return self._projects.without_strangers(
            reconcile(ledger, views, service.local_names(self.fleet, ledger)), views
        )

    def rows_loaded(self) -> None:
        if is_running(self._marking):
            return
        states = [(row.key, row.job.id, row.job.state) for row in self.rows.runs if not row.run.is_foreign]
        if states != self._marked_states or time.monotonic() - self._marked_at > MARK_SECONDS:
            self._marked_states = states
            self._marking = self._mark_rows()

    @worker
    async def _mark_rows(self) -> None:
        try:
            marks = await self.app.off_loop(self._marks)
        except UserError as error:
            may_have_none = isinstance(error, Unreachable) and not self.fleet.config.settings.ledger.path
            marks = {} if may_have_none else {row.key: "ledger unreadable" for row in self.rows.runs[:1]}
        self._marked_at = time.monotonic()
        if marks or self.rows.ledger_marks:
            self.rows.ledger_marks = marks
            self.post_message(self.MarksChanged())

    async def _write(self, ledger: Ledger, documents: list[Document]) -> bool:
        """False if the files have changed since they were read, so that the user must see a new diff."""
        if count := sum(bool(document.edits) for document in documents):
            try:
                await self.app.off_loop(files.write, self.fleet, ledger, documents)
            except LedgerChanged as error:
                await self.app.ask(Notice("Ledger", paragraphs(str(error), "warning")))
                return False
            self.app.flash(f"Wrote {plural(count, 'file')}. Nothing is committed.", "success")
            self._marked_states = None
            self.rows_loaded()
        return True

    def _compare(self, run: Run | None) -> tuple[Drift, DetailsOf]:
        """The drift, and what its archive records need."""
        drift = service.compare(self.fleet, self._views, files.read(self._place_of(run)))
        return drift, details.look_up(self.fleet, drift.changes)

    @worker
    async def action_ledger(self) -> None:
        row = self.rows.selected
        self.app.flash("Comparing the ledger with the clusters…")
        drift, details_of = await self.app.off_loop(self._compare, row.run if row else None)
        self.app.flash("")
        labels = (LABELS | self.fleet.config.settings.labels).values()
        documents = await self.app.ask(DiffScreen(drift, details_of, list(labels)))
        if documents and not await self._write(drift.ledger, documents):
            self.action_ledger()

    def _with_row_of(self, run: Run) -> Drift:
        """Its row may be in the configured ledger, from before its project had one."""
        drift = self._quick_look(self._place_of(run))
        configured = self._projects.configured
        return self._quick_look(configured) if configured and run.key not in drift.rows else drift

    def action_note(self) -> None:
        self._add_note(self.rows.require_selected().run)

    @worker
    async def _add_note(self, run: Run) -> None:
        text = await self.app.ask(Prompt("Note", f"For the ledger row of {run.long_name}.")) or ""
        while text.strip():
            drift = await self.app.off_loop(self._with_row_of, run)
            if run.key not in drift.rows:
                fix = f"Press {self.app.keymap.label('ledger')} first."
                raise Refused(run.name, "it has no certain row in running.md", fix)
            documents = edits.note(drift.ledger, drift.rows[run.key], text)
            agreed = await self.app.ask(Confirm("Add this note?", partial(diff_lines, documents), "Write it"))
            if not agreed or await self._write(drift.ledger, documents):
                return

"""What the keys do to the ledger, and the table's marks for rows that are wrong."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from rlconsole.config.oncall import LABELS
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.ledger import edits, files, service
from rlconsole.ledger.files import Changed, Ledger
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.reconcile import Change, Drift, Unverified, by_hand, reconcile
from rlconsole.text import plural
from rlconsole.ui.dialogs.base import Confirm, Notice, Pick, paragraphs
from rlconsole.ui.ledger.diff_screen import LedgerScreen, diff_rows

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

MARK_SECONDS = 30


def _mark(change: Change) -> str:
    if change.row is None:
        return "not in the ledger"
    said = change.row.says("state")[:20]
    return f"ledger says {said}" if said and (change.label or "state" in change.cells) else "ledger is behind"


class LedgerActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._fleet = console, console.fleet
        self._marked: tuple[object, float] = (None, 0)
        self._marking = False

    def _views(self) -> list[ClusterView]:
        """A job that has only just ended has no true cause until its log has been read."""
        deadline = time.monotonic() + 10
        while True:
            views = list(self._fleet.views.values())
            if all(view.complete or not view.ok for view in views):
                return views
            if time.monotonic() > deadline:
                raise Refused("ledger", "the logs are still being read", "Try again in a moment.")
            time.sleep(0.05)

    def _quick_look(self) -> Drift:
        """With the runs that the table has, so accounting is not asked."""
        ledger = files.read(files.place(self._fleet))
        return reconcile(ledger, self._views(), service.local_names(self._fleet, ledger))

    def keep_marks(self, *, now: bool = False) -> None:
        console, states = self._console, [(one.key, one.job.id, one.job.state) for one in self._console.table.rows.runs]
        if self._marking or (
            not now and states == self._marked[0] and time.monotonic() - self._marked[1] < MARK_SECONDS
        ):
            return

        def show(marks: dict[str, str]) -> None:
            self._marking, self._marked, console.table.rows.ledger_marks = False, (states, time.monotonic()), marks
            console.reload()

        def work() -> dict[str, str]:
            return {change.run.key: _mark(change) for change in self._quick_look().changes if change.run}

        self._marking = True
        console.app.background(
            work, show, lambda _: show({one.key: "ledger unreadable" for one in console.table.rows.runs[:1]})
        )

    def _fail(self, error: UserError) -> None:
        self._console.flash("")
        self._console.open(Notice("Ledger", paragraphs(str(error), "error")))

    def _write(self, ledger: Ledger, documents: list[Document], again: Callable[[], None]) -> None:
        console, count = self._console, sum(bool(one.edits) for one in documents)

        def done(_: None) -> None:
            console.flash(f"Wrote {plural(count, 'file')}. Nothing is committed.", "success")
            self.keep_marks(now=True)

        def failed(error: UserError) -> None:
            if isinstance(error, Changed):
                console.open(Notice("Ledger", paragraphs(str(error), "warning")), on_close=again)
            else:
                self._fail(error)

        if count:
            console.app.background(lambda: files.write(self._fleet, ledger, documents), done, failed)

    def do_ledger(self) -> None:
        console, fleet = self._console, self._fleet

        def work() -> tuple[Drift, dict[int, dict[str, float]]]:
            drift = service.compare(fleet, self._views, files.read(files.place(fleet)))
            return drift, {id(change): service.last_metrics(fleet, change) for change in drift.changes}

        def show(found: tuple[Drift, dict[int, dict[str, float]]]) -> None:
            drift, metrics = found

            def label(item: Unverified) -> None:
                labels = {one: one for one in (LABELS | fleet.config.settings.labels).values()}
                console.open(
                    Pick("Label it, and move it to done.md", labels),
                    lambda one: screen.label(item, by_hand(item.row, one)),
                )

            screen = LedgerScreen(
                drift, lambda change: metrics.get(id(change), {}), label, read_only=fleet.config.read_only
            )
            console.flash("")
            console.open(screen, lambda documents: self._write(drift.ledger, documents, self.do_ledger))

        console.flash("Comparing the ledger with the clusters…")
        console.app.background(work, show, self._fail)

    def do_note(self) -> None:
        console, entry = self._console, self._console.table.rows.selected
        if entry is None:
            raise Refused("table", "no run is selected")
        files.place(self._fleet)

        def edit(text: str) -> tuple[Ledger, list[Document]]:
            drift = self._quick_look()
            if entry.run.key not in drift.rows:
                raise Refused(
                    entry.run.name, "it has no certain row in running.md", f"Press {console.key_for('ledger')} first."
                )
            return drift.ledger, edits.note(drift.ledger, drift.rows[entry.run.key], text)

        def confirm(text: str, ledger: Ledger, documents: list[Document]) -> None:
            dialog = Confirm("Add this note?", lambda width: diff_rows(documents, width), "Write it")
            console.open(dialog, lambda yes: self._write(ledger, documents, lambda: add(text)) if yes else None)

        def add(text: str) -> None:
            if text.strip():
                console.app.background(lambda: edit(text), lambda found: confirm(text, *found), self._fail)

        console.ask("Note", f"For the ledger row of {entry.run.name}.", "", add)

"""Which rows the table has, in what order, and which one the cursor is on."""

from collections.abc import Callable, Iterable

from rlconsole.errors import Refused
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.runs.run import Run
from rlconsole.ui.table.columns import COLUMNS, Publication, TableRow

WORST_FIRST = "urgency"


def _matches(row: TableRow, words: list[str]) -> bool:
    run = row.run
    parts = [run.name, run.cluster, run.lead.state, run.gate.verdict, run.note, row.ledger, run.attempt.facts.trainer]
    parts.append(run.findings.variant)
    parts += [row.publication.note, row.user]
    parts += [f"{job.id} {job.name} {job.partition} {job.nodes}" for job in run.jobs]
    text = " ".join(filter(None, parts)).lower()
    return all(word[1:] not in text if word.startswith("!") else word in text for word in words if word != "!")


class TableModel:
    """The rows, with the user's filter, order, marks and cursor."""

    def __init__(self) -> None:
        self.runs: list[TableRow] = []
        self.shown: list[TableRow] = []
        self.cursor = 0
        self.filter = ""
        self.sort = WORST_FIRST
        self.reverse = False
        self.unfolded: set[str] = set()
        self.marked: set[str] = set()
        self.ledger_marks: dict[str, str] = {}
        self.publication_of: Callable[[Run], Publication] = lambda run: Publication()
        self._anchor: TableRow | None = None
        self._by_cluster: dict[str, list[TableRow]] = {}

    @property
    def selected(self) -> TableRow | None:
        return self.shown[self.cursor] if self.shown else None

    def require_selected(self) -> TableRow:
        if self.selected is None:
            raise Refused("table", "no run is selected")
        return self.selected

    @property
    def chosen(self) -> list[TableRow]:
        """What an action applies to: the marked rows, shown or not, else the cursor's."""
        if not self.marked:
            return [self.selected] if self.selected else []
        return [row for run in self.runs for row in (run, *_job_rows(run)) if row.key in self.marked]

    def _rows_of(self, view: ClusterView) -> list[TableRow]:
        rows = self._by_cluster.get(view.name)
        if rows and rows[0].view is view:
            return rows
        return [
            TableRow(view, run)
            if run.is_foreign
            else TableRow(view, run, None, self.ledger_marks.get(run.key, ""), self.publication_of(run))
            for run in view.listed
        ]

    def forget_rows(self) -> None:
        """A cluster's rows are kept until it has another view, or until this says that their marks have changed."""
        self._by_cluster = {}

    def update(self, views: Iterable[ClusterView]) -> None:
        self._by_cluster = {view.name: self._rows_of(view) for view in views}
        self.runs = [row for rows in self._by_cluster.values() for row in rows]
        if self.marked:
            self.marked = {row.key for row in self.chosen}
        if self.unfolded:
            self.unfolded &= {row.key for row in self.runs}
        self.arrange()

    def arrange(self) -> None:
        words = self.filter.lower().split()
        runs = [row for row in self.runs if not words or _matches(row, words)]
        runs.sort(key=lambda row: row.run.worst_first, reverse=self.reverse and self.sort == WORST_FIRST)
        if self.sort != WORST_FIRST:
            runs.sort(key=COLUMNS[self.sort].order, reverse=self.reverse)
        self.shown = runs
        if self.unfolded:
            self.shown = [row for run in runs for row in (run, *(_job_rows(run) if run.key in self.unfolded else ()))]
        self.move_to(self._find_anchor())

    def _find_anchor(self) -> int:
        """The same row, or the run that now holds its job, since runs fold and split as logs are read."""
        anchor = self._anchor
        fallback = self.cursor
        if anchor is None:
            return 0
        raw_id = anchor.job.raw_id
        for index, row in enumerate(self.shown):
            if row.run.cluster == anchor.run.cluster and any(job.raw_id == raw_id for job in row.jobs):
                if anchor.attempt is None or row.attempt:
                    return index
                fallback = index
        return fallback

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.shown) - 1))
        self._anchor = self.selected or self._anchor


def _job_rows(row: TableRow) -> list[TableRow]:
    return [TableRow(row.view, row.run, attempt) for attempt in row.run.attempts]

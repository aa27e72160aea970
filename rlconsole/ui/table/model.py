"""Which rows the table has, in what order, and which one the cursor is on."""

from collections.abc import Callable, Iterable

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.run import Run
from rlconsole.ui.table.columns import COLUMNS, TableRow

WORST_FIRST = "urgency"


def _matches(entry: TableRow, words: list[str]) -> bool:
    run = entry.run
    parts = [run.name, run.cluster, run.lead.state, run.gate.verdict, run.note, entry.ledger, run.attempt.facts.trainer]
    parts += [entry.published]
    parts += [f"{job.id} {job.name} {job.partition} {job.nodes}" for job in run.jobs]
    text = " ".join(filter(None, parts)).lower()
    return all(word[1:] not in text if word.startswith("!") else word in text for word in words if word != "!")


class Rows:
    def __init__(self) -> None:
        self.runs: list[TableRow] = []
        self.shown: list[TableRow] = []
        self.cursor = 0
        self.filter, self.sort, self.reverse = "", WORST_FIRST, False
        self.unfolded: set[str] = set()
        self.marked: set[str] = set()
        self.ledger_marks: dict[str, str] = {}
        self._anchor: TableRow | None = None

    @property
    def selected(self) -> TableRow | None:
        return self.shown[self.cursor] if self.shown else None

    @property
    def chosen(self) -> list[TableRow]:
        """What an action applies to: the marked rows, shown or not, else the cursor's."""
        if not self.marked:
            return [self.selected] if self.selected else []
        return [entry for run in self.runs for entry in (run, *_links(run)) if entry.key in self.marked]

    def update(self, views: Iterable[ClusterView], published: Callable[[Run], str] = lambda run: "") -> None:
        self.runs = [
            TableRow(view, run, None, self.ledger_marks.get(run.key, ""), published(run))
            for view in views
            for run in view.runs
        ]
        if self.marked:
            self.marked = {entry.key for entry in self.chosen}
        self.unfolded &= {entry.key for entry in self.runs} if self.unfolded else set()
        self.arrange()

    def arrange(self) -> None:
        words = self.filter.lower().split()
        runs = [entry for entry in self.runs if not words or _matches(entry, words)]
        runs.sort(key=lambda entry: entry.run.worst_first, reverse=self.reverse and self.sort == WORST_FIRST)
        if self.sort != WORST_FIRST:
            runs.sort(key=COLUMNS[self.sort].order, reverse=self.reverse)
        self.shown = runs
        if self.unfolded:
            self.shown = [row for run in runs for row in (run, *(_links(run) if run.key in self.unfolded else ()))]
        self.move_to(self._find_anchor())

    def _find_anchor(self) -> int:
        """The same row, or the run that now holds its job, since runs fold and split as logs are read."""
        anchor, fallback = self._anchor, self.cursor
        if anchor is None:
            return 0
        raw_id = anchor.job.raw_id
        for index, entry in enumerate(self.shown):
            if entry.run.cluster == anchor.run.cluster and any(job.raw_id == raw_id for job in entry.jobs):
                if anchor.attempt is None or entry.attempt:
                    return index
                fallback = index
        return fallback

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.shown) - 1))
        self._anchor = self.selected or self._anchor


def _links(entry: TableRow) -> list[TableRow]:
    return [TableRow(entry.view, entry.run, attempt) for attempt in entry.run.attempts]

"""The ledger's diff: each change with its evidence, to accept or skip, and the rows that nothing could confirm."""

from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len
from textual.widget import Widget

from rlconsole.ledger import edits
from rlconsole.ledger.archive import Details
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.reconcile import Change, Drift, Unverified, by_hand
from rlconsole.text import plural, visible, with_variant
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.diff import diff_lines
from rlconsole.ui.widgets.lines import Line, fit, labelled, width_of
from rlconsole.ui.widgets.lists import Entries, LineList
from rlconsole.ui.workers import worker

DetailsOf = Callable[[Change], Details]


def _words(item: Change | Unverified) -> tuple[str, str, str, str]:
    """The job, the run, what becomes of its row, and why."""
    if isinstance(item, Unverified):
        return visible(item.row.job), visible(item.row.says("name")), "unverified", visible(item.reason)
    name = with_variant(item.name, item.run.findings.variant) if item.run else item.name
    return visible(item.job), visible(name), visible(item.label or item.action), visible(item.evidence)


class DiffScreen(Page[list[Document]]):
    """Is dismissed with the files as the ticked changes would leave them."""

    BINDINGS = bindings("diff")

    def __init__(self, drift: Drift, details_of: DetailsOf, labels: Sequence[str]) -> None:
        super().__init__(f"Ledger: {drift.ledger.place.where('')}")
        self._ledger = drift.ledger
        self._details_of = details_of
        self._labels = labels
        items: list[Change | Unverified] = [*drift.changes, *drift.unverified]
        self._items = {str(index): item for index, item in enumerate(items)}
        self._skipped: set[str] = set()
        self._list = LineList(self._entries)
        self._documents = self._edited()

    def parts(self) -> Iterable[Widget]:
        return [self._list, self.body] if self._items else [self.body]

    def _edited(self) -> list[Document]:
        ticked = [item for key, item in self._items.items() if isinstance(item, Change) and key not in self._skipped]
        return edits.apply(self._ledger, ticked, self._details_of)

    @property
    def _current(self) -> str:
        return self._list.current or "0"

    def _entries(self, width: int) -> Entries:
        """The evidence under the cursor is shown whole."""
        words = {key: _words(item) for key, item in self._items.items()}
        jobs, names, fates = (max(cell_len(cells[column]) for cells in words.values()) for column in range(3))
        entries: dict[str, list[Line]] = {}
        for key, (job, name, fate, why) in words.items():
            is_known = isinstance(self._items[key], Change)
            box = " ? " if not is_known else "[ ]" if key in self._skipped else "[x]"
            name = fit(name, min(names, max(14, width - 56)), keep_end=True)
            subject = f"{fit(job, min(jobs, 16))} {name}  {fit(fate, fates)}  "
            head = [(f"{box} ", "accent"), (subject, "" if is_known else "warning")]
            entries[key] = [[*head, (why, "muted")]]
            if key == self._current and width_of(entries[key][0]) > width:
                entries[key] = [head, *labelled([("", why, "muted")], width, 3)]
        return entries

    def lines(self, width: int) -> list[Line]:
        if not self._items:
            return [[(" The ledger agrees with the clusters.", "success")]]
        files = plural(sum(bool(document.edits) for document in self._documents), "file")
        if key := self.app.keymap.label("diff_write"):
            heading = f" {key} writes what is ticked, to {files}:"
        else:
            heading = f" What is ticked would be written to {files}:"
        return [[], [(heading, "bold")], *diff_lines(self._documents, width)]

    def status(self) -> str:
        return "read-only mode" if self.app.config.read_only else ""

    def offers(self) -> Offers:
        if not self._items:
            return super().offers()
        is_known = isinstance(self._items[self._current], Change)
        edit = {"dialog_toggle": "accept or skip"} if is_known else {"diff_label": "label by hand"}
        return {"diff_write": "write", **edit, "dialog_page_down": "scroll", "dialog_close": "close"}

    def on_option_list_option_highlighted(self) -> None:
        self._list.redraw()
        self.footer.redraw()

    def action_dialog_down(self) -> None:
        self._list.move(1)

    def action_dialog_up(self) -> None:
        self._list.move(-1)

    def action_dialog_toggle(self) -> None:
        self._skipped ^= {self._current}
        self._documents = self._edited()
        self.redraw()

    @worker
    async def action_diff_label(self) -> None:
        key = self._current
        item = self._items[key]
        assert isinstance(item, Unverified)
        if label := await self.app.ask(Pick("Label it, and move it to done.md", {name: name for name in self._labels})):
            self._items[key] = by_hand(item.row, label)
            self._documents = self._edited()

    def action_diff_write(self) -> None:
        self.close(self._documents)

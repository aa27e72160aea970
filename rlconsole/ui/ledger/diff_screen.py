"""The ledger's diff: each change with its evidence, to accept or skip, and the rows that nothing could confirm."""

from collections.abc import Callable

from rich.cells import cell_len

from rlconsole.ledger import edits
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.reconcile import Change, Drift, Unverified
from rlconsole.text import plural, visible
from rlconsole.ui.dialogs.base import Page
from rlconsole.ui.widgets.lines import Row, fit, folded, labelled, width_of

MAX_DIFF_LINES = 2000
_ROLES = {"+": "success", "-": "error", "@": "muted", "\\": "muted"}
Metrics = Callable[[Change], dict[str, float]]


def diff_rows(documents: list[Document], width: int) -> list[Row]:
    """running.md first, since that is the file that people read."""
    rows: list[Row] = []
    for document in reversed(documents):
        lines = document.patch().split("\n")[:-1]
        body = lines[next((index for index, line in enumerate(lines) if line.startswith("@@")), 0) :]
        rows += [[], [(f" {visible(document.name)}", "primary bold")]] * bool(body)
        for line in body[: max(0, MAX_DIFF_LINES - len(rows))]:
            text, role = line.rstrip("\r"), _ROLES.get(line[0], "muted")
            rows += [[(f" {part}", role)] for part in (folded(text, width - 2) if line[0] in "+-" else [visible(text)])]
    return rows + [[(" The rest is left out here. 'rlconsole ledger diff' prints all of it.", "warning")]] * (
        len(rows) >= MAX_DIFF_LINES
    )


def _words(item: Change | Unverified) -> tuple[str, str, str, str]:
    """The job, the run, what becomes of its row, and why."""
    if isinstance(item, Unverified):
        return visible(item.row.job), visible(item.row.says("name")), "unverified", visible(item.reason)
    return visible(item.job), visible(item.name), visible(item.label or item.action), visible(item.evidence)


class LedgerScreen(Page[list[Document]]):
    def __init__(
        self, drift: Drift, metrics: Metrics, on_label: Callable[[Unverified], None], *, read_only: bool
    ) -> None:
        super().__init__(f"Ledger: {drift.ledger.place.where('')}")
        self._ledger, self._metrics, self._on_label = drift.ledger, metrics, on_label
        self._items: list[Change | Unverified] = [*drift.changes, *drift.unverified]
        self._skipped: set[int] = set()
        self._cursor, self._read_only = 0, read_only
        self._documents = self._edit()

    def _edit(self) -> list[Document]:
        accepted = [
            one for index, one in enumerate(self._items) if isinstance(one, Change) and index not in self._skipped
        ]
        return edits.apply(self._ledger, accepted, self._metrics)

    def label(self, item: Unverified, change: Change) -> None:
        self._items[self._items.index(item)] = change
        self._redo()

    def _redo(self) -> None:
        self._documents = self._edit()
        self.update()

    def _list(self, width: int) -> list[Row]:
        """The evidence under the cursor is shown whole."""
        words = [_words(one) for one in self._items]
        jobs, names, whats = (max(cell_len(one[column]) for one in words) for column in range(3))
        jobs, names, rows = min(jobs, 16), min(names, max(14, width // 5)), list[Row]()
        for index, (job, name, what, why) in enumerate(words):
            known, here = isinstance(self._items[index], Change), index == self._cursor
            box = " ? " if not known else "[ ]" if index in self._skipped else "[x]"
            role = " ".join(["warning"] * (not known) + ["bold"] * here)
            subject = f"{fit(job, jobs)} {fit(name, names, keep_end=True)} {fit(what, whats)} "
            rows.append([(f"{'›' if here else ' '}{box} ", "accent"), (subject, role), (why, "muted")])
            if here and width_of(rows[-1]) > width:
                rows[-1:] = [rows[-1][:2], *labelled([("", why, "muted")], width, 4)]
        return rows

    def keys(self) -> str:
        current = self._items[self._cursor] if self._items else None
        edit = "l label by hand, " if isinstance(current, Unverified) else "space accept or skip, "
        write = "read-only mode, " if self._read_only else "y write, "
        return f"{write}{edit}pagedown scroll, " * bool(current) + "escape close"

    def rows(self, width: int, height: int) -> list[Row]:
        if not self._items:
            return [[(" The ledger agrees with the clusters.", "success")]]
        files = sum(bool(document.edits) for document in self._documents)
        writes = "Read-only mode is on. Otherwise y would write" if self._read_only else "y writes"
        heading: Row = [(f" {writes} what is ticked, to {plural(files, 'file')}:", "bold")]
        return [*self._list(width), [], heading, *diff_rows(self._documents, width)]

    def press(self, key: str) -> bool:
        assert self.body
        current = self._items[self._cursor] if self._items else None
        if key in ("down", "j", "up", "k") and current:
            self._cursor = (self._cursor + (1 if key in ("down", "j") else -1)) % len(self._items)
            self.body.scroll_rows(-(10**9))
            self.body.scroll_rows(self._cursor + 6 - self.body.size.height)
            self.update()
        elif key == "space":
            self._skipped ^= {self._cursor} if isinstance(current, Change) else set()
            self._redo()
        elif key == "l" and isinstance(current, Unverified):
            self._on_label(current)
        elif key == "y" and not self._read_only:
            self.close(self._documents)
        else:
            return super().press(key)
        return True

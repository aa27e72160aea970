"""Turns accepted changes into edited documents, in the order that they must be written."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from rlconsole.errors import UserError
from rlconsole.ledger import archive, markdown
from rlconsole.ledger.files import ARCHIVE, Ledger
from rlconsole.ledger.markdown import Document, MarkdownTable, bare, row_text, with_cell
from rlconsole.ledger.reconcile import Change, with_state
from rlconsole.ledger.rows import LedgerRow, Sheet, is_blank, rows, sheets, simplified
from rlconsole.text import inert

RUN_TITLES = ["Job", "run_name", "Cluster", "State", "wandb_run", "wandb_url", "Artifacts", "Notes"]
LATEST_TITLES = ["Condition", "Checkpoint", "run_name", "Benchmark"]


def _new_table(document: Document, titles: Sequence[str], heading: str) -> MarkdownTable:
    last = len(document.lines) - 1
    if not document.original and not document.edits:
        opening = [f"# {heading}", ""]
    else:
        opening = [""] if document.lines[last].strip() or last in document.edits else []
    document.insert_after(last, *opening, row_text(titles), "|---" * len(titles) + "|")
    return MarkdownTable(last, list(titles), range(last + 1, last + 1))


def _row_for(sheet: Sheet, cells: Mapping[str, str], others: Mapping[str, str]) -> str:
    by_title = {simplified(title): cell for title, cell in others.items()}
    values = [by_title.pop(simplified(title), "") for title in sheet.table.titles]
    for name, column in sheet.columns.items():
        values[column] = cells.get(name, values[column])
    return row_text(values)


def _append(document: Document, sheet: Sheet, line: str) -> None:
    header = document.lines[sheet.table.header] if sheet.table.rows.start > sheet.table.header + 1 else ""
    document.insert_after(sheet.table.rows.stop - 1, " " * (len(header) - len(header.lstrip(" "))) + line.lstrip(" "))


class _Done:
    """`done.md`, which may have other columns than `running.md`, or no table at all."""

    def __init__(self, ledger: Ledger) -> None:
        self._document = ledger.done.unedited()
        self._titles = ledger.place.settings.columns
        found = sheets(self._document, self._titles)
        self._there = {self._identity(row) for row in rows(self._document, found)}
        self._added: list[tuple[Sheet, list[str]]] = [(sheet, []) for sheet in found]

    @staticmethod
    def _identity(row: LedgerRow) -> tuple[object, ...]:
        ids = tuple(job for _, job in row.ids)
        return ids, row.says("name"), row.says("cluster"), row.says("label") or row.says("state")

    def _lacks(self, sheet: Sheet, row: LedgerRow) -> list[str]:
        if sheet.table.titles == row.sheet.table.titles:
            return []
        titles = set(map(simplified, sheet.table.titles))
        return [title for title in row.others if simplified(title) not in titles]

    def _place_for(self, row: LedgerRow) -> tuple[Sheet, list[str]]:
        """A table with a place for the label, the notes, and every cell that rlconsole does not know."""
        fitting = [
            (sheet, lines)
            for sheet, lines in reversed(self._added)
            if sheet.columns.keys() & {"state", "label"}
            and ("notes" in sheet.columns or not (self._lacks(sheet, row) or row.says("notes")))
        ]
        if fitting:
            return min(fitting, key=lambda place: (len(self._lacks(place[0], row)), place[0].table.header < 0))
        titles = row.sheet.table.titles
        if row.sheet.columns.keys().isdisjoint({"state", "label"}):
            titles = [*titles, *(title for title, _ in row.titled[len(titles) :]), "Label"]
        self._added.append((Sheet.of(MarkdownTable(-1, titles, range(0)), self._titles), []))
        return self._added[-1]

    def add(self, change: Change, *, resumed: bool) -> None:
        row = change.row
        label = inert(change.label)
        assert row
        sheet, lines = self._place_for(row)
        cells = {name: row[name] for name in row.sheet.columns} | change.cells
        ended = change.run.lead.state if change.run else "UNKNOWN"
        cells |= {"label": label, "state": with_state(row["state"], ended if "label" in sheet.columns else label)}
        extras = [f"{title}: {row.others[title]}" for title in self._lacks(sheet, row)]
        extras += [inert(concern.message) for concern in change.run.health.concerns] if change.run else []
        if extras:
            cells["notes"] = "; ".join(filter(None, [row["notes"], *extras]))
        line = _row_for(sheet, cells, row.others)
        if sheet.table.titles == row.sheet.table.titles:  # the row moves as it is, alignment and all
            line = row.line.rstrip("\r\n")
            for name, column in sheet.columns.items():
                line = with_cell(line, column, cells[name]) if cells[name] != row[name] else line
        moved = LedgerRow(sheet, 0, markdown.cells(line))
        # Only a move that was cut short, or an id and a name together, show that a row like it is this row.
        if not (self._identity(moved) in self._there and (resumed or (moved.ids and moved.says("name")))):
            lines.append(line)

    def finish(self) -> Document:
        """New tables come last, after the rows that the file's own tables have gained."""
        for sheet, lines in self._added:
            if lines and sheet.table.header < 0:
                sheet = Sheet(_new_table(self._document, sheet.table.titles, "Done"), sheet.columns)
            for line in lines:
                _append(self._document, sheet, line)
        return self._document


def apply(ledger: Ledger, changes: Iterable[Change], details: Callable[[Change], archive.Details]) -> list[Document]:
    """Archive records, then `done.md`, then `running.md`: a kill in between leaves a row twice, never not at all."""
    running = ledger.running.unedited()
    done = _Done(ledger)
    records = []
    home = next((sheet for sheet in ledger.sheets if "state" in sheet.columns), ledger.sheets[0])
    for change in sorted(changes, key=lambda change: change.action == "add"):
        if change.row is None:
            _append(running, home, _row_for(home, change.cells, {}))
        elif change.action == "update":
            for name, text in change.cells.items():
                running.set_cell(change.row.index, change.row.sheet.columns[name], text)
        else:
            if (name := archive.file_name(change)) not in ledger.archived:
                records.append(Document(f"{ARCHIVE}/{name}", None))
                records[-1].insert_after(0, *archive.record(change, details(change)))
            done.add(change, resumed=name in ledger.archived)
            running.remove(change.row.index)
    running.keep_ending()
    return [*records, done.finish(), running]


def note(ledger: Ledger, row: LedgerRow, text: str) -> list[Document]:
    """In the notes column, or else after the state."""
    running = ledger.running.unedited()
    quoted = inert(text)
    if (name := next((name for name in ("notes", "state") if name in row.sheet.columns), None)) is None:
        where = f"{ledger.place.where(running.name)}, line {row.sheet.table.header + 1}"
        raise UserError(where, "this table has no column for a note", "Add one called Notes.")
    running.set_cell(
        row.index,
        row.sheet.columns[name],
        quoted if name == "notes" and is_blank(row[name]) else f"{row[name] or '-'}; {quoted}",
    )
    return [running]


def promote(ledger: Ledger, condition: str, values: Mapping[str, str]) -> list[Document]:
    latest = ledger.latest.unedited()
    titles = ledger.place.settings.columns
    found = [sheet for sheet in sheets(latest, titles, "condition") if "checkpoint" in sheet.columns]
    cells = {name: inert(text) for name, text in values.items()}
    row = next(
        (row for row in rows(latest, found) if row.says("condition").lower() == bare(inert(condition)).lower()), None
    )
    if row:
        sheet = row.sheet
    else:
        sheet = found[0] if found else Sheet.of(_new_table(latest, LATEST_TITLES, "Best checkpoints"), {})
    if "benchmark" not in sheet.columns:  # the claim never goes without what justifies it
        cells["checkpoint"] += f" ({cells['benchmark']})"
    if row is None:
        _append(latest, sheet, _row_for(sheet, {"condition": inert(condition), **cells}, {}))
    for name, text in cells.items() if row else ():
        if row and name in sheet.columns and text != row[name]:
            latest.set_cell(row.index, sheet.columns[name], text)
    return [latest]


def start(ledger: Ledger) -> list[Document]:
    """Whichever of the files are missing."""
    keep = Document(f"{ARCHIVE}/README.md", None)
    if not ledger.archived:
        keep.insert_after(0, "# Archive", "", "One record for each run that has ended.")
    documents = [keep] if keep.edits else []
    for old, heading, titles in (
        (ledger.latest, "Best checkpoints", LATEST_TITLES),
        (ledger.done, "Done", RUN_TITLES),
        (ledger.running, "Running", RUN_TITLES),
    ):
        if old.original is None:
            documents.append(old.unedited())
            _new_table(documents[-1], titles, heading)
    return documents

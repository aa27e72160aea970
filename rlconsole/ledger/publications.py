"""A publication's links, in the row and the archived record of its run."""

import posixpath
import re
from collections.abc import Collection, Mapping

from rlconsole.cluster import folders
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import files
from rlconsole.ledger.files import ARCHIVE, MAX_BYTES, Ledger
from rlconsole.ledger.launches import edit
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.projects import Projects
from rlconsole.ledger.rows import LedgerRow, is_blank, rows, sheets
from rlconsole.text import inert

HEADING = "## Publication"


def _is_of_run(row: LedgerRow, cluster: str, job_ids: Collection[str]) -> bool:
    return any(job in job_ids and (not (said and cluster) or said.lower() == cluster.lower()) for said, job in row.ids)


def _in_row(document: Document, row: LedgerRow, links: Mapping[str, str]) -> None:
    column = next((name for name in ("artifacts", "notes", "state") if name in row.sheet.columns), None)
    new = [inert(url) for url in links.values() if inert(url) not in row.line]
    if column and new:
        kept = [] if is_blank(row[column]) and column != "state" else [row[column] or "-"]
        document.set_cell(row.index, row.sheet.columns[column], "; ".join([*kept, *new]))


def _in_records(ledger: Ledger, row: LedgerRow, links: Mapping[str, str]) -> list[Document]:
    jobs = "|".join(re.escape(job) for _, job in row.ids)
    names = [f"{ARCHIVE}/{name}" for name in ledger.archived if re.search(rf"_({jobs})_[0-9a-f]{{8}}\.md$", name)]
    paths = {posixpath.join(ledger.place.folder, name): name for name in names}
    records = []
    texts = folders.texts(ledger.place.connection, sorted(paths), MAX_BYTES, strict=True)
    for path, text in texts.items():
        if len(texts) > 1 and not text.startswith(f"# {inert(row.says('name'))}\n"):  # the id has come round again
            continue
        if new := [f"- {what}: {inert(url)}" for what, url in links.items() if inert(url) not in text]:
            record = Document(paths[path], text)
            record.insert_after(len(record.lines) - 1, *([] if HEADING in text else ["", HEADING, ""]), *new)
            records.append(record)
    return records


def record(fleet: Fleet, cluster: str, name: str, job_ids: Collection[str], links: Mapping[str, str]) -> str:
    """Says where they are now. Empty if the run has no row. A row that is archived later takes them along."""
    where = ""

    def make(ledger: Ledger) -> list[Document]:
        nonlocal where
        titles = ledger.place.settings.columns
        every_row = [(page, row) for page in (ledger.running, ledger.done) for row in rows(page, sheets(page, titles))]
        by_id = [(page, row) for page, row in every_row if _is_of_run(row, cluster, job_ids)]
        by_name = [(page, row) for page, row in every_row if row.says("name") == name and not (job_ids and row.ids)]
        # An id can come round again, so the run's name decides between several rows.
        named = [(page, row) for page, row in by_id if row.says("name") == name]
        found = named or by_id or by_name
        if len(found) != 1 and not named:
            return []
        page, row = found[-1]
        edited = page.unedited()
        _in_row(edited, row, links)
        where = ledger.place.where(page.name)
        records = _in_records(ledger, row, links) if page.name == files.DONE else []
        return [document for document in (*records, edited) if document.edits]

    for place in Projects(fleet).all_of(list(fleet.views.values())):
        edit(fleet, place, make)
        if where:
            break
    return where

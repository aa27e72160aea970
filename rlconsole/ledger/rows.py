"""What a ledger's columns and cells mean."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from rlconsole.config.parts.ledger import SPELLINGS
from rlconsole.ledger.markdown import Document, MarkdownTable, bare, cells, is_gap

_PLACEHOLDER = re.compile(r"(?i)|n/?a|tb[da]|none|pending|unknown|[-–—?.]+")
_REMARK = re.compile(r"\([^)A-Za-z]{0,200}+[A-Za-z][^)]{0,1000}+\)")
_ID = re.compile(r"(?:([A-Za-z][\w.-]{0,63}+):)?(?<![\w.])(\d{1,12}(?:[_+]\d+)?)(?![\w-]|\.\d)")


def simplified(title: str) -> str:
    return re.sub(r"[\W_]", "", bare(title).lower())


def is_blank(cell: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(bare(cell)))


@dataclass(frozen=True)
class Sheet:
    """A table, and which of its columns is which."""

    table: MarkdownTable
    columns: dict[str, int]

    @classmethod
    def of(cls, table: MarkdownTable, own_titles: Mapping[str, str]) -> "Sheet":
        titles = list(map(simplified, table.titles))
        columns = {
            name: titles.index(simplified(title)) for name, title in own_titles.items() if simplified(title) in titles
        }
        for name, spellings in SPELLINGS.items():
            free = (
                titles.index(spelling)
                for spelling in spellings.split()
                if spelling in titles and titles.index(spelling) not in columns.values()
            )
            if name not in columns and (index := next(free, None)) is not None:
                columns[name] = index
        return cls(table, columns)


@dataclass(frozen=True)
class LedgerRow:
    """One row of a ledger's table, whose cells are found by column name."""

    sheet: Sheet
    index: int
    cells: list[str]
    line: str = ""

    def __getitem__(self, name: str) -> str:
        column = self.sheet.columns.get(name, len(self.cells))
        return self.cells[column] if column < len(self.cells) else ""

    def says(self, name: str) -> str:
        text = bare(self[name])
        return "" if _PLACEHOLDER.fullmatch(text) else text

    @cached_property
    def ids(self) -> list[tuple[str, str]]:
        """(cluster, job id) pairs. The cluster is empty if the row does not say."""
        return [
            (cluster or self.says("cluster"), job) for cluster, job in _ID.findall(_REMARK.sub("", bare(self["job"])))
        ]

    @property
    def job(self) -> str:
        return self.ids[-1][1] if self.ids else ""

    @property
    def titled(self) -> list[tuple[str, str]]:
        """Every cell with a title of its own, even one that shares its column's or lies beyond the last."""
        titles = self.sheet.table.titles
        own = [title if titles.index(title) == index else "" for index, title in enumerate(titles)]
        return [
            ("".join(own[index : index + 1]) or f"column {index + 1}", cell) for index, cell in enumerate(self.cells)
        ]

    @property
    def others(self) -> dict[str, str]:
        """The filled cells of columns that rlconsole does not know, by title."""
        known = self.sheet.columns.values()
        return {title: cell for index, (title, cell) in enumerate(self.titled) if index not in known and cell}


def sheets(document: Document, own_titles: Mapping[str, str], having: str = "job") -> list[Sheet]:
    return [sheet for table in document.tables if having in (sheet := Sheet.of(table, own_titles)).columns]


def rows(document: Document, found: list[Sheet]) -> Iterator[LedgerRow]:
    lines = ((sheet, index, document.lines[index]) for sheet in found for index in sheet.table.rows)
    return (LedgerRow(sheet, index, cells(line), line) for sheet, index, line in lines if not is_gap(line))

"""Markdown tables, found and edited in place. A line that is not edited keeps every byte."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rlconsole.errors import UserError
from rlconsole.text import strip_escapes

CONTEXT = 3
MAX_ROW = 50_000
MAX_COLUMNS = 200
MAX_LINES = 200_000
_PIPE = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r" {0,3}\|?\s*+:?-++:?\s*+(\|\s*+:?-++:?\s*+)*+\|?\s*+$")
_COMMENT = re.compile(r"\s*<!--.*-->\s*$")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_NEW_BLOCK = re.compile(r"\s*(#{1,6} |>|[-*+] (?! *\|)|```|~~~|<!--)")
_CONFLICT = re.compile(r"(<{7}|>{7})( |\s*$)")


def spans(line: str) -> list[tuple[int, int]]:
    """Where each cell is, padding included."""
    end = len(line.rstrip())
    edges = [-1, *(match.start() for match in _PIPE.finditer(line, 0, end)), end]
    found = [(edges[index] + 1, edges[index + 1]) for index in range(len(edges) - 1)]
    if len(found) > 1 and found[-1][0] >= end:
        found.pop()
    return found[1:] if len(found) > 1 and not line[: found[0][1]].strip("\ufeff \t") else found


def cells(line: str) -> list[str]:
    if "\\" not in line and len(parts := line.rstrip().split("|")) > 2 and not parts[0] and not parts[-1]:
        return [part.strip("\ufeff \t") for part in parts[1:-1]]  # the usual row, at a third of the cost
    return [line[start:end].strip("\ufeff \t") for start, end in spans(line)]


def with_cell(line: str, column: int, text: str) -> str:
    """The cell keeps its width if the text fits, and a row that is too short gains the cells that it lacks."""
    while len(found := spans(line)) <= column:
        end = len(line.rstrip())
        line = line[:end] + ("  |" if end > found[-1][1] else " |  |") + line[end:]
    start, end = found[column]
    old = line[start:end]
    left = old[: len(old) - len(old.lstrip())]
    right = old[len(old.rstrip()) :]
    if not old.strip():
        left = " "
        right = " "
    if len(left) > 1 and len(right) <= 1:
        return line[:start] + (left[:1] + text + right).rjust(len(old)) + line[end:]
    new = left + text + right[:1]
    return line[:start] + (new.ljust(len(old)) if len(right) > 1 or not old.strip() else new) + line[end:]


def row_text(values: Sequence[str]) -> str:
    return f"| {' | '.join(values)} |"


def bare(cell: str) -> str:
    """What a cell says, without its links' targets, emphasis and escapes."""
    text = strip_escapes(re.sub(r"\[([^\]]{0,500}+)\]\([^)]{0,2000}+\)", r"\1", cell) if "](" in cell else cell)
    return (re.sub(r"\\(.)", r"\1", text) if "\\" in text else text).strip("`*~ \xa0")


def _is_row(line: str) -> bool:
    return "|" in line and not _NEW_BLOCK.match(line)


def _is_rule(lines: list[str], index: int) -> bool:
    return index < len(lines) and "|" in lines[index] and bool(_RULE.match(lines[index]))


def is_gap(line: str) -> bool:
    return not line.strip() or bool(_COMMENT.match(line))


def _rows_end(lines: list[str], end: int) -> int:
    """A comment or a blank line between rows ends the table for a renderer, but not for its writer."""
    for index in range(end, len(lines)):
        line = lines[index]
        if not _is_row(line):
            if not is_gap(line):
                break
        elif index == end or (
            (lines[index - 1].strip() or line.startswith(("|", " |", "  |", "   |"))) and not _is_rule(lines, index + 1)
        ):
            end = index + 1
        else:
            break
    return end


@dataclass(frozen=True)
class MarkdownTable:
    """A table's titles, and where its header and rows are among a document's lines."""

    header: int
    titles: list[str]
    rows: range


@dataclass
class Document:
    """A Markdown file as it was read, and the edits to its lines."""

    name: str
    original: str | None
    """None if the file does not exist."""
    edits: dict[int, list[str]] = field(default_factory=dict)
    """The lines that take each edited line's place. An empty file has one line, which is empty."""

    @cached_property
    def lines(self) -> list[str]:
        return re.findall(r"[^\n]*\n|[^\n]+", self.original or "") or [""]

    @cached_property
    def tables(self) -> list[MarkdownTable]:
        return list(self._find_tables())

    def _find_tables(self) -> Iterator[MarkdownTable]:
        lines = self.lines
        index = 0
        closer = ""
        while index < len(lines):
            line = lines[index].lstrip("\ufeff")
            index = index + 1
            if closer:
                closer = (
                    ""
                    if (
                        closer in line
                        if closer == "-->"
                        else line.strip().startswith(closer) and not line.strip().strip(closer[0])
                    )
                    else closer
                )
            elif fence := _FENCE.match(line):
                closer = fence[1]
            elif "<!--" in line and "<!--" in re.sub(r"`.*?`", "", line).rpartition("-->")[2]:
                closer = "-->"
            elif "|" in line and not line.startswith("    ") and _is_rule(lines, index):
                header = index - 1
                index = _rows_end(lines, index + 1)
                yield MarkdownTable(header, cells(line), range(header + 2, index))

    def check(self, where: str) -> None:
        if (self.original or "").count("\n") > MAX_LINES:
            raise UserError(where, f"has more than {MAX_LINES:,} lines", "Move the old rows to another file.")
        if "\0" in (self.original or "") or ("\r" in self.lines[0].rstrip()):
            raise UserError(f"{where}, line 1", "not UTF-8 text with LF or CRLF line ends", "Save it as UTF-8.")
        for number, line in enumerate(self.lines, 1):
            if _CONFLICT.match(line):
                raise UserError(f"{where}, line {number}", "has a merge conflict marker", "Resolve the conflict first.")
            if len(line) > MAX_COLUMNS and "|" in line and (len(line) > MAX_ROW or line.count("|") > MAX_COLUMNS + 1):
                cause = f"a row may have {MAX_ROW:,} characters and {MAX_COLUMNS} columns, and this has more"
                raise UserError(f"{where}, line {number}", cause, "Shorten it.")

    def unedited(self) -> "Document":
        copy = Document(self.name, self.original)
        copy.lines = self.lines
        copy.tables = self.tables
        return copy

    def set_cell(self, row: int, column: int, text: str) -> None:
        first, *inserted = self.edits.get(row, [self.lines[row]])
        self.edits[row] = [with_cell(first, column, text), *inserted]

    def remove(self, row: int) -> None:
        self.edits[row] = self.edits.get(row, [""])[1:]

    def insert_after(self, row: int, *texts: str) -> None:
        """A file that has no last newline still has none afterwards."""
        newline = "\r\n" if self.lines[0].endswith("\r\n") else "\n"
        lines = self.edits.setdefault(row, [self.lines[row]] if self.lines[row] else [])
        for text in texts:
            open_ended = bool(lines) and not lines[-1].endswith("\n")
            if open_ended:
                lines[-1] += newline
            lines.append(text if open_ended else text + newline)

    def keep_ending(self) -> None:
        """After a last row that had no newline is removed, the line before it must have none."""
        index = len(self.lines) - 1
        if not self.lines[index].endswith("\n") and self.edits.get(index) == []:
            while index and self.edits.get(index) == []:
                index -= 1
            if lines := self.edits.setdefault(index, [self.lines[index]]):
                lines[-1] = lines[-1].rstrip("\r\n")

    @property
    def text(self) -> str:
        return "".join(edited for index, line in enumerate(self.lines) for edited in self.edits.get(index, [line]))

    def _hunks(self) -> Iterator[range]:
        start = -1
        stop = -1
        for index in sorted(self.edits):
            if index - CONTEXT > stop >= 0:
                yield range(start, stop)
                start = -1
            if start < 0:
                start = max(0, index - CONTEXT)
            stop = min(len(self.lines), index + CONTEXT + 1)
        if start >= 0:
            yield range(start, stop)

    def patch(self, prefix: str = "") -> str:
        """As `git apply` takes it. It comes straight from the edits, so its cost does not depend on the file's size."""
        if not self.edits:
            return ""
        path = prefix + self.name
        exists = self.original is not None
        shift = 0
        out = [f"diff --git a/{path} b/{path}\n"]
        if not exists:
            out.append("new file mode 100644\n")
        out += [f"--- a/{path}\n" if exists else "--- /dev/null\n", f"+++ b/{path}\n"]
        for hunk in self._hunks():
            body = []
            for index in hunk:
                old = [self.lines[index]] if self.lines[index] else []
                new = self.edits.get(index)
                kept = old if new is None or new[:1] == old else []
                body += [f" {line}" for line in kept] + [f"-{line}" for line in old[len(kept) :]]
                body += [f"+{line}" for line in (new or [])[len(kept) :]]
            before, after = (sum(line[0] != sign for line in body) for sign in "+-")
            out.append(f"@@ -{hunk.start + bool(before)},{before} +{hunk.start + shift + bool(after)},{after} @@\n")
            out += [line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in body]
            shift += after - before
        return "".join(out)

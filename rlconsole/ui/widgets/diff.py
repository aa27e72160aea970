"""What would be written to the ledger's files."""

from rlconsole.ledger.markdown import Document
from rlconsole.text import visible
from rlconsole.ui.widgets.lines import Line, folded

MAX_LINES = 2000
_ROLES = {"+": "success", "-": "error"}


def diff_lines(documents: list[Document], width: int) -> list[Line]:
    """running.md first, since that is the file that people read."""
    lines: list[Line] = []
    for document in reversed(documents):
        patch = document.patch().split("\n")[:-1]
        hunks = patch[next((index for index, text in enumerate(patch) if text.startswith("@@")), 0) :]
        if hunks:
            lines += [[], [(f" {visible(document.name)}", "primary bold")]]
        for text in hunks[: max(0, MAX_LINES - len(lines))]:
            if role := _ROLES.get(text[0]):
                lines += [[(f" {part}", role)] for part in folded(text.rstrip("\r"), width - 2)]
            else:
                lines.append([(" " + visible(text.rstrip("\r")), "muted")])
    if len(lines) >= MAX_LINES:
        lines.append([(" The rest is left out here. 'rlconsole ledger diff' prints all of it.", "warning")])
    return lines

"""GPU-hours by cluster and by run."""

from collections.abc import Sequence
from functools import lru_cache, partial

from rich.cells import cell_len

from rlconsole.errors import UserError
from rlconsole.fleet import gpu_hours
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.gpu_hours import HEADER, Spending
from rlconsole.text import span, visible
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.dialogs.prompt import Prompt, span_in
from rlconsole.ui.widgets.lines import Line, fit, paragraphs, prose
from rlconsole.ui.workers import worker

WEEK_SECONDS = 7 * 86400
FIGURE_ROLES = ("bold", "warning", "warning", "", "", "")


def _tables(tables: Sequence[Sequence[Sequence[str]]], width: int) -> list[Line]:
    """Each begins with its header. A row is a name and then its figures, which line up in all of them."""
    rows = [row for table in tables for row in table]
    longest, *sizes = (max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True))
    room = max(8, min(longest, width - sum(sizes) - 2))
    lines: list[Line] = []
    for table in tables:
        for index, (name, *figures) in enumerate(table):
            cells = [(" " + fit(name, room, keep_end=True), "")]
            for figure, size, role in zip(figures, sizes, FIGURE_ROLES, strict=True):
                cells.append((figure.rjust(size), "muted" if figure in ("-", "?") else role))
            lines.append(cells if index else [(text, "muted bold") for text, _ in cells])
        lines.append([])
    return lines


def _lines(spent: Spending, width: int) -> list[Line]:
    lines = [line for note in spent.notes for line in prose(note, width, "warning")]
    if not spent.runs:
        return lines + prose("No job is known to have held a GPU in this period.", width, "muted")
    runs: list[tuple[str, ...]] = [("RUN", *HEADER)]
    for run, hours in spent.runs:
        name = f"{run.cluster}:{run.long_name}" if len(spent.views) > 1 else run.long_name
        runs.append((visible(f"{name} ({run.lead.user})" if run.is_foreign else name), *hours.cells))
    clusters = [("CLUSTER", *HEADER), *(tuple(map(visible, row)) for row in spent.by_cluster)]
    return lines + _tables([clusters, runs], width)


class UsageScreen(Page[None]):
    """What a period cost in GPU-hours, and how much of that was lost."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__("GPU-hours")
        self._fleet = fleet
        self._seconds = fleet.query.seconds or WEEK_SECONDS
        self._lines_for = paragraphs("")

    def on_mount(self) -> None:
        self._measure(self._seconds)

    @worker
    async def _measure(self, seconds: float) -> None:
        self._seconds = seconds
        whose = f" of {self._fleet.query.whose}" if self._fleet.query.has_others else ""
        self.retitle(f"GPU-hours{whose} in the last {span(seconds)}")
        self._lines_for = paragraphs("Asking accounting, and reading the logs…", "muted")
        self.redraw()
        spent = await self.app.off_loop(gpu_hours.measure, self._fleet, seconds)
        if seconds == self._seconds:
            self._lines_for = lru_cache(maxsize=1)(partial(_lines, spent))

    def complain(self, error: UserError) -> None:
        self._lines_for = paragraphs(str(error), "error")

    def lines(self, width: int) -> list[Line]:
        return self._lines_for(width)

    def offers(self) -> Offers:
        return {"dialog_accept": "change the period", "dialog_close": "close"}

    @worker
    async def action_dialog_accept(self) -> None:
        if text := await self.app.ask(Prompt("Period", "How far back?", span(self._seconds), check=span_in)):
            self._measure(span_in(text))

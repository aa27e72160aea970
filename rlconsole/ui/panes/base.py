"""What the panes below the table have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, cast

from textual.strip import Strip

from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Canvas, Row

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


class Pane(Canvas):
    TITLE: ClassVar[str] = ""
    SCOPE: ClassVar[str] = ""
    entry: TableRow | None = None

    @property
    def console(self) -> "MainScreen":
        return cast("MainScreen", self.screen)

    @property
    def status(self) -> str:
        """Shown at the right of the tabs."""
        return ""

    def show(self, entry: TableRow | None) -> None:
        """Called while the pane is on view, whenever the selection or its data may have changed."""
        self.entry = entry

    def scroll_rows(self, rows: int) -> None:
        pass

    def sideways(self, direction: int) -> None:
        pass

    def back(self) -> bool:
        """True if Escape had something to undo here."""
        return False

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(3)
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-3)
        self.redraw()


def _subject(entry: TableRow | None) -> object:
    return entry and (entry.run.cluster, entry.job.key, entry.job.has_ended, entry.view.ok)


class Scroller(Pane):
    """A short text that is laid out afresh for each width."""

    _top = 0
    _looked_up_for: object = None
    _looking = False
    looked_up: Sequence[str] = ()
    lookup_state = ""

    def look_up(self, entry: TableRow) -> Sequence[str]:
        """What the pane needs from the cluster. Called off the UI loop, once for each job and state."""
        return ()

    def _start_lookup(self) -> None:
        def done(found: Sequence[str], state: str = "") -> None:
            self._looking, self._looked_up_for, self.looked_up, self.lookup_state = False, _subject(entry), found, state
            self.console.repaint()

        if (entry := self.entry) is None:
            self._looking = False
        else:
            self.console.app.background(lambda: self.look_up(entry), done, lambda error: done((), error.cause))

    def rows(self, width: int) -> list[Row]:
        raise NotImplementedError

    def show(self, entry: TableRow | None) -> None:
        if (entry and entry.key) != (self.entry and self.entry.key):
            self._top = 0
        super().show(entry)
        if _subject(entry) != self._looked_up_for:
            self.looked_up, self.lookup_state, self._looked_up_for = (), "loading", None
            if entry and not self._looking:
                self._looking = True
                self.set_timer(0.15, self._start_lookup)  # scrolling past a row must not cost a call to Slurm

    def draw(self, width: int, height: int) -> list[Strip]:
        rows = self.rows(width)
        self._top = max(0, min(self._top, len(rows) - height))
        shown = rows[self._top : self._top + height]
        if height > 1 and (below := len(rows) - self._top - height) > 0:
            shown[-1] = [(f" ↓ {below + 1} more lines", "muted")]
        return [self.palette.strip(row, width) for row in shown]

    def scroll_rows(self, rows: int) -> None:
        self._top = max(0, self._top + rows)

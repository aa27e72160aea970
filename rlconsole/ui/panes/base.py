"""What the panes below the table have in common."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from textual.message import Message
from textual.worker import Worker

from rlconsole.errors import UserError
from rlconsole.ui.feature import Watched
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.canvas import Movable, Scroller
from rlconsole.ui.workers import cancel, worker

LOOKUP_DELAY_SECONDS = 0.15


class Pane(Movable, can_focus=True):
    """Shows one thing about the selected row."""

    TITLE: ClassVar[str]
    SCOPE: ClassVar[str] = ""
    """The scope of its own actions, if it has any."""

    class Changed(Message):
        """It has something new to draw, or to say beside the tabs."""

    def __init__(self, watched: Watched) -> None:
        super().__init__(id=self.TITLE.lower())
        self.watched = watched
        self.fleet = watched.fleet
        self.row: TableRow | None = None

    @property
    def status(self) -> str:
        """Shown at the right of the tabs."""
        return ""

    def show(self, row: TableRow | None) -> None:
        """Called while the pane is on view, whenever the selection or its data may have changed."""
        self.row = row

    def is_another(self, row: TableRow | None) -> bool:
        return (row and row.key) != (self.row and self.row.key)

    def back(self) -> bool:
        """True if Escape had something to undo here."""
        return False

    def changed(self) -> None:
        """Safe from any thread."""
        self.post_message(self.Changed())

    def complain(self, error: UserError) -> None:
        self.app.complain(error)


class TextPane(Scroller, Pane):
    """A pane of text, which starts at its top for each row."""

    def show(self, row: TableRow | None) -> None:
        if self.is_another(row):
            self._top = 0
        super().show(row)


class LookupPane(TextPane):
    """A pane of text that needs something more from the cluster."""

    _looked_up_for: object = None
    _lookup: Worker[None] | None = None
    looked_up: Sequence[str] = ()
    lookup_state = ""

    def look_up(self, row: TableRow) -> Sequence[str]:
        """Called off the loop, once for each job and state."""
        raise NotImplementedError

    def show(self, row: TableRow | None) -> None:
        super().show(row)
        subject = row and (row.run.cluster, row.job.key, row.job.has_ended, row.view.ok)
        if subject != self._looked_up_for:
            self._looked_up_for = subject
            self.looked_up = ()
            self.lookup_state = "loading"
            cancel(self._lookup)
            self._lookup = self._start_lookup(row) if row else None

    @worker
    async def _start_lookup(self, row: TableRow) -> None:
        await asyncio.sleep(LOOKUP_DELAY_SECONDS)  # scrolling past a row must not cost a call to Slurm
        try:
            self.looked_up = await self.app.off_loop(self.look_up, row)
            self.lookup_state = ""
        except UserError as error:
            self.lookup_state = error.cause
        self.changed()

"""How a feature joins the console without knowing the main screen."""

from dataclasses import dataclass
from typing import Any, ClassVar

from textual.message import Message
from textual.widget import Widget

from rlconsole.errors import UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.oncall.service import OnCall
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.table.model import TableModel


@dataclass(frozen=True)
class Watched:
    """What the main screen, its panes and the features all work on."""

    fleet: Fleet
    oncall: OnCall
    rows: TableModel


class Feature(Widget):
    """An unseen widget that has the `action_` methods of one scope, and owns their workers."""

    SCOPE: ClassVar[str]
    app: ThemedApp[Any]

    class MarksChanged(Message):
        """What it adds to the table's rows has changed."""

    def __init__(self, watched: Watched) -> None:
        super().__init__()
        self.fleet = watched.fleet
        self.oncall = watched.oncall
        self.rows = watched.rows

    def rows_loaded(self) -> None:
        """Called whenever the rows are made anew, once every cluster has answered or failed."""

    def complain(self, error: UserError) -> None:
        self.app.complain(error)

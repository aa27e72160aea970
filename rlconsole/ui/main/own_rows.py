"""Which actions other people's rows refuse."""

from rlconsole.ui.actions import Action
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.table.model import TableModel

_ENTER_A_RUN = ("cleanup", "stacks", "forward", "prune")
_TAKE_NO_ROW = ("launch", "policies")
_TAKE_MARKS = ("cancel", "hold", "release", "requeue", "signal", "time_limit", "cleanup", "sync", "benchmark")


def refusing(action: Action, rows: TableModel) -> TableRow | None:
    """Another user's row that the action would change or enter."""
    if action.id in _TAKE_NO_ROW or not (action.changes or action.id in _ENTER_A_RUN):
        return None
    reached = rows.chosen if action.id in _TAKE_MARKS else [rows.selected, *rows.chosen]
    return next((row for row in reached if row and row.run.is_foreign), None)

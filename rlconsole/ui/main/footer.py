"""Which keys the footer offers: first what the selected row calls for, then the way around."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rlconsole.ui.cleanup.tracker import can_publish
from rlconsole.ui.keymap import OWN, Action
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Row, spread, width_of
from rlconsole.verdicts.attention import Urgency

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

FOR_THE_ROW = 3
IN_TABLE = ("next_pane", "filter", "open", "palette", "sort", "mark", "launch", "ledger", "zoom")
IN_PANE = {
    "log": ("search", "next_error", "follow", "wrap", "filter_lines", "stream", "pager"),
    "chart": ("metric", "zoom_in", "zoom_out", "age", "range", "log_scale", "time_axis"),
}


def _for_row(entry: TableRow, console: "MainScreen") -> dict[str, object]:
    """Whether each action is called for, the most pressing first."""
    run, live = entry.run, entry.view.ok and not entry.run.has_ended
    return {
        "clusters": not entry.view.ok,
        "next_error": run.urgency == Urgency.FAILED,
        "acknowledge": any(not one.is_hushed for one in console.oncall.of_run(run)),
        "release": live and entry.job.is_waiting and entry.job.reason.startswith("JobHeld"),
        "cleanup": entry.view.ok and entry.published and can_publish(run),
        "again": entry.view.ok and run.has_ended and run.urgency != Urgency.DONE,
        "cancel": live,
        "ledger": entry.ledger,
        "left": run.key in console.table.rows.unfolded,
        "right": len(run.attempts) > 1 and run.key not in console.table.rows.unfolded,
    }


def _in_table(console: "MainScreen", offered: Sequence[str]) -> list[str]:
    rows = console.table.rows
    wanted: dict[str, object] = {"login": any(view.needs_user for view in console.fleet.views.values())}
    if rows.marked:
        wanted |= {"compare": len(rows.marked) == 2, "sweep": True, "cancel": True}
    elif rows.selected:
        wanted |= _for_row(rows.selected, console)
    else:
        wanted |= {"clusters": any(view.error for view in console.fleet.views.values()), "launch": not rows.filter}
    called = [name for name, yes in wanted.items() if yes and name in offered]
    own = [name for name in offered if name.startswith(OWN)]
    back = ["back"] * bool(rows.marked or rows.filter)
    return [*called[:FOR_THE_ROW], *back, *IN_TABLE[:3], *own, *called[FOR_THE_ROW:], *IN_TABLE[3:]]


def hints(console: "MainScreen", in_pane: bool, width: int) -> Row:
    """Help and quit keep their place. The others fill what is left, in order."""
    actions = {one.id: one for one in console.actions if one.keys}

    def pair(action: Action | None) -> Row:
        return [(f" {action.key_label}", "primary bold"), (f" {action.word} ", "muted")] if action else []

    if in_pane:
        names = ["back", *IN_PANE.get(console.pane.SCOPE, ()), "next_pane", "zoom"]
    else:
        names = _in_table(console, list(actions))
    left: Row = []
    right = [*pair(actions.get("help")), *pair(actions.get("quit"))]
    for name in dict.fromkeys(names):
        if width_of([*(longer := [*left, *pair(actions.get(name))]), *right]) <= width:
            left = longer
    return spread(left, right, width)

"""Which keys the footer offers: first what the selected row calls for, then the way around."""

from collections.abc import Iterable

from rlconsole.fleet.runs.run_layouts import can_publish
from rlconsole.text import visible
from rlconsole.ui.feature import Watched
from rlconsole.ui.keymap import OWN, Keymap
from rlconsole.ui.main import own_rows
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Line, key_hint, spread, width_of
from rlconsole.verdicts.attention import Urgency

FOR_THE_ROW = 3
FIRST_IN_TABLE = ("next_pane", "vitals", "filter", "open")
LAST_IN_TABLE = ("palette", "sort", "mark", "launch", "ledger", "zoom")
NEED_A_RUN = ("next_pane", "vitals", "open", "sort", "mark", "zoom")
IN_PANE = {
    "log": ("search", "next_error", "follow", "wrap", "filter_lines", "stream", "pager"),
    "chart": ("vitals", "rollouts", "metric", "zoom_in", "zoom_out", "range", "log_scale", "time_axis"),
}


def _for_row(row: TableRow, watched: Watched) -> dict[str, object]:
    """Whether each action is called for, the most pressing first."""
    run = row.run
    is_live = row.view.ok and not run.has_ended
    return {
        "clusters": not row.view.ok,
        "next_error": run.urgency == Urgency.FAILED,
        "stacks": is_live and run.health.status == "stalled",
        "disk": any(concern.rule == "disk" for concern in run.health.concerns),
        "acknowledge": any(not alert.is_hushed for alert in watched.oncall.of_run(run)),
        "release": is_live and row.job.is_waiting and row.job.reason.startswith("JobHeld"),
        "cleanup": row.view.ok and (row.publication.note or run.lead.state == "COMPLETED") and can_publish(run),
        "again": row.view.ok and run.has_ended and run.urgency != Urgency.DONE,
        "cancel": is_live,
        "ledger": row.ledger,
        "left": run.key in watched.rows.unfolded,
        "right": len(run.attempts) > 1 and run.key not in watched.rows.unfolded,
    }


def for_table(watched: Watched, keymap: Keymap) -> list[str]:
    rows = watched.rows
    views = watched.fleet.views.values()
    wanted: dict[str, object] = {"login": any(view.needs_user for view in views), "policies": watched.oncall.paused}
    wanted["whose"] = watched.fleet.query.has_others
    if rows.marked:
        wanted |= {"compare": len(rows.marked) == 2, "sweep": True, "cancel": True}
    elif rows.selected:
        wanted |= _for_row(rows.selected, watched)
    else:
        wanted |= {"clusters": any(view.error for view in views), "launch": not rows.filter}
    called = [name for name, is_wanted in wanted.items() if is_wanted and keymap.label(name)]
    called = [name for name in called if not own_rows.refusing(keymap.actions[name], rows)]
    own = [name for name in keymap.actions if name.startswith(OWN)]
    back = ["back"] if rows.marked or rows.filter else []
    disk = ["disk"] if any(view.is_short_of_disk for view in views) else []
    names = [*called[:FOR_THE_ROW], *back, *disk, *FIRST_IN_TABLE, *own, *called[FOR_THE_ROW:], *LAST_IN_TABLE]
    return names if rows.selected else [name for name in names if name not in (*NEED_A_RUN, *own)]


def for_pane(scope: str) -> list[str]:
    return ["back", *IN_PANE.get(scope, ()), "next_pane", "zoom"]


def hints(action_ids: Iterable[str], keymap: Keymap, width: int) -> Line:
    """Help and quit keep their place. The others fill what is left, in order."""

    def hint(name: str) -> Line:
        return key_hint(key, visible(keymap.actions[name].word)) if (key := keymap.label(name)) else []

    left: Line = []
    right = [*hint("help"), *hint("quit")]
    for name in dict.fromkeys(action_ids):
        longer = [*left, *hint(name)]
        if width_of([*longer, *right]) <= width:
            left = longer
    return spread(left, right, width)

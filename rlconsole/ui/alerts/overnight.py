"""The lines of the overnight page: the digest, and then every event."""

import time
from collections.abc import Sequence

from rlconsole.oncall.digest import Digest, Item
from rlconsole.oncall.timeline import Event
from rlconsole.ui.widgets.lines import Line, labelled, prose

MAX_ITEMS = 100
MAX_EVENTS = 500
INDENT = 11
_ROLES = {
    **dict.fromkeys(("failed", "refused"), "error"),
    **dict.fromkeys(("warning", "unreachable", "paused", "alert", "lost", "missed"), "warning"),
    **dict.fromkeys(("completed", "cleared", "verified"), "success"),
    **dict.fromkeys(("command", "done"), "primary"),
}


def _clock(at: float | None) -> str:
    return time.strftime("%a %H:%M", time.localtime(at)) if at else ""


def _section(title: str, items: Sequence[Item], width: int) -> list[Line]:
    rows = []
    last_fix = ""
    for item in items[:MAX_ITEMS]:
        rows.append((_clock(item.at), f"{item.name or item.cluster}: {item.text}", _ROLES.get(item.kind, "")))
        if item.fix and item.fix != last_fix:
            rows.append(("", f"→ {item.fix}", "muted"))
        last_fix = item.fix
    if len(items) > MAX_ITEMS:
        rows.append(("", f"and {len(items) - MAX_ITEMS} more, which 'rlconsole timeline' lists", "muted"))
    return [[(f" {title}", "bold")], *(labelled(rows, width, INDENT) or prose("Nothing.", width, "muted")), []]


def lines(digest: Digest, events: Sequence[Event], width: int) -> list[Line]:
    rows = [
        (_clock(event.at), f"{event.name or event.cluster}: {event.text}", _ROLES.get(event.kind, ""))
        for event in reversed(events[-MAX_EVENTS:])
    ]
    needing = len(digest.needs_you)
    counts = f"{needing} {'needs' if needing == 1 else 'need'} you · {len(digest.ended)} ended"
    return [
        *prose(f"{counts} · {len(digest.policies)} by policies", width, "primary"),
        [],
        *(line for title, items in digest.sections() for line in _section(title, items, width)),
        [(" Events", "bold"), ("  newest first", "muted")],
        *(labelled(rows, width, INDENT) or prose("Nothing has happened.", width, "muted")),
    ]

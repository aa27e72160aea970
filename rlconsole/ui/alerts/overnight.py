"""The overnight page: the digest, and then every event."""

import time
from collections.abc import Sequence
from functools import lru_cache, partial

from rlconsole.oncall.digest import Digest, Item
from rlconsole.oncall.timeline import Event
from rlconsole.ui.dialogs.base import Page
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
        when = _clock(item.at)
        for text, fix in item.findings:
            rows.append((when, f"{item.long_name or item.cluster}: {text}", _ROLES.get(item.kind, "")))
            if fix and fix != last_fix:
                rows.append(("", f"→ {fix}", "muted"))
            last_fix = fix
            when = ""
    if len(items) > MAX_ITEMS:
        rows.append(("", f"and {len(items) - MAX_ITEMS} more, which 'rlconsole timeline' lists", "muted"))
    return [[(f" {title}", "bold")], *labelled(rows, width, INDENT), []]


def _lines(digest: Digest, events: Sequence[Event], width: int) -> list[Line]:
    rows = [
        (_clock(event.at), f"{event.long_name or event.cluster}: {event.shown}", _ROLES.get(event.kind, ""))
        for event in reversed(events[-MAX_EVENTS:])
    ]
    needing = len(digest.needs_you)
    counts = [f"{needing} need you" if needing > 1 else f"{needing or 'Nothing'} needs you"]
    if digest.ended:
        counts.append(f"{len(digest.ended)} ended")
    if digest.policies:
        counts.append(f"{len(digest.policies)} by policies")
    return [
        *prose(" · ".join(counts), width, "primary"),
        [],
        *(line for title, items in digest.sections() if items for line in _section(title, items, width)),
        [(" Events", "bold"), ("  newest first", "muted")],
        *(labelled(rows, width, INDENT) or prose("Nothing has happened.", width, "muted")),
    ]


class OvernightScreen(Page[None]):
    """What happened in the last day."""

    def __init__(self, digest: Digest, events: Sequence[Event]) -> None:
        super().__init__("The last 24 hours")
        self._lines_for = lru_cache(maxsize=1)(partial(_lines, digest, events))

    def lines(self, width: int) -> list[Line]:
        return self._lines_for(width)

"""The words of the main screen's header, of the line below the table, and of the tabs."""

import time
from collections.abc import Sequence

from rich.cells import cell_len

from rlconsole.cluster.run_query import RunQuery
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.text import duration, number, span, visible
from rlconsole.ui.table.columns import LOOKS, note, staleness
from rlconsole.ui.table.model import TableModel
from rlconsole.ui.widgets.lines import Line, Span, fit, spread, width_of


def _cluster(view: ClusterView, login_key: str, detail: int) -> Line:
    """With less `detail`, a healthy cluster loses its age, and a troubled one part of its reason."""
    name = (f"  {visible(view.name)} ", "")
    if view.ok:
        age = f" {duration(time.time() - (view.polled_at or 0))}" if detail > 1 else ""
        return [name, ("▲", "warning") if view.warning else ("●", "success"), (age, "muted")]
    trouble = staleness(view)
    if detail == 0:
        trouble = "stale" if view.polled_at else "down" if view.loaded else "…"
    elif detail < 3:
        trouble = fit(trouble, min(len(trouble), 28))
    if view.needs_user:
        trouble += f" ({login_key})"
    return [name, (f"◌ {trouble}", "warning" if view.loaded else "muted")]


def modes(query: RunQuery, *, read_only: bool) -> list[str]:
    """How this console differs from the usual one."""
    words = [fit(query.whose, min(len(query.whose), 24)), "alerts on" if query.alerts else ""]
    words.append(f"last {span(query.seconds)}" if query.seconds else "")
    words.append("read-only" if read_only else "")
    return list(filter(None, words))


def header(views: Sequence[ClusterView], needing: int, login_key: str, modes: Sequence[str], width: int) -> Line:
    right: list[Span] = [(f"  {mode}", "muted") for mode in modes]
    if needing:
        right.append((f"  {needing} {'needs' if needing == 1 else 'need'} you", "error bold"))
    right.append((" ", ""))
    for detail in (3, 2, 1, 0):
        left = [(" rlconsole ", "primary bold")]
        for view in views if detail else sorted(views, key=lambda view: view.ok):
            left += _cluster(view, login_key, detail)
        if width_of(left) + width_of(right) <= width:
            break
    return spread(left, right, width)


def _counts(rows: TableModel) -> str:
    counts = []
    if rows.marked:
        counts.append(f"{len(rows.marked)} marked")
    if rows.filter:
        counts.append(f"/{visible(rows.filter)}")
    if rows.shown:
        counts.append(f"{rows.cursor + 1}/{len(rows.shown)}")
    return " · ".join(counts)


def detail_line(rows: TableModel, width: int) -> Line:
    right = [(f" {_counts(rows)} ", "muted")]
    if (row := rows.selected) is None:
        return spread([], right, width)
    glyph, look = LOOKS[row.run.urgency]
    left = [(f" {glyph}", look), (f" {visible(row.run.cluster)}:{row.job.id}", "muted")]
    text, role = note(row)
    if text:
        left.append((f"  {text}", role))
    if row.attempt is None and row.run.trend.reward is not None:
        latest = (f"  reward {number(row.run.trend.reward)}", "")
        if width_of([*left, latest, *right]) <= width:
            left.append(latest)
    name = visible(row.run.long_name)
    room = width - width_of([*left, *right]) - 2
    if room >= min(len(name), 12):
        left.append((f"  {fit(name, room, keep_end=True)}", "muted"))
    return spread(left, right, width)


def tabs(titles: Sequence[str], current: str, status: str, focused: bool, width: int) -> Line:
    rule = ("─", "primary" if focused else "muted")
    current_roles = "primary bold reverse" if focused else "bold"
    left: list[Span] = []
    for title in titles:
        left += [rule, (f" {title} ", current_roles if title == current else "muted")]
    room = width - width_of(left) - 4
    right = [(f" {fit(status, min(room, cell_len(status)), keep_end=True)} ", "muted"), rule]
    return spread(left, right if status and room > 3 else [], width, rule)

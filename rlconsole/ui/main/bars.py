"""The one-line parts of the screen."""

import time
from collections.abc import Callable, Sequence

from textual.strip import Strip

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.text import duration, number, visible
from rlconsole.ui.table.columns import LOOKS, TableRow, note, staleness
from rlconsole.ui.widgets.lines import Canvas, Row, Span, fit, folded, spread, width_of


class Bar(Canvas):
    DEFAULT_CSS = "Bar { height: 1; }"

    def __init__(self, content: Callable[[int], Row], over: str = "") -> None:
        super().__init__()
        self._content, self._over = content, over

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self.palette.strip(self._content(width), width, self._over)]


class Footer(Bar):
    """Keys, or a message. That gets more lines if it needs them, because its end says what to do."""

    def _rows(self, width: int) -> list[Row]:
        row = self._content(width)
        if len(row) != 1 or width_of(row) <= width:
            return [row]
        lines, most = folded(row[0][0].strip(), width - 2), min(3, max(1, self.app.size.height // 8))
        return [[(f" {line}", row[0][1])] for line in (*lines[: most - 1], " ".join(lines[most - 1 :])) if line]

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self.palette.strip(row, width, self._over) for row in self._rows(width)]

    def redraw(self) -> None:
        super().redraw()
        self.styles.height = len(self._strips) or 1


def _cluster(view: ClusterView, login_key: str, detail: int) -> Row:
    """With less `detail`, a healthy cluster loses its age, and a troubled one part of its reason."""
    name = (f"  {visible(view.name)} ", "")
    if view.ok:
        age = f" {duration(time.time() - (view.polled_at or 0))}" if detail > 1 else ""
        return [name, ("▲", "warning") if view.warning else ("●", "success"), (age, "muted")]
    trouble = staleness(view)
    if detail < 3:
        word = "stale" if view.polled_at else "down" if view.loaded else "…"
        trouble = fit(trouble, min(len(trouble), 28)) if detail else word
    return [name, (f"◌ {trouble}" + f" ({login_key})" * view.needs_user, "warning" if view.loaded else "muted")]


def header(views: Sequence[ClusterView], count: int, login_key: str, read_only: bool, width: int) -> Row:
    right: list[Span] = [("  read-only", "muted")] if read_only else []
    right += [(f"  {count} need{'s' * (count == 1)} you ", "error bold")] if count else [(" ", "")]
    for detail in (3, 2, 1, 0):
        ordered = views if detail else sorted(views, key=lambda view: view.ok)
        left = [
            (" rlconsole ", "primary bold"),
            *(span for view in ordered for span in _cluster(view, login_key, detail)),
        ]
        if width_of(left) + width_of(right) <= width:
            break
    return spread(left, right, width)


def detail_line(entry: TableRow | None, counts: str, width: int) -> Row:
    left: list[Span] = []
    right = [(f" {counts} ", "muted")]
    if entry:
        text, role = note(entry)
        glyph, look = LOOKS[entry.run.urgency]
        left = [(f" {glyph}", look), (f" {visible(entry.run.cluster)}:{entry.job.id}", "muted")]
        left += [(f"  {text}", role)] * bool(text)
        reward = entry.run.trend.reward
        latest = (f"  reward {number(reward)}" * (entry.attempt is None and reward is not None), "")
        left += [latest] * (width_of([*left, latest, *right]) <= width)
        name, room = visible(entry.run.name), width - width_of([*left, *right]) - 2
        left += [(f"  {fit(name, room, keep_end=True)}", "muted")] * (room >= min(len(name), 12))
    return spread(left, right, width)


def tabs(titles: Sequence[str], current: str, status: str, focused: bool, width: int) -> Row:
    rule = "primary" if focused else "muted"
    left: list[Span] = []
    for title in titles:
        shown = f"{'primary ' * focused}bold{' reverse' * focused}" if title == current else "muted"
        left += [("─", rule), (f" {title} ", shown)]
    room = width - width_of(left) - 4
    right = [(f" {fit(status, min(room, width_of([(status, '')])), keep_end=True)} ", "muted"), ("─", rule)]
    return spread(left, right if status and room > 3 else [], width, ("─", rule))

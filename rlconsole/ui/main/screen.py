"""The main screen: the table, one pane below it, and where each key goes."""

import contextlib
import operator
import signal
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import ComposeResult, SuspendNotSupported
from textual.screen import Screen
from textual.timer import Timer

from rlconsole.errors import Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.threads import in_thread
from rlconsole.oncall.service import OnCall
from rlconsole.text import plural, visible
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.cleanup.tracker import Cleanups
from rlconsole.ui.keymap import OWN, Action, for_key
from rlconsole.ui.main import bars
from rlconsole.ui.main.footer import hints
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.panes.chart import ChartPane
from rlconsole.ui.panes.job import JobPane
from rlconsole.ui.panes.log.pane import FAR, LogPane
from rlconsole.ui.panes.verdicts import GatePane, HealthPane
from rlconsole.ui.preferences import Choices, save_choices
from rlconsole.ui.table.widget import RunTable
from rlconsole.ui.widgets.lines import Canvas, Row

if TYPE_CHECKING:
    from rlconsole.ui.dialogs.base import Dialog

T = TypeVar("T")
FLASH_SECONDS = 5
CLOCK_SECONDS = 11  # longer than the usual gap between updates, each of which repaints anyway


class MainScreen(Screen[None]):
    DEFAULT_CSS = """
    MainScreen { layout: vertical; overflow: hidden; }
    MainScreen Pane { height: 1fr; }
    MainScreen Footer { dock: bottom; }
    """
    app: ThemedApp[None]

    def __init__(self, fleet: Fleet, oncall: OnCall, actions: tuple[Action, ...], choices: Choices) -> None:
        super().__init__()
        self.fleet, self.oncall, self.actions, self._choices = fleet, oncall, actions, choices
        self.table, self.cleanups = RunTable(one_cluster=len(fleet.watchers) == 1), Cleanups(self)
        self.panes: list[Pane] = [LogPane(), ChartPane(), GatePane(), HealthPane(), JobPane()]
        self.pane = self.panes[0]
        self._in_pane = self._zoomed = self._cursor_placed = self._drawn = False
        self._flash: Row = []
        self._needing: tuple[tuple[object, ...], int] = ((), 0)
        self._flash_timer: Timer | None = None
        self._clock: Timer | None = None
        self._tabs = bars.Bar(self._tab_row)

    def compose(self) -> ComposeResult:
        yield bars.Bar(self._header_row, "bar")
        yield self.table
        yield bars.Bar(self._detail_row, "bar")
        yield self._tabs
        yield self.pane
        yield bars.Footer(self._footer_row, "bar")

    def on_mount(self) -> None:
        self._clock = self.set_interval(CLOCK_SECONDS, self.repaint)
        self.reload()
        self.call_after_refresh(self._after_first_frame)

    def _after_first_frame(self) -> None:
        """The pane and the marks wait for this, so that the table waits for neither."""
        self._drawn = True
        self.reload()

    def on_resize(self) -> None:
        self.repaint()

    def on_run_table_clicked(self) -> None:
        self._cursor_placed = True
        self.focus_pane(False)
        self.repaint()

    def reload(self) -> None:
        views = [self.oncall.shown(view) for view in list(self.fleet.views.values())]
        self.table.rows.update(views, self.cleanups.mark)
        if self._clock:
            self._clock.reset()
        if not self._cursor_placed:  # it rests on the worst run until the first answers are in
            self.table.rows.move_to(0)
            self._cursor_placed = all(view.loaded or view.needs_user for view in views) and bool(self.table.rows.shown)
        if self._drawn and all(view.loaded for view in views):
            if self.fleet.config.settings.ledger.path:
                self._helpers[1].keep_marks()
            self.cleanups.keep_current()
        days = self.fleet.config.settings.history_days
        self.table.when_empty = (
            f"You have no jobs, queued or from the last {days:g} days."
            if all(view.ok and view.loaded for view in views)
            else f"Not every cluster has answered. Press {self.key_for('clusters')} to see why."
            if all(view.loaded for view in views)
            else "Asking the clusters…"
        )
        self.repaint()

    def repaint(self) -> None:
        room = self.app.size.height - 4
        shared = min(max(len(self.table.rows.shown), 4) + 1, max(2, room * 11 // 20))
        self.table.styles.height = (2 if self._in_pane else room + 1) if self._zoomed else shared
        self.table.active = not self._in_pane
        self._tabs.display = self.pane.display = self._in_pane or not self._zoomed
        self.pane.show(self.table.rows.selected if self._drawn else None)
        for widget in self.children:
            if isinstance(widget, Canvas) and widget.display:
                widget.redraw()

    def key_for(self, action_id: str) -> str:
        return next((action.key_label for action in self.actions if action.id == action_id), "")

    def _header_row(self, width: int) -> Row:
        views = list(self.fleet.views.values())
        basis = (self.oncall.open, *views)
        if len(basis) != len(self._needing[0]) or not all(map(operator.is_, basis, self._needing[0])):
            self._needing = basis, sum(map(self.oncall.needing, views))
        return bars.header(views, self._needing[1], self.key_for("login"), self.fleet.config.read_only, width)

    def _detail_row(self, width: int) -> Row:
        rows = self.table.rows
        counts = [f"{len(rows.marked)} marked" * bool(rows.marked), rows.filter and f"/{visible(rows.filter)}"]
        counts.append(f"{rows.cursor + 1}/{len(rows.shown)}" if rows.shown else "")
        return bars.detail_line(rows.selected, " · ".join(filter(None, counts)), width)

    def _tab_row(self, width: int) -> Row:
        return bars.tabs([pane.TITLE for pane in self.panes], self.pane.TITLE, self.pane.status, self._in_pane, width)

    def _footer_row(self, width: int) -> Row:
        lasting = [(f" {visible(self.oncall.trouble)}", "error")] * bool(self.oncall.trouble)
        return self._flash or lasting or hints(self, self._in_pane, width)

    def flash(self, text: str, roles: str = "") -> None:
        self._flash = [(f" {visible(text)}", roles)] if text else []
        if self._flash_timer:
            self._flash_timer.stop()
        self._flash_timer = self.set_timer(FLASH_SECONDS, lambda: self.flash("")) if text else None
        self.repaint()

    def complain(self, error: UserError) -> None:
        self.flash(
            str(error)[:1].upper() + str(error)[1:] if error.where.islower() and not error.fix else str(error),
            "warning",
        )

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            work()
        except UserError as error:
            self.complain(error)
        self.repaint()

    def open(
        self,
        dialog: "Dialog[T]",
        then: Callable[[T], object] | None = None,
        *,
        on_close: Callable[[], object] = lambda: None,
    ) -> None:
        dialog.then = lambda result: (
            self._guarded(lambda: then(result)) if then and result is not None else self._guarded(on_close)
        )
        self.app.push_screen(dialog)

    def ask(
        self,
        title: str,
        about: str,
        value: str,
        then: Callable[[str], object],
        check: Callable[[str], object] | None = None,
    ) -> None:
        from rlconsole.ui.dialogs.base import Prompt

        self.open(Prompt(title, about, value, check=check), then)

    def on_terminal(self, work: Callable[[], object]) -> None:
        """Hands the real terminal to another program. The clusters are still watched meanwhile."""
        problem: UserError | None = None
        ours = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is then the other program's alone
        try:
            with self.app.suspend(), contextlib.suppress(EOFError):
                try:
                    work()
                except UserError as error:
                    problem = error
        except SuspendNotSupported:
            problem = Refused("terminal", "it cannot be handed over here")
        finally:
            signal.signal(signal.SIGINT, ours)
        if problem:
            self.complain(problem)

    def remember(self, **chosen: Any) -> None:
        choices = self._choices = replace(self._choices, **chosen)
        in_thread(lambda: save_choices(self.fleet.config, choices))

    @cached_property
    def _helpers(self) -> tuple[Any, ...]:
        """Imported at the first key: dialogs are a good part of the start-up time."""
        from rlconsole.ui.alerts.actions import OnCallActions
        from rlconsole.ui.cleanup.actions import CleanupActions
        from rlconsole.ui.clusters.actions import ConsoleActions
        from rlconsole.ui.jobs.actions import TableActions
        from rlconsole.ui.launch.actions import LaunchActions
        from rlconsole.ui.ledger.actions import LedgerActions
        from rlconsole.ui.results.actions import ResultsActions

        kinds = (
            OnCallActions,
            LedgerActions,
            TableActions,
            ConsoleActions,
            CleanupActions,
            LaunchActions,
            ResultsActions,
        )
        return tuple(kind(self) for kind in kinds)

    def take_key(self, key: str, character: str | None) -> None:
        focus = [self.pane.SCOPE, "table"] if self._in_pane else ["table", self.pane.SCOPE]
        if action := for_key(
            self.actions,
            (key, character),
            ["move", focus[0], "console", focus[1], *(pane.SCOPE for pane in self.panes)],
        ):
            self.perform(action)

    def perform(self, action: Action) -> None:
        self._cursor_placed, self._flash = True, []
        if action.scope == "move":
            return self._guarded(lambda: self._move(action.id))
        if action.id.startswith(OWN):
            return self._guarded(lambda: self._helpers[0].run_own(action.id.removeprefix(OWN)))
        if pane := next((pane for pane in self.panes if action.scope == pane.SCOPE), None):
            self._show_pane(pane)
        name = f"do_{action.id}"
        owner = pane or (self if hasattr(self, name) else next(one for one in self._helpers if hasattr(one, name)))
        return self._guarded(getattr(owner, name))

    def _move(self, where: str) -> None:
        widget = self.pane if self._in_pane else self.table
        page = max(1, widget.size.height - 2)
        rows = {"down": 1, "up": -1, "page_down": page, "page_up": -page, "bottom": FAR, "top": -FAR}
        widget.scroll_rows(rows[where]) if where in rows else widget.sideways(1 if where == "right" else -1)

    def focus_pane(self, inside: bool) -> None:
        self._in_pane = inside

    def _show_pane(self, pane: Pane) -> None:
        if pane is not self.pane:
            self.pane.display = False
            if pane not in self.children:
                self.mount(pane, after=self._tabs)
            self.pane = pane
            self.repaint()

    def do_next_pane(self) -> None:
        self._show_pane(self.panes[(self.panes.index(self.pane) + 1) % len(self.panes)])

    def do_previous_pane(self) -> None:
        self._show_pane(self.panes[self.panes.index(self.pane) - 1])

    def do_switch_focus(self) -> None:
        self._in_pane = not self._in_pane

    def do_zoom(self) -> None:
        self._zoomed = not self._zoomed

    def do_back(self) -> None:
        rows = self.table.rows
        if self.pane.back():
            return
        if self._zoomed or self._in_pane:
            self._zoomed, self._in_pane = False, self._in_pane and self._zoomed
        elif rows.marked:
            self.flash(f"Unmarked {plural(len(rows.marked), 'row')}.")
            rows.marked.clear()
        else:
            rows.filter = ""
            rows.arrange()

    def do_quit(self) -> None:
        self.app.exit()

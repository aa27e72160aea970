"""The main screen: the table, one pane below it, and who does each action."""

from collections.abc import Sequence
from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import ContentSwitcher

from rlconsole.errors import Refused, UserError
from rlconsole.fleet.cluster_watcher import ClusterView, gaps_in
from rlconsole.fleet.threads import in_thread
from rlconsole.text import plural, span, visible
from rlconsole.ui.actions import MAIN_ACTIONS
from rlconsole.ui.base_app import ThemedApp
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.feature import Feature, Watched
from rlconsole.ui.keymap import OWN, main_bindings
from rlconsole.ui.main import bars, footer, own_rows
from rlconsole.ui.main.help import Help
from rlconsole.ui.main.palette import Palette
from rlconsole.ui.panes.base import Pane
from rlconsole.ui.panes.chart import ChartPane
from rlconsole.ui.panes.job import JobPane
from rlconsole.ui.panes.log.pane import LogPane
from rlconsole.ui.panes.verdicts import GatePane, HealthPane
from rlconsole.ui.preferences import Preferences, remember
from rlconsole.ui.table.columns import COLUMNS, DEFAULT_COLUMNS
from rlconsole.ui.table.widget import RunTable
from rlconsole.ui.widgets.canvas import Canvas
from rlconsole.ui.widgets.lines import Line
from rlconsole.ui.widgets.status_line import Footer, StatusLine
from rlconsole.ui.workers import worker

PANES = (LogPane, ChartPane, GatePane, HealthPane, JobPane)
FLASH_SECONDS = 5
CLOCK_SECONDS = 11  # longer than the usual gap between updates, each of which redraws anyway


class MainScreen(Screen[None], inherit_bindings=False):
    """Lays the console out, and passes each action to the widget or feature of its scope."""

    BINDINGS = main_bindings(*dict.fromkeys(action.scope for action in MAIN_ACTIONS))
    AUTO_FOCUS = "RunTable"
    app: ThemedApp[None]

    def __init__(self, watched: Watched, preferences: Preferences) -> None:
        super().__init__()
        self._watched = watched
        self._fleet = watched.fleet
        self._rows = watched.rows
        self.features: Sequence[Feature] = ()
        columns = tuple(name for name in preferences.columns if name in COLUMNS)
        columns = columns or self._fleet.config.settings.columns or DEFAULT_COLUMNS
        self.table = RunTable(watched.rows, columns, one_cluster=len(self._fleet.watchers) == 1)
        self.panes: list[Pane] = [kind(watched) for kind in PANES]
        self.pane = self.panes[0]
        self._switcher = ContentSwitcher(*self.panes, initial=self.pane.id)
        self._owners: dict[str, Widget] = {"main": self, "table": self.table}
        self._owners |= {pane.SCOPE: pane for pane in self.panes}
        self._zoomed = False
        self._cursor_placed = False
        self._needing = 0
        self._flash: Line = []
        self._news = ("", "")
        self._flash_timer: Timer | None = None
        self._clock: Timer | None = None

    def compose(self) -> ComposeResult:
        yield StatusLine(self._header_line, "bar")
        yield self.table
        yield StatusLine(self._detail_line, "bar")
        yield StatusLine(self._tab_line, id="tabs")
        yield self._switcher
        yield Footer(self._footer_line, "bar")

    def on_mount(self) -> None:
        self._clock = self.set_interval(CLOCK_SECONDS, self.redraw)
        self.reload()

    async def add_features(self, features: Sequence[Feature]) -> None:
        await self.mount_all(features)
        self.features = features
        self._owners |= {feature.SCOPE: feature for feature in features}
        self.on_feature_marks_changed()

    @property
    def in_pane(self) -> bool:
        return self.focused is self.pane

    def reload(self) -> None:
        """Makes the rows anew from the clusters' views."""
        if self._clock is None:
            return  # not mounted yet
        self._clock.reset()
        oncall = self._watched.oncall
        polled = list(self._fleet.views.values())
        self._needing = sum(map(oncall.needing, polled))
        views = [oncall.shown(view) for view in polled]
        self._rows.update(views)
        if not self._cursor_placed:  # it rests on the worst run until the first answers are in
            self._rows.move_to(0)
            self._cursor_placed = all(view.loaded or view.needs_user for view in views) and bool(self._rows.shown)
        if all(view.loaded for view in views):
            for feature in self.features:
                feature.rows_loaded()
        self.table.when_empty = self._why_no_rows(views)
        self.table.shows_users = self._fleet.query.has_others
        self.redraw()

    def _why_no_rows(self, views: Sequence[ClusterView]) -> str:
        if not all(view.loaded for view in views):
            return "Asking the clusters…"
        if not all(view.ok for view in views):
            return f"Not every cluster has answered. Press {self.app.keymap.label('clusters')} to see why."
        if gaps := gaps_in(views):
            return f"No run is listed. {gaps}"
        query = self._fleet.query
        period = span(query.seconds) if query.seconds else f"{self._fleet.config.settings.history_days:g} days"
        nothing = f"There are no jobs of {query.whose}" if query.has_others else "You have no jobs"
        return f"{nothing}, queued or from the last {period}."

    def redraw(self, *, with_table: bool = True) -> None:
        if self._clock is None:
            return
        self.set_class(self._zoomed and self.in_pane, "pane-only")
        self.set_class(self._zoomed and not self.in_pane, "table-only")
        self.pane.show(self._rows.selected)
        for widget in (*self.children, self.pane):
            if isinstance(widget, Canvas) and (with_table or widget is not self.table):
                widget.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_pane_changed(self) -> None:
        self.redraw(with_table=False)

    def on_feature_marks_changed(self) -> None:
        self._rows.forget_rows()
        self.reload()

    def on_run_table_changed(self) -> None:
        self._cursor_placed = True
        self.redraw()

    def on_run_table_columns_chosen(self, message: RunTable.ColumnsChosen) -> None:
        self._remember(columns=message.columns)

    def _header_line(self, width: int) -> Line:
        views = list(self._fleet.views.values())
        modes = bars.modes(self._fleet.query, read_only=self._fleet.config.read_only)
        return bars.header(views, self._needing, self.app.keymap.label("login"), modes, width)

    def _detail_line(self, width: int) -> Line:
        return bars.detail_line(self._rows, width)

    def _tab_line(self, width: int) -> Line:
        return bars.tabs([pane.TITLE for pane in self.panes], self.pane.TITLE, self.pane.status, self.in_pane, width)

    def _footer_line(self, width: int) -> Line:
        if self._flash:
            return self._flash
        if trouble := self._watched.oncall.trouble:
            return [(f" {visible(trouble)}", "error")]
        if gaps := gaps_in(list(self._fleet.views.values())):
            return [(f" {visible(gaps)}", "warning")]
        keymap = self.app.keymap
        offered = footer.for_pane(self.pane.SCOPE) if self.in_pane else footer.for_table(self._watched, keymap)
        return footer.hints(offered, keymap, width)

    def flash(self, text: str, roles: str = "") -> None:
        self._flash = [(f" {visible(text)}", roles)] if text else []
        if self._flash_timer:
            self._flash_timer.stop()
        self._flash_timer = self.set_timer(FLASH_SECONDS, self._end_flash) if text else None
        self.redraw()

    def announce(self, text: str, roles: str) -> None:
        """News waits until the answer to a key has been on view for its time."""
        self._news = (text, roles)
        if not self._flash:
            self._end_flash()

    def _end_flash(self) -> None:
        text, roles = self._news
        self._news = ("", "")
        self.flash(text, roles)

    def complain(self, error: UserError) -> None:
        self.app.complain(error)

    def _remember(self, **chosen: Any) -> None:
        in_thread(lambda: remember(self._fleet.config, **chosen))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "perform" or parameters[0] in self.app.keymap.actions

    async def action_perform(self, action_id: str) -> None:
        self._cursor_placed = True
        self._flash = []
        scope = self.app.keymap.actions[action_id].scope
        if scope == "move":
            owner: Widget = self.pane if self.in_pane else self.table
        else:
            owner = self._owners[scope]
        if isinstance(owner, Pane) and owner is not self.pane:
            self._show_pane(owner)
        call = f"own_command({action_id.removeprefix(OWN)!r})" if action_id.startswith(OWN) else action_id
        try:
            if row := own_rows.refusing(self.app.keymap.actions[action_id], self._rows):
                row.job.check_own()
            await self.app.run_action(call, owner)
        except UserError as error:
            self.complain(error)
        self.redraw()

    def _show_pane(self, pane: Pane) -> None:
        had_focus = self.in_pane
        self.pane = pane
        self._switcher.current = pane.id
        if had_focus:
            self.set_focus(pane, scroll_visible=False)
        pane.show(self._rows.selected)

    def action_next_pane(self) -> None:
        self._show_pane(self.panes[(self.panes.index(self.pane) + 1) % len(self.panes)])

    def action_previous_pane(self) -> None:
        self._show_pane(self.panes[self.panes.index(self.pane) - 1])

    def action_open(self) -> None:
        self.set_focus(self.pane, scroll_visible=False)

    def action_switch_focus(self) -> None:
        self.set_focus(self.table if self.in_pane else self.pane, scroll_visible=False)

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed

    def action_back(self) -> None:
        if self.pane.back():
            return
        if self._zoomed:
            self._zoomed = False
        elif self.in_pane:
            self.action_switch_focus()
        elif self._rows.marked:
            self.flash(f"Unmarked {plural(len(self._rows.marked), 'row')}.")
            self._rows.marked.clear()
        else:
            self._rows.filter = ""
            self._rows.arrange()

    def action_help(self) -> None:
        self.app.push_screen(Help(list(self.app.keymap.actions.values())))

    def action_palette(self) -> None:
        self.app.push_screen(Palette())

    @worker
    async def action_theme(self) -> None:
        app = self.app
        if app.colourless:
            raise Refused("theme", "NO_COLOR is set")
        if name := await app.ask(Pick("Theme", {name: name for name in app.themes}, app.colours.theme.name)):
            app.use_theme(name)
            self._remember(theme=name)

    def action_quit(self) -> None:
        self.app.exit()

"""What the keys do that belong to no one widget and open a dialog."""

import shlex
import subprocess
import time
from typing import TYPE_CHECKING, Any

from rlconsole.control.audit_log import command_log
from rlconsole.errors import Refused
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.text import duration, plural, visible
from rlconsole.ui.dialogs.base import Notice, Pick, paragraphs
from rlconsole.ui.main.help import Help
from rlconsole.ui.widgets.lines import Row, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen


def _cluster_lines(view: ClusterView, route: str) -> list[tuple[str, str, str]]:
    polled = f"polled {duration(time.time() - view.polled_at)} ago" if view.polled_at else "never polled"
    way = "on this machine" if route == "local" else route and f"over {route}"
    state = ", ".join(filter(None, [plural(len(view.runs), "run"), polled, way]))
    return [(view.name, state, ""), ("", str(view.error or ""), "error"), ("", view.warning, "warning")]


def _logged(entries: list[dict[str, Any]], width: int) -> list[Row]:
    lines = []
    for entry in reversed(entries):
        when, outcome = time.strftime("%d %b %H:%M:%S", time.localtime(entry["at"])), entry["outcome"]
        lines.append((when, f"{entry['cluster']}: {shlex.join(entry['argv'])}  ({entry['name']})", ""))
        lines.append(("", "" if outcome == "ok" else "outcome unknown" if outcome == "sent" else outcome, "error"))
    return labelled(lines, width, indent=17) or paragraphs("Nothing has been changed from here yet.", "muted")(width)


class ConsoleActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._fleet = console, console.fleet

    def do_help(self) -> None:
        self._console.open(Help(self._console.actions))

    def do_palette(self) -> None:
        console = self._console
        actions = {one.id: one for one in console.actions if one.scope != "move" and one.id != "palette"}
        choices = {name: f"{one.key_label:<8}{one.about}" for name, one in actions.items()}
        console.open(Pick("Commands", choices), lambda name: console.perform(actions[name]))

    def do_theme(self) -> None:
        app = self._console.app
        if app.colourless:
            raise Refused("theme", "NO_COLOR is set")

        def apply(name: str) -> None:
            app.use_theme(name)
            self._console.remember(theme=name)

        self._console.open(Pick("Theme", {name: name for name in app.themes}, app.palette.theme.name), apply)

    def do_clusters(self) -> None:
        def text(width: int) -> list[Row]:
            views, watchers = self._fleet.views.values(), self._fleet.watchers
            return labelled(
                [line for view in views for line in _cluster_lines(view, watchers[view.name].connection.route)], width
            )

        self._console.open(Notice("Clusters", text))

    def do_command_log(self) -> None:
        def show(entries: list[dict[str, Any]]) -> None:
            self._console.open(Notice("Command log", lambda width: _logged(entries, width)))

        self._console.app.background(lambda: command_log(self._fleet), show, self._console.complain)

    def do_refresh(self) -> None:
        for name in self._fleet.watchers:
            self._fleet.poll_now(name)
        self._console.flash("Polling…")

    def do_login(self) -> None:
        names = [view.name for view in self._fleet.views.values() if view.needs_user]
        if not names:
            raise Refused("login", "no cluster needs one")
        for name in names:
            self._log_in(name)

    def _log_in(self, name: str) -> None:
        console = self._console

        def ssh(argv: list[str]) -> None:
            print(f"Logging in to {visible(name)}", flush=True)
            if subprocess.call(argv):
                input("The login failed. Press Enter to go back.")

        def go(argv: list[str] | None) -> None:
            if argv:
                console.on_terminal(lambda: ssh(argv))
            self._fleet.poll_now(name, login=argv is None)

        console.app.background(self._fleet.watchers[name].connection.login_command, go, console.complain)

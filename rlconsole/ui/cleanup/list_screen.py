"""The list of every cleanup on every cluster."""

import time
from typing import TYPE_CHECKING

from rlconsole.cleanup.request import STEPS
from rlconsole.cleanup.state.status_reader import Cleanup
from rlconsole.text import duration, visible
from rlconsole.ui.cleanup.wizard_lines import STATE_ROLES, text_rows
from rlconsole.ui.dialogs.base import Page
from rlconsole.ui.widgets.lines import Row, fit

if TYPE_CHECKING:
    from rlconsole.ui.cleanup.actions import CleanupActions
    from rlconsole.ui.main.screen import MainScreen


def _doing(cleanup: Cleanup) -> str:
    status = cleanup.status
    if cleanup.state == "asking" and status.question:
        return status.question.title
    if status.failure and cleanup.state == "failed":
        return f"{STEPS[status.failure[0]]}: {status.failure[1].detail}"
    running = "".join(f"{STEPS[name]}  " for name, step in status.steps.items() if step.status == "running")
    return f"{running}{cleanup.progress}" or status.folder


class CleanupList(Page[None]):
    def __init__(self, console: "MainScreen", actions: "CleanupActions") -> None:
        super().__init__("Cleanups")
        self._main, self._actions, self._chosen = console, actions, ""

    def on_mount(self) -> None:
        self.set_interval(0.5, self._poll)
        self._poll()

    def _poll(self) -> None:
        for name in self._main.fleet.views:
            self._main.cleanups.read(name, 1)
        self.update()

    def _items(self) -> tuple[list[tuple[str, Cleanup]], int]:
        """The cursor stays with its cleanup as the list changes."""
        items = [(name, one) for name, found in self._main.cleanups.found.items() for one in found]
        items.sort(key=lambda pair: (pair[1].state == "cleaned", pair[1].status.job, pair[0]))
        return items, next((index for index, (name, one) in enumerate(items) if name + one.path == self._chosen), 0)

    def rows(self, width: int, height: int) -> list[Row]:
        cleanups, (items, cursor) = self._main.cleanups, self._items()
        rows: list[Row] = []
        for name in self._main.fleet.views:
            if name in cleanups.errors or name not in cleanups.found:
                rows += text_rows(f"{name}: {cleanups.errors.get(name, 'asking…')}", "warning", width)
        wide, first = max(16, width // 4), max(0, cursor + len(rows) + 3 - height)
        rows.append([(f" {'RUN':<{wide}} {'CLUSTER':<10} {'STATE':<11} {'AGE':<6}", "muted")])
        for index, (name, one) in list(enumerate(items))[first:]:
            state, age = one.state + "?" * (name in cleanups.errors), one.status.at and time.time() - one.status.at
            rows.append(
                [
                    ("›" if index == cursor else " ", "accent"),
                    (fit(visible(one.status.job), wide, keep_end=True), "bold" * (index == cursor)),
                    (f" {fit(visible(name), 10)} ", "muted"),
                    (f"{state:<11} ", STATE_ROLES.get(state, "primary")),
                    (f"{duration(age or None):<6} {fit(visible(_doing(one)), width - wide - 33)}", "muted"),
                ]
            )
        return rows if items else [*rows[:-1], *text_rows("No cleanup has been started yet.", "muted", width)]

    def keys(self) -> str:
        return "enter open, n clean up a folder, escape close"

    def press(self, key: str) -> bool:
        items, cursor = self._items()
        if key in ("down", "j", "up", "k") and items:
            name, one = items[(cursor + (1 if key in ("down", "j") else -1)) % len(items)]
            self._chosen = name + one.path
        elif key == "enter" and items:
            self._actions.attach(items[cursor][0], items[cursor][1].path, items[cursor][1].status.job)
        elif key == "n":
            self._actions.ask_for_folder()
        else:
            return super().press(key)
        self.update()
        return True

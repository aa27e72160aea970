"""The list of every cleanup on every cluster."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from textual.widget import Widget

from rlconsole.cleanup.request import STEPS
from rlconsole.cleanup.state.status_reader import Cleanup
from rlconsole.text import duration, visible
from rlconsole.ui.cleanup.tracker import Cleanups
from rlconsole.ui.cleanup.wizard_lines import STATE_ROLES
from rlconsole.ui.dialogs.base import Offers, Page
from rlconsole.ui.keymap import bindings
from rlconsole.ui.widgets.lines import Line, fit, prose
from rlconsole.ui.widgets.lists import Entries, LineList

POLL_SECONDS = 0.5


@dataclass(frozen=True)
class ListedCleanup:
    """A cleanup, and the cluster that has it."""

    cluster: str
    cleanup: Cleanup

    @property
    def key(self) -> str:
        return f"{self.cluster}:{self.cleanup.path}"


def _doing(cleanup: Cleanup) -> str:
    status = cleanup.status
    if cleanup.state == "asking" and status.question:
        return status.question.title
    if status.failure and cleanup.state == "failed":
        return f"{STEPS[status.failure[0]]}: {status.failure[1].detail}"
    running = "".join(f"{STEPS[name]}  " for name, step in status.steps.items() if step.status == "running")
    return f"{running}{cleanup.progress}" or status.folder


class ListScreen(Page[ListedCleanup | Literal["folder"]]):
    """Is dismissed with the cleanup to open, or with `folder` to start one."""

    BINDINGS = bindings("cleanups")

    def __init__(self, cleanups: Cleanups, clusters: Sequence[str], start_on: str) -> None:
        super().__init__("Cleanups")
        self._cleanups = cleanups
        self._clusters = clusters
        self._start_on = start_on
        self._list = LineList(self._entries)

    def parts(self) -> Iterable[Widget]:
        return [self.body, self._list]

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll)
        self._poll()
        self._list.go_to(self._start_on)

    def _poll(self) -> None:
        for cluster in self._clusters:
            self._cleanups.read(cluster, older_than=1)
        self.redraw()

    def _listed(self) -> dict[str, ListedCleanup]:
        found = self._cleanups.found
        listed = [ListedCleanup(cluster, cleanup) for cluster in found for cleanup in found[cluster]]
        listed.sort(key=lambda item: (item.cleanup.state == "cleaned", item.cleanup.status.job, item.cluster))
        return {item.key: item for item in listed}

    @property
    def _name_width(self) -> int:
        return max(16, self.app.size.width // 4)

    def lines(self, width: int) -> list[Line]:
        lines: list[Line] = []
        errors = self._cleanups.errors
        for cluster in self._clusters:
            if cluster in errors or cluster not in self._cleanups.found:
                lines += prose(f"{cluster}: {errors.get(cluster, 'asking…')}", width, "warning")
        if not any(self._cleanups.found.values()):
            return lines + prose("No cleanup has been started yet.", width, "muted")
        return [*lines, [(f" {'RUN':<{self._name_width}} {'CLUSTER':<10} {'STATE':<11} AGE", "muted")]]

    def _line(self, item: ListedCleanup) -> Line:
        cleanup = item.cleanup
        state = f"{cleanup.state}?" if item.cluster in self._cleanups.errors else cleanup.state
        age = time.time() - cleanup.status.at if cleanup.status.at else None
        return [
            (fit(visible(cleanup.status.job), self._name_width, keep_end=True), ""),
            (f" {fit(visible(item.cluster), 10)} ", "muted"),
            (f"{state:<11} ", STATE_ROLES.get(state, "primary")),
            (f"{duration(age):<6} {visible(_doing(cleanup))}", "muted"),
        ]

    def _entries(self, width: int) -> Entries:
        return {key: [self._line(item)] for key, item in self._listed().items()}

    def offers(self) -> Offers:
        opening = {"dialog_accept": "open"} if self._listed() else {}
        return opening | {"cleanups_new": "clean up a folder", "dialog_close": "close"}

    def move(self, rows: int) -> None:
        self._list.move(rows)

    def on_option_list_option_highlighted(self) -> None:
        self._list.redraw()

    def on_option_list_option_selected(self) -> None:
        self.action_dialog_accept()

    def action_dialog_accept(self) -> None:
        if item := self._listed().get(self._list.current or ""):
            self.close(item)

    def action_cleanups_new(self) -> None:
        self.close("folder")

"""What the keys do for someone on call."""

import shlex
import subprocess
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rlconsole.cluster.scheduler import Capacity
from rlconsole.control import audit_log, shell
from rlconsole.errors import Refused, Unreachable, UserError
from rlconsole.oncall.timeline import Event, events
from rlconsole.text import parse_span, plural, visible
from rlconsole.ui.dialogs.base import Confirm, Notice, paragraphs
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Row, fit, labelled

if TYPE_CHECKING:
    from rlconsole.ui.main.screen import MainScreen

TIMELINE_SECONDS = 24 * 3600
MAX_EVENTS = 500
_ROLES = {"alert": "warning", "cleared": "success", "verified": "success", "lost": "warning", "command": "primary"}


def _timeline(found: list[Event], width: int) -> list[Row]:
    lines = [
        (
            time.strftime("%a %H:%M", time.localtime(one.at)),
            f"{one.name or one.cluster}: {one.text}",
            _ROLES.get(one.kind, ""),
        )
        for one in reversed(found[-MAX_EVENTS:])
    ]
    return labelled(lines, width, indent=11) or paragraphs("Nothing has happened.", "muted")(width)


def _capacity(found: Mapping[str, list[Capacity] | Unreachable], width: int) -> list[Row]:
    rows: list[Row] = [[(f" {'CLUSTER':<14}{'PARTITION':<18}{'GPU':<26}FREE", "muted bold")]]
    for name, answer in found.items():
        if not isinstance(answer, list) or not answer:
            rows += labelled([(name, answer.cause if isinstance(answer, Unreachable) else "no GPUs", "warning")], width)
            continue
        for one in answer:
            names = "".join(
                fit(visible(text), size - 1) + " " for text, size in ((name, 14), (one.partition, 18), (one.gpu, 26))
            )
            rows.append(
                [
                    (f" {names}", ""),
                    ("?" if one.free is None else str(one.free), "success bold" if one.free else "muted"),
                    (f" of {one.total}", "muted"),
                ]
            )
    return rows


def _seconds(text: str) -> float:
    if not (seconds := parse_span(text)):
        raise UserError(repr(text), "not a length of time", "Write it as 30m, 8h or 2d.")
    return seconds


class OnCallActions:
    def __init__(self, console: "MainScreen") -> None:
        self._console, self._fleet, self._oncall = console, console.fleet, console.oncall

    def _entry(self) -> TableRow:
        if (entry := self._console.table.rows.selected) is None:
            raise Refused("table", "no run is selected")
        return entry

    def _alert_ids(self) -> list[int]:
        chosen = self._console.table.rows.chosen
        runs, clusters = {entry.run.key for entry in chosen}, {entry.run.cluster for entry in chosen}
        ids = [
            one.id
            for one in self._oncall.open
            if one.run in runs or (not one.run and (one.cluster in clusters or not chosen))
        ]
        if not ids:
            raise Refused("alerts", "this run has none open")
        return ids

    def _hush(self, ids: list[int], seconds: float | None) -> None:
        console, words = self._console, f"{'Snoozed' if seconds else 'Acknowledged'} {plural(len(ids), 'alert')}."
        console.app.background(
            lambda: self._oncall.hush(ids, seconds), lambda _: console.flash(words), console.complain
        )

    def do_acknowledge(self) -> None:
        self._hush(self._alert_ids(), None)

    def do_snooze(self) -> None:
        ids, about = self._alert_ids(), "For how long? If it is still open then, you are told again."
        self._console.ask("Snooze", about, "1h", lambda text: self._hush(ids, _seconds(text)), _seconds)

    def do_timeline(self) -> None:
        console, since = self._console, time.time() - TIMELINE_SECONDS

        def show(found: list[Event]) -> None:
            console.open(Notice("The last 24 hours, newest first", lambda width: _timeline(found, width)))

        console.app.background(lambda: events(self._fleet, self._oncall.incidents, since), show, console.complain)

    def do_capacity(self) -> None:
        console = self._console

        def show(found: Mapping[str, list[Capacity] | Unreachable]) -> None:
            console.flash("")
            console.open(Notice("Free GPUs", lambda width: _capacity(found, width)))

        console.flash("Asking the clusters…")
        console.app.background(self._fleet.capacity, show, console.complain)

    def _hand_over(
        self, entry: TableRow, argv: list[str], variables: dict[str, str] | None = None, *, pause: bool
    ) -> None:
        def run() -> None:
            print(visible(shlex.join(argv)), flush=True)
            try:
                logged = audit_log.LoggedCommand(entry.run.cluster, entry.job.control_id, entry.job.name, tuple(argv))
                audit_log.record(self._fleet, logged, "ok")
                status = subprocess.call(argv, env=variables)
            except OSError as error:
                raise UserError(
                    argv[0], f"did not start ({error.strerror})", "Check 'commands' in config.yaml."
                ) from None
            if status or pause:
                input(f"It exited with {status}. Press Enter to go back.")

        self._console.on_terminal(run)

    def do_shell(self) -> None:
        entry, console = self._entry(), self._console
        scheduler = self._fleet.watchers[entry.run.cluster].scheduler
        console.app.background(
            lambda: shell.shell_command(scheduler, entry.job),
            lambda argv: self._hand_over(entry, argv, pause=False),
            console.complain,
        )

    def run_own(self, name: str) -> None:
        entry, command = self._entry(), self._fleet.config.settings.commands[name]
        argv, variables = shell.own_command(command, entry.run, entry.job)
        if not command.changes:
            return self._hand_over(entry, argv, variables, pause=True)
        text = paragraphs(f"{shlex.join(argv)}\n\nFor {entry.run.cluster}:{entry.job.id}, {entry.run.name}.")
        return self._console.open(
            Confirm(f"Run {name}?", text, "Run it"),
            lambda yes: self._hand_over(entry, argv, variables, pause=True) if yes else None,
        )

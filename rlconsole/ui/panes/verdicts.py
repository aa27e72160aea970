"""The Gate and Health panes."""

import time

from rlconsole.fleet.runs import describe
from rlconsole.oncall import nodes
from rlconsole.oncall.incidents import Incident
from rlconsole.oncall.policies.records import history_of
from rlconsole.ui.panes.base import LookupPane, TextPane
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Line, labelled

INDENT = 18


class GatePane(TextPane):
    """Whether the launch really started, and the lines that prove it."""

    TITLE = "Gate"

    def lines(self, width: int) -> list[Line]:
        if self.row is None:
            return []
        run = self.row.run
        items = describe.gate_lines(run.attempt, run.gate, run.label, run.findings, self.fleet.catalog)
        if faulty := nodes.under_run(run, self.row.view):
            palette = self.app.keymap.label("palette")
            words = f"{faulty.summary}. For the evidence, press {palette} and choose faulty nodes."
            after_fix = [label for label, _, _ in items].index("Fix") + 1
            items.insert(after_fix, ("Faulty node", words, "warning"))
        return labelled(items, width, INDENT)


class HealthPane(LookupPane):
    """The run's concerns and alerts."""

    TITLE = "Health"

    def show(self, row: TableRow | None) -> None:
        super().show(row)
        self.fleet.read_in_depth([row.run] if row else [])

    def look_up(self, row: TableRow) -> list[str]:
        scheduler = self.fleet.watchers[row.run.cluster].scheduler
        return [scheduler.efficiency(row.job).text] if row.job.has_ended and row.job.has_run else []

    def _answer_to(self, alert: Incident) -> str:
        if alert.acknowledged:
            return "acknowledged"
        if alert.snoozed_until:
            return f"snoozed until {time.strftime('%a %H:%M', time.localtime(alert.snoozed_until))}"
        keymap = self.app.keymap
        return f"{keymap.label('acknowledge')} acknowledges it, {keymap.label('snooze')} snoozes it"

    def lines(self, width: int) -> list[Line]:
        if self.row is None:
            return []
        items = describe.health_lines(self.row.run, time.time() + self.row.view.clock_offset)
        if self.row.job.has_ended:
            items.append(("Efficiency", "".join(self.looked_up) or self.lookup_state, ""))
        for action in history_of(self.row.run, self.watched.oncall.actions, self.row.view.clock_offset):
            items.append((time.strftime("%a %H:%M", time.localtime(action.at)), action.text, "primary"))
        for alert in self.watched.oncall.of_run(self.row.run):
            items.append((f"Alert {alert.id}", f"{self._answer_to(alert)} ({alert.rule.replace('_', ' ')})", "muted"))
        return labelled(items, width, INDENT)

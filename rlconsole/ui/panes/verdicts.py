"""The Gate and Health panes."""

import time

from rlconsole.fleet import describe
from rlconsole.ui.panes.base import Scroller
from rlconsole.ui.table.columns import TableRow
from rlconsole.ui.widgets.lines import Row, labelled

INDENT = 18


class GatePane(Scroller):
    TITLE = "Gate"

    def rows(self, width: int) -> list[Row]:
        if self.entry is None:
            return []
        run = self.entry.run
        lines = describe.gate_lines(run.attempt, run.gate, run.label, run.findings, self.console.fleet.catalog)
        return labelled(lines, width, INDENT)


class HealthPane(Scroller):
    TITLE = "Health"

    def show(self, entry: TableRow | None) -> None:
        super().show(entry)
        self.console.fleet.read_in_depth([entry.run] if entry else [])

    def look_up(self, entry: TableRow) -> list[str]:
        scheduler = self.console.fleet.watchers[entry.run.cluster].scheduler
        return [scheduler.efficiency(entry.job).text] if entry.job.has_ended and entry.job.has_run else []

    def rows(self, width: int) -> list[Row]:
        if self.entry is None:
            return []
        run, console = self.entry.run, self.console
        lines = describe.health_lines(run, time.time() + self.entry.view.clock_offset)
        if self.entry.job.has_ended:
            lines.append(("Efficiency", "".join(self.looked_up) or self.lookup_state, ""))
        for one in console.oncall.of_run(run):
            snoozed = (
                one.snoozed_until and f"snoozed until {time.strftime('%a %H:%M', time.localtime(one.snoozed_until))}"
            )
            keys = f"{console.key_for('acknowledge')} acknowledges it, {console.key_for('snooze')} snoozes it"
            lines.append(
                (
                    f"Alert {one.id}",
                    f"{one.rule.replace('_', ' ')}: {'acknowledged' if one.acknowledged else snoozed or keys}",
                    "muted",
                )
            )
        return labelled(lines, width, INDENT)

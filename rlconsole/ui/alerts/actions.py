"""What the keys do for someone on call."""

import time
from collections.abc import Sequence
from functools import partial

from rlconsole.errors import Refused
from rlconsole.oncall.channels import headline
from rlconsole.oncall.digest import digest_of
from rlconsole.oncall.incidents import Incident
from rlconsole.oncall.policies.records import PolicyAction
from rlconsole.oncall.timeline import events
from rlconsole.text import plural
from rlconsole.ui.alerts.overnight import OvernightScreen
from rlconsole.ui.dialogs.confirm import Confirm
from rlconsole.ui.dialogs.pick import Pick
from rlconsole.ui.dialogs.prompt import Prompt, span_in
from rlconsole.ui.feature import Feature
from rlconsole.ui.widgets.lines import Line, prose
from rlconsole.ui.workers import worker

TIMELINE_SECONDS = 24 * 3600
_PAUSED = "Several runs tripped at once, as in an outage. The pause ends by itself for each run that recovers."
_ANSWERS = {"wait": "Keep waiting", "skip": "Leave these jobs as they are", "proceed": "Carry the actions out"}


def _held(actions: Sequence[PolicyAction], width: int) -> list[Line]:
    lines: list[Line] = []
    for action in actions:
        lines += prose(f"{action.cluster}: {action.deed} ({action.name})", width, "bold")
        lines += prose(f"Policy '{action.policy}': {action.reason}", width, "muted")
    return lines


class AlertActions(Feature):
    """Announces alerts, and lets the user answer them."""

    SCOPE = "alerts"

    def on_mount(self) -> None:
        self.oncall.on_change = lambda news: self.call_later(self._announce, news)
        self.oncall.start()

    def _announce(self, news: list[tuple[str, Incident]]) -> None:
        bad = [(event, incident) for event, incident in news if event != "cleared"]
        if bad and self.fleet.config.settings.alerts.bell:
            self.app.bell()
        if news:
            event, incident = (bad or news)[0]
            count = f"{len(news)} alerts. " if len(news) > 1 else ""
            self.app.flash(count + headline(incident, event), "warning" if bad else "success", is_news=True)
        self.post_message(self.MarksChanged())  # an acknowledgement changes the row of a run that has ended

    def _alert_ids(self) -> list[int]:
        chosen = self.rows.chosen
        runs = {row.run.key for row in chosen}
        clusters = {row.run.cluster for row in chosen}
        ids = [
            alert.id
            for alert in self.oncall.open
            if alert.run in runs or (not alert.run and (alert.cluster in clusters or not chosen))
        ]
        if not ids:
            raise Refused("alerts", "this run has none open")
        return ids

    @worker
    async def action_acknowledge(self) -> None:
        ids = self._alert_ids()
        await self.app.off_loop(self.oncall.hush, ids, None)
        self.app.flash(f"Acknowledged {plural(len(ids), 'alert')}.")

    @worker
    async def action_snooze(self) -> None:
        ids = self._alert_ids()
        about = "For how long? You are told again of an alert that is still open then."
        if text := await self.app.ask(Prompt(f"Snooze {plural(len(ids), 'alert')}", about, "1h", check=span_in)):
            await self.app.off_loop(self.oncall.hush, ids, span_in(text))
            self.app.flash(f"Snoozed {plural(len(ids), 'alert')}.")

    @worker
    async def action_timeline(self) -> None:
        since = time.time() - TIMELINE_SECONDS
        digest = await self.app.off_loop(digest_of, self.fleet, self.oncall, since)
        found = await self.app.off_loop(events, self.fleet, self.oncall.incidents, since)
        await self.app.ask(OvernightScreen(digest, found))

    @worker
    async def action_policies(self) -> None:
        """The answer holds for the actions that were shown, and for none that pause meanwhile."""
        if not (held := self.oncall.paused):
            raise Refused("policies", "nothing is paused")
        count = plural(len(held), "action")
        about = "\n".join([_PAUSED, "", *(f"{action.deed} ({action.name})" for action in held)])
        answer = await self.app.ask(Pick(f"Policies hold {count}", _ANSWERS, about=about))
        if answer not in ("skip", "proceed"):
            return
        verb = "Carry out" if answer == "proceed" else "Call off"
        if await self.app.ask(Confirm(f"{verb} {count}?", partial(_held, held), verb)):
            ids = [action.id for action in held if action in self.oncall.paused]
            await self.app.off_loop(partial(self.oncall.answer, ids, proceed=answer == "proceed"))
            self.app.flash(f"Answered for {plural(len(ids), 'action')}.")

"""What the keys do for someone on call."""

import time

from rlconsole.errors import Refused, UserError
from rlconsole.oncall.channels import headline
from rlconsole.oncall.incidents import Incident
from rlconsole.oncall.timeline import Event, events
from rlconsole.text import parse_span, plural
from rlconsole.ui.dialogs.base import Notice
from rlconsole.ui.dialogs.prompt import Prompt
from rlconsole.ui.feature import Feature
from rlconsole.ui.widgets.lines import Line, labelled, prose
from rlconsole.ui.workers import worker

TIMELINE_SECONDS = 24 * 3600
MAX_EVENTS = 500
_ROLES = {"alert": "warning", "cleared": "success", "verified": "success", "lost": "warning", "command": "primary"}


def _timeline(found: list[Event], width: int) -> list[Line]:
    items = []
    for event in reversed(found[-MAX_EVENTS:]):
        when = time.strftime("%a %H:%M", time.localtime(event.at))
        items.append((when, f"{event.name or event.cluster}: {event.text}", _ROLES.get(event.kind, "")))
    return labelled(items, width, indent=11) or prose("Nothing has happened.", width, "muted")


def _seconds(text: str) -> float:
    if not (seconds := parse_span(text)):
        raise UserError(repr(text), "not a length of time", "Write it as 30m, 8h or 2d.")
    return seconds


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
            self.app.flash(count + headline(incident, event), "warning" if bad else "success")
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
        about = "For how long? If it is still open then, you are told again."
        if text := await self.app.ask(Prompt("Snooze", about, "1h", check=_seconds)):
            await self.app.off_loop(self.oncall.hush, ids, _seconds(text))
            self.app.flash(f"Snoozed {plural(len(ids), 'alert')}.")

    @worker
    async def action_timeline(self) -> None:
        found = await self.app.off_loop(events, self.fleet, self.oncall.incidents, time.time() - TIMELINE_SECONDS)
        await self.app.ask(Notice("The last 24 hours, newest first", lambda width: _timeline(found, width)))

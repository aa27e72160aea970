"""Turns the fleet's views into incidents and delivers their alerts, on threads of its own."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.threads import in_thread
from rlconsole.oncall import channels, conditions, status
from rlconsole.oncall.incidents import STEADY_SECONDS, Incident, Incidents
from rlconsole.oncall.policies import telling
from rlconsole.oncall.policies.records import Actions, PolicyAction, is_retried
from rlconsole.storage.database import retrying

TICK_SECONDS = 10


class OnCall:
    """Turns the fleet's views into incidents, and delivers their alerts."""

    def __init__(self, fleet: Fleet, *, deliver: bool = True) -> None:
        self._fleet = fleet
        self._settings = fleet.config.settings.alerts
        self._channels = channels.configured(self._settings)
        self._deliver = deliver
        self.incidents = Incidents(fleet.config.state, str(fleet.config.folder.absolute()), list(self._channels))
        self.open: tuple[Incident, ...] = ()
        self.trouble = ""
        """Why alerts are not getting out, if they are not."""
        self.on_change: Callable[[list[tuple[str, Incident]]], object] = lambda news: None
        self.duty: Callable[[], str] | None = None
        """The policies, which give their trouble. They get a thread whenever the views change, and delay no alert."""
        self._on_duty: Future[None] | None = None
        self._duty_trouble = ""
        self._records = Actions(fleet.config)
        self.actions: tuple[PolicyAction, ...] = ()
        """What policies have done or want to do, oldest first."""
        self._noted: dict[str, tuple[ClusterView, tuple[PolicyAction, ...], ClusterView]] = {}
        self._started = time.time()
        self._failing_since = dict.fromkeys(fleet.watchers, time.monotonic())
        self._newest = (0, 0)
        """The database's generation, and the highest id seen in it."""
        self._known: dict[int, Incident] = {}
        self._judged: dict[str, tuple[object, float]] = {}
        self._in_sight: dict[str, ClusterView] = {}
        self._sending: dict[str, Future[None]] = {}
        self._wake = threading.Event()
        self._closed = False
        self._status = status.Writer(fleet.config.state, fleet.config.folder)

    def of_run(self, run: Run) -> list[Incident]:
        return [incident for incident in self.open if incident.run == run.key]

    def is_hushed(self, run: Run) -> bool:
        own = self.of_run(run)
        return bool(own) and all(incident.is_hushed for incident in own)

    def is_seen_to(self, run: Run, view: ClusterView) -> bool:
        """By a person or by a policy, so that it needs nobody."""
        return self.is_hushed(run) or is_retried(run, self.actions, view.clock_offset)

    @property
    def paused(self) -> tuple[PolicyAction, ...]:
        """What the policies ask about."""
        return telling.paused(self.actions, self._records.scope)

    def answer(self, ids: Collection[str], *, proceed: bool) -> None:
        """Lets these paused actions go ahead, or calls them off."""
        telling.answer(self._fleet, ids, proceed=proceed)
        self._wake.set()

    def _with_notes(self, view: ClusterView) -> ClusterView:
        actions = self.actions
        noted = self._noted.get(view.name)
        if noted is None or noted[0] is not view or noted[1] != actions:
            noted = self._noted[view.name] = view, actions, telling.with_notes(view, actions)
        return noted[2]

    def shown(self, view: ClusterView) -> ClusterView:
        """The view for people: notes say what policies did, and an ended run does not warn of what was acknowledged."""
        view = self._with_notes(view)
        known = {(incident.run, incident.rule) for incident in self.open if incident.acknowledged}

        def settled(run: Run) -> Run:
            if run.once_acknowledged and all((run.key, concern.rule) in known for concern in run.health.concerns):
                return run.once_acknowledged
            return run

        return replace(view, runs=tuple(map(settled, view.runs))) if known else view

    def needing(self, view: ClusterView) -> int:
        """Losing sight of a run does not take it off the count."""
        alerted = set() if view.ok else {incident.run for incident in self.open if incident.cluster == view.name}
        runs = (run for run in view.runs if run.needs_attention or (alerted and run.key in alerted))
        return sum(not self.is_seen_to(run, view) for run in runs)

    def hush(self, ids: Collection[int], seconds: float | None = None) -> None:
        now = time.time()
        retrying(lambda: self.incidents.hush(ids, now, seconds and now + seconds))
        self._wake.set()

    def _silence(self, view: ClusterView, now: float) -> float:
        """For how long polls have failed. Time asleep does not count, nor time in which another console's worked."""
        if view.ok:
            self._failing_since.pop(view.name, None)
            return 0
        since = self._failing_since.setdefault(view.name, time.monotonic())
        return min(time.monotonic() - since, abs(now - (view.polled_at or 0)))

    def _of_others(self, views: list[ClusterView]) -> list[ClusterView]:
        """Each under a name of its own, so that a console that does not watch these people leaves their alerts open."""
        query = self._fleet.query
        if not (query.alerts and query.has_others):
            return []
        return [
            replace(
                view,
                name=f"{view.name} ({query.whose})",
                runs=tuple(run for run in view.extra if run.is_foreign),
                full_disks=(),
            )
            for view in views
        ]

    def _judge(self, view: ClusterView, now: float) -> None:
        silent = self._silence(view, now) if view.name in self._fleet.views else 0
        if silent >= self._settings.unreachable_seconds:
            self._judged.pop(view.name, None)
            if not any(
                incident.cluster == view.name and incident.rule == conditions.UNREACHABLE for incident in self.open
            ):
                self.incidents.open_one(view.name, conditions.unreachable(view, silent), now)
        if not view.complete:
            return
        found = [condition for run in view.runs for condition in conditions.of_run(run)]
        found = telling.with_retries(view, found, self.actions)
        found += conditions.of_disks(view)
        found += telling.conditions_of(view, self.actions, self._records.scope)
        sets = {
            "unseen": {run.key for run in view.runs if conditions.is_unseen(run)},
            "ended": {run.key for run in view.runs if run.has_ended},
        }
        basis = (
            [(condition.key, condition.run) for condition in found],
            sets,
            [incident.id for incident in self.open if incident.cluster == view.name],
        )
        last, at = self._judged.get(view.name, (None, 0))
        is_due = basis != last or not 0 <= now - at < STEADY_SECONDS / 5
        if is_due and self.incidents.reconcile(view, found, now, **sets):
            self._judged[view.name] = basis, now

    def _send_through(self, channel: str) -> None:
        while not self._closed and (delivery := retrying(lambda: self.incidents.claim(channel, time.time()))):
            began = time.monotonic()
            error = self._channels[channel].send(delivery)
            # If this is not recorded, the alert is sent again.
            retrying(partial(self.incidents.settle, delivery, error, time.time(), self._settings.retry_seconds))
            self._wake.set()
            if error and time.monotonic() - began >= channels.SECONDS:  # it hangs, and so would each of the rest
                return

    def _start_sending(self) -> None:
        """Each channel has its own thread, so one that hangs delays no other."""
        for channel in self._channels:
            if channel not in self._sending or self._sending[channel].done():
                self._sending[channel] = in_thread(partial(self._send_through, channel))

    def send_due(self) -> None:
        self._start_sending()
        for sending in list(self._sending.values()):
            sending.result()

    def _is_in_sight(self, incident: Incident) -> bool:
        """A failed run that has aged out of the table has not recovered."""
        view = self._in_sight.get(incident.cluster)
        return not incident.run or bool(view and any(run.key == incident.run for run in view.runs))

    def _news(self, incidents: list[Incident]) -> list[tuple[str, Incident]]:
        news = []
        generation = self.incidents.database.generation
        newest = self._newest[1] if self._newest[0] == generation else 0
        self._newest = generation, max([newest, *(incident.id for incident in incidents)])
        for incident in incidents:
            was = self._known.get(incident.id)
            if was is None and incident.id > newest and incident.opened >= self._started:
                news.append(("fired", incident))
            elif was and was.snoozed_until and not incident.is_hushed:
                news.append(("reminder", incident))
            elif was and was.is_open and incident.cleared and self._is_in_sight(incident):
                news.append(("cleared", incident))
        self._known = {incident.id: incident for incident in incidents}
        return news

    def step(self) -> float:
        """Judges the views as they are now. Returns how long it can rest."""
        return retrying(self._step, forget=self._judged.clear)

    def _step(self) -> float:
        now = time.time()
        views = list(self._fleet.views.values())
        self._started = min(self._started, now)  # the clock may be set back
        before = (self.open, self.trouble, self.actions)
        self.actions = self._records.all()
        self._in_sight = {view.name: view for view in (*views, *self._of_others(views))}
        for view in self._in_sight.values():
            self._judge(view, now)
        if any(incident.snoozed_until and incident.snoozed_until <= now for incident in self.open):
            self.incidents.wake(now)
        recent = self.incidents.since(max(self._started, now - 600))
        waiting = self.incidents.undelivered(now) if self._channels else []
        trouble = next(
            (f"An alert is not delivered: {error}" for _, error in waiting if error), self.incidents.database.warning
        )
        news = self._news(recent)
        self.open = tuple(incident for incident in recent if incident.is_open and incident.cluster in self._in_sight)
        self.trouble = trouble or self._duty_trouble
        if news or before != (self.open, self.trouble, self.actions):
            self.on_change(news)
        for view in views:
            if view.complete or view.error:
                running, queued = (
                    sum(map(test, view.runs))
                    for test in (lambda run: run.lead.state == "RUNNING", lambda run: run.lead.is_waiting)
                )
                stale_after = 3 * self._fleet.watchers[view.name].config.poll_seconds + 30
                self._status.write(
                    view.name, self.needing(view), running, queued, view.polled_at, stale_after, ok=view.ok
                )
        if self._deliver and any(due <= now for due, _ in waiting):
            self._start_sending()
        times = [
            *(due for due, _ in waiting),
            *(incident.snoozed_until for incident in self.open if incident.snoozed_until),
        ]
        return max(0.2, min(TICK_SECONDS, self._settings.unreachable_seconds / 2, *(moment - now for moment in times)))

    def do_duty(self) -> None:
        """Lets the policies act on the views as they are now, and waits for that."""
        trouble = retrying(self.duty) if self.duty else ""
        is_news = trouble != self._duty_trouble or self._records.all() != self.actions
        self._duty_trouble = trouble
        if is_news:
            self._wake.set()

    def _start_duty(self) -> None:
        if self.duty and not self._closed and (self._on_duty is None or self._on_duty.done()):
            last = self._on_duty
            self._on_duty = in_thread(self.do_duty)
            if last:
                last.result()

    def _run(self) -> None:
        while not self._closed:
            self._wake.clear()
            rest = 1.0
            try:
                rest = self.step()
                self._start_duty()
            except Exception as fault:  # someone relies on this thread, so it must say so and go on
                self.trouble = f"Alerts have stopped on a fault in rlconsole: {fault!r}"
                self.on_change([])
            self._wake.wait(rest)

    def start(self) -> None:
        self._fleet.listeners.append(self._wake.set)
        threading.Thread(target=self._run, name="oncall", daemon=True).start()

    def close(self) -> None:
        """Waits a moment for an alert or an action that is on its way, so that its outcome is recorded."""
        self._closed = True
        self.on_change = lambda news: None
        self._wake.set()
        wait(filter(None, [*self._sending.values(), self._on_duty]), timeout=2)
        self.incidents.database.close_if_idle()

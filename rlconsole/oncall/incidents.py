"""Incidents and their deliveries, in a SQLite file that all consoles share, so that each alert fires once."""

import math
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.oncall.alert_database import AlertDatabase
from rlconsole.oncall.conditions import Condition, flickers
from rlconsole.text import visible

NEWS_SECONDS = 900
STEADY_SECONDS = 300
KEEP_SECONDS = 30 * 86400
GIVE_UP_SECONDS = 86400
LEASE_SECONDS = 90
LATENCY_SECONDS = 30
MAX_RETRY_SECONDS = 600
LEAST_ATTEMPTS = 20
"""Before giving up: the day may have passed while this machine slept."""
_DUE = f"CASE WHEN due > :now + {2 * MAX_RETRY_SECONDS} THEN :now ELSE due END"
"""No wait is that long, so the clock has been set back."""


@dataclass(frozen=True)
class Incident:
    """A condition as it is remembered: from when it was first seen until it clears."""

    id: int
    key: str
    cluster: str
    rule: str
    run: str
    name: str
    job: str
    message: str
    fix: str
    momentary: bool
    opened: float
    absent_since: float | None
    cleared: float | None
    acknowledged: float | None
    snoozed_until: float | None

    @property
    def is_open(self) -> bool:
        return self.cleared is None and not self.momentary

    @property
    def is_hushed(self) -> bool:
        return bool(self.acknowledged or self.snoozed_until)


@dataclass(frozen=True)
class Delivery:
    """One message about an incident, to be sent to one channel."""

    id: int
    event: str
    channel: str
    attempts: int
    incident: Incident


_SELECT = f"SELECT {', '.join(field.name for field in fields(Incident))} FROM incidents"


class Incidents:
    """`scope` keeps apart consoles that share a state folder but not a configuration."""

    def __init__(self, state: Path, scope: str, channels: Sequence[str]) -> None:
        self.database = AlertDatabase(state)
        self._scope = ascii(scope)
        self._channels = channels

    def _select(self, db: sqlite3.Connection, where: str, *values: object) -> list[Incident]:
        return [
            Incident(*row)
            for row in db.execute(f"{_SELECT} WHERE scope=? AND {where} ORDER BY id", (self._scope, *values))
        ]

    def _announce(self, db: sqlite3.Connection, incident: int | None, event: str, now: float) -> None:
        query = "INSERT INTO deliveries (incident, event, channel, created, due) VALUES (?, ?, ?, ?, ?)"
        db.executemany(query, [(incident, event, channel, now, now) for channel in self._channels])

    def _open(
        self, db: sqlite3.Connection, cluster: str, condition: Condition, opened: float, *, is_news: bool
    ) -> None:
        query = (
            "INSERT INTO incidents (scope, key, cluster, rule, run, name, job, message, fix, momentary, opened)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        )
        texts = map(visible, (condition.name, condition.job, condition.message, condition.fix))
        row = db.execute(
            query,
            (self._scope, condition.key, cluster, condition.rule, condition.run, *texts, condition.momentary, opened),
        )
        if is_news:
            self._announce(db, row.lastrowid, "fired", opened)

    def _close(self, db: sqlite3.Connection, incident: Incident, now: float, *, quietly: bool) -> None:
        if flickers(incident.rule) and not quietly and now - (incident.absent_since or now) < STEADY_SECONDS:
            db.execute("UPDATE incidents SET absent_since=? WHERE id=?", (incident.absent_since or now, incident.id))
            return
        db.execute("UPDATE incidents SET cleared=? WHERE id=?", (now, incident.id))
        told = db.execute("SELECT 1 FROM deliveries WHERE incident=?", (incident.id,)).fetchone()
        if told and not quietly:
            self._announce(db, incident.id, "cleared", now)

    def reconcile(
        self,
        view: ClusterView,
        conditions: Sequence[Condition],
        now: float,
        *,
        unseen: Collection[str],
        ended: Collection[str],
    ) -> bool:
        """Opens what is new and clears what is gone. Nothing of an `unseen` run is cleared: blind is not better.

        False if another console has judged a later view. Readings overlap, so the one that began later can still hold
        the older data: both times count.
        """
        cluster = view.name
        runs = {run.key for run in view.runs}
        with self.database.transaction(write=True) as db:
            query = "SELECT read_at, written_at FROM looks WHERE scope=? AND cluster=?"
            read_at, written_at = db.execute(query, (self._scope, cluster)).fetchone() or (view.read_at, 0)
            latest = now + LATENCY_SECONDS  # a time beyond this is from before the clock was set back
            if view.read_at < read_at <= latest + view.clock_offset or view.written_at < written_at <= latest:
                return False
            db.execute("REPLACE INTO looks VALUES (?, ?, ?, ?)", (self._scope, cluster, view.read_at, view.written_at))
            unsent = "SELECT incident FROM deliveries WHERE due IS NOT NULL"
            db.execute(f"DELETE FROM incidents WHERE cleared < ? AND id NOT IN ({unsent})", (now - KEEP_SECONDS,))
            current = {
                incident.key: incident for incident in self._select(db, "cluster=? AND cleared IS NULL", cluster)
            }
            # On first sight of a cluster, the failures of days ago are listed but wake nobody.
            news_since = min(read_at, view.read_at) - NEWS_SECONDS
            for condition in {condition.key: condition for condition in conditions}.values():
                if (known := current.pop(condition.key, None)) is None:
                    is_news = condition.since is None or condition.since >= news_since
                    opened = now if is_news else min(now, (condition.since or 0) - view.clock_offset)
                    # A retry that starts anew leaves the failed job's row, whose failure has been told already.
                    is_told = condition.is_retried and self._select(db, "cluster=? AND key=?", cluster, condition.key)
                    self._open(db, cluster, condition, opened, is_news=is_news and not is_told)
                elif known.absent_since or known.run != condition.run:
                    db.execute("UPDATE incidents SET absent_since=NULL, run=? WHERE id=?", (condition.run, known.id))
            failing = {condition.run for condition in conditions if condition.rule == "failed"}
            for incident in current.values():
                forgotten = bool(incident.run) and incident.run not in runs
                if forgotten or not (incident.momentary or incident.run in unseen):
                    # A stall that ends in a crash has not got better, and nor has a crash that another follows.
                    self._close(
                        db,
                        incident,
                        now,
                        quietly=forgotten
                        or (incident.run in (failing if incident.rule == "failed" else {*ended, *failing})),
                    )
        return True

    def open_one(self, cluster: str, condition: Condition, now: float) -> None:
        with self.database.transaction(write=True) as db:
            if not self._select(db, "cluster=? AND key=? AND cleared IS NULL", cluster, condition.key):
                self._open(db, cluster, condition, now, is_news=True)

    def since(self, moment: float) -> list[Incident]:
        """All that are open, and all that anything happened to after this."""
        with self.database.transaction() as db:
            return self._select(
                db, "((cleared IS NULL AND NOT momentary) OR opened >= ? OR cleared >= ?)", moment, moment
            )

    def hush(self, ids: Collection[int], now: float, until: float | None = None) -> None:
        """Acknowledges them, or snoozes them until a time."""
        with self.database.transaction(write=True) as db:
            for number in ids:
                db.execute(
                    "UPDATE incidents SET acknowledged=?, snoozed_until=? WHERE id=?",
                    (None if until else now, until, number),
                )
                db.execute("UPDATE deliveries SET due=NULL WHERE incident=?", (number,))

    def wake(self, now: float) -> None:
        with self.database.transaction(write=True) as db:
            for incident in self._select(db, "cleared IS NULL AND snoozed_until <= ?", now):
                db.execute("UPDATE incidents SET snoozed_until=NULL WHERE id=?", (incident.id,))
                self._announce(db, incident.id, "reminder", now)

    def claim(self, channel: str, now: float) -> Delivery | None:
        """The channel's next delivery that is due, leased to this console. An all-clear waits for its own alert."""
        query = (
            f"SELECT id, event, channel, attempts, incident FROM deliveries AS this WHERE {_DUE} <= :now"
            " AND channel=:channel"
            " AND incident IN (SELECT id FROM incidents WHERE scope=:scope) AND NOT EXISTS (SELECT 1 FROM deliveries"
            " WHERE incident=this.incident AND channel=this.channel AND id < this.id AND due IS NOT NULL)"
            " ORDER BY due, id LIMIT 1"
        )
        with self.database.transaction(write=True) as db:
            row = db.execute(query, {"now": now, "scope": self._scope, "channel": channel}).fetchone()
            if row is None:
                return None
            db.execute("UPDATE deliveries SET due=? WHERE id=?", (now + LEASE_SECONDS, row[0]))
            return Delivery(row[0], row[1], row[2], row[3], self._select(db, "id=?", row[4])[0])

    def settle(self, delivery: Delivery, error: str | None, now: float, retry_seconds: float) -> None:
        due = now + min(MAX_RETRY_SECONDS, retry_seconds * 2 ** min(delivery.attempts, 20)) if error else None
        query = "UPDATE deliveries SET attempts=attempts+1, error=?, due=CASE WHEN created > ? THEN ? END WHERE id=?"
        too_old = now - GIVE_UP_SECONDS if delivery.attempts >= LEAST_ATTEMPTS else 0
        with self.database.transaction(write=True) as db:
            db.execute(query, (error, too_old, due, delivery.id))

    def undelivered(self, now: float = math.inf) -> list[tuple[float, str | None]]:
        """When each is due, and why its last try failed."""
        query = (
            f"SELECT {_DUE}, error, channel FROM deliveries WHERE due IS NOT NULL"
            " AND incident IN (SELECT id FROM incidents WHERE scope=:scope)"
        )
        with self.database.transaction() as db:
            rows = db.execute(query, {"now": now, "scope": self._scope})
            return [(due, error) for due, error, channel in rows if channel in self._channels]

"""Keeps one cluster's jobs and logs current, and turns them into runs."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.connections import SCHEDULERS
from rlconsole.cluster.job import Job
from rlconsole.cluster.quota import Space
from rlconsole.cluster.run_query import RunQuery
from rlconsole.cluster.scheduler import Gaps
from rlconsole.cluster.slurm.team import TeamSlurm
from rlconsole.config.settings import Config
from rlconsole.errors import NeedsUser, Unreachable, UserError
from rlconsole.fleet.ingest.discovery.finder import Finder
from rlconsole.fleet.ingest.reader import Reader
from rlconsole.fleet.ingest.wandb_api import WandbFeed
from rlconsole.fleet.polling.gpu_sampler import Sampler
from rlconsole.fleet.polling.poller import Poller
from rlconsole.fleet.polling.run_checks import Inspector
from rlconsole.fleet.runs.folding import Folding, are_the_same
from rlconsole.fleet.runs.run import Run, RunMaker, current_step
from rlconsole.fleet.threads import COMPUTING
from rlconsole.storage import curves, histories
from rlconsole.storage.cache import Cache
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.storage.sections import Section
from rlconsole.trainers.catalog import Catalog, version_of
from rlconsole.verdicts.chains import Chain
from rlconsole.verdicts.concerns import Concern
from rlconsole.verdicts.ending.process import awaits_gpu_check
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.learning import age
from rlconsole.verdicts.learning.symptoms import JUDGED_ROLES, LASTING_POINTS, symptoms
from rlconsole.verdicts.learning.trend import Trend

T = TypeVar("T")
MAX_BACKOFF = 10
CLOCK_SECONDS = 15
QUEUED_CLOCK_SECONDS = 300
FRESH_SECONDS = 3
OWN_RECENT = RunQuery()


@dataclass(frozen=True)
class ClusterView:
    """What is known of one cluster at one moment. Immutable, so any thread may hold one."""

    name: str
    runs: tuple[Run, ...] = ()
    """The user's own recent ones. Policies, the ledger and the counts see no others."""
    polled_at: float | None = None
    error: Unreachable | None = None
    warning: str = ""
    clock_offset: float = 0
    overdue: bool = False
    loaded: bool = False
    """The first poll and the first reading of the logs are over, however they went."""
    complete: bool = False
    """The logs have been read since the last poll, so a job that has just ended has its true cause."""
    read_at: float = field(default=0, compare=False)
    """When the reading of the logs began, by the cluster's clock."""
    written_at: float = field(default=0, compare=False)
    """When what it shows was put in the shared cache, by this machine's clock."""
    lacks_accounting: bool = False
    """Then it may have had jobs that nobody saw. `warning` says why."""
    full_disks: tuple[Space, ...] = ()
    """Those that no running run warns of. `warning` has them too."""
    is_short_of_disk: bool = False
    extra: tuple[Run, ...] = ()
    """Other people's runs and older ones, where a query asks for them."""
    unlisted: frozenset[str] = frozenset()
    """The keys of those `runs` that the query does not ask for."""
    gaps: Gaps = Gaps()

    @property
    def listed(self) -> tuple[Run, ...]:
        """What people are shown, and can name."""
        return (*(run for run in self.runs if run.key not in self.unlisted), *self.extra)

    @property
    def ok(self) -> bool:
        return self.polled_at is not None and self.error is None and not self.overdue

    @property
    def trouble(self) -> str:
        if self.ok:
            return ""
        return self.error.cause if self.error else "no answer" if self.loaded else "connecting"

    @property
    def needs_user(self) -> bool:
        return isinstance(self.error, NeedsUser)


def _unknown_everywhere(views: Sequence[ClusterView]) -> list[str]:
    """A user or an account that only some clusters have is no mistake."""
    asked = [view.gaps.unknown for view in views if not view.gaps.is_host]
    return [name for name in asked[0] if all(name in unknown for unknown in asked)] if asked else []


def check_names(views: Sequence[ClusterView]) -> None:
    if unknown := _unknown_everywhere(views):
        where = ", ".join(view.name for view in views)
        raise UserError(where, f"unknown {', '.join(unknown)}", "Write it as squeue prints it there.")


def gaps_in(views: Sequence[ClusterView]) -> str:
    """What the user must know, or they would take other people to have no jobs."""
    said = [f"Unknown {name}." for name in _unknown_everywhere(views)]
    said += [f"{view.name}: {view.gaps.hidden}." for view in views if view.gaps.hidden]
    return " ".join(said)


@dataclass(frozen=True, slots=True)
class _Made:
    chain: Chain
    reward: str
    points: object
    moment: object
    run: Run


def _kept(old: T | None, new: T) -> T:
    """The old object if they are equal: it has its cached properties, and comparisons need not look into it."""
    return old if old is not None and old == new else new


def _were_over_by(jobs: Iterable[Job], moment: float) -> bool:
    return all(not job.is_live and (job.ended or job.lost_at or job.submitted) < moment for job in jobs)


class Watcher:
    """Polls one cluster, reads its logs, and makes a `ClusterView` of what it has seen."""

    def __init__(
        self,
        connection: Connection,
        cache: Cache,
        catalog: Catalog,
        config: Config,
        part: str = "",
        query: RunQuery = OWN_RECENT,
    ) -> None:
        settings = config.settings
        self.config = connection.config
        self.connection = connection
        self._query = query
        self._sees_others = query.has_others and self.config.scheduler == "slurm"
        self.scheduler = (
            TeamSlurm(connection, query) if self._sees_others else SCHEDULERS[self.config.scheduler](connection)
        )
        self._recent_seconds = settings.history_days * 86400
        self._history_seconds = max(self._recent_seconds, query.seconds or 0)
        read_with = f"trainers {version_of(catalog)}, {self._history_seconds / 86400:g} days"
        if self._sees_others:
            read_with += f", with {query.whose}"
        self.store = Store(cache, Section(self.config, read_with, suffix=part))
        self.catalog = catalog
        self._poller = Poller(self.scheduler, self.store, self._history_seconds)
        self.finder = Finder(self.scheduler, self.store, catalog, config)
        self.reader = Reader(connection, self.store, catalog, self.finder)
        self.wandb = WandbFeed(self.store, catalog, settings.wandb)
        self.sampler = Sampler(self.scheduler, self.store)
        self.inspector = Inspector(self.scheduler, self.store, config)
        self._maker = RunMaker(self.config.name, catalog, settings)
        self._read_at: float | None = None
        self._own_poll: float | None = None
        self._error: Unreachable | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._interval = self.config.poll_seconds * random.uniform(1, 1.05)
        self._chains: tuple[tuple[int, int], list[Chain]] = ((-1, -1), [])
        self._folding = Folding(catalog)
        self._made: dict[str, _Made] = {}

    def _fail(self, error: Unreachable) -> None:
        self._error = error
        self._failures = self._failures + 1
        self._read_at = None
        self._retry_at = time.monotonic() + self._interval * min(2 ** min(self._failures - 1, 9), MAX_BACKOFF)

    def seconds_until_poll(self) -> float:
        if self._error:
            return self._retry_at - time.monotonic()
        due = (self.store.polled_at or 0) + self._interval - time.time()
        return due if due > 0 or self.polled_last else min(1, self._interval)  # another console is at it

    @property
    def polled_last(self) -> bool:
        """Of the consoles that share the cache, the one that did also takes the GPU samples."""
        return self._own_poll is not None and self._own_poll == self.store.polled_at

    def _has_turn(self, opened: float) -> bool:
        if self._error:
            return time.monotonic() >= self._retry_at
        if self._own_poll is None and self._sees_others:  # another console's poll does not tell this one the gaps
            return True
        # Whoever has just submitted a job and opens a console expects to see it.
        if self._own_poll is None and (self.store.polled_at or 0) < opened - FRESH_SECONDS:
            return self.store.claim_poll(min(self._interval, FRESH_SECONDS), min(self._interval, FRESH_SECONDS))
        return self.store.claim_poll(self._interval, self.config.timeout_seconds)

    def poll(
        self,
        *,
        force: bool = False,
        opened: float = 0,
        thorough: bool = False,
        between: Callable[[], None] = lambda: None,
    ) -> None:
        """Polls if it is due and no other console has. A failure changes nothing but the data's age."""
        self.store.sync()
        if not (force or self._has_turn(opened)):
            return None
        self.connection.retry()
        try:
            self._poller.poll_queue()
        except Unreachable as error:
            return self._fail(error)
        finally:
            self.store.release_poll()
        self._error = None
        self._failures = 0
        self._own_poll = self.store.polled_at
        between()
        return self._poller.poll_accounting(force=thorough)

    def _polled_there(self) -> float:
        return (self.store.polled_at or 0) + self.store.clock_offset

    def scan(self) -> bool:
        """Reads what is new, for a moment. True if there is more."""
        try:
            # Not this machine's time and the offset: a jump of its clock, or a suspend, may lie between the two.
            started = max(self.connection.answered_at or 0, 0 if self.polled_last else self._polled_there())
            if self.reader.scan():
                return True
            if self._error is None and self.store.polled_at is not None:  # another console may be at its first poll
                chains = self._fold(self.store.by_owner())
                self.inspector.inspect([chain for chain in chains if chain[0].job and not chain[0].job.is_foreign])
                self._read_at = started
            return False
        except Unreachable as error:
            if self._error is None:
                self._fail(error)
            return False

    def _fold(self, owned: dict[str, list[Source]]) -> list[Chain]:
        store = self.store
        now = self._polled_there()
        if self._chains[0] != (store.cache.generation, store.revision):
            if self._chains[0][0] != store.cache.generation:
                self._folding = Folding(self.catalog)
            chains = []
            expired = set()
            for chain in self._folding.chains(store.jobs, owned):
                jobs = [attempt.job for attempt in chain if attempt.job]
                if _were_over_by(jobs, now - self._history_seconds):
                    expired |= {job.key for job in jobs}
                else:
                    chains.append(chain)
            if expired:
                store.drop(expired)
            self._chains = ((store.cache.generation, store.revision), chains)
        return self._chains[1]

    def _symptoms(self, chain: Chain, sources: list[Source]) -> tuple[Concern, ...]:
        if sum(source.count for source in sources) < LASTING_POINTS - 1:
            return ()
        trainer = next((attempt.trainer for attempt in reversed(chain) if attempt.trainer), None)
        return symptoms(
            histories.HistoryReader(self.store, sources).by_role(trainer.roles if trainer else {}, JUDGED_ROLES)
        )

    def _trend(self, chain: Chain, sources: list[Source]) -> Trend:
        step = current_step(chain)
        trainer = self.catalog.get(chain[-1].facts.trainer or "")
        is_running = any(attempt.job and attempt.job.state == "RUNNING" for attempt in chain)
        trend = curves.trend(self.store, sources, step, is_running=is_running) if sources else Trend()
        if not (trainer and curves.having(sources, trainer.age_keys[0])):
            return trend
        average, maximum = (age.latest(curves.latest(self.store, sources, key), step) for key in trainer.age_keys)
        return replace(trend, ages=(average, maximum))

    def _moment(self, jobs: list[Job], now: float, blind: bool) -> object:
        """Changes when time alone may have changed a run's verdicts."""
        if all(job.has_ended for job in jobs):
            return None
        has_run = any(job.has_run for job in jobs)
        return blind, now // (min(CLOCK_SECONDS, self._interval) if has_run else QUEUED_CLOCK_SECONDS)

    def _run(self, chain: Chain, owned: dict[str, list[Source]], now: float, blind: bool) -> _Made:
        """Made again only if its evidence has changed, or if it is live and time has moved on."""
        jobs = [attempt.job for attempt in chain if attempt.job]
        key = jobs[0].key
        reward = self.finder.choices.reward_of(jobs)
        findings = self.inspector.findings.get(key, NO_FINDINGS)
        moment = self._moment(jobs, now, blind)
        old = self._made.get(key)
        is_same = old is not None and old.reward == reward and are_the_same(old.chain, chain)
        if old and is_same and (old.moment, old.run.findings) == (moment, findings):
            return old
        sources = [source for job in jobs for source in owned.get(job.key, ())]
        sources = list(curves.with_reward(sources, reward)) if reward else sources
        trend = old.run.trend if old and is_same else self._trend(chain, sources)
        # A log grows far more often than it gains a step.
        read = ((source.id, source.count, source.provisional, source.read_as) for source in sources)
        points = self.store.cache.generation, reward, *read
        found = old.run.trend.symptoms if old and old.points == points else self._symptoms(chain, sources)
        trend = trend if trend.symptoms == found else replace(trend, symptoms=found)
        run = self._maker.make(chain, sources, trend, findings, now, blind=blind)
        return _Made(chain, reward, points, moment, _kept(old.run if old else None, run))

    @property
    def _gaps(self) -> Gaps:
        return Gaps(is_host=True) if self._query.has_others and not self._sees_others else self._poller.gaps

    def _warning(self) -> str:
        lacking = self._poller.accounting_error
        accounting = f"no accounting ({lacking}), so older jobs are missing" if lacking else ""
        warnings = [self._gaps.words, self.store.cache.warning, accounting, self.scheduler.warning]
        return "; ".join(filter(None, [*warnings, self.finder.warning, *map(str, self.inspector.disks.unclaimed)]))

    def _as_asked(self, view: ClusterView) -> ClusterView:
        """Sets apart the runs that are there only because the query asks for them."""
        if self._query == OWN_RECENT:
            return view
        now = self._polled_there()
        since = now - (self._query.seconds or self._recent_seconds)
        own = []
        extra = []
        unlisted = set()
        for run in view.runs:
            is_asked_for = self._query.covers(run.lead) and not _were_over_by(run.jobs, since)
            if not (run.is_foreign or _were_over_by(run.jobs, now - self._recent_seconds)):
                own.append(run)
                if not is_asked_for:
                    unlisted.add(run.key)
            elif is_asked_for:
                extra.append(run)
        return replace(view, runs=tuple(own), extra=tuple(extra), unlisted=frozenset(unlisted), gaps=self._gaps)

    def view(self) -> ClusterView:
        store = self.store
        owned = self.store.by_owner()
        self.finder.choices.refresh()
        since_poll = time.time() - (store.polled_at or 0)
        overdue = store.polled_at is not None and since_poll > 2 * self._interval + self.config.timeout_seconds
        blind = overdue or self._error is not None
        # Verdicts go by when the logs were last seen, so that not looking is never taken for a stall.
        written = (source.modified or 0 for source in store.sources.values() if source.kind == "log")
        now = self._read_at or max(written, default=store.polled_at or 0)
        with COMPUTING:
            made = [self._run(chain, owned, now, blind or self._read_at is None) for chain in self._fold(owned)]
        self._made = {entry.run.jobs[0].key: entry for entry in made}
        view = ClusterView(
            name=self.config.name,
            runs=tuple(entry.run for entry in made),
            polled_at=store.polled_at,
            error=self._error,
            warning=self._warning(),
            lacks_accounting=bool(self._poller.accounting_error),
            full_disks=self.inspector.disks.unclaimed,
            is_short_of_disk=bool(self.inspector.disks.unclaimed or self.inspector.disks.concerns),
            clock_offset=store.clock_offset,
            overdue=overdue,
            loaded=self._error is not None or self._read_at is not None,
            complete=not blind
            and self._read_at is not None
            and self.reader.read_for_poll == store.polled_at
            and self.reader.idle,
            read_at=self._read_at or 0,
            written_at=store.written_at,
        )
        return self._as_asked(view)

    def refresh(self, *, logs: bool = True, force: bool = True) -> ClusterView:
        """Everything, now, for a command that asks once."""

        def look() -> ClusterView:
            self.poll(force=force, thorough=force)
            while logs and self.scan():
                pass
            return self.view()

        view = self.store.retrying(look)
        undecided = force and any(awaits_gpu_check(run.attempt) for run in view.runs)
        return self.store.retrying(look) if undecided else view

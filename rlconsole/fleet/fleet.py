"""Every cluster at once. Each has its own thread, so a slow one delays no other."""

import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TypeVar

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.connections import Connections
from rlconsole.cluster.run_query import RunQuery
from rlconsole.cluster.scheduler import Capacity, Gaps
from rlconsole.cluster.transports.base import Ask, ask_nobody
from rlconsole.config.settings import Config
from rlconsole.errors import Unreachable
from rlconsole.fleet.cluster_watcher import OWN_RECENT, ClusterView, Watcher, check_names
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.threads import in_thread
from rlconsole.storage.cache import Cache
from rlconsole.storage.database import retrying
from rlconsole.trainers.catalog import load_catalog

T = TypeVar("T")


class Fleet:
    """The configured clusters: a `Watcher` and the latest `ClusterView` of each."""

    def __init__(
        self,
        config: Config,
        ask: Ask = ask_nobody,
        query: RunQuery = OWN_RECENT,
        connections: Connections | None = None,
    ) -> None:
        self.config = config
        self.query = query
        self.catalog = load_catalog(config.folder)
        self.cache = Cache(config.state)
        connections = connections or Connections()
        connections.ask_through(ask)
        self.watchers = {cluster.name: self.watcher_for(connections.to(cluster), query) for cluster in config.clusters}
        self.here = connections.here
        self.views = {name: ClusterView(name) for name in self.watchers}
        self.listeners: list[Callable[[], object]] = []
        self._wake = {name: threading.Event() for name in self.watchers}
        self._closed = False

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def watcher_for(self, connection: Connection, query: RunQuery) -> Watcher:
        return Watcher(connection, self.cache, self.catalog, self.config, query=query)

    def ask_for(self, query: RunQuery) -> None:
        """Lists other runs from now on, over the same connections."""
        self.query = query
        for name, old in self.watchers.items():
            self.watchers[name] = self.watcher_for(old.connection, query)
            self.watchers[name].reader.in_depth = old.reader.in_depth
            old.wandb.close()
            self._publish(replace(self.views[name], loaded=False, complete=False, extra=(), gaps=Gaps()))
            self.poll_now(name)

    def refresh(self, names: Iterable[str] | None = None, *, logs: bool = True) -> list[ClusterView]:
        """Asks once and waits. Not for a fleet that has been started."""

        def one(name: str) -> Future[ClusterView]:
            return in_thread(lambda: self.watchers[name].refresh(logs=logs))

        views = [future.result() for future in [one(name) for name in (self.watchers if names is None else names)]]
        self.views |= {view.name: view for view in views}
        check_names(views)
        return views

    def capacity(self) -> dict[str, list[Capacity] | Unreachable]:
        def ask(watcher: Watcher) -> list[Capacity] | Unreachable:
            try:
                return watcher.scheduler.capacity()
            except Unreachable as error:
                return error

        asked = {name: in_thread(partial(ask, watcher)) for name, watcher in self.watchers.items()}
        return {name: future.result() for name, future in asked.items()}

    def read_in_depth(self, runs: Sequence[Run]) -> None:
        """Has these runs' TensorBoard and W&B files read too."""
        for name, watcher in self.watchers.items():
            watcher.reader.in_depth = frozenset(job.key for run in runs if run.cluster == name for job in run.jobs)

    def retrying(self, work: Callable[[], T]) -> T:
        """Does a command's work again if the cache turned out damaged and was replaced under it."""
        return retrying(work)

    def start(self) -> None:
        for name in self.watchers:
            threading.Thread(target=self._watch, args=(name,), name=name, daemon=True).start()

    def poll_now(self, name: str, *, login: bool = False) -> None:
        if login:
            self.watchers[name].connection.retry(login=True)
        self._wake[name].set()

    def _publish(self, view: ClusterView) -> None:
        if view != self.views[view.name]:
            self.views[view.name] = view
            for listener in self.listeners:
                listener()

    def _watch(self, name: str) -> None:
        wake = self._wake[name]

        def publish() -> None:
            if watcher is self.watchers[name]:  # else the query has changed meanwhile
                self._publish(watcher.view())

        opened = time.time()

        def turn() -> bool:
            if self.views[name].polled_at is None:  # what the cache remembers, while the cluster is reached
                watcher.store.sync()
                publish()
            forced = wake.is_set()
            wake.clear()
            if watcher is not self.watchers[name]:
                wake.set()
                return True
            watcher.poll(force=forced, opened=opened, between=publish)
            more = watcher.scan()
            watcher.wandb.collect_and_start(self.views[name].runs)
            watcher.sampler.collect_and_start(start=watcher.polled_last)
            publish()
            return more

        while not self._closed:
            watcher = self.watchers[name]
            try:
                if not watcher.store.retrying(turn):
                    wake.wait(max(0.2, min(watcher.config.log_seconds, watcher.seconds_until_poll())))
            except Exception as fault:  # the rows must not freeze while they look current
                cause = "".join(traceback.format_exception_only(fault)).strip()
                error = Unreachable(name, f"fault in rlconsole ({cause})", "Please report it.")
                self._publish(replace(self.views[name], error=error))
                wake.wait(watcher.config.poll_seconds)

    def close(self) -> None:
        self._closed = True
        self.listeners = []
        self.here.close()
        for name, watcher in self.watchers.items():
            self._wake[name].set()
            watcher.connection.close()
            watcher.wandb.close()
        self.cache.close_if_idle()

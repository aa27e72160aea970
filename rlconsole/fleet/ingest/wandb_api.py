"""Curves from the W&B API, for runs that have none on disk. Nothing that shows the table waits for it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from urllib.parse import unquote

from rlconsole.config.settings import WandbSettings
from rlconsole.fleet.ingest.scanner import read_again_as, take_rows
from rlconsole.fleet.ingest.wandb_subprocess import NO_KEY
from rlconsole.fleet.runs.run import Run
from rlconsole.fleet.threads import in_thread
from rlconsole.probe.wire import Message
from rlconsole.storage.cluster_store import Store, Update
from rlconsole.storage.metric_source import API, ON_DISK, Source
from rlconsole.trainers.catalog import Catalog, version_of

RUNS_A_FETCH = 20
SETTLE_SECONDS = 600


def api_path(address: str) -> str | None:
    """Only the run's name is taken from a URL. A log must not choose the host that gets the key."""
    found = re.fullmatch(rf"(?:{API}|https?://[^/]+/)([^/\s]+)/([^/\s]+)/(?:runs/)?([^/\s?]+)(?:[/?].*)?", address)
    return API + "/".join(map(unquote, found.groups())) if found else None


def _may_have_key() -> bool:
    """Only spares a client that is sure to fail. Which host and which key count is for the client to say."""
    settings = os.path.join(os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb", "settings")
    has_file = any(
        os.path.exists(os.path.expanduser(path)) for path in (os.environ.get("NETRC") or "~/.netrc", settings)
    )
    return has_file or any(map(os.environ.get, ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE")))


class WandbFeed:
    """Fetches one cluster's curves from the W&B API in the background."""

    def __init__(self, store: Store, catalog: Catalog, settings: WandbSettings) -> None:
        self._store = store
        self._catalog = catalog
        self._settings = settings
        self._fetching: Future[list[Update]] | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def _run_client(self, sources: Sequence[Source]) -> list[Message]:
        seconds = self._settings.timeout_seconds
        request = {
            "seconds": max(1, int(seconds / 2)),
            "runs": [(source.path.removeprefix(API), source.cursor.offset) for source in sources],
        }
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
            # Its own session and no terminal, so that it cannot prompt, and its service ends with it.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rlconsole.fleet.ingest.wandb_subprocess"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"WANDB_ERROR_REPORTING": "false", "WANDB_DIR": folder, "WANDB_CACHE_DIR": folder},
                start_new_session=True,
            )
            self._process = process
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(json.dumps(request).encode(), seconds)
            self.close()
            output.seek(0)
            return [json.loads(line) for line in output if line.endswith(b"\n")]

    def ask(self, sources: Sequence[Source]) -> list[Message]:
        """One reply each, which may be an error. It blocks."""
        try:
            replies = self._run_client(sources) if _may_have_key() else [{"error": NO_KEY}] * len(sources)
        except OSError as error:
            replies = [{"error": str(error)}] * len(sources)
        replies += [{"error": "W&B gave no answer in time"}] * len(sources)
        # The client blames its own service when the server is down.
        down = {"error": "W&B gave no answer"}
        return [
            down if "service process is busy" in reply.get("error", "") else reply for reply in replies[: len(sources)]
        ]

    def _is_outdated(self, source: Source) -> bool:
        return source.read_as not in ("", version_of(self._catalog))

    def _fetch(self, sources: Sequence[Source]) -> list[Update]:
        # An outdated source is fetched anew, and keeps its points until that has worked.
        asked = [read_again_as(None, source).source if self._is_outdated(source) else source for source in sources]
        updates = []
        replies = self.ask(asked)
        now = time.time()
        for source, fresh, reply in zip(sources, asked, replies, strict=True):
            if "error" in reply:
                updates.append(Update(replace(source, error=reply["error"][:200], modified=now, caught_up=True)))
            else:
                unfiled = {"mtime": now, "size": 0, "fingerprint": 0, "damaged": 0}
                update = take_rows(fresh, reply | unfiled, self._catalog)
                updates.append(update if fresh is source else replace(update, start_over=True))
        return updates

    def _due(self, runs: Iterable[Run]) -> list[Source]:
        due = []
        now = time.time()
        for run in runs:
            for attempt in run.attempts:
                job = attempt.job
                path = api_path(attempt.notes.wandb_url or "")
                trainer = self._catalog.get(attempt.facts.trainer or "")
                if not (job and path) or (trainer and trainer.prints_reward):
                    continue
                on_disk = [source for source in run.sources if source.owner == job.key and source.kind in ON_DISK]
                if any(source.has_reward or not source.caught_up for source in on_disk):
                    continue
                source = self._store.sources.get(Source(job.key, path).key, Source(job.key, path))
                settled = job.ended and (source.modified or 0) > job.ended + SETTLE_SECONDS and not source.error
                recent = 0 <= now - (source.modified or 0) < self._settings.poll_seconds
                outdated = self._is_outdated(source) and not source.error
                if outdated or not source.caught_up or not (settled or recent):
                    due.append(source)
        return sorted(due, key=lambda source: source.modified or 0)[:RUNS_A_FETCH]

    def collect_and_start(self, runs: Iterable[Run]) -> None:
        """Stores a fetch that has finished, and starts one that is due. It never waits."""
        if self._fetching and self._fetching.done():
            finished = self._fetching
            self._fetching = None
            self._store.save_sources(
                [update for update in finished.result() if update.source.owner in self._store.jobs]
            )
        elif self._fetching is None and self._settings.enabled and (due := self._due(runs)):
            self._fetching = in_thread(lambda: self._fetch(due))

    def fetch_now(self, sources: Sequence[Source]) -> None:
        while sources and self._settings.enabled:
            self._store.save_sources(self._fetch([self._store.sources.get(source.key, source) for source in sources]))
            sources = [source for source in sources if not self._store.sources[source.key].caught_up]

    def fetch_for(self, run: Run) -> None:
        self.fetch_now(self._due([run]))

    def close(self) -> None:
        process = self._process
        self._process = None
        if process and process.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

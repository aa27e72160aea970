"""Sets the demo up in a temporary folder, keeps it alive, and removes it afterwards."""

import contextlib
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.config.settings import Config, Settings, WandbSettings
from rlconsole.demo.cast import CLUSTERS, DROPS_OUT, NEAR_QUOTA, STORIES, TEAMMATES_STORIES, Story
from rlconsole.demo.features import disk, launching, publishing, results
from rlconsole.demo.features.ledger import write_ledger
from rlconsole.demo.simulator import Simulator
from rlconsole.demo.slurm import TEAMMATE

OUTAGE = range(20, 60)
CYCLE_SECONDS = 180


class World:
    """The demo's clusters, and the configuration that reaches them."""

    def __init__(self, folder: Path, stories: Sequence[Story] = (), *, read_only: bool = False) -> None:
        stories = stories or STORIES
        self.opened = time.time()
        self._simulators = {
            name: Simulator(
                folder / name, [story for story in stories if story.cluster == name], 48200 * number, self.opened
            )
            for number, name in enumerate(CLUSTERS, 1)
        }
        theirs = folder / TEAMMATE / TEAMMATES_STORIES[0].cluster
        self._simulators[TEAMMATE] = Simulator(theirs, list(TEAMMATES_STORIES), 95000, self.opened, TEAMMATE)
        for story in (story for story in stories if story.trainer == "skyrl" and story.ended_ago and story.done):
            publishing.furnish(folder / story.cluster / story.name, story.total // 8)
        setups = {name: f'PATH={shlex.quote(str(folder / name / "bin"))}:"$PATH"' for name in CLUSTERS}
        quotas = dict.fromkeys(CLUSTERS, disk.ROOMY) | {"birch": disk.quota_command(folder / "birch" / NEAR_QUOTA)}
        clusters = tuple(
            ClusterConfig(
                name, transport="local", poll_seconds=3, log_seconds=1, setup=setup, quota_command=quotas[name]
            )
            for name, setup in setups.items()
        )
        self.config = Config(
            folder,
            folder / "state",
            Settings(
                wandb=WandbSettings(enabled=False),
                ledger=LedgerSettings(str(write_ledger(folder))),
                launch=launching.furnish(folder),
                results=results.furnish(folder, stories),
                publish=publishing.settings(folder),
            ),
            clusters,
            read_only,
        )

    def advance(self, now: float) -> None:
        for simulator in self._simulators.values():
            simulator.advance(now)
        down = self._simulators[DROPS_OUT].folder / "down"
        if int(now - self.opened) % CYCLE_SECONDS in OUTAGE:
            down.touch()
        else:
            down.unlink(missing_ok=True)


@contextlib.contextmanager
def running_demo(stories: Sequence[Story], *, read_only: bool = False) -> Iterator[Config]:
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that closing the terminal removes the folder too
        signal.signal(number, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="rlconsole-demo-", ignore_cleanup_errors=True) as folder:
        world = World(Path(folder), stories, read_only=read_only)
        disk.fill(Path(folder) / "birch" / NEAR_QUOTA)
        over = threading.Event()

        def live() -> None:
            launching.commit(Path(folder))
            while not over.wait(1):
                world.advance(time.time())

        thread = threading.Thread(target=live, daemon=True)
        thread.start()
        try:
            yield world.config
        finally:
            over.set()
            thread.join()

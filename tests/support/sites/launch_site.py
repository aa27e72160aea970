"""A made-up cluster that takes launches, and the commands that make them."""

import time
from dataclasses import replace

from rlconsole.demo import slurm
from rlconsole.demo.features import launching


class Site:
    """One of the demo's clusters, behind the command line. Its time runs only when it is told to."""

    def __init__(self, world, cli):
        self.world, self.cli, self.now = world, cli, time.time()
        self.folder = world.config.folder
        self.ledger, self.tree = self.folder / "experiments", self.folder / "code" / "moleworks"
        launching.commit(self.folder)
        self.configure()

    def configure(self, **changes):
        config = self.world.config
        settings = replace(config.settings, launch=replace(config.settings.launch, **changes))
        cluster = replace(config.clusters[0], poll_seconds=0.3, log_seconds=0.2)
        self.config = replace(config, clusters=(cluster,), settings=settings)

    def play(self, seconds=12):
        self.now = max(self.now, time.time())
        for _ in range(seconds):
            self.now += 1
            self.world.advance(self.now)

    def jobs(self):
        with slurm.jobs_of(self.folder / "aster") as jobs:
            return list(jobs.values())[1:]

    def end(self, state):
        with slurm.jobs_of(self.folder / "aster") as jobs:
            slurm.end(job := list(jobs.values())[-1], state)
            job["EndTime"] -= 1

    def launch(self, *words):
        return self.cli("launch", *words, "--yes", "--no-wait", "--json")

    def break_launcher(self, text):
        path = self.tree / "cluster" / "submit_job.sh"
        path.write_text(path.read_text().replace("&& exec ", "&& ").rstrip() + f" >/dev/null\n{text}\n")

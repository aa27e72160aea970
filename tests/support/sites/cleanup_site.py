"""A finished run with a folder for a hub, and the commands that clean it up."""

import time

import yaml

from rlconsole.demo import slurm
from rlconsole.demo.cast import Story
from rlconsole.demo.simulator import Simulator
from tests.support.runs.finished_run import FLAGS, FinishedRun, configure, tree
from tests.support.servers.registry import SqliteRegistry


class Site(FinishedRun):
    """A finished run beside an empty queue, a folder hub and a SQLite registry."""

    def __init__(self, home, folder, cli, **options):
        super().__init__(home / "experiments", **options)
        self.hub, self.registry = home / "hub", SqliteRegistry(home / "registry.db")
        self.queue = Simulator(home / "slurm", [], 1, time.time())
        self._folder, self._cli = folder, cli
        (folder / "cluster_configs").mkdir()
        cluster = {"transport": "local", "setup": f'PATH={self.queue.folder}/bin:"$PATH"'}
        (folder / "cluster_configs" / "site.yaml").write_text(yaml.safe_dump(cluster))
        self.configure()

    def configure(self, **more):
        places = {"hub": {"kind": "folder", "path": str(self.hub)}, "registry": self.registry.config("user-a")}
        configure(self._folder, **places | more)

    def words(self, *more):
        return ["cleanup", "run", self.root, *FLAGS, "--yes", "--json", *more]

    def publish(self, *more):
        return self._cli(*self.words(*more))

    def clean(self, *more):
        return self.publish("--delete", self.job, *more)

    def plan(self, *more):
        return self._cli("cleanup", "plan", self.root, *FLAGS, *more)

    def enqueue(self, name, **fields):
        with slurm.jobs_of(self.queue.folder) as jobs:
            job = self.queue._submit(jobs, Story("site", name, "skyrl", 80, 1), 1, None)
            job.update(fields)
        return f"site:{job['JobID']}"

    @property
    def published(self):
        return tree(self.hub / "models" / self.model)

    @property
    def traces(self):
        return tree(self.hub / "datasets" / self.dataset)


def statuses(answer):
    return {step["name"]: step["status"] for step in answer.json["steps"]}

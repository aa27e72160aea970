"""One made-up cluster with no runs of its own."""

import contextlib
import sqlite3
import time
from dataclasses import replace

from rlconsole.config.clusters import ClusterConfig
from rlconsole.config.settings import Config, Settings, WandbSettings
from rlconsole.demo import slurm as made_up
from rlconsole.demo.simulator import Simulator
from rlconsole.fleet.fleet import Fleet
from rlconsole.storage import curves


class Site:
    """One made-up cluster, whose jobs and logs a test writes."""

    def __init__(self, folder):
        self.folder = folder / "site"
        Simulator(self.folder, [], 0, time.time())
        (self.folder / "logs").mkdir()
        (folder / "trainers").mkdir()
        self.trainer = folder / "trainers" / "mine.yaml"
        cluster = ClusterConfig("site", transport="local", setup=f'PATH={self.folder}/bin:"$PATH"')
        self.config = Config(folder, folder / "state", Settings(wandb=WandbSettings(enabled=False)), (cluster,), False)

    def job(self, number, text, *, ended_ago=None, log=None):
        now = time.time()
        started = now - (ended_ago or 0) - 50
        job = made_up.new_job(str(number), f"job{number}", self.folder, "job.sbatch", started)
        job |= {"State": "RUNNING", "StartTime": int(started), "NodeList": "g1", "StdOut": str(log or job["StdOut"])}
        if ended_ago:
            job |= {"State": "COMPLETED", "EndTime": int(now - ended_ago)}
        with made_up.jobs_of(self.folder) as jobs:
            jobs[str(number)] = job
        path = self.folder / job["StdOut"]
        with path.open("a") as file:
            file.write(text)
        return path

    def with_cluster(self, **values):
        return replace(self.config, clusters=(replace(self.config.clusters[0], **values),))

    def with_history(self, days):
        return replace(self.config, settings=replace(self.config.settings, history_days=days))

    def rewards(self, config=None):
        with Fleet(config or self.config) as fleet:
            return rewards_in(fleet)

    def sql(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.config.state / "cache.sqlite")) as db, db:
            return db.execute(query, values).fetchall()


def rewards_in(fleet):
    (view,) = fleet.refresh()
    assert view.ok, view.error
    store = fleet.watchers["site"].store
    return {run.name: dict(curves.series(store, run.sources)) for run in view.runs}

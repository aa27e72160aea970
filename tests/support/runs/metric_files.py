"""Jobs that print nothing, and the files that their trainers leave. Only Slurm's answers are made up."""

import getpass
import os
import time
from dataclasses import replace

import yaml
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from rlconsole.cluster import folders
from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Output
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.settings import load_config
from rlconsole.fleet.fleet import Fleet

TRAIN = "python train.py"
TAG = "Train/mean_reward"


class QuietSite:
    """One cluster whose jobs share a working folder. Times are in seconds before the site was made."""

    def __init__(self, home, folder, monkeypatch):
        self.work = home / "work"
        self.work.mkdir()
        self.folder = folder
        self.queues = {}
        self.now = time.time()
        self.add_cluster("site")
        monkeypatch.setattr(Slurm, "queue", lambda slurm, *_: self._queue(slurm.connection))
        monkeypatch.setattr(Slurm, "history", lambda *_: [])
        monkeypatch.setattr(Slurm, "lookup", lambda *_: [])
        monkeypatch.setattr(Slurm, "run", lambda *_, **__: Output(0, "", ""))

    def _queue(self, connection):
        folders.sizes(connection, [__file__])  # an answer tells the cluster's time, as squeue's does
        return list(self.queues[connection.config.name].values())

    def add_cluster(self, name, **settings):
        (self.folder / "cluster_configs").mkdir(exist_ok=True)
        (self.folder / "cluster_configs" / f"{name}.yaml").write_text(
            yaml.safe_dump({"transport": "local", **settings})
        )
        self.queues[name] = {}

    def job(self, job_id, began=100, ended=None, *, runs=TRAIN, script=None, passed="", prints="", on="site", **fields):
        base, _, task = str(job_id).partition("_")
        path = self.work / (script or f"job{base}.sh")
        path.write_text(f"#!/bin/bash\n#SBATCH -t 60\n{runs}\n")
        log = self.work / f"slurm-{job_id}.out"
        log.write_text(prints)
        started = int(self.now - began)
        job = Job(str(job_id), str(int(base) + int(task or 0)), f"job{job_id}", "RUNNING", started, started, started)
        job = replace(job, nodes="g1", workdir=str(self.work), stdout=str(log), user=getpass.getuser())
        job = replace(job, submit_line=f"sbatch {path.name} {passed}".strip())
        self.queues[on][job.id] = replace(job, **fields)
        if ended is not None:
            self.end(job_id, ended, on)

    def end(self, job_id, ago=0, on="site"):
        job = self.queues[on][str(job_id)]
        self.queues[on][job.id] = replace(job, state="COMPLETED", ended=int(self.now - ago), exit_code=0, steps=())

    def events(self, folder, reward, made=90, written=0, *, host="g1", pid=1000, steps=3, tags=None):
        path = self.work / folder / f"events.out.tfevents.{int(self.now - made)}.{host}.{pid}.0"
        path.parent.mkdir(parents=True, exist_ok=True)
        writer = RecordWriter(str(path))
        for step in range(1, steps + 1):
            for tag, value in {TAG: reward, **(tags or {})}.items():
                event = Event(wall_time=self.now - written - steps + step, step=step, summary=scalar(tag, value))
                writer.write(event.SerializeToString())
        writer.close()
        os.utime(path, (self.now - written,) * 2)
        os.utime(path.parent, (self.now - made,) * 2)
        return path

    def write(self, name, text):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def fleet(self):
        return Fleet(load_config(self.folder))

    def runs(self, fleet=None):
        if fleet is None:
            with self.fleet() as fleet:
                return self.runs(fleet)
        (view,) = fleet.refresh(["site"])
        assert view.ok, view.error
        return {run.lead.id: run for run in view.runs}

    def rewards(self, fleet=None):
        return {job_id: run.trend.reward for job_id, run in self.runs(fleet).items()}

    def offered(self, run):
        return [path.removeprefix(f"{self.work}/") for path in run.attempt.candidates]

"""Changes to the demo's jobs that raise and clear alerts."""

import contextlib

from rlconsole.demo import slurm as made_up

STALLED = "rl__swe_32b"


@contextlib.contextmanager
def changing(world, name, cluster="birch"):
    with made_up.jobs_of(world.config.folder / cluster) as jobs:
        yield next(job for job in jobs.values() if job["Name"] == name and job["State"] == "RUNNING")


def append(job, text):
    with open(job["StdOut"], "a") as log:
        log.write(text)

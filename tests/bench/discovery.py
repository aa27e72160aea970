"""How many folders the search for metric files lists. The probe and the files are real, and Slurm's answers made up."""

import os
import time

import pytest

from tests.support.runs.metric_files import QuietSite
from tests.support.sites.listings import ListingCounter

JOBS = 400
JOBS_A_NODE = 8
OLD_RUNS = 3000
LATER_POLLS = 5
LONG_AGO = (1.6e9, 1.6e9)


def _fill(work):
    """100,000 files: a data set, a source tree, and old runs in the folder where the new ones go."""
    names = [f"data/maps/{number}.npy" for number in range(60_000)]
    names += [f"src/part{number % 50}/module{number % 500}/{number}.py" for number in range(10_000)]
    for run in range(OLD_RUNS):
        names += [f"logs/walk/old_{run}/model_{number}.pt" for number in range(9)]
        names.append(f"logs/walk/old_{run}/events.out.tfevents.1600000000.g{run % 50}.{run}.0")
    folders = {(work / name).parent for name in names}
    for folder in folders:
        folder.mkdir(parents=True)
    for name in names:
        os.close(os.open(work / name, os.O_CREAT))
        os.utime(work / name, LONG_AGO)
    for folder in folders:
        os.utime(folder, LONG_AGO)
        os.utime(folder.parent, LONG_AGO)
    return len(names)


def measure(work):
    home = work / "discovery"
    (home / "config").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
        site = QuietSite(home, home / "config", monkeypatch)
        files = _fill(site.work)
        counter = ListingCounter(home, site.work)
        site.add_cluster("site", python=str(counter.python))
        for task in range(JOBS):
            node = f"g{task // JOBS_A_NODE}"
            site.job(f"7000_{task}", runs="python train.py --seed $SLURM_ARRAY_TASK_ID", nodes=node)
            site.events(f"logs/walk/new_seed_{task}", task, host=node, pid=1000 + task)
        with site.fleet() as fleet:
            began = time.monotonic()
            first = counter.during(lambda: site.runs(fleet))
            took = time.monotonic() - began
            later = counter.during(lambda: [site.runs(fleet) for _ in range(LATER_POLLS)])
        later += counter.during(site.runs)
        right = sum(name == f"7000_{reward:g}" for name, reward in site.rewards().items() if reward is not None)
    what = f"Finding the curves of {JOBS} silent jobs among {files:,} files"
    figure = f"{right} right, with {first} listings ({first / JOBS:.1f} a job), in {took:.1f} s"
    yield what, figure, "all, with at most 8 listings a job", right == JOBS and first <= 8 * JOBS
    yield f"Listings in {LATER_POLLS} later polls and a new console", str(later), "0", later == 0

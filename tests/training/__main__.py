"""`make trainers`: trains with real trainers on the lab, and holds the console to what each one counted itself.

Each model is then published through the wizard, and loaded again by its trainer.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.servers.hub_server import HubServer
from tests.support.sites.lab import own_lab
from tests.training.checks import Console
from tests.training.jobs import Trainings
from tests.training.publishing import Publisher

POLL_SECONDS = 5

environment, *names = sys.argv[1:]
with own_lab(19000) as work:
    trainings = Trainings(work / "lab", Path(environment).absolute())
    following = Console.over_ssh(trainings.cluster, work / "laptop")
    with ThreadPoolExecutor() as pool:  # Hydra's launcher returns only when its jobs have ended
        submitting = [pool.submit(trainings.submit, name) for name in names]
        while not all(submission.done() for submission in submitting) or trainings.are_running():
            following.ask("runs")
            time.sleep(POLL_SECONDS)
    jobs = [job for submission in submitting for job in submission.result()]
    arriving = Console.on_the_login_node(trainings.cluster, work / "login")
    for job in jobs:
        own = trainings.own_values(job)
        following.check(job, own)
        arriving.check(job, own)
        print(f"{job.trainer}, job {job.id}: step {own.last_step}, {len(own.rewards)} rewards,", end=" ")
        print(f"{len(own.rollouts)} steps of rollouts and", end=" ")
        print(f"{len(own.checkpoints)} checkpoints are the trainer's own", flush=True)
    if swept := {job: trainings.own_values(job) for job in jobs if job.params}:
        following.check_sweep(swept)
        for rate, (mean, low, high) in arriving.check_sweep(swept).items():
            print(f"lr={rate}: the mean {mean:.2f} and the range {low:.2f} to {high:.2f} are its two seeds' own")
    with HubServer() as hub:
        publisher = Publisher(trainings.cluster, hub, work / "publisher", Path(environment).absolute())
        for job in (job for job in jobs if not job.params):
            repo = publisher.check(job, trainings.own_values(job))
            print(f"{job.trainer}: {repo} went through the wizard, and loads with the same weights", flush=True)
        hub.shutdown()

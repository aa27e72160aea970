"""Plays the scheduler and the trainers of one made-up cluster."""

import os
import shlex
import sys
from pathlib import Path

from rlconsole.demo import slurm, srun
from rlconsole.demo.cast import Story
from rlconsole.demo.features import launching
from rlconsole.demo.slurm import Job
from rlconsole.demo.trainers import VOICES, MadeUpRun

STAGE_SECONDS = 7
REDONE_STEPS = 2
SCRIPT = """#!/bin/bash
#SBATCH --job-name={name}
#SBATCH --gpus=rtx_4090:4
#SBATCH --time=24:00:00
#SBATCH --output=logs/%x_%j.out

export PYTHONUNBUFFERED=1
srun python train.py "$@"
"""


class Simulator:
    """Plays the stories of one made-up cluster, by writing their jobs and logs."""

    def __init__(self, folder: Path, stories: list[Story], first_id: int, now: float, user: str = "") -> None:
        self._user = user or slurm.own_name()
        self.folder = folder
        self._next_id = first_id
        self._stories: dict[str, Story] = {}
        (folder / "bin").mkdir(parents=True)
        scripts = {command: (slurm.__file__, str(folder), command) for command in slurm.COMMANDS}
        for command, script in {**scripts, "srun": (srun.__file__, str(folder))}.items():
            argv = shlex.join([sys.executable, "-IS", *script])
            (folder / "bin" / command).write_text(f'#!/bin/sh\nexec {argv} "$@"\n')
            (folder / "bin" / command).chmod(0o755)
        with slurm.jobs_of(folder) as jobs:
            for story in stories:
                self._set_scene(jobs, story, now)

    def _submit(self, jobs: dict[str, Job], story: Story, at: float, after: Job | None) -> Job:
        self._next_id += 1 if after else 17
        name = "training" if story.trainer == "rsl_rl" else story.name
        ident = str(self._next_id)
        root = self.folder / story.name
        (root / "logs").mkdir(parents=True, exist_ok=True)
        (root / "job.sbatch").write_text(SCRIPT.format(name=name))
        os.utime(root / "job.sbatch", (at, at))
        dependency = f"afterany:{after['JobID']}" if after else ""
        jobs[ident] = slurm.new_job(ident, name, root, str(root / "job.sbatch"), at) | {
            "Reason": "Dependency" if after else "Priority",
            "Dependency": dependency,
            "UserName": self._user,
            "SubmitLine": f"sbatch {dependency and f'--dependency={dependency} '}job.sbatch {story.arguments}".rstrip(),
        }
        self._stories[ident] = story
        return jobs[ident]

    def _set_scene(self, jobs: dict[str, Job], story: Story, now: float) -> None:
        """Plays the run's past at once."""
        stops = list(dict.fromkeys([*story.timed_out_at, story.done])) + [0] * max(0, story.crashes - 1)
        lead_in = 0.0
        if story.done:
            lead_in += 4 * STAGE_SECONDS * len(stops) + REDONE_STEPS * story.seconds * (len(stops) - 1) - story.seconds
        if story.crash:
            lead_in += 60 * len(stops)
        at = now - story.done * story.seconds - lead_in - story.hung_for - story.ended_ago
        chain: list[Job] = []
        for _ in range(len(stops) + story.retries):
            chain.append(self._submit(jobs, story, at - 60, chain[-1] if chain else None))
        if story.queued_for:
            chain[story.crashes].update(
                begins=now + story.queued_for, Reason="DependencyNeverSatisfied" if story.trouble else "Priority"
            )
        if story.queued_for and not story.crashes:
            return
        for job, stop in zip(chain, stops, strict=False):
            self._start(jobs, job, at)
            while job["State"] == "RUNNING" and (job["done"] < stop or story.crash or stop == story.total):
                at = job["due"]
                self._print_next(job, at)
            if stop in story.timed_out_at:
                job["minutes"] = max(1, int(at - job["StartTime"]) // 60)
                why = "" if story.trouble == "back" else " DUE TO TIME LIMIT"
                slurm.end(job, "TIMEOUT", said="CANCELLED AT {}" + why)
                if story.trouble == "back":
                    job["State"] = "CANCELLED"
                    chain[-1]["SubmitTime"] = int(at) + 2
            if job["State"] != "RUNNING":
                job["EndTime"] = int(at)
            else:
                job["due"] = float("inf") if story.hung_for else max(now, job["due"])
                job["minutes"] = int(now - job["StartTime"]) // 60 + 50 if story.trouble == "short" else job["minutes"]
            if os.path.exists(job["StdOut"]):
                os.utime(job["StdOut"], (at, at))

    def _start(self, jobs: dict[str, Job], job: Job, at: float) -> None:
        earlier = jobs.get(job["Dependency"].partition(":")[2], job)
        node = f"{self.folder.name}-g{int(job['JobID']) % 40:02}"
        job.update(State="RUNNING", Reason="None", Dependency="", StartTime=int(at), NodeList=node, BatchHost=node)
        job.update(stage=0, due=at, done=max(0, earlier["done"] - REDONE_STEPS))
        Path(job["StdOut"]).write_text("")

    def _print_next(self, job: Job, at: float) -> None:
        story = self._stories[job["JobID"]]
        voice = VOICES[story.trainer]
        folder = Path(job["WorkDir"])
        name = story.name + story.arguments  # which seeds its noise
        run = MadeUpRun(name, folder, story.total, story.seconds, *story.rewards, story.trouble, story.shape)
        stages = [*filter(None, [story.banner]), *voice.startup(run, job["done"], at)]
        if job["stage"] < len(stages):
            text = stages[job["stage"]]
            pause = 1 if story.banner else STAGE_SECONDS
            job["stage"] += 1
        elif story.crash or job["done"] >= story.total:
            text = story.crash or voice.ending
            pause = 0
            slurm.end(job, "FAILED" if story.crash else "COMPLETED", status=int(bool(story.crash)))
        else:
            text = voice.step(run, job["done"] + voice.first_step, at)
            pause = int(story.seconds)
            job["done"] += 1
        with open(job["StdOut"], "a", encoding="utf-8") as log:
            log.write(text)
        job["due"] = at + pause

    def advance(self, now: float) -> None:
        with slurm.jobs_of(self.folder) as jobs:
            for job in jobs.values():
                if job["JobID"] not in self._stories:
                    self._stories[job["JobID"]] = launching.story_of(job, self.folder)
                blocker = jobs.get(job["Dependency"].partition(":")[2])
                free = job["Reason"] != "JobHeldUser" and not (blocker and blocker["State"] in slurm.LIVE)
                if job["State"] == "PENDING" and free and now >= job["begins"]:
                    self._start(jobs, job, now)
                elif job["State"] == "RUNNING" and now > job["StartTime"] + job["minutes"] * 60:
                    slurm.end(job, "TIMEOUT", said="CANCELLED AT {} DUE TO TIME LIMIT")
                elif job["State"] == "RUNNING" and now >= job["due"]:
                    self._print_next(job, now)

"""What the commands must say of a real training. They are told how to reach the cluster, and nothing else."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import yaml
from pytest import approx

from tests.support import RLCONSOLE

ROUNDING = {"sb3": {"rel": 5e-3}, "rsl_rl": {"abs": 5e-3}, "trl": {"rel": 5e-4}}
"""SB3 prints three digits, rsl_rl two decimals, and TRL four digits."""
AS_THE_LABS_USER = '#!/bin/sh\nexec setpriv --reuid=rllab --regid=rllab --clear-groups /usr/bin/python3 "$@"\n'


def averages(rewards):
    found = {}
    average = next(iter(rewards.values()))
    for step, reward in rewards.items():
        average = found[step] = reward / 3 + average * 2 / 3
    return found


@dataclass(frozen=True)
class Console:
    """A folder with one user's configuration and cache."""

    folder: Path

    @classmethod
    def _reaching(cls, cluster, folder, **settings):
        (folder / "cluster_configs").mkdir(parents=True, exist_ok=True)
        (folder / "cluster_configs" / f"{cluster.name}.yaml").write_text(yaml.safe_dump(settings))
        return cls(folder)

    @classmethod
    def over_ssh(cls, cluster, folder):
        return cls._reaching(cluster, folder, host=cluster.name, ssh_config=str(cluster.lab / "ssh_config"))

    @classmethod
    def on_the_login_node(cls, cluster, folder):
        python = cluster.file(AS_THE_LABS_USER)
        python.chmod(0o755)
        setup = f"export SLURM_CONF={cluster.lab / cluster.name / 'slurm.conf'}"
        return cls._reaching(cluster, folder, transport="local", setup=setup, python=str(python))

    def ask(self, *words):
        places = {"RLCONSOLE_CONFIG": str(self.folder), "XDG_STATE_HOME": str(self.folder / "state")}
        done = subprocess.run([*RLCONSOLE, *words, "--json"], env=os.environ | places, capture_output=True, text=True)
        assert done.returncode == 0, f"{self.folder.name}: rlconsole {' '.join(words)}\n{done.stdout}{done.stderr}"
        return json.loads(done.stdout)

    def _same(self, job, what, shown, own):
        assert shown == own, f"{self.folder.name}, {job}: {what}\nshown: {shown}\nthe trainer's: {own}"

    def check_sweep(self, own_by_job):
        """Each learning rate is one configuration, whose figures are those of its seeds' own last EMAs."""
        array = next(iter(own_by_job)).id.partition("_")[0]
        params = {run["jobs"][0]: run["params"] for run in self.ask("runs")["runs"]}
        emas = {}
        for job, own in own_by_job.items():
            self._same(job, "its parameters", params[job.id], job.params)
            emas.setdefault(job.params["lr"], []).append(averages(own.rewards)[max(own.rewards)])
        groups = self.ask("sweep", array, "--group")["groups"]
        shown = {group["params"]["lr"]: [group["mean"], group["low"], group["high"]] for group in groups}
        own = {rate: approx([fmean(seeds), min(seeds), max(seeds)], rel=1e-5) for rate, seeds in emas.items()}
        self._same(array, "its configurations", (len(groups), shown), (len(own), own))
        return shown

    def check(self, job, own):
        rounding = ROUNDING[job.trainer]
        last_reward = approx(own.rewards[max(own.rewards)], **rounding)
        (run,) = (run for run in self.ask("runs")["runs"] if job.id in run["jobs"])
        row = [run[name] for name in ("jobs", "framework", "gate", "cause", "step", "reward")]
        self._same(job, "its row", row, [[job.id], job.trainer, "verified", None, own.last_step, last_reward])
        self._same(job, "its gate", self.ask("gate", job.id)["verdict"], "verified")

        metrics = self.ask("metrics", job.id)
        curve = {point["step"]: point["reward"] for point in metrics["points"]}
        self._same(job, "its curve", curve, approx(own.rewards, **rounding))
        self._same(job, "its last step", metrics["last_step"], own.last_step)

        best = self.ask("best", job.id)
        saved = {candidate["step"]: candidate["path"] for candidate in best["candidates"]}
        self._same(job, "its checkpoints", saved, own.checkpoints)
        self._same(job, "the best one's EMA", best["ema"], approx(averages(own.rewards)[best["step"]], **rounding))

        if own.rollouts:
            self._check_rollouts(job, own.rollouts)

    def _check_rollouts(self, job, own):
        def shown(*flags):
            found = self.ask("rollouts", job.id, *flags)
            self._same(job, "the steps that have rollouts", found["steps"], sorted(own))
            return [[rollout[name] for name in ("prompt", "response", "reward")] for rollout in found["rollouts"]]

        first = min(own)
        self._same(job, "its latest rollouts", shown(), own[max(own)])
        best_first = sorted(own[first], key=lambda rollout: -rollout[2])
        self._same(job, "its first rollouts, by reward", shown("--step", str(first), "--sort", "reward"), best_first)

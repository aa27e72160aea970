"""A week of fake time on the demo's stand-in for Slurm. Each tick skips 45 minutes, and waits for the console."""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from rlconsole.demo import slurm
from tests.soak.rig import Rig
from tests.soak.stories import PATIENCE, Soak
from tests.support import until
from tests.support.texts import logs

TICK = 2700
HOURS = 3600


class Site:
    ARRIVALS = (1, 2)
    HANG_TICKS = (3, 6)
    OUTAGE_TICKS = 4
    CALM_TICKS = 30
    KEPT_TICKS = 33
    clusters = ("made-up",)
    daemons = ("slurmctld",)

    def __init__(self, rig):
        self._rig = rig
        self.folder = rig.work / "site"
        self._orders = {}
        self._ids = iter(range(1, 10**6))
        for name in ("bin", "logs"):
            (self.folder / name).mkdir(parents=True)
        for command in slurm.COMMANDS:
            words = "slurm", slurm.__file__, str(self.folder), command
            rig.script(self.folder / "bin" / command, sys.executable, *words)

    def logs(self, _cluster):
        return self.folder / "logs"

    def _log(self, name):
        return self.folder / "logs" / f"{name}.out"

    def _write(self, name, text, at, mode="a"):
        """By way of a copy, so that the console never sees the machine's real time on the file."""
        draft = self.folder / "draft"
        draft.write_text((self._log(name).read_text() if mode == "a" else "") + text)
        os.utime(draft, (at, at))
        draft.replace(self._log(name))

    def submit(self, name, _cluster, order):
        now = self._rig.now()
        self._write(name, "", now, "w")
        with slurm.jobs_of(self.folder) as jobs:
            job = slurm.new_job(str(next(self._ids)), name, self.folder, "job.sbatch", now)
            job |= {"State": "RUNNING", "StartTime": int(now), "BatchHost": "g1", "minutes": 10**5}
            jobs[job["JobID"]] = job | {"StdOut": str(self._log(name)), "Reason": "None"}
        self._orders[name] = order

    def order(self, name, what):
        self._orders[name] = what

    def await_cancel(self, name):
        def is_cancelled():
            with slurm.jobs_of(self.folder) as jobs:
                return any(job["Name"] == name and job["State"] == "CANCELLED" for job in jobs.values())

        until(is_cancelled, describe=self._rig.pane.text)

    def empty_log(self, name):
        self._write(name, "", self._rig.now(), "w")
        if self._orders[name] == "step":
            self._orders[name] = "slow step"

    @contextlib.contextmanager
    def without(self, _cluster, _daemon):
        (self.folder / "down").touch()
        yield
        (self.folder / "down").unlink()

    def _advance(self, job, at):
        name = job["Name"]
        order = self._orders[name]
        if order in ("step", "slow step"):
            self._write(name, logs.skyrl([0.5] * 6, job["done"] + 1), at)
            job["done"] += 6
        elif order == "one step":
            self._write(name, logs.mirror(1, 0.5), at)
            self._orders[name] = "stall"
        elif order != "stall":
            self._write(name, logs.traceback("ValueError: no luck") * (order == "FAILED"), at)
            job.update(State=order, EndTime=int(at), status=int(order == "FAILED"))

    def _pass(self, seconds, down):
        rig = self._rig
        last = rig.views.get(self.clusters[0])
        rig.skip(seconds)

        def has_looked():
            view = rig.views.get(self.clusters[0])
            if not view or down:
                return view is not last and view["trouble"]
            return view["complete"] and abs(rig.console_now() - view["polled_at"]) < 2 * PATIENCE

        until(has_looked, PATIENCE, rig.pane.text)

    def tick(self, down):
        seconds = TICK
        if slow := [name for name, order in self._orders.items() if order == "slow step"]:
            self._orders |= dict.fromkeys(slow, "step")
            self._pass(300, down)  # the console sees the log while it is still empty
            seconds -= 300
        at = self._rig.now() + seconds
        with slurm.jobs_of(self.folder) as jobs:
            for job in list(jobs.values()):
                if job["State"] == "RUNNING":
                    self._advance(job, at)
                elif job["EndTime"] < at - 12 * HOURS:
                    del jobs[job["JobID"]]
        self._pass(seconds, down)


def run(days, seed):
    with tempfile.TemporaryDirectory(prefix="rlconsole-soak-") as folder:
        rig = Rig(Path(folder))
        site = Site(rig)
        soak = Soak(rig, site, seed)
        began = time.monotonic()
        end = rig.now() + days * 24 * HOURS
        cluster = {"transport": "local", "setup": f'PATH={site.folder}/bin:"$PATH"', "log_seconds": 0.2}
        cluster |= {"timeout_seconds": 5, "python": rig.script(rig.work / "python", sys.executable, "probe")}
        with rig.running({site.clusters[0]: cluster}, {"history_days": 1}, 24 * HOURS, soak.truth.check_view):
            passed = soak.play(f"{days:g} days", lambda: rig.now() > end, long_enough=days >= 7)
        print(f"  in {time.monotonic() - began:.0f} s", flush=True)
        return passed

import contextlib
import os
import time
from dataclasses import replace

import pytest
import yaml

from rlconsole.config.settings import load_config
from rlconsole.control.audit_log import command_log
from rlconsole.demo import slurm
from rlconsole.demo.simulator import Simulator
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch import retry
from rlconsole.oncall.service import OnCall
from tests.support.texts import logs

ECC = logs.traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")
SCRIPT = "#!/bin/bash\npython train.py\n"


def steps(first, count):
    return "".join(logs.mirror(step, 0.5, **{"timing/step": 10}) for step in range(first, first + count))


class Night:
    """One made-up cluster, a configuration with policies, and a console that looks when it is told to."""

    def __init__(self, folder, webhook, stack):
        self.folder = folder / "site"
        self._config, self._webhook, self._stack = folder, webhook, stack
        self._steps = 100
        Simulator(self.folder, [], 0, time.time())
        (self.folder / "logs").mkdir()
        (folder / "cluster_configs").mkdir()
        cluster = {"transport": "local", "setup": f'PATH={self.folder}/bin:"$PATH"'}
        (folder / "cluster_configs" / "site.yaml").write_text(yaml.safe_dump(cluster))

    def configure(self, *policies, rules=(), **more):
        settings = {
            "policies": list(policies),
            "alerts": {"webhooks": [{"url": self._webhook.url}], "rules": list(rules)},
            "health": {"ignore": ["disk"]},
            "launch": {"retry_after_seconds": 1e-6},
            "wandb": {"enabled": False},
            "pause_policies_at": 3,
        }
        (self._config / "config.yaml").write_text(yaml.safe_dump(settings | more))
        self.fleet, self.oncall = self.console()

    def console(self, **changes):
        fleet = self._stack.enter_context(Fleet(replace(load_config(self._config), **changes)))
        oncall = self._stack.enter_context(contextlib.closing(OnCall(fleet, deliver=False)))
        oncall.duty = retry.policies(fleet)
        return fleet, oncall

    def look(self, console=None):
        fleet, oncall = console or (self.fleet, self.oncall)
        fleet.refresh()
        oncall.do_duty()
        oncall.step()
        oncall.send_due()

    @contextlib.contextmanager
    def job(self, number):
        with slurm.jobs_of(self.folder) as jobs:
            yield jobs[str(number)]

    def jobs(self, field="State"):
        with slurm.jobs_of(self.folder) as jobs:
            return [job.get(field) for job in jobs.values()]

    def submit(self, name, *, silent_for=0, script=SCRIPT, line="sbatch {}"):
        """By hand, three hours ago."""
        began = time.time() - 3 * 3600
        path = self.folder / f"{name}.sbatch"
        path.write_text(script)
        os.utime(path, (began - 60, began - 60))
        with slurm.jobs_of(self.folder) as jobs:
            number = str(len(jobs) + 1)
            jobs[number] = slurm.new_job(number, name, self.folder, str(path), began)
            jobs[number]["SubmitLine"] = line.format(f"--job-name={name} {path.name}")
        self.start(number, silent_for=silent_for, ago=3 * 3600)
        return number

    def start(self, number, *, silent_for=0, ago=0, node="g1"):
        with self.job(number) as job:
            job |= {"State": "RUNNING", "StartTime": int(time.time() - ago), "NodeList": node, "BatchHost": node}
        self.step(number, ago=silent_for)

    def step(self, number, *, ago=0, text=None):
        self._steps += 6
        with self.job(number) as job, open(job["StdOut"], "a") as log:
            log.write(steps(self._steps, 6) if text is None else text)
        os.utime(job["StdOut"], (time.time() - ago,) * 2)

    def fail(self, number, text=ECC, *, ago=1):
        self.step(number, ago=ago, text=text)
        with self.job(number) as job:
            job |= {"State": "FAILED", "status": 1, "EndTime": int(time.time() - ago)}

    def note(self, name):
        return [run.note for run in self.oncall.shown(self.fleet.views["site"]).runs if run.name == name][-1]

    def told(self, rule="policy"):
        return [body["message"] for body in self._webhook.received if (body["rule"], body["event"]) == (rule, "fired")]

    def commands(self):
        return [(" ".join(entry["argv"]), entry["policy"]) for entry in command_log(self.fleet)]


@pytest.fixture
def night(folder, webhook):
    with contextlib.ExitStack() as stack:
        yield Night(folder, webhook, stack)

"""The Slurm job that runs a trainer's own command to turn a sharded checkpoint into a model."""

import posixpath
import shlex
from dataclasses import dataclass

from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm import submit
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.config.worker import WorkerSettings
from rlconsole.errors import Refused
from rlconsole.secrets import mask
from rlconsole.text import hash_of
from rlconsole.trainers.publishing.rules import CONVERTED, DRAFT

LOG = "conversion.log"


@dataclass(frozen=True)
class ConversionJob:
    """What would convert one checkpoint."""

    checkpoint: str
    command: str
    workdir: str
    """That of the run's last job, since some converters are scripts in the trainer's checkout."""

    @property
    def name(self) -> str:
        return f"rlconsole-convert-{hash_of(self.checkpoint)[:10]}"

    @property
    def log(self) -> str:
        return posixpath.join(self.checkpoint, LOG)

    @property
    def steps(self) -> list[str]:
        """Only a command that succeeds gives the model its name, so half a model never passes for a whole one."""
        draft, model = (shlex.quote(posixpath.join(self.checkpoint, name)) for name in (DRAFT, CONVERTED))
        return [f"rm -rf {draft}", self.command, f"mv -T {draft} {model}"]

    def shown(self, settings: WorkerSettings) -> tuple[str, list[str], str]:
        """For the question: the words before the commands, the commands, and the words after."""
        options = f", with {' '.join(settings.convert.sbatch)}" if settings.convert.sbatch else ""
        commands = [*settings.convert.setup.splitlines(), *self.steps]
        advice = "" if settings.convert.setup else " It needs the trainer's environment: see 'worker.convert.setup'."
        return f"A Slurm job runs this in {self.workdir}{options}:", commands, f"Its log is {self.log}.{advice}"

    def live_id(self, scheduler: Scheduler) -> str:
        """Of a job that is converting it now, or is waiting to."""
        return next((job.id for job in scheduler.queue() if job.name == self.name and job.is_live), "")

    def submit(self, scheduler: Scheduler, settings: WorkerSettings) -> str:
        """The job's id."""
        where = scheduler.connection.config.name
        script = "\n".join([f"exec >{shlex.quote(self.log)} 2>&1", settings.convert.setup, " && ".join(self.steps)])
        if not isinstance(scheduler, Slurm):
            raise Refused(where, "it has no Slurm to run a job", f"Run this there: {' && '.join(self.steps)}")
        if mask(script) != script:
            cause = "the conversion holds a secret, which Slurm would show to others"
            raise Refused(where, cause, "Keep it in a file, and load that in 'worker.convert.setup'.")
        if running := self.live_id(scheduler):
            raise Refused(self.checkpoint, f"job {running} is converting it", "Wait for that job.")
        options = [*settings.convert.sbatch, "--output=/dev/null"]
        return submit.command_as_job(scheduler, self.name, self.workdir, options, ["bash", "-c", script], "convert.")

"""A run's jobs in the queue, and the others that need its folder. Not knowing is never taken for none."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from rlconsole.cleanup.checks.folder_use import Needs, Use, how_it_names, how_it_writes, is_a_cleanup
from rlconsole.cleanup.checks.namesakes import other_work
from rlconsole.cleanup.run_folder import job_ids_in
from rlconsole.cleanup.state.journal import CLEANUPS
from rlconsole.cluster.job import Job
from rlconsole.cluster.local_files import real
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.cluster.slurm.scripts.submissions import Submissions, accounted
from rlconsole.control import job_control
from rlconsole.errors import Refused, Unreachable
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs import run_layouts
from rlconsole.probe.disk.ways_in import WaysIn

SETTLE_SECONDS = 120
ACCOUNTING_SECONDS = 20
Queued = tuple[str, Job]


def ids(jobs: Iterable[Queued]) -> tuple[str, ...]:
    return tuple(sorted({f"{cluster}:{job.control_id}" for cluster, job in jobs}))


class RunJobs:
    """What the queue holds of one run, and of the other jobs that need its folder."""

    def __init__(
        self, fleet: Fleet, cluster: str, job: str, folder: Path, logs: Iterable[Path], known: Collection[str] = ()
    ) -> None:
        """`known` are the ids of jobs that are the run's whatever they are called."""
        self._known = known
        self._fleet = fleet
        self._job = job
        self._folder = folder
        self._logs = set(map(real, logs))
        local = [configured.name for configured in fleet.config.clusters if configured.is_local]
        self.clusters = [fleet.config.cluster(cluster).name] if cluster else local or list(fleet.watchers)
        self._submissions: dict[str, Submissions] = {}
        self._is_namesake: dict[tuple[str, str], bool] = {}
        """By cluster and key, for each waiting job of the run's name: whether it is other work than a retry."""

    def _scheduler(self, cluster: str) -> Scheduler:
        return self._fleet.watchers[cluster].scheduler

    def _writes_here(self, job: Job) -> bool:
        paths = (real(path) for path in (*job.logs, job.workdir) if path)
        return any(path in self._logs or path.is_relative_to(self._folder) for path in paths)

    def _is_another_runs(self, log: Path) -> bool:
        """Every layout is asked, since the folder that would say which is the run's may be gone."""
        layouts = run_layouts.publishable(self._fleet.catalog)
        return any(layout.is_another_runs(log, self._job, self._folder) for _, layout in layouts)

    def _is_own(self, job: Job) -> bool:
        logs = list(map(real, job.logs))
        elsewhere = (log not in self._logs and self._is_another_runs(log) for log in logs)
        return job.id in self._known or (job.name == self._job and not (logs and all(elsewhere)))

    def _askable(self) -> list[str]:
        if not self.clusters:
            fix = "Run this on the cluster's login node."
            raise Unreachable(os.uname().nodename, "there is no scheduler to ask whether the run has ended", fix)
        return self.clusters

    def _live(self, cluster: str) -> list[tuple[Job, bool]]:
        """The user's live jobs and anyone's of the run's name, each with whether it is the user's."""
        self._fleet.watchers[cluster].connection.retry()
        mine = {job.id: job for job in self._scheduler(cluster).queue()}
        namesakes = {job.id: job for job in self._scheduler(cluster).queue(f"--name={self._job}")}
        self._tell_apart(cluster, [job for job in mine.values() if job.is_waiting and self._is_own(job)])
        return [(job, job.id in mine) for job in (namesakes | mine).values() if job.is_live]

    def _tell_apart(self, cluster: str, waiting: list[Job]) -> None:
        scheduler = self._scheduler(cluster)
        chain_ids = job_ids_in(sorted(self._logs))
        new = [job for job in waiting if (cluster, job.key) not in self._is_namesake]
        if new and chain_ids and isinstance(scheduler, Slurm):
            others = other_work(scheduler, chain_ids, new, self._folder)
            self._is_namesake |= {(cluster, job.key): job in others for job in new}

    def _is_spared(self, cluster: str, job: Job) -> bool:
        """It is not cancelled as a retry. It may still find the folder by its name, so it blocks the deletion."""
        return job.is_waiting and self._is_namesake.get((cluster, job.key), False)

    def _look(self) -> tuple[list[Queued], list[Queued]]:
        """The user's jobs of this run, and any other job that writes into the folder."""
        own = []
        others = []
        for cluster in self._askable():
            for job, is_mine in self._live(cluster):
                if is_mine and self._is_own(job) and not self._is_spared(cluster, job):
                    own.append((cluster, job))
                elif self._writes_here(job):
                    others.append((cluster, job))
        return own, others

    def retries(self) -> list[Queued]:
        """Raises if the run is still running."""
        own, others = self._look()
        of_this_run = [
            pair for pair in others if pair[1].name == self._job or self._logs & set(map(real, pair[1].logs))
        ]
        if running := [pair for pair in own if not pair[1].is_waiting] + of_this_run:
            cause = f"it has not ended: {', '.join(ids(running))} is {running[0][1].state}"
            raise Refused(self._job, cause, "Wait for it, or cancel it with 'rlconsole cancel'.")
        return own

    def cancel_retries(self, shown: Iterable[str], confirm: Callable[[tuple[str, ...]], object]) -> tuple[str, ...]:
        """Newest first, then it looks again: a cancel can release the next job, or make a script resubmit itself."""
        allowed = set(shown)
        sent = list[Queued]()
        jobs = self.retries()
        deadline = time.monotonic() + SETTLE_SECONDS
        while jobs:
            if new := tuple(job_id for job_id in ids(jobs) if job_id not in allowed):
                confirm(new)
                allowed |= set(new)
            if due := [pair for pair in jobs if ids([pair])[0] not in ids(sent)]:
                results = job_control.carry_out(self._fleet, job_control.plan(self._fleet, "cancel", due))
                if error := next((result.error for result in results if result.error), None):
                    raise error
                sent += due
            elif time.monotonic() > deadline:
                raise Unreachable(self._job, f"{', '.join(ids(jobs))} is still in the queue", "Wait until it has left.")
            else:
                time.sleep(0.5)
            jobs = self._look()[0]
        return ids(sent)

    def _has_run_it(self, job: Job) -> bool:
        """For a job whose id is in a log's name. Ids come round again, so the id alone proves nothing."""
        is_beside = bool(job.workdir) and any(log.is_relative_to(real(job.workdir)) for log in self._logs)
        named = any(log.name.startswith((f"{job.name}-", f"{job.name}_", "slurm-")) for log in self._logs)
        return job.name == self._job or job.id in self._known or (is_beside and named)

    def accounted(self, job_ids: list[str]) -> list[Job]:
        """The run's jobs as accounting remembers them, if there is any."""
        found = []
        for cluster in self.clusters:
            try:
                found += [job for job in self._scheduler(cluster).lookup(job_ids) if self._has_run_it(job)]
            except Unreachable:
                continue
        return found

    def _needs(self, folders: Sequence[Path], *, with_retries: bool, patient: bool) -> Needs:
        uses: dict[tuple[str, str], Use] = {}
        unseen: list[str] = []
        ways = [WaysIn(folder) for folder in dict.fromkeys(folders)]
        journals = real(self._fleet.config.state / CLEANUPS)
        for cluster in self._askable():
            unexplained = []
            for job, is_mine in self._live(cluster):
                if self._is_spared(cluster, job):
                    uses.setdefault((cluster, job.base_id), Use(cluster, job, "it has this run's name"))
                    continue
                if is_mine and self._is_own(job) and job.is_waiting and not with_retries:
                    continue
                if how := self._how_it_belongs(job, ways, is_mine=is_mine):
                    uses.setdefault((cluster, job.base_id), Use(cluster, job, how))
                elif is_mine and not is_a_cleanup(job, journals):
                    unexplained.append(job)
            reader = self._submissions.setdefault(cluster, Submissions(self._scheduler(cluster)))
            for submission in reader.of(unexplained, patient=patient):
                job = submission.jobs[0]
                if how := next(filter(None, (how_it_names(submission, way) for way in ways)), ""):
                    uses.setdefault((cluster, job.base_id), Use(cluster, job, how))
                elif not submission.has_arguments:
                    unseen.append(f"{cluster}:{job.base_id}")
        return Needs(tuple(uses[key] for key in sorted(uses)), tuple(sorted(unseen)))

    def _how_it_belongs(self, job: Job, ways: Sequence[WaysIn], *, is_mine: bool) -> str:
        if (is_mine and self._is_own(job)) or self._logs & set(map(real, job.logs)):
            return "it belongs to this run"
        return next(filter(None, (how_it_writes(job, way) for way in ways)), "")

    def needs(self, folders: Sequence[Path], *, with_retries: bool = True) -> Needs:
        """For a warning, so it neither waits nor raises."""
        try:
            return self._needs(folders, with_retries=with_retries, patient=False)
        except Unreachable as error:
            return Needs(trouble=f"{error.where}: {error.cause}")

    def _live_in_accounting(self, job_ids: list[str]) -> list[str]:
        known = (accounted(self._scheduler(cluster), job_ids) or [] for cluster in self.clusters if job_ids)
        return [job.id for jobs in known for job in jobs if job.name == self._job and job.is_live]

    def check_gone(self, job_ids: list[str], folders: Sequence[Path]) -> tuple[str, ...]:
        """Raises unless no job needs these folders. Gives the jobs whose arguments it could not see."""
        deadline = time.monotonic() + ACCOUNTING_SECONDS
        while live := self._live_in_accounting(job_ids):  # an empty squeue can be a failed one
            if time.monotonic() > deadline:
                fix = "If it has ended, ask the site to close its record."
                raise Unreachable(self._job, f"accounting says that job {live[0]} has not ended", fix)
            time.sleep(1)
        needs = self._needs(folders, with_retries=True, patient=True)
        if needs.uses:
            raise Refused(str(self._folder), f"it is in use by {needs.named}", "Wait for that, or cancel it.")
        return needs.unseen

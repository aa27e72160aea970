"""Submits a run again after a failure that was not its fault, if it asked for that. One console does it, once."""

import contextlib
import os
import time
from dataclasses import replace

from rlconsole.control import audit_log, job_control
from rlconsole.errors import Refused, UserError, from_os
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launch, Launches
from rlconsole.fleet.run import Run
from rlconsole.launch import again, checks, submit
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning.planner import LaunchPlanner
from rlconsole.verdicts.ending.failure import WORDS

STALE_SECONDS = 86400
"""After this long, whoever wanted the run has seen to it."""


def allow(fleet: Fleet, view: ClusterView, run: Run, count: int) -> None:
    job_control.check_writable(fleet)
    launches = Launches(fleet.config)
    launch = again.launch_for(fleet, run)
    if launch is None:
        plan = LaunchPlanner(fleet).plans(again.request_for(fleet, view, run, "same"))[0]
        job = run.jobs[-1]
        launch = replace(submit.record_of(fleet, plan), job=job.base_id, name=job.name, at=job.first_submitted)
    launch = launch.for_task(run.jobs[-1])
    if launches.path(launch, "retried").exists():
        raise Refused(run.name, "it has been retried already", "Choose the run that took its place.")
    try:
        launches.update(launch, retries=count)
        argv = ("retries", str(count), run.lead.id)
        audit_log.record(fleet, audit_log.LoggedCommand(run.cluster, run.lead.control_id, run.lead.name, argv), "ok")
    except OSError as error:
        raise from_os(error, launches.path(launch)) from None


def _again(fleet: Fleet, view: ClusterView, run: Run, launch: Launch) -> str:
    planner = LaunchPlanner(fleet)
    request = again.request_for(fleet, view, run, "same")
    request = replace(request, given=request.given | {"retries": str(launch.retries - 1)}, waive=launch.waived)
    plan = planner.plans(request)[0]
    if plan.basis != launch.basis:
        raise Refused(launch.recipe, "its recipe, script or code has changed since it was launched", "Resubmit it.")
    plan = checks.prepared(fleet, plan)
    with contextlib.suppress(Refused):  # with no checkpoint that it can take, it starts as it did
        latest = {"checkpoint": again.checkpoint(fleet, view, run, "latest")}
        resumed = checks.prepared(fleet, planner.plans(replace(request, given=request.given | latest))[0])
        plan = plan if resumed.violations else resumed
    sent = submit.submit(fleet, plan, ProgressCallbacks(watched=True))
    resumes = f" from {plan.values['checkpoint']}" if plan.values.get("checkpoint") else ""
    return f"retried as job {sent.launch.job}{resumes}, with {launch.retries - 1} more allowed. {sent.trouble}".strip()


class Retries:
    """When called, submits again each ended run that is due a retry."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._launches = Launches(fleet.config)

    def _claim(self, launch: Launch) -> bool:
        """Creating a file is atomic on NFS too. The claim is never given back: a lost retry beats a double one."""
        try:
            os.close(os.open(self._launches.path(launch, "retried"), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError:
            return False
        return True

    def __call__(self) -> None:
        fleet = self._fleet
        settings = self._fleet.config.settings.launch
        for view in [view for view in fleet.views.values() if view.complete and not fleet.config.read_only]:
            now = time.time() + view.clock_offset
            for run in view.runs:
                failure = run.gate.failure
                last = run.attempts[-1]
                if not (run.has_ended and failure and failure.cause in settings.retry_causes and run.attempt is last):
                    continue
                # Slurm may itself requeue a job that has just shown NODE_FAIL or PREEMPTED.
                if not settings.retry_after_seconds <= now - (run.jobs[-1].ended or 0) < STALE_SECONDS:
                    continue
                launch = self._launches.on(fleet.watchers[view.name].config).of_attempt(list(run.attempts), last)
                if launch is None or not launch.retries or self._launches.path(launch, "retried").exists():
                    continue
                launch = launch.for_task(run.jobs[-1])
                if self._claim(launch):
                    try:
                        note = _again(fleet, view, run, launch)
                    except UserError as error:
                        note = f"not retried: {error}"
                    with contextlib.suppress(OSError):
                        self._launches.update(launch, retry_note=f"{WORDS[failure.cause]}; {note}")
                    fleet.poll_now(view.name)

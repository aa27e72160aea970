"""The `retry` of policies: submits a run again, from its latest checkpoint and off the nodes that failed it."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace

from rlconsole.cluster import folders
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm import exclusion
from rlconsole.cluster.slurm.scripts.likeness import Likeness, likeness
from rlconsole.cluster.slurm.scripts.log_paths import directives
from rlconsole.config.parts.policies import OWN_POLICY, Policy
from rlconsole.control import audit_log, job_control
from rlconsole.errors import Refused, Unreachable, UserError, from_os
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launch, Launches
from rlconsole.fleet.runs.run import Run
from rlconsole.launch import again, checks, exactness, submit
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning import arrays
from rlconsole.launch.planning.plan import LaunchPlan
from rlconsole.launch.planning.planner import LaunchPlanner
from rlconsole.launch.planning.values import REMOTE
from rlconsole.oncall.policies import steps
from rlconsole.oncall.policies.engine import Policies
from rlconsole.oncall.policies.steps import ActionOutcome, Due, Prepared

_AS_SUBMITTED = dict.fromkeys(
    ("name", "time", "gpu", "gpus", "partition", "task", "worlds", "seed", "options", "args"), ""
)
"""The keys of the recipe `script` that the user's defaults must not fill in for a job that was submitted by hand."""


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


def _check_not_resubmitted(due: Due, queue: Sequence[Job], is_a_retry: Callable[[Job], bool]) -> None:
    failed = due.trigger.job
    for job in [*(job for run in due.view.runs for job in run.jobs), *queue]:
        is_namesake = (job.name, job.workdir, job.task) == (failed.name, failed.workdir, failed.task)
        is_later = failed.ended and job.raw_id != failed.raw_id and job.first_submitted >= failed.ended
        if is_namesake and is_later and not is_a_retry(job) and likeness(failed, job) != Likeness.OTHER_ARGUMENTS:
            raise Refused(failed.id, f"job {job.id} has been submitted since, and may be its retry")


class _Retrier:
    """Plans and submits retries for the policies."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._launches = Launches(fleet.config)

    def _launch(self, run: Run) -> Launch | None:
        launched = self._launches.on(self._fleet.watchers[run.cluster].config)
        launch = launched.of_attempt(list(run.attempts), run.attempts[-1])
        return launch and launch.for_task(run.jobs[-1])

    def alert_rule(self, run: Run) -> str:
        launch = self._launch(run)
        return f"retry:{launch.id}" if launch else "retry"

    def own_policy(self, run: Run) -> Policy | None:
        causes = self._fleet.config.settings.launch.retry_causes
        if not (run.has_ended and run.gate.failure and run.gate.failure.cause in causes):
            return None
        launch = self._launch(run)
        if launch is None or not launch.retries or self._launches.path(launch, "retried").exists():
            return None
        return Policy(causes, "retry", at_most=launch.retries, name=OWN_POLICY)

    def _close(self, due: Due, note: str) -> None:
        """The launch has had its retry. A console of an earlier release goes by that mark alone."""
        if launch := self._launch(due.run):
            with contextlib.suppress(OSError):
                os.close(os.open(self._launches.path(launch, "retried"), os.O_CREAT | os.O_WRONLY, 0o600))
                self._launches.update(launch, retry_note=note)

    def refused(self, due: Due, reason: str) -> None:
        if due.is_own:
            self._close(due, f"not retried: {reason}")

    def _latest_checkpoint(self, due: Due) -> str:
        try:
            return again.checkpoint(self._fleet, due.view, due.run, "latest")
        except Refused:
            return ""

    def _plan_by_hand(self, due: Due, checkpoint: str) -> LaunchPlan:
        scheduler = self._fleet.watchers[due.view.name].scheduler
        job = due.trigger.job
        if not job.process:
            exactness.check(scheduler, job, supplied=["CHECKPOINT"] if checkpoint else [])
        request = again.request_for(self._fleet, due.view, due.run, "same")
        # The script has run as it is, so what a lint says of it is no reason to leave the run dead.
        request = replace(request, given=_AS_SUBMITTED | request.given, waive=("script",), policy=due.action.policy)
        plan = LaunchPlanner(self._fleet).plans(request)[0]
        if plan.call.env:
            raise Refused(job.id, f"your launch defaults would set {', '.join(plan.call.env)} for it")
        return plan

    def _plan_launched(self, due: Due, launch: Launch) -> LaunchPlan:
        request = again.request_for(self._fleet, due.view, due.run, "same")
        left = launch.retries - 1 if due.is_own else launch.retries
        given = request.given | {"retries": str(left)}
        request = replace(request, given=given, waive=launch.waived, policy=due.action.policy)
        plan = LaunchPlanner(self._fleet).plans(request)[0]
        if plan.basis != launch.basis:
            raise Refused(launch.recipe, "its recipe, script or code has changed since it was launched", "Resubmit it.")
        if not (due.is_own or plan.plain) and given.get("script", "").startswith(REMOTE):  # the basis leaves it out
            connection = self._fleet.watchers[plan.cluster].connection
            exactness.unchanged_script(connection, self._script_path(plan), due.trigger.job)
        return plan

    def _script_path(self, plan: LaunchPlan) -> str:
        expand = self._fleet.watchers[plan.cluster].connection.expand
        return posixpath.join(expand(plan.call.folder or "~"), expand(plan.generated or plan.values.get("script", "")))

    def _resuming(self, plan: LaunchPlan, checkpoint: str) -> LaunchPlan:
        """With no checkpoint that it can take, it starts as it did."""
        if checkpoint:
            request = replace(plan.request, given=plan.request.given | {"checkpoint": checkpoint})
            with contextlib.suppress(Refused):
                resumed = checks.prepared(self._fleet, LaunchPlanner(self._fleet).plans(request)[0])
                if not resumed.violations:
                    return resumed
        plan = checks.prepared(self._fleet, plan)
        if plan.violations:
            raise Refused(plan.violations[0].rule, plan.violations[0].message)
        return plan

    def _excluding(self, plan: LaunchPlan, nodes: Sequence[str]) -> LaunchPlan | None:
        """None if that would leave it no node."""
        argv = plan.call.argv
        end = arrays.script_at(argv, [plan.generated, plan.values.get("script", "")])
        path = self._script_path(plan)
        scheduler = self._fleet.watchers[plan.cluster].scheduler
        connection = scheduler.connection
        script = plan.files.get(argv[end]) or folders.texts(connection, [path], checks.DIRECTIVES_BYTES).get(path, "")
        options = exclusion.options_without(nodes, argv[1:end], directives(script))
        if exclusion.leaves_no_node(scheduler, [*directives(script), *options]):
            return None
        return replace(plan, call=replace(plan.call, argv=(argv[0], *options, *argv[end:])))

    def prepare(self, due: Due, queue: Sequence[Job], is_a_retry: Callable[[Job], bool]) -> Prepared:
        job = due.trigger.job
        if not due.is_own:
            _check_not_resubmitted(due, queue, is_a_retry)
        checkpoint = self._latest_checkpoint(due)
        if launch := self._launch(due.run):
            return self._submission(due, self._resuming(self._plan_launched(due, launch), checkpoint))
        try:
            plan = self._plan_by_hand(due, checkpoint)
        except Unreachable:
            raise
        except UserError as doubt:
            # The controller has the script, the arguments and the environment, until it forgets the job.
            if job.logs and not job.process and any(known.raw_id == job.raw_id for known in queue):
                return steps.requeue(self._fleet, due)
            fix = "Submit it again yourself. A job from 'rlconsole launch' can always be retried."
            raise Refused(job.id, f"it cannot be repeated exactly, since {doubt.cause}", fix) from None
        return self._submission(due, self._resuming(plan, checkpoint))

    def _submission(self, due: Due, plan: LaunchPlan) -> Prepared:
        """A launcher takes no options for sbatch, so its job is told of the nodes once it waits."""
        nodes = () if plan.plain else due.nodes
        is_launcher = not arrays.is_sbatch(plan.call.argv)
        resumes = f" from {plan.values['checkpoint']}" if plan.values.get("checkpoint") else ""
        without = f" without {', '.join(nodes)}" if nodes else ""
        if nodes and not is_launcher:
            if elsewhere := self._excluding(plan, nodes):
                plan = elsewhere
            else:
                without = f", and Slurm has no node for it but {', '.join(nodes)}"

        def send() -> ActionOutcome:
            self._close(due, "its retry was begun")
            sent = submit.submit(self._fleet, plan, ProgressCallbacks(watched=True))
            new_job = sent.launch.job
            excluded = steps.exclude_from_waiting(self._fleet, due, new_job) if nodes and is_launcher else without
            text = f"retried job {due.action.job} as job {new_job}{resumes}{excluded}"
            self._close(due, text)
            return ActionOutcome(f"{text}. {sent.trouble}" if sent.trouble else text, new_job)

        return Prepared("retry", f"retry job {due.action.job}{resumes}{without}", send)


def policies(fleet: Fleet) -> Policies:
    """The user's policies, and the `retries` of each launch, as the duty of an `OnCall`."""
    return Policies(fleet, _Retrier(fleet))

"""What an action sends to a cluster. Preparing one changes nothing, and what is prepared is sent at most once."""

import contextlib
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import JobChange
from rlconsole.cluster.slurm import exclusion
from rlconsole.config.parts.policies import Policy
from rlconsole.control import audit_log, job_control
from rlconsole.errors import Unreachable
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall.policies.records import PolicyAction, life_of
from rlconsole.oncall.policies.triggers import Trigger
from rlconsole.text import hash_of

COPY_SECONDS = 60
KEPT_LOG_BYTES = 64 << 20
_KEEP = f'set -C; tail -c {KEPT_LOG_BYTES} -- "$0" > "$1"'
_CLAIM = 'umask 077; mkdir -p -- "$0" && cd "$0" && { ln -s "$2" "$1"; readlink "$1"; ls; }'


@dataclass(frozen=True)
class Due:
    """A policy whose condition a run meets, with the record that acting would make."""

    policy: Policy
    view: ClusterView
    run: Run
    trigger: Trigger
    action: PolicyAction
    nodes: tuple[str, ...]
    """All that have failed the run so far."""
    is_own: bool
    """The policy is the `retries` of the run's own launch."""


class ActionOutcome(NamedTuple):
    """What was done, in words, and the job that it made."""

    text: str
    new_job: str = ""


class Prepared(NamedTuple):
    """An action that is ready to be sent."""

    verb: str
    intent: str
    send: Callable[[], ActionOutcome]


class Retrier(Protocol):
    """Submits runs again, which is the work of a higher layer."""

    def alert_rule(self, run: Run) -> str:
        """What the alerts of its own policy are called. Programs know them by that name."""

    def own_policy(self, run: Run) -> Policy | None:
        """What the run's own launch asks for. Its `at_most` is what is left."""

    def prepare(self, due: Due, queue: Sequence[Job], is_a_retry: Callable[[Job], bool]) -> Prepared:
        """Raises `UserError` with the reason if it cannot be done."""

    def refused(self, due: Due, reason: str) -> None:
        """Hears why a retry was not made."""


def is_as_seen(fleet: Fleet, due: Due, queue: Sequence[Job]) -> bool:
    """Whether the job is the user's own, and has not moved on since the poll. Both lists hold only the user's jobs."""
    job = due.trigger.job
    found = [known for known in queue if known.raw_id == job.raw_id]
    if not found and job.has_ended:
        found = fleet.watchers[due.view.name].scheduler.lookup([job.raw_id])
    return any(life_of(known) == life_of(job) and known.state == job.state for known in found)


def claim_on_cluster(fleet: Fleet, action: PolicyAction, owner: str) -> bool:
    """False if a console with another state folder, such as a laptop's, has this action or has used up `at_most`.

    Where the cluster's state folder cannot be written, the record on this machine has to do.
    """
    watcher = fleet.watchers[action.cluster]
    name = hash_of((action.origin, action.policy_key))[:16]
    folder = posixpath.join(watcher.connection.place("state"), "policy-claims", name)
    holder, *claims = watcher.scheduler.run(["sh", "-c", _CLAIM, folder, action.id, owner]).out.split() or [owner]
    earlier_lives = {claim.partition("-")[0] for claim in claims} - {action.life}
    return holder == owner and len(earlier_lives) < action.at_most


def _carry_out(fleet: Fleet, commands: list[job_control.Command], policy: str) -> None:
    for result in job_control.carry_out(fleet, commands, policy):
        if result.error:
            raise result.error


def exclude_from_waiting(fleet: Fleet, due: Due, job_id: str) -> str:
    """Words to add to the outcome. The job is there whatever comes of this."""
    if not due.nodes:
        return ""
    scheduler = fleet.watchers[due.view.name].scheduler
    nodes = ", ".join(due.nodes)
    try:
        argv = exclusion.update_command(scheduler, job_id, due.nodes)
        logged = audit_log.LoggedCommand(due.view.name, job_id, due.trigger.job.name, argv, due.action.policy)
        audit_log.record(fleet, logged, "sent")
        output = scheduler.run(argv)
        complaint = output.complaint if output.failed else ""
        with contextlib.suppress(OSError):
            audit_log.record(fleet, logged, complaint or "ok")
    except (Unreachable, OSError) as error:
        complaint = str(error)
    return f", but {nodes} is not excluded ({complaint})" if complaint else f" without {nodes}"


def _keep_logs(fleet: Fleet, due: Due) -> None:
    """A requeue empties the log, whose end is the only evidence of what went wrong."""
    job = due.trigger.job
    scheduler = fleet.watchers[due.view.name].scheduler
    for path in job.logs:
        with contextlib.suppress(Unreachable):
            scheduler.run(["sh", "-c", _KEEP, path, f"{path}.before-requeue-{job.restarts + 1}"], seconds=COPY_SECONDS)


def requeue(fleet: Fleet, due: Due) -> Prepared:
    """Also of a job that has just ended, for as long as Slurm's controller remembers it."""
    job = due.trigger.job
    scheduler = fleet.watchers[due.view.name].scheduler
    scheduler.check_verb("requeue")
    change = JobChange("requeue")
    command = job_control.Command(due.view.name, job, change, scheduler.command(job, change))

    def send() -> ActionOutcome:
        _keep_logs(fleet, due)
        _carry_out(fleet, [command], due.action.policy)
        # Slurm keeps a requeued job waiting for two minutes, so it cannot start on the node meanwhile.
        return ActionOutcome(f"requeued job {job.id}{exclude_from_waiting(fleet, due, job.control_id)}")

    return Prepared("requeue", f"requeue job {job.id}", send)


def cancel(fleet: Fleet, due: Due) -> Prepared:
    """With the run's queued retries, which the cancel would otherwise release."""
    jobs, _ = job_control.dependents(fleet, [(due.view.name, job) for job in due.run.jobs])
    commands = job_control.plan(fleet, "cancel", jobs)
    ids = ", ".join(command.job.id for command in reversed(commands))
    purpose = ", to retry it" if due.policy.verb == "retry" else ""

    def send() -> ActionOutcome:
        _carry_out(fleet, commands, due.action.policy)
        return ActionOutcome(f"cancelled job {ids}{purpose}")

    return Prepared("cancel", f"cancel job {ids}{purpose}", send)


def signal(fleet: Fleet, due: Due) -> Prepared:
    job = due.trigger.job
    commands = job_control.plan(fleet, "signal", [(due.view.name, job)], due.policy.signal)

    def send() -> ActionOutcome:
        _carry_out(fleet, commands, due.action.policy)
        return ActionOutcome(f"sent {due.policy.signal} to job {job.id}")

    return Prepared("signal", due.action.deed, send)

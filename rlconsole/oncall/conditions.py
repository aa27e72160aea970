"""What in a cluster's view is worth an alert. Each has a key that stays the same for as long as its incident lasts."""

from dataclasses import dataclass
from itertools import pairwise

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.polling import disk_watch
from rlconsole.fleet.polling.user_rules import PREFIX
from rlconsole.fleet.runs.run import Run
from rlconsole.text import duration
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.attention import Urgency
from rlconsole.verdicts.ending.failure import WORDS, Failure, failure
from rlconsole.verdicts.ending.fixes import known_fix

UNREACHABLE = "unreachable"
_MAY_HAVE_CRASHED = ("FAILED", "OUT_OF_MEMORY", "NODE_FAIL", "COMPLETED")
# These can come and go from one step to the next, or one console's look to another's, which is one incident.
_FLICKERING = (PREFIX, "not_finite", "collapse", "negative_age", "old_trajectories", "idle_gpus", "time_limit", "disk")


@dataclass(frozen=True)
class Condition:
    """Something about a run or a cluster that is worth an alert now."""

    key: str
    rule: str
    message: str
    fix: str = ""
    run: str = ""
    name: str = ""
    job: str = ""
    since: float | None = None
    """When it came about, by the cluster's clock, if that is known."""
    momentary: bool = False
    """It is news, and not a state that could clear."""
    is_retried: bool = False
    """A policy has submitted its job again, and has said so."""


def flickers(rule: str) -> bool:
    return rule.startswith(_FLICKERING)


def is_unseen(run: Run) -> bool:
    """Then a warning that it no longer shows may still hold."""
    return not run.has_ended and bool(
        run.urgency == Urgency.UNKNOWN
        or run.lead.state == "COMPLETING"  # its end is about to be known
        or run.findings.unreadable
        or (run.lead.state == "RUNNING" and run.attempt.blind_spot)
    )


def _worded(failure: Failure) -> str:
    words = f"{WORDS[failure.cause]}: {failure.headline}"
    if failure.blame != "infrastructure":
        return words
    where = f", on {failure.node}" if failure.node else ""
    return f"{words} (a fault of the infrastructure{where})"


def _ending(run: Run) -> tuple[str, str, str, bool] | None:
    failure = run.gate.failure
    if run.urgency == Urgency.FAILED and failure:
        return "failed", _worded(failure), known_fix(failure, run.attempt) or "", False
    if run.urgency == Urgency.FAILED:
        return "failed", run.note, "", False
    if failure and failure.cause == "time_limit" and run.has_ended:
        return "timed_out", f"step {run.step}: {run.note}", known_fix(failure, run.attempt) or "", True
    if run.gate.doubt and run.has_ended and run.attempt.is_short:
        return "ended_short", run.gate.doubt, "Read the end of its log. If it did not mean to stop, resume it.", True
    return None


def crash_before_retry(attempt: Attempt, retry: Attempt) -> Failure | None:
    """Its failure, if it was its own and the retry was already waiting."""
    job = attempt.job
    if not (job and job.ended and job.state in _MAY_HAVE_CRASHED):
        return None
    if not retry.job or retry.job.is_stuck or retry.job.first_submitted >= job.ended:
        return None
    failed = failure(attempt, job.ended)
    return failed if failed and failed.cause not in ("time_limit", "cancelled", "preempted") else None


def of_run(run: Run) -> list[Condition]:
    if run.is_worker:
        return []
    job = run.attempt.job or run.lead
    found = []

    def add(key: str, rule: str, message: str, fix: str, since: float | None = None, momentary: bool = False) -> None:
        found.append(Condition(f"{key}:{rule}", rule, message, fix, run.key, run.name, job.id, since, momentary))

    if ending := _ending(run):
        is_breach = run.gate.failure is not None and run.gate.failure.breach_of == "contract"
        breach = "!" if is_breach else ""  # a crash after a breach is news of its own
        add(f"{job.key}#{job.restarts}{breach}", *ending[:3], job.ended, ending[3])
    for earlier, retry in pairwise(run.attempts):
        if earlier.job is None or (ending and earlier.job is job) or not (failed := crash_before_retry(earlier, retry)):
            continue
        message = f"job {earlier.job.id} died, and a retry was queued: {_worded(failed)}"
        fix = known_fix(failed, earlier) or ""
        add(earlier.job.key, "link_failed", message, fix, earlier.job.ended, momentary=True)
    ended = job.ended if run.has_ended else None
    for concern in run.health.concerns:
        if not (ending and concern.rule == "stuck"):  # the failure's own alert is the one to act on
            add(run.jobs[0].key, concern.rule, concern.message, concern.fix, ended)
    for milestone in run.findings.milestones:
        add(run.jobs[0].key, milestone.rule, milestone.message, "", momentary=True)
    return found


def of_disks(view: ClusterView) -> list[Condition]:
    return [Condition(f"disk:{space.key}", "disk", str(space), disk_watch.FIX) for space in view.full_disks]


def unreachable(view: ClusterView, seconds: float) -> Condition:
    message = f"no answer for {duration(seconds)}: {view.trouble}"
    return Condition(UNREACHABLE, UNREACHABLE, message, view.error.fix if view.error else "")

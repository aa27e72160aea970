"""How people learn what the policies do, and how they answer a pause."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from rlconsole.control import audit_log, job_control
from rlconsole.errors import UserError, from_os
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall.conditions import Condition
from rlconsole.oncall.policies.records import HELD, Actions, PolicyAction, history_of, mark_of

ACTED = "policy"
PAUSED = "policies_paused"
_UNTOLD = (*HELD, "begun", "declined", "elsewhere")


def paused(actions: Sequence[PolicyAction], scope: str) -> tuple[PolicyAction, ...]:
    return tuple(action for action in actions if action.state == "paused" and action.scope == scope)


def conditions_of(view: ClusterView, actions: Sequence[PolicyAction], scope: str) -> list[Condition]:
    """News of each action that is settled, and one alert for as long as any is paused."""
    actions = [action for action in actions if action.cluster == view.name]
    if not actions:
        return []
    runs = {mark_of(job): run for run in view.runs for job in run.jobs}
    found = [
        Condition(
            key=f"{ACTED}:{action.id}:{action.state}",
            rule=action.alert_rule,
            message=action.with_reason,
            fix="See to the run yourself." if action.state == "lost" else "",
            run=runs[action.mark].key,
            name=action.name,
            job=action.job,
            momentary=True,
        )
        for action in actions
        if action.mark in runs and action.scope == scope and action.state not in _UNTOLD
    ]
    if asking := paused(actions, scope):
        what = ", ".join(sorted({action.condition for action in asking}))
        message = f"policies are paused: several runs tripped at once ({what}), as in an outage"
        found.append(Condition(PAUSED, PAUSED, message, "Answer in the console, or with 'rlconsole policies'."))
    return found


def with_retries(view: ClusterView, found: Sequence[Condition], actions: Sequence[PolicyAction]) -> list[Condition]:
    """Marks the failures that a policy has answered with a new job."""
    marks = {action.mark for action in actions if action.cluster == view.name and action.new_job}
    if not marks:
        return list(found)
    retried = {job.id for run in view.runs for job in run.jobs if mark_of(job) in marks}
    return [
        replace(condition, is_retried=True) if condition.rule == "failed" and condition.job in retried else condition
        for condition in found
    ]


def _with_note(run: Run, action: PolicyAction) -> Run:
    acknowledged = run.once_acknowledged and _with_note(run.once_acknowledged, action)
    return replace(run, note="; ".join(filter(None, (run.note, action.text))), once_acknowledged=acknowledged)


def with_notes(view: ClusterView, actions: Sequence[PolicyAction]) -> ClusterView:
    """Each run's note ends with the latest that a policy did to it."""
    actions = [action for action in actions if action.cluster == view.name]
    if not actions:
        return view
    histories = ((run, history_of(run, actions, view.clock_offset)) for run in view.runs)
    return replace(view, runs=tuple(_with_note(run, history[-1]) if history else run for run, history in histories))


def answer(fleet: Fleet, ids: Collection[str], *, proceed: bool) -> None:
    """Answers for these paused actions. One that may proceed is still sent only if its condition holds."""
    job_control.check_writable(fleet)
    actions = Actions(fleet.config)
    asking = {action.id: action for action in paused(actions.all(), actions.scope)}
    if gone := next((action_id for action_id in ids if action_id not in asking), None):
        raise UserError(gone, "no such action is paused", "Run 'rlconsole policies' to list those that are.")
    try:
        for action in (asking[action_id] for action_id in ids):
            argv = ("policies", "--proceed" if proceed else "--skip", action.id)
            logged = audit_log.LoggedCommand(action.cluster, action.job, action.name, argv, action.policy)
            audit_log.record(fleet, logged, "ok")
            if proceed:
                actions.save(replace(action, state="approved"))
            else:
                actions.claim(replace(action, state="declined", at=time.time()))
    except OSError as error:
        raise from_os(error, actions.folder) from None

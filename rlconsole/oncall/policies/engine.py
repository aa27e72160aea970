"""Carries the policies out. Each action is recorded before it is sent, so that it happens once."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlconsole.cluster.job import Job
from rlconsole.config.parts.policies import OWN_POLICY, Policy
from rlconsole.errors import Refused, Unreachable, UserError, from_os
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall.conditions import is_unseen
from rlconsole.oncall.policies import outages, steps
from rlconsole.oncall.policies.records import HELD, Actions, PolicyAction, history_of, life_of, mark_of
from rlconsole.oncall.policies.steps import Due, Prepared, Retrier
from rlconsole.oncall.policies.triggers import Trigger, has_ended_lately, trigger_of
from rlconsole.text import hash_of

LOOK_AFTER_SECONDS = 300
"""An action that has no outcome by then has lost its answer, or its console."""
ANSWER_SECONDS = 30
"""One that a poll shows to have happened is settled this soon."""
KEPT_SECONDS = 30 * 86400
POLLS_TO_SHOW = 3
"""Runs that trip together are seen within this many polls of each other."""
_NOT_COUNTED = (*HELD, "refused", "missed", "declined")


def _action_id(policy: Policy, trigger: Trigger, history: Sequence[PolicyAction]) -> str:
    """One start of a job is stopped once, whichever policies want that. It gets each policy's signal once."""
    if policy.dry_run or policy.verb == "signal":
        kind = hash_of((policy.key, policy.dry_run))[:8]
    else:
        kind = "again" if trigger.job.has_ended else "stop"
    first_try = f"{life_of(trigger.job)}-{kind}"
    missed = any((action.id, action.state) == (first_try, "missed") for action in history)
    return f"{first_try}-2" if missed else first_try


def _what_a_look_shows(action: PolicyAction, view: ClusterView, others: Sequence[PolicyAction]) -> PolicyAction:
    jobs = [job for run in view.runs for job in run.jobs]
    job = next((job for job in jobs if mark_of(job) == action.mark), None)
    if job and action.verb in ("requeue", "retry") and life_of(job) != action.life:
        return replace(action, state="done", outcome=f"requeued job {action.job}")
    if job and action.verb == "cancel" and job.state == "CANCELLED":
        return replace(action, state="done", outcome=f"cancelled job {action.job}")
    if job and action.verb in ("cancel", "requeue") and job.state == "RUNNING":
        return replace(action, state="missed")
    taken = {other.new_job for other in others}
    made = {job.base_id for job in jobs if action.made(job, view.clock_offset) and mark_of(job) != action.mark} - taken
    if len(made) == 1:
        new_job = made.pop()
        return replace(action, state="done", outcome=f"retried job {action.job} as job {new_job}", new_job=new_job)
    found = "it may or may not have happened" if action.signal or made else "nothing shows that it happened"
    return replace(action, state="lost", outcome=f"was cut off: {found}, and it is not tried again")


class Policies:
    """When called, does what is due. While nothing is, it asks no cluster anything."""

    def __init__(self, fleet: Fleet, retrier: Retrier) -> None:
        self._fleet = fleet
        self._retrier = retrier
        self._settings = fleet.config.settings
        self._actions = Actions(fleet.config)
        self._tried: dict[tuple[str, str], float | None] = {}
        """By cluster and action, the poll after which it was last tried."""
        self._trouble = ""
        self._started = time.time()

    def __call__(self) -> str:
        """Gives the reason why policies cannot act, if they cannot."""
        if self._fleet.config.read_only:
            return ""
        try:
            for name in self._fleet.views:
                if self._is_fresh(view := self._fleet.views[name]):
                    self._attend_to(view)
        except OSError as error:
            self._trouble = f"Policies do nothing that they cannot record: {from_os(error, self._actions.folder)}"
        else:
            self._trouble = self._trouble if self._tried else ""
        return self._trouble

    def _is_fresh(self, view: ClusterView) -> bool:
        """A view from before this machine slept still calls itself complete."""
        config = self._fleet.watchers[view.name].config
        age = time.time() - (view.polled_at or 0)
        return view.complete and view.ok and abs(age) < 2 * config.poll_seconds + config.timeout_seconds

    def _policies_of(self, run: Run) -> list[tuple[Policy, bool]]:
        """Each with whether it is the launch's own. Of policies that say the same, the first that matches holds."""
        matching: dict[tuple[str, bool], Policy] = {}
        for policy in self._settings.policies:
            if policy.covers(run.name, run.jobs[0].name):
                matching.setdefault((policy.key, policy.dry_run), policy)
        found = [(policy, False) for policy in matching.values()]
        if own := self._retrier.own_policy(run):
            found.append((own, True))
        return found

    def _trigger(self, policy: Policy, view: ClusterView, run: Run, actions: Sequence[PolicyAction]) -> Trigger | None:
        now = time.time() + view.clock_offset
        settle_seconds = self._settings.launch.retry_after_seconds
        if policy.verb == "retry" and run.jobs[-1].state == "CANCELLED" and has_ended_lately(run, now, settle_seconds):
            cancelled_for_this = (policy.key, life_of(run.jobs[-1]), "cancel", "done")
            for action in actions:
                if (action.policy_key, action.life, action.verb, action.state) == cancelled_for_this:
                    return Trigger(action.condition, action.reason, run.jobs[-1], action.node, is_routine=True)
        return trigger_of(policy, run, now, settle_seconds)

    def _due(self, view: ClusterView, run: Run, actions: Sequence[PolicyAction]) -> Iterator[Due]:
        for policy, is_own in self._policies_of(run):
            if (trigger := self._trigger(policy, view, run, actions)) is None:
                continue
            job = trigger.job
            history = history_of(run, actions, view.clock_offset)
            action_id = _action_id(policy, trigger, history)
            if any(action.id == action_id and action.state not in HELD for action in history):
                continue
            used = {
                action.life
                for action in history
                if action.policy_key == policy.key
                and action.state not in _NOT_COUNTED
                and (action.state == "dry_run") == policy.dry_run
            } - {life_of(job)}
            at_most = policy.at_most + len(used) if is_own else policy.at_most
            if len(used) >= at_most:
                continue
            action = PolicyAction(
                id=action_id,
                state="begun",
                at=time.time(),
                policy=policy.title,
                policy_key=policy.key,
                verb=policy.verb,
                condition=trigger.condition,
                reason=trigger.reason,
                cluster=view.name,
                name=run.name,
                job=job.id,
                mark=mark_of(job),
                life=life_of(job),
                origin=history[0].origin if history else mark_of(run.jobs[0]),
                job_name=job.name,
                signal=policy.signal,
                node=trigger.node,
                count=len(used) + 1,
                at_most=at_most,
                scope=self._actions.scope,
                alert_rule=self._retrier.alert_rule(run) if is_own else PolicyAction.alert_rule,
            )
            nodes = dict.fromkeys(earlier.node for earlier in (*history, action) if earlier.node)
            yield Due(policy, view, run, trigger, action, tuple(nodes), is_own)

    def _company(
        self, due: Due, all_due: Sequence[Due], actions: Sequence[PolicyAction], since: float
    ) -> outages.Company:
        many = self._settings.pause_policies_at
        window = 2 * self._settings.health.stall_seconds
        condition = due.trigger.condition
        if due.trigger.is_routine:
            return "alone"
        recent = [
            action
            for action in (*actions, *(other.action for other in all_due))
            if (action.cluster, action.condition) == (due.view.name, condition) and time.time() - action.at < window
        ]
        # One node that dies takes all its jobs along, and is still one fault.
        faults = {action.node if condition == "node_failure" and action.node else action.origin for action in recent}
        if len(faults) >= many and len({action.origin for action in recent}) >= many:
            return "many"
        if condition in outages.STOPPAGES:
            return outages.company_of(due.run, due.view.runs, many, window)
        if due.trigger.job.has_ended:  # the wait after its end has let the others show
            return "alone"
        running = sum(run.lead.state == "RUNNING" and due.policy.covers(run.name) for run in due.view.runs)
        patience = POLLS_TO_SHOW * self._fleet.watchers[due.view.name].config.poll_seconds
        return "unclear" if running >= many and 0 <= time.time() - since < patience else "alone"

    def _attend_to(self, view: ClusterView) -> None:
        actions = [action for action in self._actions.all() if action.cluster == view.name]
        all_due: dict[str, Due] = {}
        for run in view.runs:
            for due in () if run.is_worker else self._due(view, run, actions):
                all_due.setdefault(due.action.id, due)
        self._tried = {key: poll for key, poll in self._tried.items() if key[0] != view.name or key[1] in all_due}
        held = {action.id: action for action in actions if action.state in HELD}
        for due in all_due.values():
            was = held.get(due.action.id)
            if was and was.state != "waiting":
                company = "alone" if was.state == "approved" else "many"
            else:
                company = self._company(due, list(all_due.values()), actions, was.at if was else time.time())
            if company == "alone":
                self._try(due)
            elif company == "many" and due.policy.dry_run:
                asking = f"ask whether to {due.action.deed}, since several runs tripped at once"
                self._actions.claim(replace(due.action, state="dry_run", outcome=asking))
            elif was is None:
                self._actions.claim(replace(due.action, state="paused" if company == "many" else "waiting"))
            elif company == "many" and was.state == "waiting":
                self._actions.save(replace(due.action, state="paused"))
        self._tidy(view, [action for action in actions if action.id not in all_due])

    def _can_judge(self, action: PolicyAction) -> bool:
        """A console that read the configuration before a policy was added knows nothing of that policy."""
        is_known = action.policy == OWN_POLICY or any(
            policy.key == action.policy_key for policy in self._settings.policies
        )
        return action.scope == self._actions.scope and (is_known or action.at < self._started)

    def _settle(self, action: PolicyAction, view: ClusterView, others: Sequence[PolicyAction]) -> None:
        """Of an action that was begun, and has had no answer."""
        waited = (view.polled_at or 0) - action.at
        looked = _what_a_look_shows(action, view, others)
        if waited > LOOK_AFTER_SECONDS or (looked.state == "done" and waited > ANSWER_SECONDS):
            self._actions.save(looked)
        elif action.verb != "retry" and action.at > time.time() + LOOK_AFTER_SECONDS:  # the clock has been set back
            self._actions.save(replace(action, at=time.time()))

    def _tidy(self, view: ClusterView, actions: Sequence[PolicyAction]) -> None:
        """Settles what was cut off, drops what has recovered while it was held, and forgets what is long over."""
        if not actions:
            return
        polled_at = view.polled_at or 0
        runs = {mark_of(job): run for run in view.runs for job in run.jobs}
        for action in actions:
            run = runs.get(action.mark)
            has_recovered = action.state in HELD and polled_at > action.at and not (run and is_unseen(run))
            if action.state == "begun":
                self._settle(action, view, actions)
            elif has_recovered and self._can_judge(action):
                self._actions.drop_held(action)
        # A run's count is kept for as long as any of its jobs is in the table.
        if old := [action for action in actions if polled_at - action.at > KEPT_SECONDS]:
            in_sight = {action.origin for run in view.runs for action in history_of(run, actions, view.clock_offset)}
            self._actions.forget(action for action in old if action.origin not in in_sight)

    def _prepare(self, due: Due, queue: Sequence[Job]) -> Prepared:
        if due.policy.verb != "retry":
            prepare = {"cancel": steps.cancel, "requeue": steps.requeue, "signal": steps.signal}[due.policy.verb]
            return prepare(self._fleet, due)
        if any(job.is_waiting for job in due.run.jobs):
            raise Refused(due.run.name, "a retry is queued already", "Use 'requeue' for such runs.")
        retries = {action.new_job for action in self._actions.all() if action.cluster == due.view.name}
        retry = self._retrier.prepare(due, queue, lambda job: job.base_id in retries)
        # A job that still runs is cancelled first, and only if its retry can be made.
        return retry if due.trigger.job.has_ended or retry.verb == "requeue" else steps.cancel(self._fleet, due)

    def _try(self, due: Due) -> None:
        """Once a poll. The actions before it may have taken a while, so the run is looked at again."""
        name = due.view.name
        view = self._fleet.views[name]
        run = next((run for run in view.runs if run.key == due.run.key), None)
        if self._tried.get((name, due.action.id)) == view.polled_at or not (run and self._is_fresh(view)):
            return
        if not any(again.action.id == due.action.id for again in self._due(view, run, self._actions.all())):
            return
        self._tried[name, due.action.id] = view.polled_at
        try:
            queue = self._fleet.watchers[name].scheduler.queue()
            if not steps.is_as_seen(self._fleet, due, queue):
                return
            prepared = self._prepare(due, queue)
            is_ours = due.policy.dry_run or steps.claim_on_cluster(self._fleet, due.action, self._actions.owner())
        except Unreachable:  # nothing has been sent, so the next poll may try again
            return
        except UserError as error:
            self._refuse(due, error)
            return
        action = replace(due.action, at=time.time(), verb=prepared.verb)
        if due.policy.dry_run:
            self._actions.claim(replace(action, state="dry_run", outcome=prepared.intent))
        elif not is_ours:
            self._actions.claim(replace(action, state="elsewhere"))
        elif self._actions.claim(action):
            self._send(action, prepared)
            self._fleet.poll_now(name)

    def _refuse(self, due: Due, error: UserError) -> None:
        reason = f"{error.cause.rstrip('.')}. {error.fix}".strip()
        action = replace(due.action, state="refused", outcome=reason)
        if due.policy.dry_run:
            self._actions.claim(replace(action, state="dry_run", outcome=f"fail to {action.deed}: {error.cause}"))
        elif self._actions.claim(action):
            self._retrier.refused(due, reason)

    def _send(self, action: PolicyAction, prepared: Prepared) -> None:
        try:
            outcome = prepared.send()
        except Unreachable:  # it stays begun, and a later poll shows what came of it
            return
        except UserError as error:
            action = replace(action, state="refused", outcome=error.cause)
        else:
            action = replace(action, state="done", outcome=outcome.text, new_job=outcome.new_job)
        with contextlib.suppress(OSError):  # then too a later poll settles it
            self._actions.save(action)

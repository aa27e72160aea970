"""The night in short: what needs you, what ended and how, and what the policies did."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall import conditions, timeline
from rlconsole.oncall.policies.records import mark_of
from rlconsole.oncall.policies.telling import PAUSED
from rlconsole.oncall.service import OnCall
from rlconsole.text import with_variant
from rlconsole.verdicts.attention import Urgency

_KINDS = {Urgency.FAILED: "failed", Urgency.TROUBLED: "warning", Urgency.STOPPED: "stopped", Urgency.DONE: "completed"}


@dataclass(frozen=True)
class Item:
    """One line of the digest."""

    at: float | None
    cluster: str
    name: str
    job: str
    kind: str
    """How a run stands, such as `failed`, or the state of a policy's action."""
    text: str
    fix: str = ""
    run: str = ""
    """The key of its run, if it is in the table."""
    variant: str = ""
    """The parameters that tell its run from its namesakes."""
    warnings: tuple[tuple[str, str], ...] = ()
    """The messages that `text` joins, each with its own fix."""

    @property
    def long_name(self) -> str:
        return with_variant(self.name, self.variant)

    @property
    def findings(self) -> tuple[tuple[str, str], ...]:
        """What a person reads: each text with its fix."""
        return self.warnings or ((self.text, self.fix),)

    @property
    def lines(self) -> list[str]:
        when = time.strftime("%a %H:%M  ", time.localtime(self.at)) if self.at else ""
        where = f"{self.long_name} ({self.cluster}:{self.job})" if self.job else self.cluster
        return [f"{when}{where}: {text}" + (f" → {fix}" if fix else "") for text, fix in self.findings]

    def as_json(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("at", "cluster", "name", "job", "kind", "text", "fix", "run")}


@dataclass(frozen=True)
class Digest:
    """What needs you comes worst first, however old it is. The rest is oldest first."""

    needs_you: list[Item]
    ended: list[Item]
    policies: list[Item]

    def sections(self) -> list[tuple[str, list[Item]]]:
        return [("Needs you", self.needs_you), ("Ended", self.ended), ("Policies", self.policies)]

    def as_json(self) -> dict[str, object]:
        return {name: [item.as_json() for item in items] for name, items in vars(self).items()}


def _of_clusters(views: Sequence[ClusterView], oncall: OnCall) -> Iterator[Item]:
    for view in views:
        if not view.ok:
            text = f"cannot be seen, so what follows may be old: {view.trouble}"
            yield Item(view.polled_at, view.name, "", "", "unreachable", text, view.error.fix if view.error else "")
    for incident in oncall.open:
        if incident.rule == PAUSED:
            yield Item(incident.opened, incident.cluster, "", "", "paused", incident.message, incident.fix)


def _needing(run: Run, oncall: OnCall) -> Item:
    found = [condition for condition in conditions.of_run(run) if not condition.momentary]
    opened = min((incident.opened for incident in oncall.of_run(run)), default=None)
    text = "; ".join(condition.message for condition in found) or run.note
    fix = found[0].fix if found else ""
    kind = _KINDS.get(run.urgency, "unknown")
    warnings = tuple((condition.message, condition.fix) for condition in found)
    return Item(opened, run.cluster, run.name, run.lead.id, kind, text, fix, run.key, warnings=warnings)


def _ending(run: Run, ended: float) -> Item:
    job = run.attempt.job or run.lead
    kind = _KINDS.get(run.urgency, "unknown")
    return Item(ended, run.cluster, run.name, job.id, kind, timeline.ending(run, run.attempt, job), run=run.key)


def digest_of(fleet: Fleet, oncall: OnCall, since: float) -> Digest:
    """It reads no file and asks no cluster."""
    views = [oncall.shown(view) for view in list(fleet.views.values())]
    runs = [(run, view) for view in views for run in view.runs if not run.is_worker]
    needing = [run for run, view in runs if run.needs_attention and not oncall.is_seen_to(run, view)]
    needing.sort(key=lambda run: run.worst_first)
    ends = ((run, timeline.end_of(run, view)) for run, view in runs)
    ended = [_ending(run, at) for run, at in ends if at and at >= since]
    keys = {(run.cluster, mark_of(job)): run.key for run, _ in runs for job in run.jobs}
    acted = [
        Item(
            action.at,
            action.cluster,
            action.name,
            action.job,
            action.state,
            action.with_reason,
            run=keys.get((action.cluster, action.mark), ""),
        )
        for action in oncall.actions
        if action.at >= since or action in oncall.paused
    ]
    variants = {run.key: run.findings.variant for run, _ in runs}

    def told_apart(items: list[Item]) -> list[Item]:
        return [replace(item, variant=variants.get(item.run, "")) for item in items]

    return Digest(
        needs_you=told_apart([*_of_clusters(views, oncall), *(_needing(run, oncall) for run in needing)]),
        ended=told_apart(sorted(ended, key=lambda item: item.at or 0)),
        policies=told_apart(acted),
    )

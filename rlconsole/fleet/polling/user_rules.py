"""The user's own alert rules, on a metric, a step or a checkpoint."""

from collections.abc import Sequence

from rlconsole.cluster.connection import Connection
from rlconsole.config.contracts import matches
from rlconsole.config.parts.oncall import AlertRule
from rlconsole.fleet.runs import run_layouts
from rlconsole.fleet.runs.run import current_step, run_name
from rlconsole.storage import curves
from rlconsole.storage.cluster_store import Store
from rlconsole.storage.metric_source import Source
from rlconsole.text import number
from rlconsole.trainers.layouts.base import Saves
from rlconsole.verdicts.chains import Chain
from rlconsole.verdicts.concerns import Concern

PREFIX = "rule:"
RECENT_SECONDS = 900


def _on_metric(rule: AlertRule, store: Store, sources: Sequence[Source]) -> str | None:
    recent = curves.latest(store, sources, rule.metric, rule.steps)
    for word, limit, sign in (("above", rule.above, 1), ("below", rule.below, -1)):
        if limit is not None and len(recent) == rule.steps and all(sign * value > sign * limit for _, value in recent):
            return f"{rule.metric} is {number(recent[-1][1])} at step {recent[-1][0]}, {word} {limit:g}"
    return None


def _on_save(rule: AlertRule, found: Saves) -> Concern | None:
    step = max((step for step, save in found.by_step.items() if not save.problem), default=None)
    if step is None:
        return None
    save = found.by_step[step]
    if save.written is not None:  # its step moves with the run, and would make each step a new save
        return Concern(f"{PREFIX}{rule.name}:{save.written:.0f}", f"{rule.name}: {save.path} is saved")
    return Concern(f"{PREFIX}{rule.name}:{step}", f"{rule.name}: step {step} is saved in {save.path}")


def apply(
    rules: Sequence[AlertRule], connection: Connection, store: Store, chain: Chain, now: float
) -> tuple[tuple[Concern, ...], tuple[Concern, ...]]:
    """What is wrong by these rules, and the milestones that have been reached."""
    jobs = [attempt.job for attempt in chain if attempt.job]
    if not rules or not any(job.is_live or now - (job.ended or 0) < RECENT_SECONDS for job in jobs):
        return (), ()
    keys = {job.key for job in jobs}
    step = current_step(chain)
    sources = [source for source in store.sources.values() if source.owner in keys]
    concerns = []
    milestones = []
    for rule in rules:
        if step is None or not matches(rule.runs, jobs[0].name, run_name(chain, jobs[0])):
            continue
        if rule.metric and (message := _on_metric(rule, store, sources)):
            concerns.append(Concern(PREFIX + rule.name, f"{rule.name}: {message}"))
        elif rule.step is not None and step >= rule.step:
            milestones.append(Concern(PREFIX + rule.name, f"{rule.name}: reached step {rule.step}"))
        elif rule.checkpoint:
            layout = run_layouts.find_layout(connection, chain)
            if saved := _on_save(rule, run_layouts.find_checkpoints(layout, sources)):
                milestones.append(saved)
    return tuple(concerns), tuple(milestones)

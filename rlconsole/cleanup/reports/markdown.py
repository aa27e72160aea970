"""The sections of report.md."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from rlconsole.cleanup.reports.vllm_stats import Batches
from rlconsole.cleanup.traces.trace_shards import by_reason
from rlconsole.cleanup.traces.trial_list import TRAIN
from rlconsole.text import duration, inert, number, plural
from rlconsole.trainers.base import Trainer
from rlconsole.trainers.roles import Role
from rlconsole.verdicts.learning.ema import ema

MAX_STEP_ROWS = 200
BATCH_COUNTS = ("batches", "instances", "successful", "failed", "masked")
ROLE_TITLES: Mapping[Role, str] = {"loss": "Policy loss", "entropy": "Entropy", "grad_norm": "Gradient norm"}
ENGINE_USE = {
    "avg_prompt_throughput_per_engine": "Prompt tokens a second, per sampled engine",
    "avg_generation_throughput_per_engine": "Generated tokens a second, per sampled engine",
    "avg_running_requests_per_engine": "Running requests, per sampled engine",
    "avg_waiting_requests_per_engine": "Waiting requests, per sampled engine",
    "avg_gpu_kv_cache_usage_pct": "KV cache use of the sampled engines, %",
    "avg_prefix_cache_hit_rate_pct": "Prefix cache hits of the sampled engines, %",
    "median_generation_throughput": "Generated tokens a second, median of a step",
    "peak_generation_throughput": "Generated tokens a second, peak of a step",
    "peak_running_requests": "Running requests, peak of a step",
    "peak_waiting_requests": "Waiting requests, peak of a step",
    "peak_gpu_kv_cache_usage_pct": "KV cache use, peak of a step, %",
}
Steps = Sequence[tuple[int, Mapping[str, float]]]


@dataclass
class Tally:
    """Of the finite numbers that it was given. What is not known is None."""

    count: int = 0
    total: float | None = None
    low: float | None = None
    high: float | None = None
    last: float | None = None

    def add(self, value: object) -> None:
        if isinstance(value, int | float) and math.isfinite(value):
            self.count = self.count + 1
            self.total = (self.total or 0.0) + value
            self.last = value
            self.low = self.last if self.low is None else min(self.low, self.last)
            self.high = self.last if self.high is None else max(self.high, self.last)

    @property
    def mean(self) -> float | None:
        return None if self.total is None else self.total / self.count


def _tallies(steps: Steps) -> defaultdict[str, Tally]:
    found = defaultdict[str, Tally](Tally)
    for _, values in steps:
        for key, value in values.items():
            found[key].add(value)
    return found


@dataclass
class TrialTotals:
    """Counts and tallies over a run's trials."""

    count: int = 0
    rewards: Tally = field(default_factory=Tally)
    outcomes: Counter[str] = field(default_factory=Counter)
    exceptions: Counter[str] = field(default_factory=Counter)
    turns: defaultdict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))

    def add(self, trial: Mapping[str, Any]) -> None:
        reward = trial.get("reward")
        exception = trial.get("exception_type")
        known = reward is not None and math.isfinite(reward)
        outcome = "No reward" if reward is None or not known else "Reward above 0" if reward > 0 else "Reward 0 or less"
        self.count += 1
        self.rewards.add(reward)
        self.outcomes[outcome] += 1
        self.turns["Outcome", outcome].add(trial.get("n_episodes"))
        if exception:
            self.exceptions[exception] += 1
            self.turns["Exception", exception].add(trial.get("n_episodes"))


@dataclass(frozen=True)
class JobLog:
    """What the report takes from one job's log."""

    name: str
    steps: Steps
    batches: Batches


class TrainingReport:
    """The Markdown report of a run, built a section at a time."""

    def __init__(self, clean: Callable[[str], str], logs: Sequence[JobLog], trainer: Trainer) -> None:
        self.clean = clean
        self.logs = logs
        self.blocks: list[str] = []
        self.steps: dict[int, dict[str, float]] = {}
        for step, values in (record for log in logs for record in log.steps):
            self.steps[step] = {**values, **self.steps.get(step, {})}
        self.tallies = _tallies(sorted(self.steps.items()))
        self._trainer = trainer
        self._reward = self._first_logged(trainer.reward_keys)
        self._step_time = self._first_logged(trainer.roles.get("seconds", ()))

    def _first_logged(self, names: Iterable[str]) -> str:
        return next((name for name in names if name in self.tallies), "")

    def _step_columns(self) -> dict[str, str]:
        """Each metric with its title."""
        roles = self._trainer.roles
        columns = {self._first_logged(roles.get(role, ())): title for role, title in ROLE_TITLES.items()}
        columns |= {self._trainer.age_keys[0]: "Staleness", self._step_time: "Seconds"}
        return {key: title for key, title in columns.items() if key in self.tallies}

    def _cell(self, value: str | float | None) -> str:
        if isinstance(value, str):
            return "-" if value == "-" else inert(self.clean(value))
        return str(value) if isinstance(value, int) else number(value)

    def _table(self, titles: Sequence[str], rows: Iterable[Sequence[str | float | None]], empty: str = "") -> None:
        lines = [f"| {' | '.join(map(self._cell, row))} |" for row in rows]
        head = [f"| {' | '.join(titles)} |", "|---|" + "--:|" * (len(titles) - 1)]
        if lines or empty:
            self.blocks.append("\n".join(head + lines) if lines else empty)

    def overview(self, job: str, rewards: Sequence[tuple[int, float]], chosen_step: int) -> None:
        averages = dict(zip((step for step, _ in rewards), ema(reward for _, reward in rewards), strict=True))
        average = averages.get(chosen_step, math.nan)
        there = f"the reward's EMA is {number(average)}" if math.isfinite(average) else "no reward is known"
        self.blocks += [
            f"# Training report for {self._cell(job)}",
            f"The published checkpoint is step {chosen_step}, where {there}. A dash stands for what is not known.",
            "![The reward by step](reward_plot.png)",
            "## Overview",
        ]
        rows = []
        for log in self.logs:
            steps = {step for step, _ in log.steps}
            counts = log.batches.counts
            span = (len(steps), min(steps, default=None), max(steps, default=None))
            rows.append([log.name, *span, *map(counts.get, BATCH_COUNTS)])
        self._table(["Log", "Steps", "First", "Last", *map(str.title, BATCH_COUNTS)], rows, "There are no logs.")

    def statistics(self) -> None:
        none = "The logs hold no metrics, so metrics.csv has only its header."
        rule = "Where logs redo a step, the first value counts. Values that are not finite are left out."
        self.blocks += ["## Statistics", rule if self.steps else none]
        named = sorted((key.partition("/")[0] if "/" in key else "other", key) for key in self.tallies)
        for prefix, group in groupby(named, lambda pair: pair[0]):
            self.blocks.append(f"### {self._cell(prefix)}")
            tallies = [(key, self.tallies[key]) for _, key in group]
            rows = [(key, tally.count, tally.mean, tally.low, tally.high, tally.last) for key, tally in tallies]
            self._table(["Metric", "Steps", "Mean", "Min", "Max", "Last"], rows)

    def step_table(self, rewards: Sequence[tuple[int, float]], saves: Sequence[int], chosen_step: int) -> None:
        known = {step: (reward, mean) for (step, reward), mean in zip(rewards, ema(r for _, r in rewards), strict=True)}
        steps = sorted({*known, *self.steps})
        columns = self._step_columns()
        marks = dict.fromkeys(saves, "saved") | {chosen_step: "chosen"}
        stride = max(1, -(-len(steps) // MAX_STEP_ROWS))
        self.blocks.append("## Steps")
        if stride > 1:
            self.blocks.append(f"One step in {stride}, and the saves. metrics.csv has all.")
        rows = [
            (step, *known.get(step, (None, None)), *map(self.steps.get(step, {}).get, columns), marks.get(step, ""))
            for step in sorted({*steps[::stride], *steps[-1:], *(marks if steps else ())})
        ]
        titles = ["Step", "Reward", "EMA", *columns.values(), "Checkpoint"]
        self._table(titles, rows, "No step was logged.")

    def time_breakdown(self) -> None:
        whole = self.tallies.get(self._step_time, Tally()).total
        groups = tuple(f"{name.rpartition('/')[0]}/" for name in self._trainer.roles.get("seconds", ()))
        phases = [(key, tally) for key, tally in self.tallies.items() if key.startswith(groups) and tally.count]
        rows = [
            (
                key,
                tally.count,
                tally.mean,
                duration(tally.total),
                f"{(tally.total or 0) / whole:.1%}" if whole else None,
            )
            for key, tally in sorted(phases, key=lambda phase: (-(phase[1].total or 0), phase[0]))
        ]
        self.blocks.append("## Time breakdown")
        if rows:
            self.blocks.append("Phases can overlap or contain each other.")
        self._table(["Phase", "Steps", "Mean seconds", "Total", "Share of step time"], rows, "No timing was logged.")

    def comparison(self) -> None:
        rows = []
        for log in self.logs:
            tallies = _tallies(log.steps)
            reward = tallies[self._reward]
            time = tallies[self._step_time]
            rows.append((log.name, reward.mean, reward.high, reward.last, time.mean, duration(time.total)))
        self.blocks.append("## Log comparison")
        titles = ["Log", "Mean reward", "Best reward", "Last reward", "Seconds a step", "Training time"]
        self._table(titles, rows, "There are no logs.")

    def engines(self, use: Mapping[str, Tally]) -> None:
        found = [(title, use[key]) for key, title in ENGINE_USE.items() if key in use and use[key].count]
        caveat = "Ray folds similar lines, so the engines and batches in a log are a sample, not the cluster's total."
        self.blocks.append("## Engine use")
        if found:
            self.blocks.append(caveat)
        rows = [(title, tally.count, tally.mean, tally.low, tally.high) for title, tally in found]
        empty = "The logs hold no engine statistics, so vllm_metrics.csv has only its header."
        self._table(["Measure", "Samples", "Mean", "Min", "Max"], rows, empty)
        if raised := sum((log.batches.exceptions for log in self.logs), Counter[str]()):
            self.blocks.append("## Exceptions in the logged batches")
            self._table(["Exception", "Count"], raised.most_common())

    def _split(self, totals: TrialTotals) -> None:
        mean = f", with a mean of {number(totals.rewards.mean)}" if totals.rewards.count else ""
        self.blocks.append(f"{plural(totals.count, 'trial')}; {totals.rewards.count} with a reward{mean}.")
        for kind, counts in (("Outcome", totals.outcomes), ("Exception", totals.exceptions)):
            groups = [(name, count, totals.turns[kind, name]) for name, count in counts.most_common()]
            rows = [
                (name, count, f"{count / totals.count:.1%}", group.mean, group.low, group.high)
                for name, count, group in groups
            ]
            self._table([kind, "Trials", "Share", "Mean turns", "Fewest", "Most"], rows)

    def trials(self, splits: Mapping[str, TrialTotals], unreadable: Sequence[tuple[str, str]]) -> None:
        self.blocks.append("## Trials")
        if not splits:
            self.blocks.append("No trials were found, so trial_stats.csv has only its header.")
        for split, totals in splits.items():
            if splits.keys() != {TRAIN}:
                self.blocks.append(f"### The split `{split}`")
            self._split(totals)
        if unreadable:
            cleaned = [(self.clean(name), self.clean(reason)) for name, reason in unreadable]
            self.blocks += ["### Unreadable trials", "These have no row in the dataset.", "\n".join(by_reason(cleaned))]

"""The tables, the report and the chart of training_logs/. The same run always gives the same bytes."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from rlconsole.cleanup.reports import markdown
from rlconsole.cleanup.reports.markdown import JobLog, Tally, TrialTotals
from rlconsole.cleanup.reports.vllm_stats import SAMPLE_COLUMNS, SUMMARY_COLUMNS, Batches, LogScan
from rlconsole.cleanup.traces.trial_list import TRAIN
from rlconsole.redaction.redactor import Redactor
from rlconsole.text import spreadsheet_text, visible
from rlconsole.trainers.base import Trainer

TRIAL_COLUMNS = """task_name trial_name n_episodes n_input_tokens n_output_tokens exception_type reward
agent_duration_sec exported export_note split folder""".split()
REPORTS = ("metrics.csv", "report.md", "reward_plot.png", "trial_stats.csv", "vllm_metrics.csv")
Clean = Callable[[str], str]


@dataclass(frozen=True)
class LogMetrics:
    """The metrics of every step in one log."""

    path: Path
    steps: list[tuple[int, dict[str, float]]]


def _cleaner(redactor: Redactor, file: str) -> Clean:
    """Cached, so that a name on every row is one finding."""
    return lru_cache(4096)(lambda text: redactor.text(text, f"training_logs/{file}"))


@contextmanager
def _table(path: Path, columns: Sequence[str], clean: Clean) -> Iterator[Callable[[Mapping[str, Any]], object]]:
    text = lru_cache(4096)(lambda value: spreadsheet_text(clean(value)))

    def cell(value: Any) -> Any:
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
            return int(value)
        return text(value) if isinstance(value, str) else value

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(cell, columns))
        yield lambda row: writer.writerow([cell(row.get(column)) for column in columns])


def _write_engines(path: Path, scans: Sequence[LogScan], clean: Clean) -> dict[str, Tally]:
    use: dict[str, Tally] = defaultdict(Tally)
    with _table(path, ["log_file", *SAMPLE_COLUMNS, *SUMMARY_COLUMNS], clean) as write:
        for scan in scans:
            for row in scan.rows():
                write(row | {"log_file": scan.path.name})
                for column in row.keys() & markdown.ENGINE_USE:
                    use[column].add(row[column])
    return use


def _batch_cells(batches: Batches, exception_types: Iterable[str]) -> dict[str, float]:
    cells: dict[str, float] = {}
    count = batches.counts["batches"]
    for name in exception_types:
        cells[f"batch_errors/total_{name}"] = batches.exceptions[name]
        if count:
            cells[f"batch_errors/avg_{name}"] = batches.exceptions[name] / count
    return cells | {f"batch_errors/total_{name}": total for name, total in batches.counts.items()}


def _write_metrics(path: Path, logs: Sequence[LogMetrics], scans: Sequence[LogScan], clean: Clean) -> None:
    types = sorted({name for scan in scans for name in scan.exception_types})
    errors = [f"batch_errors/total_{name}" for name in markdown.BATCH_COUNTS]
    errors += [f"batch_errors/{kind}_{name}" for name in types for kind in ("avg", "total")]
    keys = {key for log in logs for _, values in log.steps for key in values} - {"log_file", "global_step", *errors}
    with _table(path, ["log_file", *sorted(keys), *errors, "global_step"], clean) as write:
        for log, scan in zip(logs, scans, strict=True):
            # An evaluation can have a record of its own, and the batches must count once.
            last = {step: index for index, (step, _) in enumerate(log.steps)}
            for index, (step, values) in enumerate(log.steps):
                batches = scan.by_step.get(step) if last[step] == index else None
                cells = _batch_cells(batches, types) if batches else {}
                write({**values, **cells, "log_file": log.path.name, "global_step": step})


def _write_trials(path: Path, trials: Iterable[dict[str, Any]], clean: Clean) -> dict[str, TrialTotals]:
    """By split, so that evaluations do not blur the training's rewards."""
    totals: dict[str, TrialTotals] = defaultdict(TrialTotals)
    with _table(path, TRIAL_COLUMNS, clean) as write:
        for trial in trials:
            write(trial)
            totals[trial.get("split", TRAIN)].add(trial)
    return totals


def write_reports(
    out: Path,
    *,
    job: str,
    trainer: Trainer,
    logs: Sequence[LogMetrics],
    rewards: Sequence[tuple[int, float]],
    chosen_step: int,
    saves: Sequence[int],
    trials: Iterable[dict[str, Any]],
    unreadable: Sequence[tuple[str, str]],
    redactor: Redactor,
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    scans = [LogScan(log.path) for log in logs]
    use = _write_engines(out / "vllm_metrics.csv", scans, _cleaner(redactor, "vllm_metrics.csv"))
    _write_metrics(out / "metrics.csv", logs, scans, _cleaner(redactor, "metrics.csv"))
    totals = _write_trials(out / "trial_stats.csv", trials, _cleaner(redactor, "trial_stats.csv"))
    job_logs = [JobLog(log.path.name, log.steps, scan.total()) for log, scan in zip(logs, scans, strict=True)]
    report = markdown.TrainingReport(_cleaner(redactor, "report.md"), job_logs, trainer)
    report.overview(job, rewards, chosen_step)
    report.statistics()
    report.step_table(rewards, saves, chosen_step)
    report.time_breakdown()
    report.comparison()
    report.engines(use)
    report.trials(totals, unreadable)
    (out / "report.md").write_text("\n\n".join(report.blocks) + "\n", encoding="utf-8")
    from rlconsole.cleanup.reports.reward_plot import write_plot  # noqa: PLC0415 (matplotlib takes 0.9 s of CPU)

    title = visible(redactor.text(job, "training_logs/reward_plot.png"))
    write_plot(out / "reward_plot.png", title, rewards, saves, chosen_step)
